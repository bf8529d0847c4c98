// Turns a suite written in JavaScript into the plain data that Rust parses and checks.
'use strict';

const { isRegExp } = require('node:util').types;

const { withBigInts } = require('./json.js');
const { isModelObject, modelReference } = require('./models.js');
const { registerRun } = require('./runs.js');

/**
 * Replaces each `run` function by its id. A suite of the wrong shape is left for Rust to explain.
 * @param {any} config
 */
function withRunIds(config) {
  if (!Array.isArray(config?.evals)) return config;
  const evals = config.evals.map((/** @type {any} */ item) => {
    if (typeof item?.run !== 'function') return item;
    const $run = registerRun(() => item.run(config.model));
    // In a class, `name` and `description` may be getters, which spreading leaves out.
    return { ...item, name: item.name, description: item.description, run: undefined, $run };
  });
  return { ...config, evals };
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
  if (isRegExp(original)) {
    const flags = original.flags.replace(/[^ims]/g, '');
    return flags ? `(?${flags})${original.source}` : original.source;
  }
  if (key === 'schema' && typeof original?.safeParse === 'function') {
    throw new TypeError('`schema` takes a JSON Schema, not a Zod schema. Convert it with z.toJSONSchema().');
  }
  return value;
}

module.exports = { plainData, withRunIds };
