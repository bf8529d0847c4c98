#!/usr/bin/env node
// The `mcp-eval` command.
// Rust parses the arguments and does the work; this file owns the process's streams and signals.
'use strict';

const { addon } = require('./addon.js');
const { currentEnvironment } = require('./environment.js');
const { messageOf } = require('./errors.js');
const { createHost } = require('./host.js');
const { toJson } = require('./json.js');
const { failCurrentRun } = require('./runs.js');

const EXIT_USAGE = 2;
const EXIT_INCOMPLETE = 3;
const EXIT_INTERRUPTED = 130;

/**
 * Takes hold of a stream's `write` before an eval file can replace it.
 * @param {NodeJS.WriteStream} stream
 */
function writerOf(stream) {
  const write = stream.write.bind(stream);
  // A reader that leaves early, such as `head`, is no error.
  stream.on('error', () => {});
  return (/** @type {string} */ text) => new Promise((flushed) => write(text, flushed));
}

const writeToStdout = writerOf(process.stdout);
const writeToStderr = writerOf(process.stderr);
let isEnding = false;

/**
 * An error that users' code left uncaught costs its own eval at most.
 * @param {unknown} thrown
 */
function survive(thrown) {
  if (failCurrentRun(thrown) || isEnding) return;
  const warning = `warning: the eval file left an error uncaught, outside any running eval: ${messageOf(thrown)}`;
  writeToStderr(`${addon().printable(warning)}\n`);
}

/**
 * A run that an eval cut short must not look like one that passed.
 * @param {number} code
 */
function flagEarlyExit(code) {
  if (isEnding || !failCurrentRun('process.exit')) return;
  writeToStderr("error: an eval's `run` called process.exit, so the run has no results. Throw an error instead.\n");
  process.exitCode = code || EXIT_INCOMPLETE;
}

function handleSignals() {
  let isInterrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      if (isInterrupted || isEnding) process.exit(EXIT_INTERRUPTED);
      isInterrupted = true;
      addon().interrupt();
    });
  }
}

/** @returns {Promise<{ code: number, stderr: string, stdout: string }>} */
async function run() {
  const { stdout, stderr } = process;
  const terminal = {
    stdout: Boolean(stdout.isTTY),
    stderr: Boolean(stderr.isTTY),
    columns: stderr.columns || stdout.columns || null,
  };
  const request = toJson({ args: process.argv.slice(2), environment: currentEnvironment(), terminal });
  const ending = addon().main(createHost(writeToStderr), request);
  handleSignals();
  process.on('uncaughtException', survive).on('unhandledRejection', survive).on('exit', flagEarlyExit);
  return JSON.parse(await ending);
}

run()
  .catch((thrown) => ({ code: EXIT_USAGE, stderr: `error: ${messageOf(thrown)}\n`, stdout: '' }))
  .then(async ({ code, stderr, stdout }) => {
    // CI scripts parse the end of the output, so a timer that an eval left running must not print after it.
    isEnding = true;
    process.stdout.write = process.stderr.write = () => true;
    await writeToStderr(stderr);
    await writeToStdout(stdout);
    process.exit(code);
  });
