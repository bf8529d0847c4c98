// Runs a suite that is given as an object, with a scripted model.

import { run, shop, store } from './cli.mjs';
import { withProvider } from './provider.mjs';

/** Adds `evals` (the outcomes by name) and `requests` (what the scripted model was sent) to what `run` gives. */
export async function runSuite(suite, { args = [], files, env, command = [], ...scripts } = {}) {
  const result = await withProvider(scripts, (provider) =>
    run({
      files: { 'evals.json': { server: shop, ...suite }, ...files },
      args: [...command, 'evals.json', ...args],
      env: { ...provider.env, ...env },
    }),
  );
  return { ...result, evals: byName(result.report) };
}

/** Runs `evals` on one shared server of servers/store.mjs, which has `fault`. */
export const runOnStore = (fault, evals, { suite, ...options } = {}) =>
  runSuite({ server: store, isolation: 'shared', evals, ...suite }, { env: { FAULT: fault }, ...options });

/** The files of a project whose evals.json runs `evals` side by side on one shared server of servers/shop.mjs. */
export const sharedSuite = (evals, settings) => ({
  'evals.json': { server: shop, isolation: 'shared', concurrency: 4, evals, ...settings },
});

export const byName = (report) => Object.fromEntries((report?.evals ?? []).map((each) => [each.name, each]));

export const statuses = (report) => Object.fromEntries(report.evals.map((each) => [each.name, each.status]));

export const statusList = (report) => report.evals.map((each) => each.status);

export const failedNames = (outcome) => failedChecks(outcome).map((check) => check.name);

export const failedChecks = (outcome) => outcome.trials[0].checks.filter((check) => !check.passed);

/** A prompt that makes the scripted agent call these tools in turn. */
export const calls = (...made) => made.map(([tool, args = {}]) => `call ${tool} ${JSON.stringify(args)}`).join('\n');

/** A prompt that calls the store's get_stock, which answers with 12 unless it has a fault. */
export const GET_STOCK = calls(['get_stock', { item: 'mug' }]);
