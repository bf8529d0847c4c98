import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { project, shop, start, write } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { onUnix } from '../support/requirements.mjs';
import { until } from '../support/util.mjs';

test('--watch runs again when the server or the suite changes, but not for its own report', onUnix, async () => {
  const suite = (sum) =>
    `evals: [{ name: adds, call: { tool: add, args: { a: 2, b: 3 } }, output: { equals: ${sum} } }]`;
  const server = read(shop);
  const cwd = project({ 'evals.yaml': suite(5), 'server.mjs': server });
  const { child, done, output } = start(['evals.yaml', 'server.mjs', '--watch', '--report', 'run.json'], { cwd });
  const afterRun = (number) => until(() => output.stderr.match(/Watching for changes/g).length === number);
  await afterRun(1);
  write(cwd, { 'server.mjs': server.replace('a + b', 'a * b') });
  await afterRun(2);
  write(cwd, { 'evals.yaml': suite(6) });
  await afterRun(3);
  child.kill('SIGINT');
  const { code, stdout, stderr } = await done;
  assert.equal(code, 130);
  assert.deepEqual(stdout.match(/passed|failed/g), ['passed', 'failed', 'passed']);
  assert.deepEqual(stderr.match(/\S+ changed/g), ['server.mjs changed', 'evals.yaml changed']);
});

const ADDS = { name: 'adds', call: { tool: 'add', args: { a: 2, b: 3 } } };

/** `waits(n)` ends once the command has gone idle n times, and `stop` gives the files that started runs. */
function watching(files) {
  const cwd = project({ 'server.mjs': read(shop), ...files });
  const { child, done, output } = start(['evals.json', 'server.mjs', '--watch'], { cwd });
  const waits = (number) => until(() => output.stderr.match(/Watching for changes/g).length === number);
  const stop = async () => (child.kill('SIGINT'), (await done).stderr.match(/\S+(?= changed)/g));
  return { cwd, output, waits, stop };
}

test('what a run builds starts no run', onUnix, async () => {
  const before_all = [{ run: 'mkdir -p dist; date > dist/index.js; touch server.mjs' }];
  const { cwd, output, waits, stop } = watching({ 'evals.json': { before_all, evals: [ADDS] } });
  await waits(1);
  assert.match(output.stderr, /The run may have written dist.index.js and 1 more/);
  write(cwd, { 'util.mjs': '' });
  await waits(2);
  assert.deepEqual(await stop(), ['util.mjs']);
});

test('a run that rewrites its own suite is repeated only once', onUnix, async () => {
  const { waits, stop } = watching({ 'evals.json': { before_all: [{ run: 'touch evals.json' }], evals: [ADDS] } });
  await waits(1);
  assert.deepEqual(await stop(), ['evals.json']);
});

test('an edit to the server during a run starts the next', onUnix, async () => {
  const held = `import * as held from 'node:fs';
    held.writeFileSync('started', '');
    while (!held.existsSync('go')) await new Promise((resolve) => setTimeout(resolve, 20));
    await import(${JSON.stringify(shop)});`;
  const { cwd, waits, stop } = watching({ 'evals.json': { evals: [ADDS] }, 'server.mjs': held });
  await until(() => existsSync(join(cwd, 'started')));
  write(cwd, { 'server.mjs': read(shop), go: '' });
  await waits(1);
  assert.deepEqual(await stop(), ['server.mjs']);
});
