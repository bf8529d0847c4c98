// What the core needs to know about its caller. A worker thread's `process.env` never reaches Rust on its own.
'use strict';

const { statSync } = require('node:fs');
const { resolve } = require('node:path');

const { addon, packageRoot } = require('./addon.js');
const { loaderArgs } = require('./loader/support.js');

/**
 * Kept whole, since a tool that reads the file also sees the values that the shell overrides.
 * @type {Record<string, string> | undefined}
 */
let dotenv;

/** The first call adds the working directory's `.env` to `process.env`, never over a variable that is set. */
function currentEnvironment() {
  if (!dotenv) {
    dotenv = readDotenv(resolve('.env'));
    for (const [name, value] of Object.entries(dotenv)) process.env[name] ??= value;
  }
  return {
    vars: process.env,
    dotenv,
    cwd: process.cwd(),
    node: process.execPath,
    package: packageRoot,
    loaderArgs: loaderArgs(),
  };
}

/** @param {string} path */
function readDotenv(path) {
  const found = statSync(path, { throwIfNoEntry: false });
  // Python projects often keep a virtual environment under this name.
  if (!found || found.isDirectory()) return {};
  return require('dotenv').parse(addon().readText(path));
}

module.exports = { currentEnvironment };
