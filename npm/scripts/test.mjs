// Runs every __test__/*/*.test.mjs, or those in the folders that are named. Node 20 takes no pattern, and not every
// shell expands one.

import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';

import { root } from './addon.mjs';

const given = process.argv.slice(2);
const ownOptions = given.filter((word) => word.startsWith('-'));
const named = given.filter((word) => !word.startsWith('-'));
const files = (named.length > 0 ? named : readdirSync(join(root, '__test__'))).flatMap((folder) =>
  readdirSync(join(root, '__test__', folder))
    .filter((file) => file.endsWith('.test.mjs'))
    .map((file) => join('__test__', folder, file)),
);
const options = ['--test', '--test-reporter=spec', `--test-concurrency=${availableParallelism()}`];
const { status } = spawnSync(process.execPath, [...options, ...ownOptions, ...files], { cwd: root, stdio: 'inherit' });
process.exit(status ?? 1);
