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

/** The variables that a `.env` has set, as against the shell. @type {Set<string>} */
const fromDotenv = new Set();
/** What those were before a suite's own `.env` changed them. @type {Map<string, string | undefined>} */
const replaced = new Map();

/** The first call adds the working directory's `.env` to `process.env`, never over a variable that is set. */
function currentEnvironment() {
  if (!dotenv) {
    dotenv = readDotenv(resolve('.env'));
    for (const name of Object.keys(dotenv).filter((key) => process.env[key] === undefined)) {
      process.env[name] = dotenv[name];
      fromDotenv.add(name);
    }
  }
  return {
    vars: process.env,
    dotenv,
    fromDotenv: [...fromDotenv, ...replaced.keys()],
    cwd: process.cwd(),
    node: process.execPath,
    package: packageRoot,
    loaderArgs: loaderArgs(),
  };
}

/**
 * Goes to the folder that a suite runs in. Its `.env` holds until the next one, and over that of the first folder.
 * @param {string} folder
 */
function enterFolder(folder) {
  for (const [name, value] of replaced) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  replaced.clear();
  process.chdir(folder);
  const own = readDotenv(resolve('.env'));
  for (const [name, value] of Object.entries(own)) {
    if (process.env[name] !== undefined && !fromDotenv.has(name)) continue;
    replaced.set(name, process.env[name]);
    process.env[name] = value;
  }
  dotenv = { ...dotenv, ...own };
  return currentEnvironment();
}

/** @param {string} path */
function readDotenv(path) {
  const found = statSync(path, { throwIfNoEntry: false });
  // Python projects often keep a virtual environment under this name.
  if (!found || found.isDirectory()) return {};
  return require('dotenv').parse(addon().readText(path));
}

module.exports = { currentEnvironment, enterFolder };
