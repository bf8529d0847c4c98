// Resolves the imports that can mean only one file. Which of several candidates wins is left to tsx.
'use strict';

const { existsSync, statSync } = require('node:fs');
const { dirname, extname, isAbsolute, join, resolve } = require('node:path');

const { aliasTargets } = require('../tsconfig.js');
const { project } = require('./project.js');

const IMPLIED = ['.ts', '.tsx', '.jsx', '.js', '.json', '.node'];
/** @type {Record<string, string[] | undefined>} What a written extension may stand for. */
const STANDS_FOR = {
  '.js': ['.ts', '.tsx', '.jsx'],
  '.jsx': ['.ts', '.tsx', '.js'],
  '.mjs': ['.mts'],
  '.cjs': ['.cts'],
};

/** @param {string} path */
const isTypeScript = (path) => /\.([cm]?ts|[jt]sx)$/.test(path);

/** @param {string} path */
const isDependency = (path) => /[\\/]node_modules[\\/]/.test(path);

/** @param {string} path */
const isFile = (path) => existsSync(path) && statSync(path).isFile();

/**
 * Every file that `base` might mean.
 * @param {string} base
 * @param {boolean} isFolder
 */
function candidates(base, isFolder) {
  const extension = extname(base);
  const respelled = STANDS_FOR[extension]?.map((other) => base.slice(0, -extension.length) + other);
  const files = isFolder ? [] : [base, ...(respelled ?? IMPLIED.map((implied) => base + implied))].filter(isFile);
  if (files.length > 0 || !existsSync(base)) return files;
  // A folder's package.json is a candidate too: it may name another entry.
  return ['package.json', ...IMPLIED.map((implied) => `index${implied}`)]
    .map((name) => join(base, name))
    .filter(isFile);
}

/**
 * Gives the one file that is meant; or the specifier itself, where Node's own rules apply; or undefined, for tsx to
 * decide.
 * @param {string} specifier
 * @param {string | undefined} parent The importing file.
 */
function plainTarget(specifier, parent) {
  if (/[?%]|.#|^(?!node:)[a-z]{2,}:/.test(specifier)) return undefined;
  if (!parent || specifier.startsWith('node:')) return specifier;
  if (isDependency(parent)) return isTypeScript(parent) ? undefined : specifier;

  const isPath = /^\.\.?([\\/]|$)/.test(specifier) || isAbsolute(specifier);
  const aliases = () => (project?.tsconfig ? aliasTargets(project.tsconfig, specifier) : []);
  const isFolder = /(^|\/)\.{0,2}$/.test(specifier);
  for (const base of isPath ? [resolve(dirname(parent), specifier)] : aliases()) {
    const [file, rival] = candidates(base, isFolder);
    if (rival || file === join(base, 'package.json')) return undefined;
    if (file) return file;
  }
  return specifier;
}

module.exports = { isDependency, isTypeScript, plainTarget };
