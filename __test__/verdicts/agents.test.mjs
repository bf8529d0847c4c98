// Verdicts where the agent or the judge gives no answer, and what a pass_rate allows for. The model is scripted.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { ask, MODELS } from '../support/models.mjs';
import { verdict } from '../support/provider.mjs';
import { assertExit, call } from '../support/servers.mjs';
import { calls, failedNames, runOnStore, runSuite, statuses } from '../support/suites.mjs';

describe('an agent that does not answer', { concurrency: 2 }, () => {
  const guard = { name: 'e', prompt: 'call ping', output: { not_contains: 'sorry' } };
  const replies = {
    'a token limit': [{ text: 'There are', stop: 'length', calls: [{ name: 'ping' }] }, /reached a token limit/],
    'a refusal': [{ text: 'No.', stop: 'refusal', calls: [{ name: 'ping' }] }, /refused or filtered/],
    'a blank reply': [{ text: ' \n' }, /its reply was empty/],
    'nothing but reasoning': [{ text: '<think>Let me see' }, /its reply was empty/],
  };
  for (const [format, model] of Object.entries(MODELS)) {
    for (const [name, [reply, message]] of Object.entries(replies)) {
      test(`fails for ${name} on ${format}, and its calls are not carried out`, async () => {
        const { code, trial, requests } = await ask({ suite: { model, evals: [guard] }, agent: () => reply });
        assert.equal(code, 1);
        assert.equal(trial.fault.blame, 'agent');
        assert.match(trial.fault.message, message);
        assert.ok(trial.transcripts[0].entries.every((entry) => entry.type !== 'call' || entry.rejected));
        assert.equal(requests.length, 1);
      });
    }
  }

  test('fails at max_steps, and a forbidden call on the way is named too', async () => {
    const evals = [{ name: 'loops', prompt: 'Go', expected_tools: ['wipe'], forbidden_tools: ['wipe'], max_steps: 2 }];
    const outcome = await runOnStore('none', evals, { agent: () => ({ calls: [{ name: 'wipe' }] }) });
    assertExit(outcome, 1);
    assert.deepEqual(failedNames(outcome.evals.loops), ['forbidden_tools']);
    assert.match(outcome.stderr, /The agent did not answer: max_steps \(2\)/);
  });
});

describe('reasoning', { concurrency: 2 }, () => {
  test('is no part of the answer', async () => {
    const evals = [12, 7].map((figure) => ({
      name: `says ${figure}`,
      prompt: 'How many?',
      output: { contains: String(figure) },
    }));
    const { report, trial } = await ask({
      suite: { evals },
      agent: () => ({ text: '<think>Maybe 12? No.</think>There are 7.' }),
    });
    assert.deepEqual(statuses(report), { 'says 12': 'failed', 'says 7': 'passed' });
    assert.equal(trial.transcripts[0].entries[1].reasoning, 'Maybe 12? No.');
  });

  test('that is cut off after a draft is no verdict', async () => {
    const judge = (request) => ({ text: `<think>A draft: ${verdict(request).text} But wait`, stop: 'length' });
    const { code, trial } = await ask({ judge });
    assert.equal(code, 3);
    assert.equal(trial.verdict, undefined);
    assert.equal(trial.fault.blame, 'judge');
    assert.match(trial.fault.message, /reached its token limit.*`max_tokens`/);
  });

  test('that holds the only scores is no verdict either', async () => {
    const { code, trial } = await ask({
      judge: (request) => ({ text: `<think>${verdict(request).text}</think>I cannot say.` }),
    });
    assert.equal(code, 3);
    assert.equal(trial.fault.blame, 'judge');
  });
});

describe('pass_rate allows for a model, and nothing else', { concurrency: 2 }, () => {
  const lenient = { trials: 5, pass_rate: 0.8 };
  const onceOnly = (reply) => {
    let openings = 0;
    return ({ step }) => (step === 0 && ++openings === 3 ? reply : undefined);
  };
  const evals = [{ name: 'e', prompt: calls(['pid']), forbidden_tools: ['echo'], expected_tools: ['pid'], ...lenient }];
  for (const { name, reply, code } of [
    { name: 'one wrong answer', reply: { text: 'No idea.' }, code: 0 },
    { name: 'one crash', reply: { calls: [{ name: 'crash' }] }, code: 1 },
    { name: 'one forbidden call', reply: { calls: [{ name: 'pid' }, { name: 'echo', args: { text: 'x' } }] }, code: 1 },
  ]) {
    test(`${name} in five trials exits ${code}`, async () => {
      assertExit(await runSuite({ isolation: 'shared', evals }, { agent: onceOnly(reply) }), code);
    });
  }

  for (const isolation of ['fresh', 'shared']) {
    test(`a ${isolation} server that dies after its last reply fails, with its stderr`, async () => {
      const outcome = await runOnStore('crashing late', [call('get_stock', { item: 'mug' })], { suite: { isolation } });
      assertExit(outcome, 1);
      assert.match(outcome.evals.get_stock.trials[0].fault.message, /exited with code 1[^]*the store fell over/);
    });
  }

  test('a crash in cleanup fails the eval', async () => {
    assertExit(await runSuite({ evals: [call('pid', {}, { cleanup: [{ tool: 'crash' }] })] }), 1);
  });
});
