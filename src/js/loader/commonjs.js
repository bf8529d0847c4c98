// The loader's hooks for `require`, and for an entry file outside an ES module package.
'use strict';

const { readFileSync } = require('node:fs');

const { CacheEntry } = require('./cache.js');
const { isDependency, isTypeScript, plainTarget } = require('./resolve.js');
const { plain, state, takeOver } = require('./tsx.js');

/** @type {any} */
const Module = require('node:module');

const RUN_AS_MODULE = `require(${JSON.stringify(require.resolve('./esm.js'))}).runAsModule(__filename);`;

/** @param {string} request @param {any} parent @param {any[]} rest */
function resolveFilename(request, parent, ...rest) {
  const from = parent?.filename ?? undefined;
  const hasSearchPaths = rest[1]?.paths && !(from && isDependency(from));
  const target = state.tsx || hasSearchPaths ? undefined : plainTarget(request, from);
  if (target !== undefined) {
    try {
      return plain.resolveFilename.call(Module, target, parent, ...rest);
    } catch (error) {
      // Packages probe for optional ones all the time, and tsx would not find them either.
      if (from && isDependency(from)) throw error;
    }
  }
  return takeOver().resolveFilename(request, parent, ...rest);
}

/** @param {any} module @param {string} path */
function load(module, path) {
  if (!isTypeScript(path) && !/\.[cm]?js$/.test(path)) return (state.tsx ?? plain).loadJs(module, path);
  const source = readFileSync(path, 'utf8');
  if (!isTypeScript(path) && !/\b(import|export)\b/.test(source)) {
    return state.tsx ? state.tsx.loadJs(module, path) : module._compile(source, path);
  }
  const entry = new CacheEntry(module.id === '.' ? 'main' : 'require', path, source);
  const code = state.tsx ? undefined : entry.read();
  return code === undefined ? loadWithTsx(module, entry) : module._compile(code, path);
}

/** @param {any} module @param {CacheEntry} entry */
function loadWithTsx(module, entry) {
  const tsx = takeOver();
  const compile = module._compile;
  const recording = (/** @type {string} */ code, /** @type {unknown[]} */ ...rest) => {
    module._compile = compile;
    // An export of this name makes tsx do more after the code has run.
    if (state.mayCache && !/\bas\s*["']module\.exports["']/.test(entry.source)) entry.write(code);
    return module._compile(code, ...rest);
  };
  module._compile = recording;
  try {
    tsx.loadJs(module, entry.path);
  } catch (error) {
    // tsx refuses top-level await outside an ES module package, yet most servers end in `await server.connect(...)`.
    const hasNotRun = module._compile === recording;
    if (!(hasNotRun && module.id === '.' && /Top-level await/.test(String(error)))) throw error;
    recording(RUN_AS_MODULE, entry.path);
  }
}

function hookRequire() {
  Module._resolveFilename = resolveFilename;
  for (const extension of ['.js', '.ts', '.tsx', '.jsx']) Module._extensions[extension] = load;
  // As under tsx, `require('./x')` does not find x.mjs.
  Object.defineProperty(Module._extensions, '.mjs', { value: load, writable: true, configurable: true });
}

module.exports = { hookRequire };
