// The folder for compiled code. Whoever can write there can run code as this user, so it must be the user's alone.
'use strict';

const { lstatSync, mkdirSync, statSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');

const WRITABLE_BY_OTHERS = 0o022;
const STICKY = 0o1000;

/** Gives undefined where no private folder can be had; the caller then works without a cache. */
function privateCacheDir() {
  const user = process.geteuid?.();
  const dir = join(tmpdir(), `mcp-evals-cache-${user ?? 'user'}`);
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    // Windows has no user ids, and gives each user a temporary folder of their own.
    if (user === undefined) return dir;
    const [own, parent] = [lstatSync(dir), statSync(tmpdir())];
    const isPrivate = own.isDirectory() && own.uid === user && (own.mode & 0o077) === 0;
    const staysPut = [0, user].includes(parent.uid) && (!(parent.mode & WRITABLE_BY_OTHERS) || parent.mode & STICKY);
    return isPrivate && staysPut ? dir : undefined;
  } catch {
    return undefined;
  }
}

module.exports = { privateCacheDir };
