// Points tsx at the tsconfig.json nearest to the server's file. On its own it takes that of the working directory, which
// in a monorepo lacks a package's aliases.
'use strict';

const { dirname } = require('node:path');
const { isMainThread } = require('node:worker_threads');

const { findTsconfig, findUp, hasAliases } = require('../tsconfig.js');

/** @param {string} file */
function otherTsconfig(file) {
  const path = findUp(dirname(file), 'tsconfig.json');
  if (!path || path === findUp(process.cwd(), 'tsconfig.json') || /[\\/]node_modules[\\/]/.test(path)) return undefined;
  try {
    const losesAliases = !hasAliases(findTsconfig(dirname(file))) && hasAliases(findTsconfig(process.cwd()));
    return losesAliases ? undefined : path;
  } catch {
    // tsx would not start with a broken one that it was told to use.
    return undefined;
  }
}

const [, file] = process.argv;
const chosen = isMainThread && file && !process.env.TSX_TSCONFIG_PATH && otherTsconfig(file);
if (chosen) process.env.TSX_TSCONFIG_PATH = chosen;
