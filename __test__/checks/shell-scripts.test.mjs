// Steps of several lines, written so that both sh and cmd.exe run them.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { run, shop } from '../support/cli.mjs';
import { ADDS } from '../support/eval-files.mjs';
import { read } from '../support/files.mjs';
import { statusList } from '../support/suites.mjs';

const note = (word) => `node -e "fs.appendFileSync('log', '${word} ')"`;
const FAILS = 'node -e "process.exit(3)"';

test('every line runs until one fails, and in a cleanup also after that', async () => {
  const steps = {
    // On Windows npm is a batch file, from which another does not return by itself.
    setup: [{ run: ['npm --version', 'cd inner', note('setup')].join('\n') }],
    verify: [{ run: [note('verify'), FAILS, note('never')].join('\n') }],
    cleanup: [{ run: [FAILS, note('cleanup')].join('\n') }],
  };
  const files = { 'evals.json': { evals: [{ ...ADDS, ...steps }] }, 'inner/log': '' };
  const { dir, report, stderr } = await run({ files, args: ['evals.json', shop] });
  assert.deepEqual(statusList(report), ['failed'], stderr);
  assert.match(stderr, /exited with code 3/);
  assert.equal(read(dir, 'inner/log'), 'setup ');
  assert.equal(read(dir, 'log'), 'verify cleanup ');
});
