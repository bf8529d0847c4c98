// `isolation` on one eval. The ledger's lock file fails a second process that starts beside the first.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, ledger, project, run } from '../support/cli.mjs';
import { readJson } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';
import { calls } from '../support/suites.mjs';

const appends = (mark, equals, isolation) => call('append', { mark }, { name: mark, isolation, output: { equals } });

test('a fresh eval in a shared suite gets its own process once the shared one has exited', async () => {
  const outcome = await runOn({
    server: ledger,
    suite: { isolation: 'shared', before_all: [{ tool: 'append', args: { mark: '0' } }] },
    evals: [
      appends('a', 'disk=0a memory=a', 'fresh'),
      appends('b', 'disk=0ab memory=b'),
      appends('c', 'disk=0abc memory=bc'),
      appends('d', 'disk=0abcd memory=d', 'fresh'),
      appends('e', 'disk=0abcde memory=e'),
    ],
  });
  assertExit(outcome, 0);
});

test('neighbours share a process in a fresh suite, and it exits before `after_all`', async () => {
  const outcome = await runOn({
    server: ledger,
    suite: { after_all: [{ tool: 'read', output: { equals: 'disk=abcde memory=' } }] },
    evals: [
      appends('a', 'disk=a memory=a', 'shared'),
      appends('b', 'disk=ab memory=ab', 'shared'),
      appends('c', 'disk=abc memory=c'),
      appends('d', 'disk=abcd memory=d', 'shared'),
      appends('e', 'disk=abcde memory=de', 'shared'),
    ],
    args: ['--isolation', 'fresh'],
  });
  assertExit(outcome, 0);
  assert.equal(outcome.report.notes, undefined);
});

test('with `concurrency`, each fresh trial of a shared suite runs alone', async () => {
  const shared = (mark) => call('append', { mark }, { name: mark });
  const fresh = call('read', {}, { isolation: 'fresh', trials: 3, output: { matches: '^disk=[ab]{2} memory=$' } });
  const evals = [shared('a'), shared('b'), fresh, shared('c'), shared('d')];
  assertExit(await runOn({ server: ledger, suite: { isolation: 'shared', concurrency: 4 }, evals }), 0);
});

test('a crash of the shared process as it is stopped fails the eval that used it last', async () => {
  const source = `let isBroken = false;
    serve({ breaks: () => ((isBroken = true), text('ok')), works: () => text('ok') }, { ping: () => (isBroken ? process.exit(3) : {}) });`;
  const outcome = await runOn({ source, evals: [call('breaks', {}, { isolation: 'shared' }), call('works')] });
  assert.deepEqual([outcome.of('breaks').ending, outcome.of('works').status], ['crashed', 'passed']);
});

test('it holds for the calls of a `run` function, and for an eval within one', async () => {
  const inner = (...args) => `() => evaluate(${JSON.stringify(appends(...args))})`;
  const source = `import { evaluate } from 'mcp-evals';
    export default { server: ${JSON.stringify(ledger)}, isolation: 'shared', evals: [
      { name: 'a', run: ${inner('a', 'disk=a memory=a')} },
      { name: 'b', isolation: 'fresh', run: ${inner('b', 'disk=ab memory=b')} },
      { name: 'c', run: ${inner('c', 'disk=abc memory=c')} },
      { name: 'd', run: ${inner('d', 'disk=abcd memory=d', 'fresh')} },
    ] };`;
  for (const options of [[], ['--isolation', 'shared']]) {
    assertExit(await run({ files: { 'evals.mjs': source }, args: ['evals.mjs', ...options] }), 0);
  }
});

test('--resume is refused only where it would split evals that share a process', async () => {
  for (const [isolation, exit] of [
    ['shared', 2],
    ['fresh', 0],
  ]) {
    const evals = [
      appends('a', 'disk=a memory=a', 'shared'),
      { name: 'b', prompt: calls(['read']), isolation, expected_tools: ['read'] },
    ];
    const cwd = project({ 'evals.json': { server: ledger, judge: false, evals } });
    let isDown = true;
    await withProvider({ agent: () => (isDown ? { status: 400 } : undefined) }, async ({ env }) => {
      const options = { cwd, env: { ...env, XDG_STATE_HOME: join(cwd, 'state') } };
      assertExit(await cli(['evals.json', '--report', 'run.json'], options), 3);
      isDown = false;
      assertExit(await cli(['evals.json', '--report', 'run.json', '--resume'], options), exit);
      assert.deepEqual(readJson(cwd, 'run.json').findings, []);
    });
  }
});
