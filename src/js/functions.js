// A suite's `check` and stub functions, which Rust calls by id.
'use strict';

const { isFailedAssertion, messageOf } = require('./errors.js');
const { heldValue, hold } = require('./held.js');

/**
 * Describes a function to Rust.
 * @param {Function} code @param {string} [name]
 */
function registerFunction(code, name = code.name) {
  // Loaded late, since most runs have no function and it is slow to load.
  const hash = require('node:crypto').createHash('sha256');
  const source = hash.update(String(code).replace(/\s+/g, ' ')).digest('hex').slice(0, 16);
  return { id: hold(code), source, name: ['check', 'default'].includes(name) ? '' : name };
}

/**
 * Gives what the function returned, or the message of its failed assertion.
 * @param {number} id @param {unknown} facts
 */
async function callCheck(id, facts) {
  const check = heldValue(id);
  let returned;
  try {
    returned = await check(facts);
  } catch (thrown) {
    if (isFailedAssertion(thrown)) return messageOf(thrown);
    throw thrown;
  }
  if (returned !== undefined) return returned;
  // A forgotten `return`, or a path such as `calls[0]?.result` that led nowhere, looks like assertions that held.
  throw new Error('it returned nothing. Only `true` or `{ pass: true }` passes, so end it with `return true`.');
}

/** @param {number} id @param {unknown} call */
async function callStub(id, call) {
  return (await heldValue(id)(call)) ?? null;
}

module.exports = { callCheck, callStub, registerFunction };
