// Loads an eval file written in TypeScript or JavaScript, and says plainly why one does not load.
'use strict';

const { dirname, join, relative } = require('node:path');
const { fileURLToPath } = require('node:url');

const { privateCacheDir } = require('./cache-dir.js');
const { messageOf } = require('./errors.js');
const { supplyPackages } = require('./supplied.js');
const { findTsconfig, hasAliases } = require('./tsconfig.js');

/** @param {string} path */
async function loadEvalFile(path) {
  try {
    return await suiteOf(await importFile(path));
  } catch (thrown) {
    throw new Error(explain(thrown, path));
  }
}

/** @param {string} path @param {string} name */
async function loadFunction(path, name) {
  const exported = await importFile(path).catch((thrown) => Promise.reject(new Error(explain(thrown, path))));
  const found = exported[name] ?? exported.default?.[name] ?? (name === 'default' ? exported : undefined);
  if (typeof found === 'function') return found;
  const names = Object.keys(exported).filter((key) => typeof exported[key] === 'function');
  throw new Error(
    `it exports no function \`${name}\`. ${names.length ? `It has ${names.join(', ')}.` : 'Export one.'}`,
  );
}

/** @param {string} path @returns {Promise<any>} */
function importFile(path) {
  const cacheDir = privateCacheDir();
  if (cacheDir) /** @type {any} */ (require('node:module')).enableCompileCache?.(join(cacheDir, 'v8'));
  const jiti = require('jiti').createJiti(path, {
    fsCache: cacheDir ? join(cacheDir, 'jiti') : false,
    tsconfigPaths: aliasingTsconfig(dirname(path)) ?? aliasingTsconfig(process.cwd()) ?? false,
    virtualModules: supplyPackages(path),
  });
  return jiti.import(path);
}

/**
 * The tsconfig that governs `dir`, if it has aliases. Like tsx, this passes over a broken one.
 * @param {string} dir
 */
function aliasingTsconfig(dir) {
  try {
    const tsconfig = findTsconfig(dir);
    return hasAliases(tsconfig) ? tsconfig?.path : undefined;
  } catch {
    return undefined;
  }
}

/** @param {any} exported */
async function suiteOf(exported) {
  let config = 'default' in Object(exported) ? await exported.default : undefined;
  // ES module syntax that was compiled to CommonJS arrives one level down.
  if (config?.__esModule) return suiteOf(config);
  if (Array.isArray(config)) config = { evals: config };
  const evals = config?.evals ?? exported?.evals;
  if (evals === undefined) {
    throw new Error('it exports no evals. Write `export default { model, evals }` or `export const evals = [...]`.');
  }
  return { ...config, evals };
}

/** @param {any} thrown @param {string} path */
function explain(thrown, path) {
  const shown = (/** @type {string} */ file) =>
    relative(process.cwd(), file.startsWith('file:') ? fileURLToPath(file) : file);
  const message = messageOf(thrown);
  // jiti puts the place of a syntax error on a line of its own.
  const [, syntaxError, file, line] = /^\w*ParseError: (.*?)\s*\n (.+):(\d+):\d+$/s.exec(message) ?? [];
  if (file) return `${shown(file)}:${line}: ${syntaxError}`;

  const frame = [...String(thrown?.stack).matchAll(/^\s+at (?:async )?(?:[^(\n]* \()?(.+):(\d+):\d+\)?$/gm)].find(
    ([, place]) => !/^node:|node_modules/.test(place) && !place.startsWith(__dirname),
  );
  const place = frame ? `${shown(frame[1])}:${frame[2]}` : shown(path);
  const [, missing] = /^Cannot find (?:module|package) '([^']+)'/.exec(message) ?? [];
  if (!missing) return `${place}: ${message}`;
  const wayOut = /^[./]|^\w:/.test(missing) ? 'Check the path.' : 'Install it in this project.';
  return `${place}: cannot find '${missing}'. ${wayOut}`;
}

module.exports = { loadEvalFile, loadFunction };
