// Loads an eval file written in TypeScript or JavaScript.
'use strict';

const { createJiti } = require('jiti');

/** @param {string} path */
async function loadEvalFile(path) {
  const jiti = createJiti(path, { fsCache: false, virtualModules: { 'mcp-evals': require('./index.js') } });
  const exported = /** @type {any} */ (await jiti.import(path));
  return exported.default?.evals ? exported.default : { evals: exported.evals };
}

module.exports = { loadEvalFile };
