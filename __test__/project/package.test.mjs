// What users install, and what a release publishes. The tarball holds the addon that is already built.

import assert from 'node:assert/strict';
import { execFileSync, execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, cpSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { test } from 'node:test';

import { parse } from 'yaml';

import { manifestIn, platforms } from '../../npm/scripts/manifests.mjs';
import { addonFile, currentPlatform, platformPackage } from '../../src/js/platform.js';
import { emptyFolder, launch, node, root, shop } from '../support/cli.mjs';
import { assertSumScored, version2File } from '../support/eval-files.mjs';
import { copyFromRoot, read, readJson } from '../support/files.mjs';
import { startProvider } from '../support/provider.mjs';
import { needing, onUnix } from '../support/requirements.mjs';

const { version } = manifestIn('.');
const script = (name) => join(root, 'npm/scripts', name);
const npm = (args, cwd) => execSync(`npm ${args}`, { cwd, encoding: 'utf8', stdio: 'pipe' });

test('the tarball installs lightly in an empty folder, with no scripts, and runs a file written for 2.x', async () => {
  const cwd = emptyFolder({ 'package.json': {}, 'evals.ts': version2File() });
  const [{ filename, files }] = Object.values(
    JSON.parse(npm(`pack --ignore-scripts --json --pack-destination "${cwd}"`, root)),
  );
  const shipped = files.map(({ path }) => path).filter((path) => !path.startsWith('src/js/'));
  const expected = [
    'LICENSE',
    'README.md',
    'docs/migrating.md',
    'index.d.ts',
    addonFile(currentPlatform()),
    'package.json',
    'suite.schema.json',
  ];
  assert.deepEqual(shipped.sort(), expected);

  npm(`install ./${filename} --ignore-scripts --prefer-offline --no-audit --no-fund`, cwd);
  const installed = Object.keys(readJson(cwd, 'node_modules/.package-lock.json').packages);
  const bytes = readdirSync(join(cwd, 'node_modules'), { recursive: true })
    .filter((file) => !file.endsWith('.node') && !file.startsWith('.bin'))
    .reduce((sum, file) => sum + statSync(join(cwd, 'node_modules', file)).size, 0);
  // Of 15 packages and 50 MB, one package and 23 MB are the binary's. On macOS tsx adds fsevents.
  assert.ok(installed.filter((name) => !name.endsWith('/fsevents')).length <= 14, installed.join());
  assert.ok(bytes <= 27e6, `${bytes} bytes`);
  assert.equal(manifestIn('.').peerDependencies, undefined);

  const { env } = await startProvider();
  assertSumScored(await launch(`npx --no mcp-eval evals.ts "${shop}"`, [], { cwd, env, shell: true }));
});

test('a release has platform packages, a root that has no binary, and whole tarballs for the Action', async () => {
  const platform = 'darwin-arm64';
  const cwd = emptyFolder({ [addonFile(platform)]: 'stands for the binary' });
  const env = { GITHUB_SERVER_URL: 'https://example.com', GITHUB_REPOSITORY: 'owner/name', NPM_SCOPE: '@Owner' };
  const unscoped = await node([script('pack-release.mjs'), '.', 'out'], { cwd });
  assert.equal(unscoped.code, 1);
  assert.match(unscoped.stderr, /Set NPM_SCOPE/);
  const incomplete = await node([script('pack-release.mjs'), '.', 'out', '--all'], { cwd, env });
  assert.equal(incomplete.code, 1);
  assert.match(incomplete.stderr, /no binary for darwin-x64, linux/);

  const { code, stderr } = await node([script('pack-release.mjs'), '.', 'out'], { cwd, env });
  assert.equal(code, 0, stderr);
  const open = (tarball) => {
    const tar = (...args) => execFileSync('tar', args, { cwd: join(cwd, 'out'), encoding: 'utf8' });
    const { name, optionalDependencies, scripts, repository } = JSON.parse(
      tar('-xOf', tarball, 'package/package.json'),
    );
    assert.equal(scripts, undefined);
    assert.equal(repository.url, 'git+https://example.com/owner/name.git');
    const files = tar('-tf', tarball);
    return {
      name,
      hasBinary: files.includes(addonFile(platform)),
      hasCli: files.includes('src/js/cli.js'),
      optionalDependencies,
    };
  };
  assert.deepEqual(open(`platforms/${platformPackage(platform)}-${version}.tgz`), {
    name: `@owner/mcp-evals-${platform}`,
    hasBinary: true,
    hasCli: false,
    optionalDependencies: undefined,
  });
  assert.deepEqual(open(`action/mcp-evals-${version}-${platform}.tgz`), {
    name: 'mcp-evals',
    hasBinary: true,
    hasCli: true,
    optionalDependencies: undefined,
  });
  assert.deepEqual(open(`root/mcp-evals-${version}.tgz`), {
    name: 'mcp-evals',
    hasBinary: false,
    hasCli: true,
    optionalDependencies: { [`@owner/mcp-evals-${platform}`]: version },
  });
});

test("a release finds its binary under the publisher's scope", async () => {
  const platform = currentPlatform();
  const name = platformPackage(platform, 'owner');
  const cwd = emptyFolder({
    'package.json': { ...manifestIn('.'), optionalDependencies: { [name]: version } },
    [`node_modules/${name}/package.json`]: { ...manifestIn(`npm/${platform}`), name },
  });
  copyFromRoot(['src/js'], cwd);
  const load = () => node(['-p', "typeof require('./src/js/addon.js').addon().main"], { cwd });
  assert.ok((await load()).stderr.includes(`nor the package ${name}.`));
  cpSync(join(root, addonFile(platform)), join(cwd, 'node_modules', name, addonFile(platform)));
  assert.equal((await load()).stdout.trim(), 'function');
});

test('publishing skips what is there, and stops before the root if a platform is refused', onUnix, async () => {
  const { steps } = parse(read(root, '.github/workflows/release.yml')).jobs.npm;
  const cwd = emptyFolder({
    'platforms/package/package.json': { name: '@owner/binary', version },
    'root/package/package.json': { name: 'mcp-evals', version },
    'bin/npm': `#!/bin/sh
      if [ "$1 $2" = "view @owner/binary@${version}" ]; then echo "$PUBLISHED"; fi
      if [ "$1" = publish ]; then echo "$2"; [ -z "$REFUSE" ]; fi`,
  });
  chmodSync(join(cwd, 'bin/npm'), 0o755);
  for (const folder of ['platforms', 'root']) execSync('tar -czf it.tgz package', { cwd: join(cwd, folder) });
  const PATH = join(cwd, 'bin') + delimiter + process.env.PATH;
  const publish = (env) => launch('bash', ['-eo', 'pipefail', '-c', steps.at(-1).run], { cwd, env: { PATH, ...env } });

  assert.equal((await publish()).stdout, './platforms/it.tgz\n./root/it.tgz\n');
  const PUBLISHED = createHash('sha1')
    .update(readFileSync(join(cwd, 'platforms/it.tgz')))
    .digest('hex');
  assert.equal((await publish({ PUBLISHED })).stdout, './root/it.tgz\n');
  const refused = await publish({ REFUSE: '1' });
  assert.equal(refused.code, 1);
  assert.match(
    refused.stdout,
    /^.\/platforms\/it.tgz\n::error::npm did not take @owner\/binary.*First publication.*\n$/,
  );
});

test('the platform packages are the ones that the release builds and the loader looks for', () => {
  const workflow = parse(read(root, '.github/workflows/release.yml'));
  assert.deepEqual(workflow.jobs.build.strategy.matrix.include.map(({ platform }) => platform).sort(), platforms);
  for (const platform of platforms) {
    const { name, main, files, os, cpu, libc } = manifestIn(`npm/${platform}`);
    assert.equal(name, platformPackage(platform));
    assert.equal(main, addonFile(platform));
    assert.deepEqual(files, [addonFile(platform)]);
    const [system, processor, abi] = platform.split('-');
    assert.deepEqual(os, [system]);
    assert.deepEqual(cpu, [processor]);
    assert.deepEqual(libc, { gnu: ['glibc'], musl: ['musl'] }[abi]);
  }
});

test('the version check passes, but not for the tag of another version', async () => {
  assert.equal((await node([script('check-versions.mjs'), `v${version}`])).code, 0);
  const { code, stderr } = await node([script('check-versions.mjs'), 'v0.0.1']);
  assert.equal(code, 1);
  assert.equal(stderr, `the tag v0.0.1 has version 0.0.1, but package.json has ${version}.\n`);
});

needing('actionlint').test('actionlint accepts the workflows', async () => {
  const files = readdirSync(join(root, '.github/workflows')).map((file) => join('.github/workflows', file));
  const { code, stdout } = await launch('actionlint', files, { cwd: root });
  assert.equal(stdout, '');
  assert.equal(code, 0);
});
