// The JavaScript API, called from this process and from scripts of their own.

import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';

import { createOpenAI } from '@ai-sdk/openai';
import * as api from 'mcp-evals';

import { addonFile, currentPlatform, platformPackage } from '../../src/js/platform.js';
import { cleanEnv, emptyFolder, node, project, root, shop, write } from '../support/cli.mjs';
import { ADDS, SCRIPTED_RESULT } from '../support/eval-files.mjs';
import { copyFromRoot } from '../support/files.mjs';
import { refuse } from '../support/models.mjs';
import { startProvider } from '../support/provider.mjs';

const { assertPassed, defineConfig, evaluate, grade, runAllEvals, runEvals } = api;
const provider = await startProvider({
  agent: ({ prompt }) => (prompt === 'Refuse.' ? refuse(401, { message: 'Incorrect API key' }) : undefined),
});
after(provider.close);
process.env = cleanEnv(provider.env);
// Away from any .env of the checkout.
process.chdir(emptyFolder());

const SUM = 'call add {"a":2,"b":3}';
const object = createOpenAI({ baseURL: provider.url })('scripted');

describe('the API', { concurrency: 2 }, () => {
  test('is one instance by import and by require', () => {
    const required = createRequire(import.meta.url)('mcp-evals');
    assert.deepEqual(Object.keys(required), [
      'assertPassed',
      'defineConfig',
      'evaluate',
      'grade',
      'runAllEvals',
      'runEvals',
    ]);
    for (const name of Object.keys(required)) assert.equal(api[name], required[name]);
  });

  const models = {
    'an object': object,
    'a name': 'anthropic/scripted',
    settings: { name: 'scripted' },
    'no model': undefined,
  };
  for (const [form, model] of Object.entries(models)) {
    test(`grade takes ${form}`, async () =>
      assert.deepEqual(JSON.parse(await grade(model, SUM, shop)), SCRIPTED_RESULT));
  }

  test('runEvals gives the answer, from a server given as settings', async () => {
    const server = { command: process.execPath, args: [shop], env: { COLOUR: 'blue' } };
    assert.equal(await runEvals(object, 'call env {"name":"COLOUR"}', server), 'blue');
  });

  test('an error rejects, with its blame', async () => {
    await assert.rejects(grade(object, 'Refuse.', shop), { blame: 'provider', message: /key/i });
    await assert.rejects(grade(object, SUM, 'missing.ts'), { blame: 'suite', message: /missing\.ts/ });
    await assert.rejects(grade(SUM), { name: 'TypeError', message: /second argument/ });
    await assert.rejects(runAllEvals(undefined, shop), { blame: 'suite' });
    await assert.rejects(evaluate({ ...ADDS, outpt: {} }, { server: shop }), { blame: 'suite', message: /output/ });
  });

  test('runAllEvals gives each result in order, and `run` gets the very model of the suite', async () => {
    const config = defineConfig({
      model: object,
      evals: [
        {
          name: 'graded',
          run: async (model) => (assert.equal(model, object), JSON.parse(await grade(model, SUM, { not: 'a server' }))),
        },
        { name: 'throws', run: () => Promise.reject(new Error('no such day')) },
        ADDS,
      ],
    });
    const results = await runAllEvals(config, shop);
    assert.deepEqual([...results.keys()], ['graded', 'throws', 'adds']);
    assert.deepEqual(results.get('graded'), SCRIPTED_RESULT);
    assert.match(results.get('throws').error, /no such day/);
  });

  test('each grade call is tied to its own eval when they overlap', async () => {
    const echo = (text) => ({
      name: text,
      run: async () => JSON.parse(await grade(object, `call echo {"text":"${text}"}`)),
    });
    const outcomes = await Promise.all(['one', 'two'].map((text) => evaluate(echo(text), { server: shop })));
    const echoed = ({ trials }) =>
      trials[0].transcripts.map(({ entries }) => entries.find(({ type }) => type === 'call').result.text);
    assert.deepEqual(outcomes.map(echoed), [['one'], ['two']]);
  });

  test('evaluate gives an outcome, and assertPassed throws its message', async () => {
    const check = (output) =>
      evaluate({ name: 'shouts', prompt: 'call echo {"text":"A/B"}', output }, { server: shop, model: object });
    const [passed, failed] = await Promise.all([check({ matches: /^a\/b$/gi }), check({ matches: /^a\/b$/ })]);
    assert.deepEqual([passed.status, failed.status], ['passed', 'failed']);
    assertPassed(passed);
    assert.match(failed.message, /output\.matches[^]*A\/B/);
    assert.throws(() => assertPassed(failed), { message: failed.message });
    assert.throws(() => assertPassed(Promise.resolve(failed)), /await evaluate/);
  });
});

describe('a script', { concurrency: 2 }, () => {
  test('reads .env, finds the server in process.argv[3], ends by itself and leaves no server', async () => {
    const cwd = project({
      '.env': `OPENAI_API_KEY=${provider.env.OPENAI_API_KEY}\nOPENAI_BASE_URL=http://127.0.0.1:2/v1`,
      'script.cjs': `require('mcp-evals').runEvals(undefined, 'call pid').then(console.log);`,
    });
    const { code, stdout, stderr } = await node(['script.cjs', 'unused', shop], {
      cwd,
      env: { OPENAI_BASE_URL: provider.url },
    });
    assert.equal(code, 0);
    assert.equal(stderr, '');
    assert.throws(() => process.kill(Number(stdout), 0), { code: 'ESRCH' });
  });

  test('is told what to do where the binary is missing or damaged, and finds it in a platform package', async () => {
    const cwd = project({
      'node_modules/copy/package.json': { main: 'src/js/index.js' },
      'evals.json': { evals: [ADDS] },
    });
    copyFromRoot(['src/js'], join(cwd, 'node_modules/copy'));
    const start = () => node(['node_modules/copy/src/js/cli.js', 'evals.json', shop], { cwd });
    const [platform, file] = [currentPlatform(), addonFile(currentPlatform())];

    const missing = await start();
    assert.equal(missing.code, 2);
    assert.match(missing.stderr, new RegExp(`^error: mcp-evals has no binary for ${platform}.*\nInstall .*\n$`));
    assert.equal((await node(['-p', 'require("copy").defineConfig(1)'], { cwd })).stdout, '1\n');

    const folder = `node_modules/${platformPackage(platform)}`;
    write(cwd, { [`${folder}/package.json`]: { main: file } });
    symlinkSync(join(root, file), join(cwd, folder, file));
    assert.equal((await start()).code, 0);

    write(cwd, { [`node_modules/copy/${file}`]: 'not a library' });
    assert.match((await start()).stderr, /^error: The mcp-evals binary for .* did not load/);
  });
});
