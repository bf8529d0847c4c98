// The folders that the benchmark works in. They lie outside the checkout, and the peers in them are kept between runs.

import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

import { root } from '../npm/scripts/addon.mjs';
import { privateCacheDir } from '../src/js/cache-dir.js';

const scratch = process.env.BENCH_DIR ?? join(privateCacheDir(), 'bench');
const require = createRequire(import.meta.url);

export const program = (name) => join(root, 'bench/programs', name);
export const tsx = require.resolve('tsx/cli');
export const cli = join(root, 'src/js/cli.js');

/** Holds the server, and the suites for this checkout's mcp-evals. */
export const home = join(scratch, 'home');

export function write(folder, name, content) {
  writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  return name;
}

export function prepareHome() {
  rmSync(home, { recursive: true, force: true });
  mkdirSync(join(home, 'node_modules'), { recursive: true });
  symlinkSync(root, join(home, 'node_modules/mcp-evals'), 'junction');
  for (const name of ['@ai-sdk', '@modelcontextprotocol', 'zod']) {
    symlinkSync(join(root, 'node_modules', name), join(home, 'node_modules', name), 'junction');
  }
  const source = readFileSync(program('server.ts'), 'utf8');
  write(home, 'package.json', { type: 'module' });
  write(home, 'server.ts', source);
  write(home, 'server.js', createRequire(tsx)('esbuild').transformSync(source, { loader: 'ts' }).code);
}

/** Gives a folder in which these exact versions are installed. */
export function install(name, dependencies) {
  const folder = join(scratch, name);
  const manifest = JSON.stringify({ private: true, type: 'module', dependencies });
  const done = join(folder, 'installed.json');
  if (!existsSync(done) || readFileSync(done, 'utf8') !== manifest) {
    mkdirSync(folder, { recursive: true });
    write(folder, 'package.json', manifest);
    execSync('npm install --ignore-scripts --no-audit --no-fund', { cwd: folder, stdio: ['ignore', 2, 2] });
    writeFileSync(done, manifest);
  }
  return folder;
}
