// Loads tsx in the middle of a start-up, and keeps its hooks for ours to call, so that ours stay on top and see its
// output.
'use strict';

const { pathToFileURL } = require('node:url');

const { project, readProject, startDir } = require('./project.js');

/** @type {any} */
const Module = require('node:module');

/** Node's own, from before any hook. */
const plain = {
  resolveFilename: Module._resolveFilename,
  loadJs: Module._extensions['.js'],
  register: Module.register,
};

/**
 * @typedef {object} Tsx
 * @property {(...args: unknown[]) => string} resolveFilename
 * @property {(module: unknown, path: string) => void} loadJs
 * @property {Record<'resolve' | 'load', (...args: any[]) => any>} [hooks] Absent where tsx runs them in a thread of its
 * own.
 */

/** @type {{ tsx?: Tsx, mayCache: boolean }} */
const state = { mayCache: true };

/**
 * Runs `action`, then puts these properties back as they were.
 * @param {[any, string, unknown][]} changes
 * @param {() => Tsx} action
 */
function withChanged(changes, action) {
  const before = changes.map(([object, key]) => object[key]);
  for (const [object, key, value] of changes) object[key] = value;
  try {
    return action();
  } finally {
    changes.forEach(([object, key], at) => (object[key] = before[at]));
  }
}

/** @returns {Tsx} */
function registerTsx() {
  /** @type {Tsx['hooks']} */
  let hooks;
  const threadHooks = pathToFileURL(require.resolve('tsx/esm'));
  const extensions = Object.getOwnPropertyNames(Module._extensions).filter((name) => /\.(m?js|[jt]sx|ts)$/.test(name));
  return withChanged(
    [
      [process, 'cwd', () => startDir],
      [Module, '_resolveFilename', plain.resolveFilename],
      [Module, 'registerHooks', Module.registerHooks && ((/** @type {Tsx['hooks']} */ own) => (hooks = own))],
      // The CommonJS build of tsx 4.23 names the wrong file for its hook thread.
      [
        Module,
        'register',
        (/** @type {string} */ _, /** @type {object} */ options) => plain.register(threadHooks, options),
      ],
      ...extensions.map((name) => /** @type {[any, string, unknown]} */ ([Module._extensions, name, plain.loadJs])),
    ],
    () => {
      const [commonjs, esm] = [require('tsx/cjs/api'), require('tsx/esm/api')];
      commonjs.register();
      // A hook thread would look for tsconfig.json from the directory that the server has moved to.
      esm.register({ tsconfig: process.env.TSX_TSCONFIG_PATH ?? (project && (project.tsconfig?.path ?? false)) });
      return { resolveFilename: Module._resolveFilename, loadJs: Module._extensions['.js'], hooks };
    },
  );
}

/** From the first call on, tsx answers everything. */
function takeOver() {
  if (!state.tsx) {
    state.tsx = registerTsx();
    state.mayCache &&= readProject()?.stamp === project?.stamp;
  }
  return state.tsx;
}

/** Hands over to tsx, and caches nothing more. */
function stepAside() {
  state.mayCache = false;
  takeOver();
}

module.exports = { plain, state, stepAside, takeOver };
