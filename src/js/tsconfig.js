// Reads just enough of tsconfig.json to follow its import aliases and to notice any edit to it.
'use strict';

const { existsSync, readFileSync, statSync } = require('node:fs');
const { createRequire } = require('node:module');
const { dirname, isAbsolute, join, resolve } = require('node:path');

/**
 * @typedef {object} Tsconfig
 * @property {string} path
 * @property {string} text The text of the file and of all that it extends.
 * @property {string} [baseUrl] Absolute.
 * @property {Record<string, string[]>} [paths]
 * @property {string} [pathsDir] The folder of the file that set `paths`.
 */

/**
 * The nearest file of that name in `dir` or above it.
 * @param {string} dir
 * @param {string} name
 * @returns {string | undefined}
 */
function findUp(dir, name) {
  if (existsSync(join(dir, name))) return join(dir, name);
  return dirname(dir) === dir ? undefined : findUp(dirname(dir), name);
}

/**
 * The tsconfig that governs `dir`. Throws if it is broken.
 * @param {string} dir
 */
function findTsconfig(dir) {
  const path = findUp(dir, 'tsconfig.json');
  return path ? readTsconfig(path) : undefined;
}

/** @param {Tsconfig | undefined} tsconfig */
const hasAliases = (tsconfig) => Boolean(tsconfig?.paths || tsconfig?.baseUrl);

/** @param {string} path @param {string[]} extendedBy @returns {Tsconfig} */
function readTsconfig(path, extendedBy = []) {
  if (extendedBy.includes(path)) throw new Error(`${path} extends itself`);
  const text = readFileSync(path, 'utf8');
  const { extends: parents = [], compilerOptions } = parseJsonc(text);
  const inherited = [parents].flat().map((parent) => readTsconfig(locate(parent, path), [...extendedBy, path]));
  const { baseUrl, paths } = compilerOptions ?? {};
  const rootDir = dirname(extendedBy[0] ?? path);
  return Object.assign(
    {},
    ...inherited,
    baseUrl && { baseUrl: resolve(dirname(path), baseUrl.replace('${configDir}', rootDir)) },
    paths && { paths, pathsDir: dirname(path) },
    { path, text: [path, text, ...inherited.map((parent) => parent.text)].join('\n') },
  );
}

/**
 * JSON with comments and trailing commas.
 * @param {string} text
 */
function parseJsonc(text) {
  const withoutComments = text.replace(/("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[^]*?\*\//g, '$1');
  return JSON.parse(withoutComments.replace(/("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])/g, '$1').trim() || '{}');
}

/** @param {string} name A value of `extends`. @param {string} from */
function locate(name, from) {
  if (name.startsWith('.') || isAbsolute(name)) {
    const path = resolve(dirname(from), name);
    const found = statSync(path, { throwIfNoEntry: false });
    return found?.isDirectory() ? join(path, 'tsconfig.json') : found ? path : `${path}.json`;
  }
  for (const request of [name, `${name}/tsconfig.json`]) {
    try {
      const path = createRequire(from).resolve(request);
      if (path.endsWith('.json')) return path;
    } catch {
      // The other spelling may resolve.
    }
  }
  throw new Error(`${from} extends ${name}, which was not found`);
}

/**
 * Where `paths` and `baseUrl` say to look for a bare specifier, in order.
 * @param {Tsconfig} tsconfig
 * @param {string} specifier
 */
function aliasTargets({ path, baseUrl, paths = {}, pathsDir = '' }, specifier) {
  const place = (/** @type {string} */ target) =>
    resolve(baseUrl ?? pathsDir, target.replace('${configDir}', dirname(path)));
  if (Object.hasOwn(paths, specifier)) return paths[specifier].map(place);
  const [match] = Object.keys(paths)
    .map((pattern) => pattern.split('*'))
    .filter(([start, end]) => end !== undefined && specifier.startsWith(start) && specifier.endsWith(end))
    .sort(([a], [b]) => b.length - a.length);
  if (!match) return baseUrl ? [join(baseUrl, specifier)] : [];
  const star = specifier.slice(match[0].length, specifier.length - match[1].length);
  return paths[match.join('*')].map((target) => place(target.replace('*', () => star)));
}

module.exports = { aliasTargets, findTsconfig, findUp, hasAliases, readTsconfig };
