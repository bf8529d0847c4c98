// The loader for JavaScript and TypeScript servers must be tsx in all but speed, so tsx itself is the reference.

import assert from 'node:assert/strict';
import { chmodSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { loaderArgs } from '../../src/js/loader/support.js';
import { emptyFolder, node, project, write } from '../support/cli.mjs';
import { onUnix } from '../support/requirements.mjs';

const hasFastPath = !loaderArgs().includes('--import');
const withFastPath = { skip: !hasFastPath && 'this version of Node always loads tsx' };

/** Prints whether tsx was loaded, on stderr, where the programs print nothing of their own. */
const PROBE = `process.on('exit', () => require('node:worker_threads').isMainThread &&
  console.error(Object.keys(require.cache).some((file) => /tsx.dist/.test(file)) ? 'with tsx' : 'without tsx'));`;

/** A project with a cache of its own. */
function program(files) {
  const dir = project({ 'probe.cjs': PROBE, ...files });
  const temp = emptyFolder();
  const start = (flags, entry, env) =>
    node([...flags, join(dir, entry)], { cwd: dir, env: { TMPDIR: temp, TEMP: temp, ...env } });
  return {
    dir,
    temp,
    ours: (entry, env) => start(loaderArgs(), entry, env),
    tsx: (entry) => start(['--import', 'tsx'], entry),
  };
}

/**
 * Checks a cold and a warm start against tsx. Gives what the program printed, and whether the warm start needed tsx.
 */
async function sameAsTsx(files, entry) {
  const { ours, tsx } = program(files);
  const [reference, cold] = await Promise.all([tsx(entry), ours(entry)]);
  const warm = await ours(entry);
  assert.equal(reference.code, 0, reference.stderr);
  assert.equal(cold.code, 0, cold.stderr);
  assert.equal(cold.stdout, reference.stdout, cold.stderr);
  assert.equal(warm.code, 0, warm.stderr);
  assert.equal(warm.stdout, reference.stdout, warm.stderr);
  return { printed: reference.stdout, isQuick: !hasFastPath || warm.stderr === 'without tsx\n' };
}

const LANGUAGE = {
  'base.json': `{ // a comment
    "compilerOptions": { "baseUrl": "src", "paths": { "@lib/*": ["gone/*", "lib/*"], "one": ["lib/index.ts"] }, }, }`,
  'tsconfig.json': { extends: './base', compilerOptions: { experimentalDecorators: true }, include: ['src'] },
  'src/lib/index.ts': 'export const folder = "folder"; export interface Shape { a: 1 }',
  'src/lib/colour.ts': 'export enum Colour { Red, Green }',
  'src/lib/data.json': { size: 3 },
  'src/lib/throws.ts': 'type A = 1;\n\nexport function throws(): never {\n  throw new Error("x");\n}',
  'src/later.ts': 'export default "later";',
  'outside.ts': `const kind = (...args: any[]) => { console.log('outside', typeof args[1]); };
    @kind class Standard {}`,
  'src/main.ts': `
    import '../probe.cjs';
    import '../outside.ts';
    import { fileURLToPath } from 'node:url';
    import { z } from 'zod';
    import { folder, Shape } from './lib';
    import { folder as aliased } from 'one';
    import { Colour } from '@lib/colour';
    import { throws } from './lib/throws.js';
    import data from 'lib/data.json';
    const kind = (...args: any[]) => { console.log('inside', args.length); };
    @kind class Legacy { field?: Shape }
    console.log(folder, aliased, Colour[1], data.size, z.string().parse('zod'), Object.keys(new Legacy()));
    console.log('entry', process.argv[1] === fileURLToPath(import.meta.url));
    console.log('main', typeof require === 'function' && require.main === module);
    try { throws(); } catch (error) { console.log(error.stack.split('\\n')[1]); }`,
};

describe('the server loader', { concurrency: 2 }, () => {
  for (const type of ['module', 'commonjs']) {
    test(`runs TypeScript as tsx does in a ${type} package, and without it once warm`, async () => {
      const { printed, isQuick } = await sameAsTsx({ ...LANGUAGE, 'package.json': { type } }, 'src/main.ts');
      assert.match(printed, /^outside object\ninside 1\nfolder folder Green 3 zod/);
      assert.match(printed, new RegExp(`entry true\nmain ${type === 'commonjs'}\n.*throws\\.ts:4:9`));
      assert.ok(isQuick);
    });

    test(`keeps dynamic imports, mixed formats, workers and child processes working in a ${type} package`, async () => {
      const files = {
        'package.json': { type },
        'old/package.json': { type: 'commonjs' },
        'old/named.ts': 'export const named: string = "named";',
        'required.cts': 'module.exports = "required" as string;',
        'twin.ts': 'export default "ts";',
        'twin.js': 'export default "js";',
        'folder/later.ts': 'export const later = (globalThis as any).count = ((globalThis as any).count ?? 0) + 1;',
        'child.ts': 'console.log("child" as string);',
        'worker.cjs': 'require("node:worker_threads").parentPort.postMessage(require("./required.cts"));',
        'main.ts': `
          import { fork } from 'node:child_process';
          import { once } from 'node:events';
          import { createRequire } from 'node:module';
          import { Worker } from 'node:worker_threads';
          import { named } from './old/named';
          import twin from './twin.js';
          (async () => {
            console.log(named, twin, createRequire(import.meta.url)('./required.cts'));
            await once(fork('child.ts'), 'close');
            console.log(await once(new Worker('./worker.cjs'), 'message'));
            process.chdir('folder');
            console.log((await import('./folder/' + 'later')).later, (await import('./folder/later.js')).later);
          })();`,
      };
      const { printed } = await sameAsTsx(files, 'main.ts');
      assert.equal(printed, "named ts required\nchild\n[ 'required' ]\n1 1\n");
    });
  }

  test('runs JavaScript that only tsx accepts, and .mts in a CommonJS package', async () => {
    const files = {
      'package.json': {},
      'lib.ts': 'export const a: number = 1;',
      'main.js': 'import "./probe.cjs"; import { a } from "./lib"; console.log(a, typeof require);',
      'main.mts': 'import "./probe.cjs"; console.log(await Promise.resolve<number>(2), typeof require);',
    };
    assert.deepEqual(await sameAsTsx(files, 'main.js'), { printed: '1 function\n', isQuick: true });
    assert.deepEqual(await sameAsTsx(files, 'main.mts'), { printed: '2 undefined\n', isQuick: true });
  });

  test('starts a server that uses the SDK over express without tsx once warm', async () => {
    const text = `import './probe.cjs';
      import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
      console.log(typeof createMcpExpressApp().listen, require('./named.mjs'));`;
    const files = { 'main.ts': text, 'named.mjs': 'const a = 1; export { a as "module.exports" };' };
    assert.deepEqual(await sameAsTsx(files, 'main.ts'), { printed: 'function 1\n', isQuick: true });
  });

  test('allows top-level await in the entry file of a CommonJS package', withFastPath, async () => {
    const { ours } = program({
      'package.json': { type: 'commonjs' },
      'lib.ts': 'export const a: number = 1;',
      'main.ts': 'import { a } from "./lib.js"; console.log(await a);',
    });
    for (const _ of ['cold', 'warm'])
      assert.deepEqual(await ours('main.ts'), { code: 0, signal: null, stdout: '1\n', stderr: '' });
  });

  test('loads tsx for a file that is first needed late, with the tsconfig of the start', async () => {
    const { ours } = program({
      'package.json': { type: 'module' },
      'tsconfig.json': { compilerOptions: { useDefineForClassFields: false } },
      'other/tsconfig.json': { compilerOptions: { useDefineForClassFields: true } },
      'late.ts': 'class A { field?: 1 }; console.log(Object.keys(new A()));',
      'main.ts': 'process.chdir("other"); if (process.env.LATE) await import("./late.js");',
    });
    await ours('main.ts');
    for (const _ of ['cold', 'warm']) assert.equal((await ours('main.ts', { LATE: '1' })).stdout, '[]\n');
  });

  for (const type of ['module', 'commonjs']) {
    test(`never runs stale code in a ${type} package`, async () => {
      const options = (compilerOptions) => ({ 'base.json': { compilerOptions } });
      const { dir, ours } = program({
        'package.json': { type },
        'tsconfig.json': { extends: './base.json' },
        ...options({ useDefineForClassFields: false, paths: { alias: ['./first.ts', './second.ts'] } }),
        'second.ts': 'export default "second";',
        'value.js': 'export default "js";',
        'main.ts': `import alias from 'alias'; import value from './value.js';
          class A { field?: 1 }
          console.log(alias, value, Object.keys(new A()).length, typeof require);`,
      });
      const printedAfter = async (files) => {
        write(dir, files);
        const [alias, value, fields, typeofRequire] = (await ours('main.ts')).stdout.trim().split(' ');
        return { alias, value, fields, typeofRequire };
      };
      const unchanged = await printedAfter({});
      assert.equal(unchanged.alias, 'second');
      assert.equal(unchanged.value, 'js');
      assert.equal(unchanged.fields, '0');
      assert.equal((await printedAfter({ 'second.ts': 'export default "edited";' })).alias, 'edited');
      assert.equal((await printedAfter({ 'first.ts': 'export default "first";' })).alias, 'first');
      assert.equal((await printedAfter({ 'value.ts': 'export default "ts";' })).value, 'ts');
      rmSync(join(dir, 'value.js'));
      const definingFields = options({ useDefineForClassFields: true, paths: { alias: ['./first.ts'] } });
      assert.equal((await printedAfter(definingFields)).fields, '1');
      const [other, typeofRequire] = type === 'module' ? ['commonjs', 'function'] : ['module', 'undefined'];
      assert.equal((await printedAfter({ 'package.json': { type: other } })).typeofRequire, typeofRequire);
    });
  }

  test('leaves hooks that the server registers in charge, and caches nothing of theirs', async () => {
    const { ours } = program({
      'package.json': { type: 'module' },
      'hooks.mjs': `export async function load(url, context, next) {
        const loaded = await next(url, context);
        return url.endsWith('word.js') ? { ...loaded, source: 'export default "hooked"; void import("node:os");' } : loaded; }`,
      'word.js': 'export default "plain"; void import("node:os");',
      'main.ts': `import { register } from 'node:module';
        if (process.env.HOOK) register('./hooks.mjs', import.meta.url);
        console.log((await import('./word.js')).default);`,
    });
    const words = [];
    for (const HOOK of ['1', '', '1']) words.push((await ours('main.ts', { HOOK })).stdout);
    assert.deepEqual(words, ['hooked\n', 'plain\n', 'hooked\n']);
  });

  test('reports a syntax error with its place', async () => {
    const { code, stderr } = await program({ 'main.ts': '\nconst = 1;' }).ours('main.ts');
    assert.equal(code, 1);
    assert.match(stderr, /main\.ts:2:6: ERROR/);
  });

  test('survives a damaged cache', withFastPath, async () => {
    const { temp, ours } = program({ 'main.ts': 'console.log(1 as number);' });
    await ours('main.ts');
    const cache = join(
      temp,
      readdirSync(temp).find((name) => name.startsWith('mcp-evals')),
    );
    const entries = readdirSync(cache).filter((name) => name.endsWith('.json'));
    assert.equal(entries.length, 1);
    writeFileSync(join(cache, entries[0]), '{"key":');
    assert.equal((await ours('main.ts')).stdout, '1\n');
  });

  test(
    'does not use a cache folder that others can write to, or a link',
    { skip: withFastPath.skip || onUnix.skip },
    async () => {
      const { temp, ours } = program({ 'main.ts': 'import "./probe.cjs"; console.log(1 as number);' });
      const cache = join(temp, `mcp-evals-cache-${process.geteuid()}`);
      await ours('main.ts');
      chmodSync(cache, 0o777);
      assert.deepEqual(await ours('main.ts'), { code: 0, signal: null, stdout: '1\n', stderr: 'with tsx\n' });

      const elsewhere = join(temp, 'elsewhere');
      mkdirSync(elsewhere, { mode: 0o700 });
      rmSync(cache, { recursive: true });
      symlinkSync(elsewhere, cache);
      assert.equal((await ours('main.ts')).stdout, '1\n');
      assert.deepEqual(readdirSync(elsewhere), []);
    },
  );
});
