// Runs a suite that is given as an object, with a scripted model.

import { run, shop } from './cli.mjs';
import { startProvider } from './provider.mjs';

/** Adds `evals` (the outcomes by name) and `requests` (what the scripted model was sent) to what `run` gives. */
export async function runSuite(suite, { args = [], files, env, command = [], ...scripts } = {}) {
  const provider = await startProvider(scripts);
  const result = await run({
    files: { 'evals.json': { server: shop, ...suite }, ...files },
    args: [...command, 'evals.json', ...args],
    env: { ...provider.env, ...env },
  });
  await provider.close();
  return { ...result, evals: byName(result.report), requests: provider.requests };
}

export const byName = (report) => Object.fromEntries((report?.evals ?? []).map((each) => [each.name, each]));

export const statuses = (report) => Object.fromEntries(report.evals.map((each) => [each.name, each.status]));

export const failedNames = (outcome) => failedChecks(outcome).map((check) => check.name);

export const failedChecks = (outcome) => outcome.trials[0].checks.filter((check) => !check.passed);

/** A prompt that makes the scripted agent call these tools in turn. */
export const calls = (...made) => made.map(([tool, args = {}]) => `call ${tool} ${JSON.stringify(args)}`).join('\n');
