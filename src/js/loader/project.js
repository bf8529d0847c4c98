// Everything but a file's own text that decides what tsx makes of it, read once as the server starts.
'use strict';

const { readFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { dirname, join, resolve } = require('node:path');

const { privateCacheDir } = require('../cache-dir.js');
const { findTsconfig, findUp, readTsconfig } = require('../tsconfig.js');

/** The server may change directory before tsx is needed. */
const startDir = process.cwd();
const cacheDir = privateCacheDir();

/** @param {string | undefined} manifest */
const manifestField = (manifest, field = 'version') => manifest && JSON.parse(readFileSync(manifest, 'utf8'))[field];

/** Gives undefined for a project that only tsx can make sense of. */
function readProject() {
  try {
    const named = process.env.TSX_TSCONFIG_PATH;
    const tsconfig = named ? readTsconfig(resolve(startDir, named)) : findTsconfig(startDir);
    const tsx = require.resolve('tsx/package.json');
    const esbuild = createRequire(tsx).resolve('esbuild/package.json');
    // tsx takes the defaults of compiler options from the project's version of TypeScript.
    const typescript = tsconfig && findUp(dirname(tsconfig.path), join('node_modules', 'typescript', 'package.json'));
    const versions = [tsx, esbuild, typescript].map((manifest) => manifestField(manifest));
    return { tsconfig, stamp: [process.version, ...versions, tsconfig?.text].join('\n') };
  } catch {
    return undefined;
  }
}

/** Other loaders, a debugger, coverage and tsx's own settings all change its output. */
function isTsxTuned() {
  const { env, execArgv } = process;
  const flags = [env.NODE_OPTIONS, ...execArgv.filter((flag, at) => !execArgv[at + 1]?.startsWith(__dirname))].join(
    ' ',
  );
  const hasTuningFlag = /(^|\s)(-r\b|--(require|import|inspect|(experimental-)?loader))/.test(flags);
  return (
    hasTuningFlag || Object.keys(env).some((name) => /^(TSX_(?!TSCONFIG_PATH$)|ESBUILD_|NODE_V8_COVERAGE$)/.test(name))
  );
}

/** @type {Map<string, boolean>} */
const moduleDirs = new Map();

/**
 * Whether Node and tsx take this TypeScript file for an ES module.
 * @param {string} path
 */
function isEsModule(path) {
  if (/\.[cm]ts$/.test(path)) return path.endsWith('.mts');
  const dir = dirname(path);
  if (!moduleDirs.has(dir)) moduleDirs.set(dir, manifestField(findUp(dir, 'package.json'), 'type') === 'module');
  return moduleDirs.get(dir);
}

const project = readProject();
const isPlainStart = Boolean(cacheDir && project) && !isTsxTuned();

module.exports = { cacheDir, isEsModule, isPlainStart, project, readProject, startDir };
