// Brings a clone up to date for the tests and the demo: the packages, then a debug build of the addon.
// With --packages it stops after the first.

import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

import { addonPath, buildAddon, root } from './addon.mjs';

/** @param {string} path */
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @param {string} product @param {string[]} sources */
const isStale = (product, sources) => sources.some((source) => changedAt(join(root, source)) > changedAt(product));

if (isStale(join(root, 'node_modules/.package-lock.json'), ['package-lock.json'])) {
  const { status } = spawnSync('npm ci --include=dev --ignore-scripts', { cwd: root, shell: true, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

// An up-to-date release build stays: replacing it would make later runs slow without a word.
const sources = readdirSync(join(root, 'src'), { recursive: true, encoding: 'utf8' }).map((file) => join('src', file));
const needsBuild = isStale(addonPath, ['Cargo.toml', 'Cargo.lock', 'build.rs', ...sources]);
if (needsBuild && !process.argv.includes('--packages')) buildAddon('dev');
