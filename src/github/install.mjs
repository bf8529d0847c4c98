// Gets the Action a copy of mcp-evals: the project's own, else this version's release, else a build of this checkout.
// It writes only under RUNNER_TEMP, and never asks npm for the name mcp-evals, which holds another publisher's code.

import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

import { messageOf } from '../js/errors.js';
import { currentPlatform } from '../js/platform.js';

const { ACTION_REPOSITORY, GITHUB_OUTPUT = '', GITHUB_SERVER_URL, RUNNER_TEMP = '' } = process.env;
const DOWNLOAD_ATTEMPTS = 3;
const DOWNLOAD_TIMEOUT_MS = 120_000;

/** @param {string} folder @returns {{ version: string, bin: Record<string, string> }} */
const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

const checkout = fileURLToPath(new URL('../..', import.meta.url));
const { version, bin } = manifestOf(checkout);
const home = join(RUNNER_TEMP, `mcp-evals-${version}`);
const tarball = join(home, 'package.tgz');
const cli = join(home, 'node_modules/mcp-evals', bin['mcp-eval']);

async function find() {
  const own = projectCli();
  if (own) return output({ cli: own });
  output({ cli });
  // An earlier step of this job may have installed it.
  if (existsSync(cli)) return;
  mkdirSync(home, { recursive: true });
  if (await download()) return install();
  output({ tarball, build_key: `mcp-evals-${currentPlatform()}-${process.env.ImageOS ?? 'own'}-${sourceDigest()}` });
}

function build() {
  if (!existsSync(tarball)) {
    // A copy, because under `uses: ./` the checkout is the user's workspace.
    const copy = join(home, 'source');
    cpSync(checkout, copy, {
      recursive: true,
      filter: (path) => !['.git', 'node_modules', 'target'].includes(basename(path)),
    });
    npm('pack --ignore-scripts=false', copy);
    renameSync(join(copy, `mcp-evals-${version}.tgz`), tarball);
  }
  install();
}

function projectCli() {
  const places = createRequire(join(process.cwd(), 'package.json')).resolve.paths('mcp-evals') ?? [];
  const folder = places.map((place) => join(place, 'mcp-evals')).find((path) => existsSync(join(path, 'package.json')));
  if (!folder) return undefined;
  const manifest = manifestOf(folder);
  return parseInt(manifest.version) >= 3 ? join(folder, manifest.bin['mcp-eval']) : undefined;
}

async function download() {
  // Inside another composite action the context names the outer one (actions/runner#2473), but the path is ours.
  const repository = checkout.replaceAll('\\', '/').match(/\/_actions\/([^/]+\/[^/]+)\//)?.[1] ?? ACTION_REPOSITORY;
  if (!repository) return false;
  const url = `${GITHUB_SERVER_URL}/${repository}/releases/download/v${version}/mcp-evals-${version}-${currentPlatform()}.tgz`;
  let problem = '';
  for (let attempt = 0; attempt < DOWNLOAD_ATTEMPTS; attempt++) {
    await sleep(attempt * 1000);
    try {
      const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
      const body = await response.arrayBuffer();
      if (response.ok) {
        writeFileSync(tarball, Buffer.from(body));
        return true;
      }
      problem = `HTTP ${response.status}`;
      if (response.status === 404) break;
    } catch (error) {
      problem = messageOf(error);
    }
  }
  console.log(`Could not download ${url} (${problem}). Using a build of the Action's source instead.`);
  return false;
}

function install() {
  writeFileSync(join(home, 'package.json'), '{ "private": true }');
  npm('install ./package.tgz --ignore-scripts --no-audit --no-fund --prefer-offline', home);
}

/** Of everything that goes into the package, so that a cached build is never one of other code. */
function sourceDigest() {
  const sources = readdirSync(join(checkout, 'src'), { recursive: true, encoding: 'utf8' }).map((file) =>
    join('src', file),
  );
  const hash = createHash('sha256');
  for (const file of ['package.json', 'Cargo.toml', 'Cargo.lock', 'build.rs', ...sources.sort()]) {
    const path = join(checkout, file);
    if (statSync(path).isFile()) hash.update(file).update(readFileSync(path));
  }
  return hash.digest('hex');
}

/** Through a shell, since npm is a batch file on Windows. @param {string} args fixed text @param {string} cwd */
function npm(args, cwd) {
  const { status } = spawnSync(`npm ${args}`, { cwd, shell: true, stdio: 'inherit' });
  if (status !== 0) throw new Error(`\`npm ${args}\` failed; its output is above`);
}

/** @param {Record<string, string>} values */
function output(values) {
  for (const [name, value] of Object.entries(values)) appendFileSync(GITHUB_OUTPUT, `${name}=${value}\n`);
}

try {
  await (process.argv[2] === 'build' ? build() : find());
} catch (error) {
  console.log(
    `::error::Could not get mcp-evals ${version}: ${messageOf(error)}. Installing it in the project avoids this step.`,
  );
  process.exitCode = 2;
}
