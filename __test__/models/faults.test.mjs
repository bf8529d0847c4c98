// Providers that fail: what is tried again, what stops the run, and what the user is told.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { ask, MODELS, refuse } from '../support/models.mjs';
import { KEYS } from '../support/provider.mjs';
import { statusList } from '../support/suites.mjs';

const NOW = { 'retry-after-ms': '1' };

describe('faults that pass', { concurrency: 3 }, () => {
  test('each is tried again', async () => {
    const faults = [
      refuse(529, { type: 'overloaded_error' }, NOW),
      { drop: true },
      undefined,
      { status: 200, body: '{"output": [' },
      { status: 200, body: { error: { code: 502, message: 'Upstream failed.' } } },
    ];
    const { code, stderr, requests } = await ask({ agent: () => faults.shift() });
    assert.equal(code, 0, stderr);
    assert.equal(requests.length, 7);
  });

  test('Retry-After is waited out', async () => {
    const times = [];
    const agent = () => (times.push(performance.now()) === 1 ? refuse(429, {}, { 'retry-after': '1' }) : undefined);
    const { code, stderr } = await ask({ agent });
    assert.equal(code, 0, stderr);
    assert.ok(times[1] - times[0] >= 1000);
  });

  test('a wide run slows down to what the provider takes', async () => {
    let [busy, refused] = [0, 0];
    const limited = async () => {
      if (busy >= 3) return (refused++, refuse(429, { code: 'rate_limit_exceeded' }, { 'retry-after-ms': '10' }));
      busy++;
      await sleep(40);
      busy--;
    };
    const suite = { concurrency: 32, isolation: 'shared' };
    const { code, stderr } = await ask({ suite, prompts: Array(48).fill('call ping'), agent: limited, judge: limited });
    assert.equal(code, 0, stderr);
    // Without the limiter, the 29 calls that wait would be refused several times for each of the 144 that pass.
    assert.ok(refused > 0 && refused < 200, `${refused} calls were refused`);
  });

  test("one eval's lasting fault is its own error, and no score", async () => {
    const faults = { down: refuse(500, { message: 'Oops.' }, NOW), long: refuse(400, { message: 'Too long.' }) };
    const { code, report, requests } = await ask({
      prompts: ['down', 'long', 'fine'],
      agent: ({ prompt }) => faults[prompt],
    });
    assert.equal(code, 3);
    assert.deepEqual(statusList(report), ['errored', 'errored', 'scored']);
    const sent = (text) => requests.filter((request) => request.prompt === text).length;
    assert.equal(sent('down'), 6);
    assert.equal(sent('long'), 1);
    const { fault, verdict } = report.evals[0].trials[0];
    assert.equal(fault.blame, 'provider');
    assert.equal(verdict, undefined);
    assert.match(fault.message, /kept failing \(HTTP 500: Oops\)/);
  });

  test('a silent provider times out', async () => {
    const { code, trial } = await ask({ agent: () => new Promise(() => {}), env: { MCP_EVALS_MODEL_TIMEOUT: '200' } });
    assert.equal(code, 3);
    assert.match(trial.fault.message, /did not answer within 0.2 s/);
  });
});

describe('faults that stop the run with one message', { concurrency: 3 }, () => {
  const spent = { details: { error_code: 'enforced_spend_limit_reached' } };
  for (const { what, model, reply, message } of [
    {
      what: 'a wrong key',
      model: MODELS.responses,
      reply: refuse(401, { message: `Incorrect: ${KEYS.OPENAI_API_KEY}` }),
      message: /Check the key in OPENAI_API_KEY/,
    },
    {
      what: 'no credit at OpenAI',
      model: MODELS.responses,
      reply: refuse(429, { type: 'insufficient_quota' }),
      message: /no credit left/,
    },
    { what: 'no credit at Anthropic', model: MODELS.messages, reply: refuse(429, spent), message: /no credit left/ },
    {
      what: 'a retired OpenAI model',
      model: 'gpt-4',
      reply: refuse(404, { code: 'model_not_found' }),
      message: /openai\/gpt-4 is retired.*--model/,
    },
    {
      what: 'a retired Anthropic model',
      model: 'anthropic/claude-2',
      reply: refuse(404, { message: 'model: claude-2' }),
      message: /is retired.*--model/,
    },
    {
      what: 'a wait of a day',
      model: MODELS.chat,
      reply: refuse(429, {}, { 'retry-after': '86400' }),
      message: /asks for a wait/,
    },
    {
      what: 'a temperature that is refused',
      model: { name: 'gpt-6-luna', temperature: 0 },
      reply: undefined,
      message: /Remove temperature/,
    },
  ]) {
    test(what, async () => {
      const suite = { model, concurrency: 3, isolation: 'shared' };
      const { code, stderr, stdout, report, requests } = await ask({
        suite,
        prompts: Array(20).fill('hi'),
        agent: () => reply,
      });
      assert.equal(code, 3, stderr);
      assert.match(report.stopped.message, message);
      const faults = report.evals.flatMap((outcome) => outcome.trials).flatMap((trial) => trial.fault?.message ?? []);
      assert.deepEqual(new Set(faults), new Set([report.stopped.message]));
      assert.ok(requests.length <= 8, `${requests.length} requests`);
      assert.ok(!(stderr + stdout + JSON.stringify(report)).includes(KEYS.OPENAI_API_KEY));
    });
  }

  test('nothing listens at the address', async () => {
    const { code, report } = await ask({ prompts: ['a', 'b', 'c'], env: { OPENAI_BASE_URL: 'http://127.0.0.1:2' } });
    assert.equal(code, 3);
    assert.match(report.stopped.message, /Cannot reach openai\/gpt-6-luna at http:\/\/127.0.0.1:2: Connection refused/);
  });
});
