#!/usr/bin/env node
// The `mcp-eval` command.
// Rust parses the arguments and does the work; this file owns the process's streams and signals.
'use strict';

const { addon } = require('./addon.js');
const { currentEnvironment } = require('./environment.js');
const { messageOf } = require('./errors.js');
const { createBridge } = require('./bridge.js');
const { toJson } = require('./json.js');
const { noteUncaught } = require('./runs.js');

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
const exit = process.exit.bind(process);
let isInterrupted = false;
/** @type {number | undefined} Set once the run has ended. */
let finalCode;

/**
 * However the eval file ends the process, a run that was cut short must not look like one that passed.
 * @param {unknown} wanted
 */
function earlyCode(wanted) {
  return isInterrupted ? EXIT_INTERRUPTED : Number(wanted) % 256 || EXIT_INCOMPLETE;
}

function guardExitCode() {
  let isExiting = false;
  process.exit = /** @type {typeof process.exit} */ (
    (code) => {
      // The last of the output is being written.
      if (finalCode !== undefined && !isExiting) return;
      exit(finalCode ?? earlyCode(code));
    }
  );
  process.prependListener('exit', (code) => {
    isExiting = true;
    if (finalCode === undefined && !isInterrupted) {
      writeToStderr('error: the eval file called process.exit, so the run has no results. Throw an error instead.\n');
    }
    finalCode ??= earlyCode(code);
  });
  // Node reads the code after its last listener, which may be the eval file's.
  const emit = process.emit.bind(process);
  process.emit = /** @type {typeof process.emit} */ (
    (/** @type {any} */ event, /** @type {any[]} */ ...args) => {
      const hadListeners = emit(event, ...args);
      if (event === 'exit') process.exitCode = finalCode;
      return hadListeners;
    }
  );
}

/** @param {() => void} interrupt */
function handleSignals(interrupt) {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      if (isInterrupted || finalCode !== undefined) {
        finalCode = EXIT_INTERRUPTED;
        exit(finalCode);
      }
      isInterrupted = true;
      interrupt();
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
  /** @type {Promise<boolean>} */
  const interrupted = new Promise((resolve) => handleSignals(() => resolve(true)));
  const ending = addon().main(createBridge(writeToStderr, interrupted), request);
  guardExitCode();
  process.on('uncaughtException', noteUncaught).on('unhandledRejection', noteUncaught);
  return JSON.parse(await ending);
}

run()
  .catch((thrown) => ({ code: EXIT_USAGE, stderr: `error: ${messageOf(thrown)}\n`, stdout: '' }))
  .then(async ({ code, stderr, stdout }) => {
    // CI scripts parse the end of the output, so a timer that an eval left running must not print after it.
    finalCode = code;
    process.stdout.write = process.stderr.write = () => true;
    await writeToStderr(stderr);
    await writeToStdout(stdout);
    exit(code);
  });
