// The `run` functions of 2.x evals, and the scope that ties a `grade` call inside one to its eval.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');

/** @type {Map<number, () => unknown>} */
const runs = new Map();
let lastId = 0;

/** @type {AsyncLocalStorage<{ scope: unknown, fail?: (thrown: unknown) => void }>} */
const running = new AsyncLocalStorage();
/** @type {unknown} */
let suiteScope;

/**
 * Gives the id by which Rust asks for `run`.
 * @param {() => unknown} run
 */
function registerRun(run) {
  runs.set(++lastId, run);
  return lastId;
}

/** @param {number} id @param {unknown} scope */
async function callRun(id, scope) {
  /** @type {{ scope: unknown, fail?: (thrown: unknown) => void }} */
  const context = { scope };
  try {
    return await new Promise((resolve, reject) => {
      context.fail = reject;
      running.run(context, async () => runs.get(id)?.()).then(resolve, reject);
    });
  } finally {
    context.fail = undefined;
  }
}

/**
 * Ends the unfinished `run` that an uncaught error came from, and says whether there was one.
 * @param {unknown} thrown
 */
function failCurrentRun(thrown) {
  const fail = running.getStore()?.fail;
  fail?.(thrown);
  return Boolean(fail);
}

/**
 * Sets the scope of calls that are made outside any `run`.
 * @param {unknown} scope
 */
function setSuiteScope(scope) {
  suiteScope = scope;
}

function currentScope() {
  return running.getStore()?.scope ?? suiteScope;
}

module.exports = { callRun, currentScope, failCurrentRun, registerRun, setSuiteScope };
