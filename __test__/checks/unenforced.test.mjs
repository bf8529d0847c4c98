// Limits, thresholds and steps that would otherwise pass without having tested anything.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit } from '../support/servers.mjs';
import { failedNames, runSuite } from '../support/suites.mjs';

describe('a provider that reports no usage', { concurrency: 2 }, () => {
  const agent = () => ({ text: 'Hello.', usage: { input: 0, output: 0 } });
  const greeting = { name: 'greets', prompt: 'Hi', output: { contains: 'Hello' }, judge: false };

  test('has an unknown cost, and meets no limit on tokens', async () => {
    const limited = { ...greeting, name: 'limited', limits: { tokens: 5 } };
    const { evals } = await runSuite({ evals: [greeting, limited] }, { agent });
    assert.equal(evals.greets.status, 'passed');
    assert.equal(evals.greets.trials[0].cost, null);
    assert.equal(evals.limited.status, 'errored');
    assert.match(evals.limited.trials[0].fault.message, /`limits.tokens` needs token counts/);
  });

  test('stops a run that has --max-cost', async () => {
    const evals = [greeting, { ...greeting, name: 'again' }];
    const outcome = await runSuite({ evals }, { agent, args: ['--max-cost', '1'] });
    assertExit(outcome, 3);
    assert.equal(outcome.requests.length, 1);
    assert.match(outcome.report.stopped.message, /--max-cost needs token counts/);
  });
});

test('--min-score is refused where nothing is judged', async () => {
  const outcome = await runSuite({ evals: [{ name: 'pid', call: { tool: 'pid' } }] }, { args: ['--min-score', '4'] });
  assertExit(outcome, 2);
  assert.match(outcome.stderr, /--min-score needs a judge/);
});

test('a script fails `verify` at its first failing line, and `cleanup` goes on', onUnix, async () => {
  const steps = { verify: [{ run: 'test -f missing\necho done' }], cleanup: [{ run: 'false\nprintf done > log' }] };
  const { evals, dir } = await runSuite({ evals: [{ name: 'pid', call: { tool: 'pid' }, ...steps }] });
  assert.deepEqual(failedNames(evals.pid), ['verify 1 (run): result']);
  assert.equal(read(dir, 'log'), 'done');
});

test('--cache asks again for a reply that was cut off, and --replay repeats it', async () => {
  const evals = [{ name: 'greets', prompt: 'Hi', output: { contains: 'No tool' }, judge: false }];
  const cutOff = await runSuite({ evals }, { agent: () => ({ text: 'No', stop: 'length' }), args: ['--cache'] });
  assertExit(cutOff, 1);
  assertExit(await cli(['evals.json', '--replay'], { cwd: cutOff.dir }), 1);
  assertExit(await withProvider({}, ({ env }) => cli(['evals.json', '--cache'], { cwd: cutOff.dir, env })), 0);
  assertExit(await cli(['evals.json', '--replay'], { cwd: cutOff.dir }), 0);
});
