// The module hook that sends `import 'mcp-evals'` to the running copy.
// Node 20 loads hooks only from a file of their own.
'use strict';

const { join } = require('node:path');
const { pathToFileURL } = require('node:url');

const url = pathToFileURL(join(__dirname, 'index.js')).href;

/** @param {string} specifier @param {object} context @param {Function} next */
exports.resolve = (specifier, context, next) =>
  specifier === 'mcp-evals' ? { url, format: 'commonjs', shortCircuit: true } : next(specifier, context);
