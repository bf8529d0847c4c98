// The manifests of the root package and of the platform packages under npm/.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import { root } from './addon.mjs';

/** @param {string} folder Relative to the root. */
export const manifestIn = (folder) => JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'));

export const platforms = readdirSync(join(root, 'npm')).filter((name) =>
  existsSync(join(root, 'npm', name, 'package.json')),
);
