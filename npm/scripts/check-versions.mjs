// Fails unless every place that states the version agrees with package.json. A release passes its tag as one more.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import { root } from './addon.mjs';
import { manifestIn, platforms } from './manifests.mjs';

/** @param {string} file */
const read = (file) => readFileSync(join(root, file), 'utf8');
/** @param {string} file */
const crateVersion = (file) => /^name = "mcp-evals"\s+version = "(.+)"/m.exec(read(file))?.[1];

const [tag] = process.argv.slice(2);
const { version } = manifestIn('.');
const stated = {
  'package-lock.json': JSON.parse(read('package-lock.json')).version,
  'Cargo.toml': crateVersion('Cargo.toml'),
  'Cargo.lock': crateVersion('Cargo.lock'),
  ...Object.fromEntries(platforms.map((name) => [`npm/${name}/package.json`, manifestIn(`npm/${name}`).version])),
  ...(tag && { [`the tag ${tag}`]: tag.replace(/^v/, '') }),
};
for (const [place, other] of Object.entries(stated).filter(([, other]) => other !== version)) {
  console.error(`${place} has version ${other}, but package.json has ${version}.`);
  process.exitCode = 1;
}
