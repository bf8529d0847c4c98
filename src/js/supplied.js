// Gives an eval file the running mcp-evals, whatever its project has installed, and the providers that came with 2.x
// if the project lacks them.
'use strict';

const { realpathSync } = require('node:fs');
const { dirname, join } = require('node:path');
const { pathToFileURL } = require('node:url');

const { packageRoot } = require('./addon.js');
const { findUp } = require('./tsconfig.js');

/** @type {any} */
const Module = require('node:module');

const SELF = 'mcp-evals';
const API_FILE = join(__dirname, 'index.js');
/** @type {Record<string, string>} */
const SUPPLIED = { [SELF]: API_FILE, '@ai-sdk/openai': '@ai-sdk/openai', '@ai-sdk/anthropic': './anthropic.js' };

/**
 * Gives jiti's `virtualModules`. Each is loaded only if the file imports it.
 * @param {string} evalFile
 */
function supplyPackages(evalFile) {
  const dir = dirname(realpathSync(evalFile));
  const installed = (/** @type {string} */ name) => findUp(dir, join('node_modules', name));

  const ownCopy = installed(SELF);
  if (ownCopy && realpathSync(ownCopy) !== packageRoot) redirectInNode();

  const names = Object.keys(SUPPLIED).filter((name) => name === SELF || !installed(name));
  const lazily = (/** @type {string} */ name) => ({ enumerable: true, get: () => require(SUPPLIED[name]) });
  return Object.defineProperties({}, Object.fromEntries(names.map((name) => [name, lazily(name)])));
}

/**
 * jiti leaves plain JavaScript to Node, and steps in only when that fails.
 * So where Node would succeed, with another copy of this package, Node itself is redirected.
 */
function redirectInNode() {
  const resolveFilename = Module._resolveFilename;
  Module._resolveFilename = (/** @type {string} */ request, /** @type {unknown[]} */ ...rest) =>
    request === SELF ? API_FILE : resolveFilename.call(Module, request, ...rest);

  const hooks = require('./supplied-hooks.js');
  if (Module.registerHooks) Module.registerHooks(hooks);
  else Module.register(pathToFileURL(require.resolve('./supplied-hooks.js')));
}

module.exports = { supplyPackages };
