// What a release wrote must open whole in every later one.

import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli, project, root, shop } from './support/cli.mjs';
import { statuses } from './support/suites.mjs';

const cwd = project();
cpSync(join(root, '__test__/stored'), cwd, { recursive: true });
const read = (name) => JSON.parse(readFileSync(join(cwd, name), 'utf8'));

test('a version 1 report is written back with nothing lost', async () => {
  const { code, stderr } = await cli(['report', 'report-1.json', '--report', 'again.json'], { cwd });
  assert.equal(code, 1, stderr);
  const stored = ({ evals, servers, findings }) => ({ evals, servers, findings });
  assert.deepEqual(stored(read('again.json')), stored(read('report-1.json')));
});

test('a version 1 recording replays, and its evals still match their baseline', async () => {
  const { stderr } = await cli(
    ['evals.yaml', shop, '--replay', '--baseline', 'report-1.json', '--report', 'now.json'],
    { cwd },
  );
  const now = read('now.json');
  assert.deepEqual(statuses(now), { passes: 'passed', fails: 'failed' }, stderr);
  assert.ok(now.evals[0].trials.every((trial) => trial.replay));
  assert.deepEqual(
    now.evals.map((each) => each.fingerprint),
    read('report-1.json').evals.map((each) => each.fingerprint),
  );
});
