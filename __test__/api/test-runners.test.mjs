// `evaluate` inside other people's test runners: a pass passes, a failure reads well, and the runner ends by itself.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { node, project, root, shop } from '../support/cli.mjs';
import { ADDS } from '../support/eval-files.mjs';
import { startProvider } from '../support/provider.mjs';
import { VITEST_CONFIG, VITEST_RUN } from '../support/vitest.mjs';

const provider = await startProvider();

/** The key is set inside the test file, as a set-up file would, so in a worker thread only JavaScript sees it. */
const TESTS = `
  Object.assign(process.env, ${JSON.stringify(provider.env)});
  const server = ${JSON.stringify(shop)};
  const prompt = 'call add {"a":2,"b":3}';
  test('by name', async () => assertPassed(await evaluate({ name: 'a', prompt, output: { matches: /^5$/ } }, { server })), 120000);
  test('by object', async () => assertPassed(await evaluate({ name: 'b', prompt }, { server, model: createOpenAI()('x') })), 120000);
  test('wrong sum', async () => {
    assertPassed(await evaluate({ ...${JSON.stringify(ADDS)}, output: { equals: '6' } }, { server }));
  }, 120000);`;
const ESM = `import { assertPassed, evaluate } from 'mcp-evals'; import { createOpenAI } from '@ai-sdk/openai'; ${TESTS}`;
const CJS = `const { assertPassed, evaluate } = require('mcp-evals'), { createOpenAI } = require('@ai-sdk/openai'); ${TESTS}`;

const vitest = [...VITEST_RUN, '--globals'];
const jest = [join(root, 'node_modules/jest/bin/jest.js'), '--no-cache', '--no-watchman'];
const jestConfig = (options) => ({ 'package.json': { jest: { transform: {}, ...options } } });
const passing = (text) => text.slice(0, text.indexOf("test('wrong sum'"));

const RUNNERS = {
  'node:test': {
    args: ['--test', '--test-reporter=spec', 'a.test.mjs'],
    files: { 'a.test.mjs': `import test from 'node:test'; ${ESM}` },
    totals: /pass 2\n.*fail 1/,
  },
  'vitest in processes': {
    args: [...vitest, '--pool=forks'],
    files: { ...VITEST_CONFIG, 'a.test.ts': ESM },
    totals: /1 failed \| 2 passed/,
  },
  'vitest in worker threads': {
    args: [...vitest, '--pool=threads', '--maxWorkers=2'],
    files: { ...VITEST_CONFIG, 'a.test.ts': ESM, 'b.test.ts': passing(ESM) },
    totals: /1 failed \| 4 passed/,
  },
  'jest, two files in one process': {
    args: [...jest, '--runInBand'],
    files: { ...jestConfig(), 'a.test.js': CJS, 'b.test.js': passing(CJS) },
    totals: /1 failed, 4 passed/,
  },
  'jest in worker threads': {
    args: [...jest, '--maxWorkers=2'],
    files: { ...jestConfig({ workerThreads: true }), 'a.test.js': CJS, 'b.test.js': passing(CJS) },
    totals: /1 failed, 4 passed/,
  },
};

describe('evaluate', { concurrency: 2 }, () => {
  for (const [runner, { args, files, totals }] of Object.entries(RUNNERS)) {
    test(`from ${runner}`, async () => {
      const { code, stdout, stderr } = await node(args, { cwd: project(files), env: { NO_COLOR: '1' } });
      const output = stdout + stderr;
      assert.equal(code, 1, output);
      assert.match(output, totals);
      assert.match(output, /output\.equals[^]*expected.*6[^]*actual.*5/i);
      assert.doesNotMatch(output, /src[\\/]js|did not exit|failed to exit/);
    });
  }

  test('in a worker thread that is ended mid-call leaves the process sound', async () => {
    const hangs = JSON.stringify({ name: 'hangs', setup: [{ run: 'echo > started' }], call: { tool: 'hang' } });
    const cwd = project({
      'worker.cjs': `require('mcp-evals').evaluate(${hangs}, { server: process.env.SHOP });`,
      'main.mjs': `import { existsSync } from 'node:fs'; import { setTimeout } from 'node:timers/promises';
        import { Worker } from 'node:worker_threads';
        const worker = new Worker('./worker.cjs');
        while (!existsSync('started')) await setTimeout(50);
        await worker.terminate();
        const { evaluate } = await import('mcp-evals');
        console.log((await evaluate(${JSON.stringify(ADDS)}, { server: process.env.SHOP })).status);`,
    });
    assert.deepEqual(await node(['main.mjs'], { cwd, env: { SHOP: shop } }), {
      code: 0,
      signal: null,
      stdout: 'passed\n',
      stderr: '',
    });
  });
});
