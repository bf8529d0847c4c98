// The loader's hooks for `require`, and for an entry file outside an ES module package.
'use strict';

const { readFileSync } = require('node:fs');

const { CacheEntry } = require('./cache.js');
const { isDependency, isTypeScript, plainTarget } = require('./resolve.js');
const { plain, state, takeOver } = require('./tsx.js');

/** @type {any} */
const Module = require('node:module');

const RUN_AS_MODULE = `require(${JSON.stringify(require.resolve('./esm.js'))}).runAsModule(__filename);`;

/** @param {string} path */
const isAlwaysModule = (path) => /\.m[jt]s$/.test(path);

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

/** @param {any} loading @param {string} path */
function load(loading, path) {
  if (!isTypeScript(path) && !/\.[cm]?js$/.test(path)) return (state.tsx ?? plain).loadJs(loading, path);
  const source = readFileSync(path, 'utf8');
  if (!isTypeScript(path) && !/\b(import|export)\b/.test(source)) {
    return state.tsx ? state.tsx.loadJs(loading, path) : loading._compile(source, path);
  }
  const entry = new CacheEntry(loading.id === '.' ? 'main' : 'require', path, source);
  const code = state.tsx ? undefined : entry.read();
  if (code === undefined) return loadWithTsx(loading, entry);
  loading._compile(code, path);
  // An ES module may name what `require` gives. Packages that express depends on do.
  if (isAlwaysModule(path) && Object.getOwnPropertyDescriptor(Object(loading.exports), 'module.exports')?.get) {
    loading.exports = loading.exports['module.exports'];
  }
}

/** @param {any} loading @param {CacheEntry} entry */
function loadWithTsx(loading, entry) {
  const tsx = takeOver();
  const compile = loading._compile;
  const recording = (/** @type {string} */ code, /** @type {unknown[]} */ ...rest) => {
    loading._compile = compile;
    // In other files, what tsx does with an export of this name depends on the package's type.
    const isRepeatable = isAlwaysModule(entry.path) || !/\bas\s*["']module\.exports["']/.test(entry.source);
    if (state.mayCache && isRepeatable) entry.write(code);
    return loading._compile(code, ...rest);
  };
  loading._compile = recording;
  try {
    tsx.loadJs(loading, entry.path);
  } catch (error) {
    // tsx refuses top-level await outside an ES module package, yet most servers end in `await server.connect(...)`.
    const hasNotRun = loading._compile === recording;
    if (!(hasNotRun && loading.id === '.' && /Top-level await/.test(String(error)))) throw error;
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
