// Turns a suite written in JavaScript into the plain data that Rust parses and checks.
'use strict';

const { isRegExp } = require('node:util').types;

const { EvalFault } = require('./errors.js');
const { registerFunction } = require('./functions.js');
const { hold } = require('./held.js');
const { withBigInts } = require('./json.js');
const { isModelObject, modelReference } = require('./models.js');

const SUITE_CHECKS = ['forbidden_tools', 'tool_output', 'limits', 'min_score', 'other_calls', 'check', 'stubs'];
const EVAL_CHECKS = [...SUITE_CHECKS, 'output', 'expected_tools', 'ordered', 'success_criteria'];
const STEP_LISTS = ['before_all', 'setup', 'verify', 'cleanup'];

/**
 * Replaces each function by its id, and refuses a check that is undefined. A suite of the wrong shape is left for
 * Rust to explain.
 * @param {any} config
 */
function withRunIds(config) {
  if (!Array.isArray(config?.evals)) return config;
  refuseUndefinedChecks(config);
  const evals = config.evals.map((/** @type {any} */ item) => {
    if (typeof item?.run !== 'function') return withFunctionIds(item);
    const $run = hold(() => item.run(config.model));
    // In a class, `name` and `description` may be getters, which spreading leaves out.
    const { check, rows, ...rest } = withFunctionIds(item);
    // A 2.x eval may have its own use for these keys, so they only get the warning for an unknown key.
    const unused = { ...(check && { 'check beside run': true }), ...(rows && { 'rows beside run': true }) };
    return { ...rest, ...unused, name: item.name, description: item.description, run: undefined, $run };
  });
  return { ...withFunctionIds(config), evals };
}

/** @param {any} owner A suite or an eval. */
function withFunctionIds(owner) {
  const { check, stubs } = owner ?? {};
  if (!check && !stubs) return owner;
  const result = { ...owner };
  if (check) result.check = [check].flat().map(reference);
  if (typeof stubs === 'object' && stubs !== null && !Array.isArray(stubs)) {
    result.stubs = Object.fromEntries(Object.entries(stubs).map(([tool, stub]) => [tool, reference(stub)]));
  }
  return result;
}

/** @param {unknown} value */
function reference(value) {
  return typeof value === 'function' ? { $check: registerFunction(value) } : value;
}

/**
 * JSON leaves out what is undefined, so a misspelt `fixture.total` would take its check with it.
 * @param {any} config
 */
function refuseUndefinedChecks(config) {
  refuseUndefined(checksOf(config, SUITE_CHECKS), '');
  for (const item of config.evals) {
    const place = `in "${item?.name}", `;
    refuseUndefined(checksOf(item, EVAL_CHECKS), place);
    for (const [at, turn] of listOf(item?.turns).entries()) {
      refuseUndefined(valuesOf(turn, EVAL_CHECKS, `turns.${at}.`), place);
    }
  }
}

/** @param {[string, unknown][]} checks @param {string} place */
function refuseUndefined(checks, place) {
  for (const [path, value] of checks) {
    const found = firstUndefined(value, path, new Set());
    if (!found) continue;
    const message = `${place}\`${found}\` is undefined, so it tests nothing. Give it a value, or leave the key out.`;
    throw new EvalFault({ message, blame: 'suite' });
  }
}

/**
 * The checks of a suite or an eval with their paths, those of its steps included.
 * @param {any} owner @param {string[]} keys
 */
function checksOf(owner, keys) {
  const checks = valuesOf(owner, keys, '');
  // A step's arguments are no check, so of `verify` itself only its absence counts.
  if (owner?.verify === undefined) checks.push(...valuesOf(owner, ['verify'], ''));
  for (const list of STEP_LISTS) {
    checks.push(...listOf(owner?.[list]).flatMap((step, at) => valuesOf(step, ['output'], `${list}.${at}.`)));
  }
  return checks;
}

/**
 * Those of `keys` that `owner` has, each with its path.
 * @param {any} owner @param {string[]} keys @param {string} prefix
 * @returns {[string, unknown][]}
 */
function valuesOf(owner, keys, prefix) {
  return keys.filter((key) => key in Object(owner)).map((key) => [prefix + key, owner[key]]);
}

/** @param {unknown} value @returns {any[]} */
function listOf(value) {
  return Array.isArray(value) ? value : [];
}

/**
 * The path of the first undefined value, at any depth.
 * @param {any} value @param {string} path @param {Set<object>} seen
 * @returns {string | undefined}
 */
function firstUndefined(value, path, seen) {
  if (value === undefined) return path;
  if (typeof value !== 'object' || value === null || seen.has(value)) return undefined;
  // JSON takes no fields from the first, and `plainData` has better words for the second.
  if (typeof value.toJSON === 'function' || isZodSchema(value)) return undefined;
  seen.add(value);
  for (const [key, field] of Object.entries(value)) {
    const found = firstUndefined(field, `${path}.${key}`, seen);
    if (found) return found;
  }
  return undefined;
}

/** @param {any} value */
function isZodSchema(value) {
  return typeof value?.safeParse === 'function';
}

/** The maps and lists in which a value may be a matcher. */
const matchedValues = new WeakSet();

/** @param {object} owner @param {string} key */
function holdsMatchers(owner, key) {
  if (matchedValues.has(owner)) return key !== 'fits';
  return key === 'json' || key === 'when' || (key === 'args' && 'name' in owner);
}

/**
 * A `JSON.stringify` replacer for what JSON would drop or empty: a check must never vanish on the way.
 * @this {any}
 * @param {string} key
 * @param {unknown} value
 */
function plainData(key, value) {
  const original = this[key];
  if (typeof original === 'function') return '[a function]';
  if (typeof original !== 'object') return withBigInts(key, value);
  if (isModelObject(original)) return modelReference(original);
  const isMatched = holdsMatchers(this, key);
  if (isRegExp(original)) {
    const flags = original.flags.replace(/[^ims]/g, '');
    const pattern = flags ? `(?${flags})${original.source}` : original.source;
    return isMatched && key !== 'matches' ? { matches: pattern } : pattern;
  }
  if (isMatched && original !== null) matchedValues.add(original);
  if (['schema', 'fits'].includes(key) && isZodSchema(original)) {
    throw new TypeError(`\`${key}\` takes a JSON Schema, not a Zod schema. Convert it with z.toJSONSchema().`);
  }
  return value;
}

module.exports = { plainData, withRunIds };
