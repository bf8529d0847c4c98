// What the core needs to know about its caller. A worker thread's `process.env` never reaches Rust on its own.
'use strict';

const { statSync } = require('node:fs');
const { resolve } = require('node:path');

const { addon, packageRoot } = require('./addon.js');
const { loaderArgs } = require('./loader/support.js');

let hasReadDotenv = false;

/** The first call adds the working directory's `.env` to `process.env`, never over a variable that is set. */
function currentEnvironment() {
  if (!hasReadDotenv) readDotenv(resolve('.env'));
  hasReadDotenv = true;
  return {
    vars: process.env,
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
  if (!found || found.isDirectory()) return;
  for (const [name, value] of Object.entries(require('dotenv').parse(addon().readText(path)))) {
    process.env[name] ??= value;
  }
}

module.exports = { currentEnvironment };
