// Runs many small cases on one process of servers/tables.mjs, with a scripted agent and no judge.

import assert from 'node:assert/strict';

import { serverFile } from './cli.mjs';
import { failedNames, runSuite } from './suites.mjs';

export const tables = serverFile('tables.mjs');

export const runOnTables = (evals, { suite, ...options } = {}) =>
  runSuite({ server: tables, isolation: 'shared', judge: false, evals, ...suite }, options);

/** Each case is the keys of an eval, and then the names of the checks that must fail. Gives the outcomes in order. */
export async function assertCases(cases, options) {
  const { report, stderr } = await runOnTables(
    cases.map(([keys], at) => ({ name: `case ${at}`, ...keys })),
    options,
  );
  assert.ok(report?.evals.length, stderr);
  for (const [at, [keys, ...failing]] of cases.entries()) {
    const outcome = report.evals[at];
    const shown = JSON.stringify([keys, outcome.trials[0].fault, outcome.trials[0].checks]);
    assert.deepEqual(
      [outcome.status, ...failedNames(outcome)],
      [failing.length ? 'failed' : 'passed', ...failing],
      shown,
    );
  }
  return report.evals;
}
