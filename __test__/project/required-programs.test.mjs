// A program that a test needs and the machine lacks gives a skip, but a failure under CI.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { emptyFolder, node } from '../support/cli.mjs';
import { assertExit } from '../support/servers.mjs';

const SOURCE = `import { needing } from '${new URL('../support/requirements.mjs', import.meta.url)}';
  for (const program of ['actionlint', 'openssl', 'python']) needing(program).test(program, () => console.log('body ran'));
  needing('chromium').describe('chromium', () => console.log('body ran'));`;

function runWithEmptyPath(env) {
  const cwd = emptyFolder({ 'needs.mjs': SOURCE });
  return node(['--test-reporter=tap', 'needs.mjs'], { cwd, env: { PATH: cwd, ...env } });
}

describe('a missing program', { concurrency: 2 }, () => {
  for (const CI of [undefined, '', '0', 'false']) {
    test(`skips its tests when CI is ${JSON.stringify(CI)}`, async () => {
      const outcome = await runWithEmptyPath({ CI });
      assertExit(outcome, 0);
      assert.match(outcome.stdout, /^# skipped 4$/m);
      assert.doesNotMatch(outcome.stdout, /body ran/);
    });
  }

  for (const CI of ['1', 'true']) {
    test(`fails its tests when CI is "${CI}", and says how to install it`, async () => {
      const outcome = await runWithEmptyPath({ CI });
      assertExit(outcome, 1);
      assert.match(outcome.stdout, /^# fail 4$/m);
      for (const name of ['actionlint', 'OpenSSL', 'Python', 'Chromium']) {
        assert.match(outcome.stdout, new RegExp(`${name} .*not on PATH.* Install it`));
      }
    });
  }
});
