// The loader's hooks for `import`: `module.registerHooks` where Node has it, and the same steps inside Node 20's own
// loader.
'use strict';

const { readFileSync } = require('node:fs');
const { isAbsolute } = require('node:path');
const { fileURLToPath, pathToFileURL } = require('node:url');

const { CacheEntry } = require('./cache.js');
const { isEsModule } = require('./project.js');
const { isDependency, isTypeScript, plainTarget } = require('./resolve.js');
const { hasSyncHooks } = require('./support.js');
const { state, takeOver } = require('./tsx.js');

/** @type {any} */
const Module = require('node:module');

/**
 * @typedef {{ url: string, format?: string | null }} Resolved
 * @typedef {{ format?: string | null, source?: unknown }} Loaded
 */

/** @type {string | undefined} */
let forcedModule;

/**
 * Runs the entry file as an ES module, whatever its package says.
 * @param {string} path
 */
function runAsModule(path) {
  forcedModule = pathToFileURL(path).href;
  void import(forcedModule);
}

/** @param {Resolved} resolved */
const withForcedFormat = (resolved) => (resolved.url === forcedModule ? { ...resolved, format: 'module' } : resolved);

/** @param {string | undefined} url */
const plainPath = (url) => (url?.startsWith('file:') && !/[?#]/.test(url) ? fileURLToPath(url) : undefined);

/**
 * Gives undefined where tsx must decide.
 * @param {string} specifier
 * @param {string | undefined} parentUrl
 * @param {(specifier: string) => Resolved} resolveAsNode
 */
function resolvePlainly(specifier, parentUrl, resolveAsNode) {
  if (state.tsx) return undefined;
  try {
    const parent = plainPath(parentUrl);
    const target = plainTarget(plainPath(specifier) ?? specifier, parent);
    if (target === undefined || (parentUrl && !parent)) return undefined;
    const resolved = withForcedFormat(resolveAsNode(isAbsolute(target) ? pathToFileURL(target).href : target));
    const path = plainPath(resolved.url);
    if (!path) return resolved.url.startsWith('node:') ? resolved : undefined;
    if (isTypeScript(path))
      return resolved.format === 'module' || isEsModule(path) ? { ...resolved, format: 'module' } : undefined;
    return resolved.format || isDependency(path) ? resolved : undefined;
  } catch {
    return undefined;
  }
}

/**
 * `code` is the module, ready to run; `entry` is where tsx's output belongs; neither means that Node can load it alone.
 * @param {string} url
 * @param {string | null | undefined} format
 * @returns {{ code?: string, entry?: CacheEntry }}
 */
function lookUp(url, format) {
  const path = plainPath(url);
  const isCompiled = path && (isTypeScript(path) ? format === 'module' : format === 'json');
  if (!path || !(isCompiled || format === 'module' || path.endsWith('.js'))) return {};
  const source = readSource(path);
  if (source === undefined) return {};
  // In an ES module tsx rewrites only `import()`; in any other script, module syntax.
  const mayChange = isCompiled || (format === 'module' ? /\bimport\s*[(/]/ : /\b(import|export)\b/).test(source);
  if (!mayChange) return format === 'module' && !state.tsx ? { code: source } : {};
  const entry = new CacheEntry('import', path, source);
  const code = state.tsx ? undefined : entry.read();
  if (code === undefined) return { entry };
  return isCompiled || format === 'module' ? { code } : code === source ? {} : { entry };
}

/**
 * A later hook may serve a file that is not on the disk.
 * @param {string} path
 */
function readSource(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return undefined;
  }
}

/** @param {CacheEntry | undefined} entry @param {Loaded} loaded */
function remember(entry, loaded) {
  if (entry && state.mayCache) {
    const { source = entry.source } = loaded;
    const code =
      source === null
        ? entry.source
        : typeof source === 'string'
          ? source
          : Buffer.from(/** @type {any} */ (source)).toString();
    if (loaded.format === 'module' || code === entry.source) entry.write(code);
  }
  return loaded;
}

function hookPublicly() {
  /**
   * commonjs.js has these.
   * @param {{ conditions?: string[] }} context
   */
  const isRequire = ({ conditions }) => conditions?.includes('require') && !conditions.includes('import');
  /** @param {'resolve' | 'load'} hook @param {string} subject @param {object} context @param {Function} next */
  const askTsx = (hook, subject, context, next) =>
    takeOver().hooks?.[hook](subject, context, next) ?? next(subject, context);

  Module.registerHooks({
    /** @param {string} specifier @param {any} context @param {Function} next */
    resolve(specifier, context, next) {
      if (isRequire(context)) return next(specifier, context);
      const plainly = resolvePlainly(specifier, context.parentURL, (target) => next(target, context));
      return plainly ?? withForcedFormat(askTsx('resolve', specifier, context, next));
    },
    /** @param {string} url @param {any} context @param {Function} next */
    load(url, context, next) {
      if (isRequire(context)) return next(url, context);
      const { code, entry } = lookUp(url, context.format);
      if (code !== undefined) return { format: 'module', source: code, shortCircuit: true };
      return entry || state.tsx ? remember(entry, askTsx('load', url, context, next)) : next(url, context);
    },
  });
}

/** Once tsx has taken over, the loader's own methods lead to tsx's thread. */
function hookNode20() {
  const loader = Module.createRequire(__filename)('internal/modules/esm/loader').getOrInitializeCascadedLoader();
  const [resolve, resolveSync, load] = ['resolve', 'resolveSync', 'load'].map((name) => loader[name].bind(loader));
  /** @type {Set<string | undefined>} */
  const unseenByTsx = new Set();

  /** @param {string} specifier @param {string | undefined} parentUrl @param {object} attributes */
  loader.resolve = async (specifier, parentUrl, attributes) => {
    const plainly = resolvePlainly(`${specifier}`, parentUrl, (target) => resolve(target, parentUrl, attributes));
    if (plainly) return plainly;
    takeOver();
    // To import names from a CommonJS file, tsx reads the importer, which it must have loaded itself.
    if (unseenByTsx.has(parentUrl)) await load(parentUrl, { format: 'module', importAttributes: {} });
    return withForcedFormat(await resolve(specifier, parentUrl, attributes));
  };

  /** @param {string} specifier @param {string | undefined} parentUrl @param {object} attributes */
  loader.resolveSync = (specifier, parentUrl, attributes) => {
    const resolveNow = (/** @type {string} */ target) => resolveSync(target, parentUrl, attributes);
    return resolvePlainly(`${specifier}`, parentUrl, resolveNow) ?? (takeOver() && resolveNow(specifier));
  };

  /** @param {string} url @param {any} context */
  loader.load = async (url, context) => {
    const { code, entry } = lookUp(url, context.format);
    if (code !== undefined) {
      if (!url.includes('/node_modules/')) unseenByTsx.add(url);
      return { format: 'module', source: code, responseURL: url };
    }
    if (entry) takeOver();
    return remember(entry, await load(url, context));
  };

  // Node 20 does not know that this extension means an ES module.
  const { runMain } = Module;
  Module.runMain = (/** @type {string} */ main) => (main?.endsWith('.mts') ? runAsModule(main) : runMain(main));
}

module.exports = { hookImport: hasSyncHooks ? hookPublicly : hookNode20, runAsModule };
