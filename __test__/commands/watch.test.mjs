import assert from 'node:assert/strict';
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
