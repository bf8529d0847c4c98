// TypeScript servers in projects that need more than plain tsx gives: a monorepo, decorator metadata, and Bun.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { bin, emptyFolder, launch, project } from '../support/cli.mjs';
import { findBun, needing } from '../support/requirements.mjs';
import { assertExit, call, official, runOn } from '../support/servers.mjs';

const WHERE = official(`import { where } from '@/where'; tool('where', () => text(where));`);
const aliasing = (target) => ({ compilerOptions: { paths: { '@/*': [target] } } });
const MONOREPO = {
  'packages/shop/src/index.ts': WHERE,
  'packages/shop/src/where.ts': 'export const where: string = "package";',
  'shared/where.ts': 'export const where: string = "root";',
};

for (const type of ['module', 'commonjs']) {
  for (const [title, ofRoot, ofPackage, where] of [
    ["the package's aliases hold from the root of a monorepo", aliasing('./shared/*'), aliasing('./src/*'), 'package'],
    ["the root's aliases hold for a package that has none", aliasing('./shared/*'), {}, 'root'],
    ["the root's aliases hold for a package whose tsconfig is broken", aliasing('./shared/*'), '{', 'root'],
  ]) {
    test(`${title} (${type})`, async () => {
      const configs = { 'tsconfig.json': ofRoot, 'packages/shop/tsconfig.json': ofPackage };
      const files = { ...MONOREPO, ...configs, 'packages/shop/package.json': { type } };
      // The second start is served from the loader's cache.
      const evals = [call('where', {}, { output: { equals: where }, trials: 2 })];
      assertExit(await runOn({ files, server: 'packages/shop/src/index.ts', evals }), 0);
    });
  }
}

const INJECTED = `Reflect.metadata = (key, value) => (target) => void (target[key] = value);
    const Injectable = (target: any) => {};
    class Stock { count = 3 }
    @Injectable class Shop { constructor(public stock: Stock) {} }
    const count = () => new Shop(...(Shop['design:paramtypes'] ?? []).map((Type) => new Type())).stock.count;`;

test('a server that needs decorator metadata is told to run its build, at a failed start or call', async () => {
  const runWith = (use, emitDecoratorMetadata) => {
    const tsconfig = { compilerOptions: { experimentalDecorators: true, emitDecoratorMetadata } };
    const files = { 'tsconfig.json': tsconfig, 'main.ts': official(INJECTED + use) };
    return runOn({ files, server: 'main.ts', evals: [call('count')] });
  };
  const atCall = await runWith(`tool('count', () => text(count()));`, true);
  assertExit(atCall, 1);
  assert.match(atCall.stderr.replaceAll(/\s+/g, ' '), /emitDecoratorMetadata.* Run the project's build/);
  const atStart = await runWith('count();', true);
  assert.match(atStart.of('count').fault.message, /emitDecoratorMetadata.* Run the project's build/);
  assert.doesNotMatch((await runWith('count();', false)).stderr, /emitDecoratorMetadata/);
});

needing('bun').test('under Bun with no Node, a TypeScript server and an eval file run, and `check` works', async () => {
  const cwd = project({
    ...MONOREPO,
    'packages/shop/tsconfig.json': aliasing('./src/*'),
    'nest/tsconfig.json': { compilerOptions: { experimentalDecorators: true, emitDecoratorMetadata: true } },
    'nest/main.ts': official(`${INJECTED} tool('where', () => text(count() === 3 && 'package'));`),
    'evals.ts': `export const evals: object[] = [{ name: 'where', call: { tool: 'where' }, output: { equals: 'package' } }];`,
  });
  const bun = (...args) => launch(findBun(), [bin, ...args], { cwd, env: { PATH: emptyFolder(), DO_NOT_TRACK: '1' } });
  const server = 'packages/shop/src/index.ts';
  const outcome = await bun('evals.ts', server);
  assertExit(outcome, 0);
  assert.match(outcome.stderr, /1 passed/);
  assertExit(await bun('check', server), 0);
  assertExit(await bun('evals.ts', 'nest/main.ts'), 0);
});
