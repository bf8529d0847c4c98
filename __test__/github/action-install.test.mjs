// How the Action gets mcp-evals when the project has no version 3. The tarball holds the addon that is already built.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { addonFile, currentPlatform } from '../../src/js/platform.js';
import { runAction } from '../support/action.mjs';
import { emptyFolder, root, shop, write } from '../support/cli.mjs';
import { copyFromRoot, readJson } from '../support/files.mjs';
import { startGitHub } from '../support/github.mjs';
import { startProvider } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';

const manifest = readJson(root, 'package.json');
const { version } = manifest;
const addon = addonFile(currentPlatform());
const npmSettings = Object.fromEntries(
  Object.entries(process.env).filter(([name]) =>
    /^(npm_config_(registry|cache|cafile|userconfig)|node_extra_ca_certs|(https?|no)_proxy)$/i.test(name),
  ),
);

describe('getting mcp-evals for the Action', onUnix, () => {
  let tarball;
  before(() => {
    const folder = emptyFolder();
    copyFromRoot(['package.json', 'src/js', addon], join(folder, 'package'));
    tarball = gzipSync(execFileSync('tar', ['-c', 'package'], { cwd: folder, maxBuffer: Infinity }), { level: 0 });
  });

  test('a project with 2.0.1 runs the documented step on the release, and is left as it was', async () => {
    const workspace = emptyFolder({
      'package.json': { dependencies: { 'mcp-evals': '2.0.1' } },
      'node_modules/mcp-evals/package.json': {
        name: 'mcp-evals',
        version: '2.0.1',
        main: 'old.js',
        bin: { 'mcp-eval': 'old.js' },
      },
      'node_modules/mcp-evals/old.js': 'throw new Error("the stand-in for 2.0.1 was loaded");',
      'src/index.ts': `import(${JSON.stringify(shop)} as string);`,
      'src/evals/evals.ts': `
        import { EvalConfig, grade } from 'mcp-evals';
        import { openai } from '@ai-sdk/openai';
        const run = async () => JSON.parse(await grade(openai('gpt-4o'), 'call add {"a":2,"b":3}'));
        const config: EvalConfig = { model: openai('gpt-4o'), evals: [{ name: 'Sums', description: '', run }] };
        export default config;`,
    });
    const files = () => readdirSync(workspace, { recursive: true }).sort();
    const untouched = files();
    const release = `/owner/mcp-evals/releases/download/v${version}/mcp-evals-${version}-${currentPlatform()}.tgz`;
    const [github, provider] = [await startGitHub({ downloads: { [release]: tarball } }), await startProvider()];
    const inputs = {
      evals_path: 'src/evals/evals.ts',
      server_path: 'src/index.ts',
      openai_api_key: provider.env.OPENAI_API_KEY,
      model: 'gpt-4',
    };
    // Were the download to fail, this checkout has nothing from which a long build could start.
    const checkout = copyFromRoot(['package.json', 'src/js', 'src/github'], emptyFolder());

    const { code, log, outputs } = await runAction(inputs, {
      workspace,
      github,
      checkout,
      env: { ...npmSettings, OPENAI_BASE_URL: provider.url },
    });
    assert.equal(code, 0, log);
    assert.equal(outputs.scored, '1', log);
    assert.equal(outputs.accuracy, '5', log);
    assert.deepEqual([...new Set(provider.requests.map(({ model }) => model))], ['gpt-4']);
    assert.match(github.comments[0].body, /Sums/);
    assert.equal(github.requests[0].headers.authorization, undefined);
    assert.deepEqual(files(), untouched);
  });

  test('with no release it builds its checkout once, and again when the source changes', async () => {
    // A small package stands in for the real one, whose build takes minutes. Its `prepack` makes the command.
    const checkout = write(
      copyFromRoot(['src/js', 'src/github', 'Cargo.toml', 'Cargo.lock', 'build.rs'], emptyFolder()),
      {
        'package.json': {
          name: 'mcp-evals',
          version,
          bin: { 'mcp-eval': 'built.js' },
          scripts: { prepack: 'echo building; cp src/command.js built.js' },
        },
        'src/command.js': 'console.log("ran", process.argv[2]);',
      },
    );
    const options = { workspace: emptyFolder(), github: await startGitHub(), checkout, cache: new Map() };
    const job = async () => (await runAction({ evals_path: 'evals.ts' }, options)).log;
    assert.match(await job(), /HTTP 404[^]*building[^]*ran --github/);
    assert.match(await job(), /^(?![^]*building)[^]*ran --github/);
    assert.ok(!readdirSync(checkout).includes('built.js'));

    write(checkout, { 'src/command.js': 'console.log("edited");' });
    assert.match(await job(), /building[^]*edited/);
    assert.equal(options.cache.size, 2);

    write(checkout, {
      'package.json': { name: 'mcp-evals', version, bin: manifest.bin, scripts: { prepack: 'exit 1' } },
    });
    assert.match(await job(), /^::error::Could not get mcp-evals/m);
  });
});
