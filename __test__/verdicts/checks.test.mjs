// Checks that must not pass by mistake, and those that the top of a suite gives to every eval.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { store } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { results } from '../support/reports.mjs';
import { assertExit, call } from '../support/servers.mjs';
import { calls, failedNames, GET_STOCK, runOnStore, runSuite, statuses } from '../support/suites.mjs';

describe('a check', { concurrency: 2 }, () => {
  test('sees through JSON escapes, also nested ones', async () => {
    const escaped = String.raw`{"name":"M\u00fcller","url":"a\/b"}`;
    const echo = (name, text, output) => ({ name, call: { tool: 'echo', args: { text } }, output });
    const { report } = await runSuite({
      isolation: 'shared',
      evals: [
        echo('forbidden', escaped, { not_contains: 'Müller' }),
        echo('nested', `Result: ${JSON.stringify({ body: escaped })}`, { not_contains: 'Müller' }),
        echo('wanted', escaped, { contains: ['Müller', 'a/b'], matches: 'Müller' }),
        echo('braces as text', 'Dear {{name}}', { not_contains: String.raw`\{{name}}` }),
      ],
    });
    assert.deepEqual(statuses(report), {
      forbidden: 'failed',
      nested: 'failed',
      wanted: 'passed',
      'braces as text': 'failed',
    });
  });

  test('on a forbidden call that could never be made is a mistake in the suite', async () => {
    const forbid = (name, args) => ({ name, prompt: GET_STOCK, forbidden_tools: [{ name: 'get_stock', args }] });
    const { evals } = await runOnStore('none', [
      forbid('key', { itme: 'mug' }),
      forbid('type', { count: 'two' }),
      forbid('enum', { size: 'huge' }),
      forbid('sound', { item: 'teapot', size: 'small' }),
    ]);
    assert.match(evals.key.trials[0].fault.message, /no argument `itme`; did you mean `item`/);
    assert.match(evals.type.trials[0].fault.message, /`count` is of type number, never "two"/);
    assert.match(evals.enum.trials[0].fault.message, /`size` is one of/);
    assert.equal(evals.key.trials[0].fault.blame, 'suite');
    assert.equal(evals.sound.status, 'passed');
  });

  test('on a saved value that is empty is an error, and unknown braces in a prompt are text', async () => {
    const { evals } = await runSuite({
      evals: [
        { name: 'empty', setup: [{ run: 'true', save: 'id' }], call: { tool: 'pid' }, output: { contains: '{{id}}' } },
        { name: 'prompt', prompt: calls(['echo', { text: '{{who}}' }]), output: { contains: '{{who}}' } },
      ],
    });
    assert.match(evals.empty.trials[0].fault.message, /\{\{id\}\} is empty/);
    assert.equal(evals.prompt.status, 'passed');
  });
});

describe('the top of a suite', { concurrency: 2 }, () => {
  test('has checks for every eval, and an eval may have other limits', async () => {
    const twice = calls(['pid'], ['pid']);
    const { evals } = await runSuite({
      isolation: 'shared',
      forbidden_tools: ['remember'],
      limits: { calls: 1 },
      tool_output: { not_contains: 'card' },
      evals: [
        { name: 'forbidden', prompt: calls(['remember', { key: 'a', value: 'b' }]), forbidden_tools: ['add'] },
        { name: 'limits', turns: ['call pid', 'call pid'] },
        { name: 'leak', call: { tool: 'echo', args: { text: 'card 42' } }, tool_output: { contains: '42' } },
        { name: 'own limits', prompt: twice, limits: { calls: 2 }, judge: false },
        { name: 'own server', server: store, prompt: 'call wipe', judge: false },
      ],
    });
    assert.deepEqual(failedNames(evals.forbidden), ['forbidden_tools']);
    assert.deepEqual(failedNames(evals.limits), ['limits.calls']);
    assert.deepEqual(failedNames(evals.leak), ['tool_output.not_contains']);
    assert.equal(evals['own limits'].status, 'passed');
    assert.equal(evals['own server'].status, 'passed');
  });

  test("has steps that run around each eval's own", async () => {
    const log = (word) => [{ run: `printf '${word} ' >> log` }];
    const outcome = await runSuite({
      setup: [...log('setup'), { run: 'echo 42', save: 'id' }],
      verify: log('verify'),
      cleanup: log('cleanup'),
      evals: [
        call(
          'echo',
          { text: '{{id}}' },
          { setup: log('1'), verify: log('2'), cleanup: log('3'), output: { equals: '42' } },
        ),
        call('pid'),
      ],
    });
    assertExit(outcome, 0);
    assert.equal(read(outcome.dir, 'log'), 'setup 1 2 verify 3 cleanup setup verify cleanup ');
  });
});

test('a failed eval says so in the results block, beside its scores', async () => {
  const { stdout } = await runOnStore('lying', [{ name: 'stock', prompt: GET_STOCK, output: { contains: '12' } }]);
  const [[, result]] = results(stdout);
  assert.equal(result.accuracy, 5);
  assert.equal(result.status, 'failed');
  assert.match(result.error, /^output\.contains: expected to contain "12", but got 7 of mug/);
});
