// Servers that register tools after they have started, and announce that.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { run } from '../support/cli.mjs';
import { withProvider } from '../support/provider.mjs';
import { assertExit, call, official, runOn } from '../support/servers.mjs';

const addsLate = (first) =>
  official(`${first}; server.server.oninitialized = () => setTimeout(() => tool('late', () => text('here')), 500);`);
const WITH_EARLY = { 'server.mjs': addsLate(`tool('early', () => text('here'))`) };
const WITH_NONE = { 'server.mjs': addsLate(`tool('early', () => text('here')).disable()`) };

test('a tool that an eval names is waited for, wherever it is named', async () => {
  const evals = [
    call('late', {}, { output: { equals: 'here' } }),
    call('early', {}, { setup: [{ tool: 'late' }] }),
    { name: 'asked', prompt: 'call late', expected_tools: ['late'] },
    { name: 'forbidden', prompt: 'call early', expected_tools: ['early'], forbidden_tools: ['late'] },
  ];
  const suite = { before_all: [{ tool: 'late' }], judge: false, concurrency: 4 };
  assertExit(await withProvider({}, ({ env }) => runOn({ files: WITH_EARLY, evals, suite, env })), 0);
});

test('an agent and `check` wait for a list that is still empty', async () => {
  const evals = [{ name: 'asked', prompt: 'call late', output: { contains: 'here' } }];
  const asked = await withProvider({}, ({ env }) => runOn({ files: WITH_NONE, evals, suite: { judge: false }, env }));
  assertExit(asked, 0);
  assert.equal(asked.of('asked').result.text, 'here');
  const { report } = await run({ files: WITH_NONE, args: ['check', 'server.mjs'] });
  assert.deepEqual(
    report.servers[0].tools.map((tool) => tool.name),
    ['late'],
  );
});

test('a tool that never comes fails its eval, and spoils no later one', async () => {
  const outcome = await runOn({ files: WITH_EARLY, evals: [call('never'), call('late')] });
  assertExit(outcome, 1);
  assert.match(outcome.stderr, /no tool named never/);
  assert.equal(outcome.of('late').status, 'passed');
});

test('a baseline does not take a late tool for a removed one, and a removed one costs the tick', async () => {
  const evals = [call('early')];
  const atOnce = official(`tool('early', () => text('here')); tool('late', () => text('here'));`);
  const { report } = await runOn({ files: { 'server.mjs': atOnce }, evals });
  const [files, args] = [{ ...WITH_EARLY, 'old.json': report }, ['--baseline', 'old.json']];
  assert.match((await runOn({ files, args, evals })).stderr, /✓ 1 passed/);
  const without = { ...files, 'server.mjs': official(`tool('early', () => text('here'))`) };
  assert.match((await runOn({ files: without, args, evals })).stderr, /! 1 passed.* 1 breaking change/);
});

test('nor does `check --baseline`', async () => {
  const { report } = await runOn({ files: WITH_EARLY, evals: [call('late')] });
  const files = { ...WITH_EARLY, 'old.json': report };
  assertExit(await run({ files, args: ['check', 'server.mjs', '--baseline', 'old.json'] }), 0);
});
