// Loading eval files written in TypeScript and JavaScript, and surviving what their code does.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli, emptyFolder, project, run, shop, write } from '../support/cli.mjs';
import { ADDS, assertSumScored, SCRIPTED_RESULT, version2File } from '../support/eval-files.mjs';
import { startProvider } from '../support/provider.mjs';
import { statuses, statusList } from '../support/suites.mjs';

const { env } = await startProvider();
const adds = JSON.stringify(ADDS);
const scores = JSON.stringify(SCRIPTED_RESULT);

describe('a file written for 2.x', { concurrency: 2 }, () => {
  for (const type of ['module', 'commonjs']) {
    test(`runs in a ${type} package under verbatimModuleSyntax, where no package resolves`, async () => {
      const tsconfig = { compilerOptions: { verbatimModuleSyntax: true } };
      const cwd = emptyFolder({ 'package.json': { type }, 'tsconfig.json': tsconfig, 'evals.ts': version2File() });
      assertSumScored(await cli(['evals.ts', shop], { cwd, env }));
    });
  }

  test('runs with @ai-sdk/anthropic imported but not installed', async () => {
    const file = version2File().replaceAll('openai', 'anthropic');
    assertSumScored(
      await cli(['evals.ts', shop], {
        cwd: emptyFolder({ 'evals.ts': file }),
        env: { ...env, OPENAI_API_KEY: undefined },
      }),
    );
  });

  test("uses the project's own @ai-sdk/openai where it has one", async () => {
    const cwd = emptyFolder({
      'evals.ts': version2File(),
      'node_modules/@ai-sdk/openai/index.js': 'throw new Error("the project\'s own");',
    });
    assert.match((await cli(['evals.ts', shop], { cwd, env })).stderr, /the project's own/);
  });
});

describe('`mcp-evals` is the running copy', { concurrency: 2 }, () => {
  const suite = `{ evals: [{ name: 'Sum', run: async () => JSON.parse(await grade(openai('gpt-4'), 'Hello.')) }] }`;
  const imports = `export { grade } from 'mcp-evals'; export { openai } from '@ai-sdk/openai';`;
  const forms = {
    'evals.ts': `import { grade, openai } from './helper.mjs'; export default ${suite};`,
    'evals.mjs': `import { grade, openai } from './helper.mjs'; export default ${suite};`,
    'evals.cjs': `const { grade } = require('mcp-evals'), { openai } = require('@ai-sdk/openai'); module.exports = ${suite};`,
  };
  const version2 = {
    'node_modules/mcp-evals/package.json': { version: '2.0.1', main: 'index.js' },
    'node_modules/mcp-evals/index.js': 'exports.grade = () => { throw new Error("the old copy"); };',
  };
  for (const [name, text] of Object.entries(forms)) {
    test(`in ${name}, beside 2.x`, async () => {
      assertSumScored(
        await cli([name, shop], { cwd: project({ [name]: text, 'helper.mjs': imports, ...version2 }), env }),
      );
    });
    test(`in ${name}, with nothing installed`, async () => {
      assertSumScored(await cli([name, shop], { cwd: emptyFolder({ [name]: text, 'helper.mjs': imports }), env }));
    });
  }
});

describe('an eval file', { concurrency: 2 }, () => {
  const forms = {
    'evals alone': ['evals.ts', `export const server = 1; export const evals = [${adds}];`],
    'evals alone, as JavaScript': ['evals.mjs', `export const server = 1; export const evals = [${adds}];`],
    'a list as the default': ['evals.mts', `export default await Promise.resolve([${adds}]);`],
    'compiled to CommonJS': ['evals.js', `exports.__esModule = true; exports.default = { evals: [${adds}] };`],
  };
  for (const [form, [name, text]] of Object.entries(forms)) {
    test(`may export ${form}`, async () => {
      const result = await run({ files: { [name]: text }, args: [name, shop] });
      assert.equal(result.code, 0, result.stderr);
      assert.deepEqual(statuses(result.report), { adds: 'passed' }, result.stderr);
    });
  }

  test('has tsconfig paths, .js for .ts, enums, decorators and .env, and is never stale', async () => {
    const cwd = project({
      '.env': 'FROM_FILE="a b"\nFROM_SHELL=file\n',
      'tsconfig.json': '{ "compilerOptions": { "paths": { "~/*": ["./src/*"] }, "experimentalDecorators": true, }, }',
      'src/word.ts': 'export enum Word { It = "one" }',
      'src/named.ts': `export const named = (target: any) => { target.prototype.description = 'decorated'; };`,
      'evals/evals.ts': `import { Word } from '~/word'; import { named } from '../src/named.js';
        const comment = [Word.It, process.env.FROM_FILE, process.env.FROM_SHELL];
        @named class Item {
          get name() { return 'item'; }
          async run() { return { ...${scores}, overall_comments: [...comment, this.description].join() }; }
        }
        export default { evals: [new Item()] };`,
    });
    const start = () => cli(['evals/evals.ts', shop], { cwd, env: { FROM_SHELL: 'shell' } });
    assert.match((await start()).stdout, /"one,a b,shell,decorated"/);
    write(cwd, { 'src/word.ts': 'export enum Word { It = "two" }' });
    assert.match((await start()).stdout, /"two,a b,shell,decorated"/);
  });

  test('loads beside a broken tsconfig.json and a folder named .env', async () => {
    const files = {
      'tsconfig.json': { extends: './gone' },
      '.env/pyvenv.cfg': '',
      'evals.ts': `export default [${adds}];`,
    };
    assert.equal((await run({ files, args: ['evals.ts', shop] })).code, 0);
  });

  const mistakes = {
    'a syntax error': { name: 'evals.ts', text: '\nconst = 1;', message: /evals\.ts:2: Unexpected token/ },
    'a syntax error in JavaScript': {
      name: 'evals.mjs',
      text: '\nconst = 1;',
      message: /evals\.mjs:2: Unexpected token/,
    },
    'an error thrown': {
      name: 'evals.ts',
      text: 'type A = 1;\n\nthrow new Error("no such day");',
      message: /evals\.ts:3: no such day/,
    },
    'a missing package': {
      name: 'evals.ts',
      text: 'import "not-installed";',
      message: /evals\.ts:1: cannot find 'not-installed'\. Install it/,
    },
    'no evals': { name: 'evals.ts', text: 'export const config = {};', message: /evals\.ts: it exports no evals/ },
    'a function as a check': {
      name: 'evals.ts',
      text: `export default [{ ...${adds}, output: () => false }];`,
      message: /output/,
    },
    'a Zod schema': {
      name: 'evals.ts',
      text: `import { z } from 'zod'; export default [{ ...${adds}, output: { schema: z.string() } }];`,
      message: /takes a JSON Schema/,
    },
  };
  for (const [mistake, { name, text, message }] of Object.entries(mistakes)) {
    test(`with ${mistake} gets a plain message`, async () => {
      const { code, stderr } = await run({ files: { [name]: text }, args: [name, shop] });
      assert.equal(code, 2, stderr);
      assert.match(stderr, message);
      assert.doesNotMatch(stderr, /^\s+at /m);
    });
  }
});

test("whatever one eval's code does, the others keep their results and the block comes last", async () => {
  const files = {
    'evals.ts': `const never = () => new Promise(() => {});
      setInterval(() => console.log('tick'), 1);
      export default [
        { name: 'throws later', run: () => (setTimeout(() => { throw new Error('from a timer'); }), never()) },
        { name: 'rejects unseen', run: () => (Promise.reject(new Error('nobody waits')), never()) },
        { name: 'throws no error', run() { throw { code: 7 }; } },
        { name: 'returns a cycle', async run() { const a: any = {}; return (a.a = a); } },
        { name: 'leaves one behind', async run() { setTimeout(() => { throw new Error('::error::\\n##[late]'); }); return ${scores}; } },
        { name: 'cuts an emoji', run: async () => ({ ...${scores}, overall_comments: '\\\\ud83d' + '😀'.slice(0, 1) }) },
        ${adds},
      ];`,
  };
  const result = await run({ files, args: ['evals.ts', shop] });
  assert.equal(result.code, 3);
  assert.deepEqual(statusList(result.report), [
    'errored',
    'errored',
    'errored',
    'errored',
    'scored',
    'scored',
    'passed',
  ]);
  const faults = result.report.evals.slice(0, 4).map((item) => item.trials[0].fault.message);
  [/from a timer/, /nobody waits/, /code: 7/, /circular/].forEach((pattern, at) => assert.match(faults[at], pattern));
  assert.ok(result.stdout.includes(String.raw`"\\ud83d` + '\ufffd"'));
  assert.match(result.stderr, /left an error uncaught.*\n.*\[late\]$/m);
  assert.doesNotMatch(result.stderr, /^\s*::|##\[/m);
  assert.doesNotMatch(result.stderr, /src[\\/]js|^\s+at /m);
  assert.doesNotMatch(result.stdout.slice(result.stdout.indexOf('Evaluation Results:')), /tick/);
});

test('process.exit(0) in an eval is not a passing run', async () => {
  const files = { 'evals.ts': `export default [{ name: 'leaves', async run() { await 0; process.exit(0); } }];` };
  const { code, stderr } = await run({ files, args: ['evals.ts', shop] });
  assert.equal(code, 3);
  assert.match(stderr, /called process\.exit/);
});

test('a promise that can never settle is named as that', async () => {
  const files = {
    'evals.ts': `import { setFlagsFromString } from 'node:v8'; import { runInNewContext } from 'node:vm';
    setFlagsFromString('--expose-gc');
    setInterval(runInNewContext('gc'), 200);
    export default [
      { name: 'waits', run: () => new Promise(() => {}) },
      ${adds},
    ];`,
  };
  const result = await run({ files, args: ['evals.ts', shop] });
  assert.deepEqual(statuses(result.report), { waits: 'errored', adds: 'passed' });
  assert.match(result.stdout, /promise that can never settle/);
});
