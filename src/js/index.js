// The JavaScript API. It is CommonJS so that `import` and `require` share one instance; index.d.ts documents it.
'use strict';

const { addon } = require('./addon.js');
const { currentEnvironment } = require('./environment.js');
const { EvalFault } = require('./errors.js');
const { createBridge } = require('./bridge.js');
const { whileHolding } = require('./held.js');
const { toJson } = require('./json.js');
const { currentContextId } = require('./runs.js');
const { plainData, withRunIds } = require('./suite.js');

/** @typedef {typeof import('../../index.js')} Api */

/** @param {string} op @param {object} fields @param {import('../../index.js').AbortSignalLike | undefined} signal */
async function call(op, fields, signal) {
  const context = { environment: currentEnvironment(), contextId: currentContextId(), isAborted: signal?.aborted };
  const request = toJson({ op, ...context, ...fields }, plainData);
  const { aborted, stopListening } = listenTo(signal);
  try {
    const bridge = createBridge((text) => process.stderr.write(text), aborted);
    const { value, error } = JSON.parse(await addon().call(bridge, request));
    if (error) throw new EvalFault(error);
    return value;
  } finally {
    stopListening();
  }
}

/** @param {import('../../index.js').AbortSignalLike | undefined} signal */
function listenTo(signal) {
  /** @type {(isAborted: boolean) => void} */
  let settle = () => {};
  /** @type {Promise<boolean>} */
  const aborted = new Promise((resolve) => (settle = resolve));
  const onAbort = () => settle(true);
  signal?.addEventListener('abort', onAbort);
  const stopListening = () => {
    signal?.removeEventListener('abort', onAbort);
    settle(false);
  };
  return { aborted, stopListening };
}

/**
 * 2.x files pass objects of their own in the server's place, to no effect.
 * @param {any} server
 */
function serverSpec(server) {
  if (typeof server === 'string') return server || undefined;
  return server?.command || server?.path || server?.url ? server : undefined;
}

/**
 * @param {string} op @param {unknown} model @param {unknown} prompt @param {unknown} server
 * @param {import('../../index.js').CallOptions} [options]
 */
async function callWithPrompt(op, model, prompt, server, options) {
  if (typeof prompt !== 'string') {
    throw new TypeError(`${op}(model, prompt) needs the prompt, a string, as its second argument.`);
  }
  const fields = { model, prompt, server: serverSpec(server), fallbackServer: process.argv[3] };
  return whileHolding(() => call(op, fields, options?.signal));
}

/** @type {Api['grade']} */
const grade = (model, prompt, server, options) => callWithPrompt('grade', model, prompt, server, options);

/** @type {Api['runEvals']} */
const runEvals = (model, prompt, server, options) => callWithPrompt('runEvals', model, prompt, server, options);

/** @type {Api['runAllEvals']} */
const runAllEvals = async (config, server, options) => {
  const { signal, snapshots: folder, update_snapshots: update, ...recordings } = options ?? {};
  const fields = () => ({
    suite: withRunIds(config),
    server: serverSpec(server),
    recordings,
    snapshots: { folder, update },
  });
  return new Map(await whileHolding(() => call('runAllEvals', fields(), signal)));
};

/** @type {Api['evaluate']} */
const evaluate = async (item, options) => {
  const {
    signal,
    cache,
    replay,
    record,
    allow_stale,
    snapshots: folder,
    update_snapshots: update,
    ...suite
  } = options ?? {};
  const recordings = { cache, replay, record, allow_stale };
  const fields = () => ({ suite: withRunIds({ ...suite, evals: [item] }), recordings, snapshots: { folder, update } });
  return whileHolding(() => call('evaluate', fields(), signal));
};

/** @type {Api['defineConfig']} */
const defineConfig = (config) => config;

/** @type {Api['assertPassed']} */
const assertPassed = (outcome) => {
  if (outcome?.ok ?? outcome?.status === 'passed') return;
  const error = new Error(outcome?.message ?? 'assertPassed takes an outcome: assertPassed(await evaluate(...)).');
  // Inside a `run` function this fails the eval, where any other error would make it errored.
  if (['failed', 'scored', 'passed'].includes(outcome?.status)) Object.assign(error, { code: 'ERR_ASSERTION' });
  // Test runners then show the caller's line, not this one.
  Error.captureStackTrace(error, assertPassed);
  throw error;
};

module.exports = { assertPassed, defineConfig, evaluate, grade, runAllEvals, runEvals };
