// Builds the native addon and puts it where src/js loads it from.

import { spawnSync } from 'node:child_process';
import { copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { addonFile, currentPlatform } from '../../src/js/platform.js';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const addonPath = join(root, addonFile(currentPlatform()));

/** @param {'dev' | 'release'} profile */
export function buildAddon(profile) {
  // musl links statically by default, which rules out a shared library.
  const musl = currentPlatform().endsWith('-musl') && {
    RUSTFLAGS: `${process.env.RUSTFLAGS ?? ''} -C target-feature=-crt-static`,
  };
  const cargo = spawnSync(
    'cargo',
    ['build', '--locked', '--lib', '--profile', profile, '--message-format', 'json-render-diagnostics'],
    { cwd: root, env: { ...process.env, ...musl }, stdio: ['ignore', 'pipe', 'inherit'], maxBuffer: Infinity },
  );
  if (cargo.error) {
    console.error(`Could not run cargo (${cargo.error.message}). Building mcp-evals needs Rust: https://rustup.rs`);
  }
  if (cargo.status !== 0) process.exit(cargo.status ?? 1);

  // Cargo names the file, so CARGO_TARGET_DIR and CARGO_BUILD_TARGET both work.
  const library = String(cargo.stdout)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter((message) => message.target?.name === 'mcp_evals')
    .flatMap((message) => message.filenames)
    .find((file) => /\.(so|dylib|dll)$/.test(file));
  // Writing over a library in place would crash any process that has it loaded.
  rmSync(addonPath, { force: true });
  copyFileSync(library, addonPath);
}
