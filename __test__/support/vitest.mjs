// Running Vitest in a throwaway project.

import { join } from 'node:path';

import { root } from './cli.mjs';

/** Arguments for `node`. */
export const VITEST_RUN = [join(root, 'node_modules/vitest/vitest.mjs'), 'run'];

/** Installed packages are not transformed; this linked one must be treated alike. */
export const VITEST_CONFIG = {
  'vitest.config.mjs': 'export default { test: { server: { deps: { external: [/src.js/] } } } };',
};
