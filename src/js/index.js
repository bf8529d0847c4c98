// The JavaScript API. It is CommonJS so that `import` and `require` share one instance; index.d.ts documents it.
'use strict';

const { addon } = require('./addon.js');
const { currentEnvironment } = require('./environment.js');
const { EvalFault } = require('./errors.js');
const { createHost } = require('./host.js');
const { toJson } = require('./json.js');
const { currentScope } = require('./runs.js');
const { plainData, withRunIds } = require('./suite.js');

/** @typedef {typeof import('../../index.js')} Api */

/** @param {string} op @param {object} fields */
async function call(op, fields) {
  const request = toJson({ op, environment: currentEnvironment(), scope: currentScope(), ...fields }, plainData);
  const host = createHost((text) => process.stderr.write(text));
  const { value, error } = JSON.parse(await addon().call(host, request));
  if (error) throw new EvalFault(error);
  return value;
}

/**
 * 2.x files pass objects of their own in the server's place, to no effect.
 * @param {any} server
 */
function serverSpec(server) {
  if (typeof server === 'string') return server || undefined;
  return server?.command || server?.path || server?.url ? server : undefined;
}

/** @param {string} op @param {unknown} model @param {unknown} prompt @param {unknown} server */
async function callWithPrompt(op, model, prompt, server) {
  if (typeof prompt !== 'string') {
    throw new TypeError(`${op}(model, prompt) needs the prompt, a string, as its second argument.`);
  }
  return call(op, { model, prompt, server: serverSpec(server), fallbackServer: process.argv[3] });
}

/** @type {Api['grade']} */
const grade = (model, prompt, server) => callWithPrompt('grade', model, prompt, server);

/** @type {Api['runEvals']} */
const runEvals = (model, prompt, server) => callWithPrompt('runEvals', model, prompt, server);

/** @type {Api['runAllEvals']} */
const runAllEvals = async (config, server) =>
  new Map(await call('runAllEvals', { suite: withRunIds(config), server: serverSpec(server) }));

/** @type {Api['evaluate']} */
const evaluate = async (item, options) => call('evaluate', { suite: withRunIds({ ...options, evals: [item] }) });

/** @type {Api['defineConfig']} */
const defineConfig = (config) => config;

/** @type {Api['assertPassed']} */
const assertPassed = (outcome) => {
  if (outcome?.status === 'passed' || outcome?.status === 'scored') return;
  const error = new Error(outcome?.message ?? 'assertPassed takes an outcome: assertPassed(await evaluate(...)).');
  // Test runners then show the caller's line, not this one.
  Error.captureStackTrace(error, assertPassed);
  throw error;
};

module.exports = { assertPassed, defineConfig, evaluate, grade, runAllEvals, runEvals };
