// What a test needs of the machine. A platform that cannot run a test skips it. A program that is missing skips it too,
// but fails it under CI, where nobody would see the skip.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, test } from 'node:test';

import { canIsolate, isInstalled } from './hosts.mjs';

export const isWindows = process.platform === 'win32';
export const isLinux = process.platform === 'linux';

/** Options for `test` and `describe`. */
export const onUnix = { skip: isWindows && 'not on Windows' };
export const onLinux = { skip: !isLinux && 'only on Linux' };

const isCI = !['', '0', 'false'].includes(process.env.CI ?? '');

const succeeds = (command, ...args) => spawnSync(command, args).status === 0;
const onPath = (name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name));

export const findChromium = () =>
  process.env.CHROMIUM || ['chromium', 'google-chrome', 'chromium-browser'].flatMap(onPath).find(existsSync);

export const findBun = () => onPath('bun').find(existsSync);

const PROGRAMS = {
  actionlint: {
    isPresent: () => succeeds('actionlint', '-version'),
    missing: 'actionlint is not on PATH.',
    install: 'Install it with `go install github.com/rhysd/actionlint/cmd/actionlint@latest`, or from conda-forge.',
  },
  bun: {
    isPresent: () => Boolean(findBun()),
    missing: 'Bun is not on PATH.',
    install: 'Install it with `npm install --global bun`.',
  },
  chromium: {
    isPresent: () => Boolean(findChromium()),
    missing: 'Chromium is not on PATH.',
    install: 'Install it (on Debian, `apt-get install chromium`), or set CHROMIUM to its path.',
  },
  hosts: {
    isPresent: () => isInstalled('claude-code') && isInstalled('gemini') && canIsolate(),
    missing:
      'Claude Code and Gemini CLI are not in target/hosts, or `unshare` and `ip` cannot make a network namespace.',
    install: 'Install them with `node npm/scripts/install-hosts.mjs claude-code gemini`.',
  },
  openssl: {
    isPresent: () => /^OpenSSL (\d+)/.exec(spawnSync('openssl', ['version']).stdout)?.[1] >= 3,
    missing: 'OpenSSL 3 or later is not on PATH.',
    install: 'Install it (on Debian, `apt-get install openssl`; on macOS, `brew install openssl`).',
  },
  proxies: {
    isPresent: () => ['tinyproxy', 'microsocks'].every((name) => onPath(name).some(existsSync)) && canIsolate(),
    missing: 'tinyproxy and microsocks are not on PATH, or `unshare` cannot make a namespace.',
    install: 'Install them (on Debian, `apt-get install tinyproxy-bin microsocks`).',
  },
  python: {
    isPresent: () => succeeds('python3', '-c', 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'),
    missing: 'Python 3.11 or later, with venv, is not on PATH as python3.',
    install: 'Install it (on Debian, `apt-get install python3 python3-venv`).',
  },
};

/**
 * `test` and `describe` for what cannot run without one of PROGRAMS: `needing('python').test(title, body)`. Where the
 * program is missing, both declare a single test in its place, which says how to install it.
 */
export function needing(program) {
  const { isPresent, missing, install } = PROGRAMS[program];
  if (isPresent()) return { test, describe };
  const message = `${missing} ${install}`;
  const placeholder = (title) => test(title, { skip: !isCI && message }, () => assert.fail(message));
  return { test: placeholder, describe: placeholder };
}
