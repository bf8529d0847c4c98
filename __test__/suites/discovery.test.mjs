// Which files are suites, and which argument is the server.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project, shop } from '../support/cli.mjs';
import { ADDS } from '../support/eval-files.mjs';
import { read } from '../support/files.mjs';

const evals = JSON.stringify([ADDS]);
const script = `export default { evals: ${evals} };`;
const filesOf = (stdout) => stdout.match(/^\S+(?= ›)/gm);

test('in a folder, a name decides whether a script is a suite, and the others are listed', async () => {
  const cwd = project({
    'evals/create.eval.ts': `// Asks for a new Server.\n${script}`,
    'evals/evals.mjs': `const evals = ${evals};\nexport { evals };`,
    'evals/helper.ts': `throw new Error('loaded');\n${script}`,
    'evals/flow.yaml': `{ "evals": ${evals} } # a comment`,
    'evals/notes.yaml': 'nested:\n  evals: []\n',
    'evals/rows.json': [{ evals: 1 }],
    'evals/tsconfig.json': '{ /* a comment */ }',
    'evals/with-services.yaml': `services: [a]\nevals: ${evals}`,
  });
  assert.equal((await cli(['evals/flow.yaml', shop, '--report', 'evals/evals.json'], { cwd })).code, 0);
  const { code, stdout, stderr } = await cli(['evals', shop, '--list'], { cwd });
  assert.equal(code, 0, stderr);
  const suites = ['create.eval.ts', 'evals.mjs', 'flow.yaml', 'with-services.yaml'];
  assert.deepEqual(
    filesOf(stdout),
    suites.map((name) => `evals/${name}`),
  );
  assert.match(stderr, /not run as suites: evals.helper\.ts, evals.notes\.yaml\. /);
});

test('a suite in a folder that cannot be read is an error', async () => {
  const broken = {
    'b.eval.yaml': 'a: [',
    'b.eval.json': { generator: 1 },
    'b.eval.ts': 'export const other = 1;',
    'b.yaml': 'evals:\n  - name: a: b\n',
    'b.json': '{ "evals": [',
  };
  for (const [name, text] of Object.entries(broken)) {
    const cwd = project({ 'evals/a.eval.ts': script, [`evals/${name}`]: text });
    const { code, stderr } = await cli(['evals', shop], { cwd });
    assert.equal(code, 2, stderr);
    assert.ok(stderr.includes(name), stderr);
  }
});

test('the second of two scripts is the server, whatever it holds', async () => {
  const server = `${read(shop)}\nexport const evals = [];`;
  for (const args of [
    ['evals.ts', 'server.mjs'],
    ['cases.ts', 'evals.mjs'],
    ['a.eval.ts', 'eval.mjs'],
  ]) {
    const { code, stderr } = await cli(args, { cwd: project({ [args[0]]: script, [args[1]]: server }) });
    assert.equal(code, 0, stderr);
  }
});

test('the files that a glob gives are all suites', async () => {
  const suite = `export default { server: ${JSON.stringify(shop)}, evals: ${evals} };`;
  for (const args of [
    ['a.eval.ts', 'b.eval.ts'],
    ['a/evals.ts', 'b/evals.ts'],
  ]) {
    const cwd = project(Object.fromEntries(args.map((name) => [name, suite])));
    assert.deepEqual(filesOf((await cli([...args, '--list'], { cwd })).stdout), args);
  }
});
