// Runs first in a JavaScript or TypeScript server's process, and gives it the behaviour of tsx without tsx's start-up
// time.
//
// Nothing here compiles code. Imports with one possible meaning are resolved afresh, and files are served from a cache
// of what tsx made of the same text. At the first import or file that is not so simple, tsx is loaded and takes over.
'use strict';

const Module = require('node:module');
const { isMainThread, isInternalThread, workerData } = /** @type {any} */ (require('node:worker_threads'));

require('./nearest-tsconfig.js');
const { hasSyncHooks } = require('./support.js');

// Node also preloads this file in the thread where it runs asynchronous hooks.
// On Node 20 only its data marks that thread.
const isHookThread = isInternalThread ?? workerData?.lock instanceof SharedArrayBuffer;

if (hasSyncHooks ? !isHookThread : isMainThread && process.execArgv.includes('--expose-internals')) {
  const { cacheDir, isPlainStart } = require('./project.js');
  if (isPlainStart) /** @type {any} */ (Module).enableCompileCache?.(`${cacheDir}/v8`);
  const { hookImport } = require('./esm.js');
  const { hookRequire } = require('./commonjs.js');
  const { stepAside } = require('./tsx.js');

  process.setSourceMapsEnabled(true);
  hookRequire();
  hookImport();

  // Hooks that the server registers expect to find tsx beneath them, and what they return must not be cached.
  const { register } = Module;
  Module.register = (/** @type {any} */ specifier, /** @type {any[]} */ ...rest) => {
    stepAside();
    register(specifier, ...rest);
  };
  if (!isPlainStart) stepAside();
} else if (!isHookThread) {
  // This is all that tsx offers a worker on Node 20.
  require(require.resolve('tsx/cjs'));
}
