// The shell that runs steps, and what they leave running.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { run, shop } from '../support/cli.mjs';
import { ADDS } from '../support/eval-files.mjs';
import { read } from '../support/files.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit } from '../support/servers.mjs';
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

test('steps run in bash, where a failure anywhere in a pipe counts', onUnix, async () => {
  const scripts = ['false | tee log', 'no-such-program | cat', '[[ a == b ]]', 'set -o pipefail; [[ ab == a* ]]'];
  const evals = scripts.map((script) => ({ ...ADDS, name: script, verify: [{ run: script }] }));
  const { report, stderr } = await run({ files: { 'evals.json': { evals } }, args: ['evals.json', shop] });
  assert.deepEqual(statusList(report), ['failed', 'failed', 'failed', 'passed'], stderr);
});

test("what a file's steps left running serves its after_all, and is gone before the next file", onUnix, async () => {
  const mock = `trap 'sleep 0.3; rmdir lock; exit' TERM; touch $NAME; while :; do sleep 0.1; done`;
  const suite = (name) => ({
    before_all: [{ run: `NAME=${name}; mkdir lock; (${mock}) & until [ -e $NAME ]; do sleep 0.05; done` }],
    after_all: [{ run: `sleep 0.5; test -d lock && echo ${name} >> log` }],
    evals: [ADDS],
  });
  const files = { 'a.eval.json': suite('a'), 'b.eval.json': suite('b') };
  const outcome = await run({ files, args: ['a.eval.json', 'b.eval.json', shop] });
  assertExit(outcome, 0);
  assert.equal(read(outcome.dir, 'log'), 'a\nb\n');
});
