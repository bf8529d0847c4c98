// Errors from the core, and words for whatever users' code throws.
'use strict';

/** An error that the core explained. `blame` says whose fault it was. */
class EvalFault extends Error {
  /** @param {{ message: string, blame: string }} fault */
  constructor({ message, blame }) {
    super(message);
    this.blame = blame;
  }
}

/** @param {any} thrown Anything can be thrown, and test runners make errors in other realms. */
function messageOf(thrown) {
  if (typeof thrown === 'string' && thrown) return thrown;
  if (typeof thrown?.message === 'string') return thrown.message || `${thrown.name ?? 'An error'} with no message`;
  return require('node:util').inspect(thrown, { depth: 1, breakLength: Infinity });
}

/**
 * Knows the errors of node:assert, Chai, Vitest, Jest and `assertPassed`.
 * @param {any} thrown
 */
function isFailedAssertion(thrown) {
  return thrown?.name === 'AssertionError' || thrown?.code === 'ERR_ASSERTION' || thrown?.matcherResult !== undefined;
}

module.exports = { EvalFault, isFailedAssertion, messageOf };
