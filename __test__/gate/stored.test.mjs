// What a release wrote must open whole in every later one.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project, shop } from '../support/cli.mjs';
import { copyStored, readJson } from '../support/files.mjs';
import { statuses } from '../support/suites.mjs';

const cwd = copyStored(project());

test('a version 1 report is written back with nothing lost', async () => {
  const { code, stderr } = await cli(['report', 'report-1.json', '--report', 'again.json'], { cwd });
  assert.equal(code, 1, stderr);
  const stored = ({ evals, servers, findings }) => ({ evals, servers, findings });
  const again = readJson(cwd, 'again.json');
  const checks = again.evals.flatMap((each) => each.trials).flatMap((trial) => trial.checks);
  // The stored checks have no kind, which is worked out on reading.
  assert.deepEqual(
    checks.slice(0, 3).map((check) => check.kind),
    ['output', 'criterion', 'output'],
  );
  for (const check of checks) delete check.kind;
  assert.deepEqual(stored(again), stored(readJson(cwd, 'report-1.json')));
});

test('a version 1 recording replays, and its evals still match their baseline', async () => {
  const { stderr } = await cli(
    ['evals.yaml', shop, '--replay', '--baseline', 'report-1.json', '--report', 'now.json'],
    { cwd },
  );
  const now = readJson(cwd, 'now.json');
  assert.deepEqual(statuses(now), { passes: 'passed', fails: 'failed' }, stderr);
  assert.ok(now.evals[0].trials.every((trial) => trial.replay));
  assert.deepEqual(
    now.evals.map((each) => each.fingerprint),
    readJson(cwd, 'report-1.json').evals.map((each) => each.fingerprint),
  );
});
