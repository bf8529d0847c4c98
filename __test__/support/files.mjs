// Reading, copying and waiting for files. A `...path` is given in parts, as for `join`.

import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import { root } from './cli.mjs';
import { until } from './util.mjs';

export const read = (...path) => readFileSync(join(...path), 'utf8');

export const readJson = (...path) => JSON.parse(read(...path));

export const readIfPresent = (...path) => (existsSync(join(...path)) ? read(...path) : undefined);

export const waitForFile = (...path) => until(() => existsSync(join(...path)), `the file ${join(...path)}`);

/** Copies files and folders of the repository to the same paths under `dir`. Returns `dir`. */
export function copyFromRoot(paths, dir) {
  for (const path of paths) cpSync(join(root, path), join(dir, path), { recursive: true });
  return dir;
}

/** Copies the content of __test__/stored, or of a folder in it, into `dir`. Returns `dir`. */
export function copyStored(dir, folder = '.') {
  cpSync(join(root, '__test__/stored', folder), dir, { recursive: true });
  return dir;
}

/** The text of each fenced block of `language` in a Markdown file of the repository. */
export const codeBlocks = (page, language) =>
  [...read(root, page).matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, 'gm'))].map(([, code]) => code);
