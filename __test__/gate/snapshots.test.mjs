import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { runAction } from '../support/action.mjs';
import { cli, node, project, write } from '../support/cli.mjs';
import { copyStored, read, readIfPresent } from '../support/files.mjs';
import { startGitHub } from '../support/github.mjs';
import { withProvider } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { failedChecks } from '../support/suites.mjs';

const server = `
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
  import { z } from 'zod';
  const server = new McpServer({ name: 'shop', version: '1' });
  const { PRICE = '12', ORDER = '1', PIXELS = 'AAAA', SHOP_API_KEY, LOCKED } = process.env;
  const text = (text) => ({ content: [{ type: 'text', text }] });
  const json = (value) => ({ ...text(JSON.stringify(value)), structuredContent: value });
  const order = { id: Number(ORDER), token: crypto.randomUUID(), count: 1, price: Number(PRICE) };
  const tool = (name, answer, inputSchema = {}) => server.registerTool(name, { inputSchema }, answer);
  tool('list', () => (LOCKED ? { ...text('locked'), isError: true } : json({ price: Number(PRICE), name: 'mug' })));
  tool('ticket', () => text(JSON.stringify({ id: crypto.randomUUID(), took: Math.random() })));
  tool('echo', (args) => text(args.text), { text: z.string() });
  tool('key', () => text('Key ' + SHOP_API_KEY));
  tool('create', () => json(order));
  tool('order', () => json(order), { id: z.number(), token: z.string() });
  tool('photo', () => ({ content: [{ type: 'image', mimeType: 'image/png', data: PIXELS }] }));
  tool('file', () => ({ content: [{ type: 'resource', resource: { uri: 'shop://' + PRICE, text: 'a' } }] }));
  tool('stock', () => ({ ...json({ left: 1 }), ...(PRICE !== '12' && { content: [] }) }));
  server.registerResource('logo', 'shop://logo', {}, ({ href }) => ({ contents: [{ uri: href, blob: PIXELS }] }));
  server.registerResource('note', 'shop://note', {}, ({ href }) => ({ contents: [{ uri: href, mimeType: 'text/plain', blob: btoa(crypto.randomUUID()) }] }));
  await server.connect(new StdioServerTransport());`;

const FOLDER = '__snapshots__/evals.json';
const output = { snapshot: true };
const calling = (tool, args, more) => ({ name: tool, call: { tool, args }, output, ...more });
const suite = (evals, settings) => ({
  'server.mjs': server,
  'evals.json': { server: 'server.mjs', isolation: 'shared', judge: false, ...settings, evals },
});
const names = (cwd, folder = FOLDER) => (existsSync(join(cwd, folder)) ? readdirSync(join(cwd, folder)) : []);
const files = (cwd) => names(cwd).map((name) => read(cwd, FOLDER, name));

/** Asserts the exit code. `failures` has what each failed check found. */
async function runIn(cwd, exit, env = {}, ...args) {
  const { code, stderr } = await cli(['evals.json', ...args, '--report', 'run.json'], { cwd, env });
  assert.equal(code, exit, stderr);
  const { evals = [] } = JSON.parse(readIfPresent(cwd, 'run.json') ?? '{}');
  return { stderr, evals, failures: evals.flatMap(failedChecks).map((check) => check.actual) };
}

describe('snapshots', { concurrency: 2 }, () => {
  test('one is written, holds, fails with a diff, and is updated', async () => {
    const cwd = project(suite([calling('list')]));
    assert.match((await runIn(cwd, 0)).stderr, /1 snapshot written in __snapshots__[^]*^! 1 passed · 1 new snapshot/m);
    const first =
      'mcp-evals snapshot 1\nof:\n  list\ntext and structured:\n  {\n    "name": "mug",\n    "price": 12\n  }\n';
    assert.deepEqual(files(cwd), [first]);
    assert.doesNotMatch((await runIn(cwd, 0, { CI: 'true' })).stderr, /written/);
    const { stderr } = await runIn(cwd, 1, { PRICE: '13' });
    assert.match(stderr, /- +"price": 12\n.*\+ +"price": 13\n.*\n.*with -u/);
    assert.deepEqual(files(cwd), [first]);
    assert.match((await runIn(cwd, 0, { PRICE: '13', CI: 'true' }, '-u')).stderr, /1 snapshot updated/);
    assert.deepEqual(files(cwd), [first.replace('12', '13')]);
  });

  test('CI, audit and improve write none', async () => {
    const cwd = project(suite([calling('list')]));
    for (const env of [{ CI: 'true' }, { TF_BUILD: 'True' }])
      assert.match((await runIn(cwd, 1, env)).stderr, /no such file/);
    assert.match((await cli(['audit', 'evals.json'], { cwd })).stderr, /no such file/);
    write(
      cwd,
      suite([{ name: 'asks', prompt: 'call list {}', expected_tools: ['list'], verify: [{ tool: 'list', output }] }]),
    );
    const improved = await withProvider({}, ({ env }) => cli(['improve', 'evals.json', '--trials', '1'], { cwd, env }));
    assert.deepEqual(files(cwd), [], improved.stderr);
    for (const CI of ['false', '0', '']) await runIn(project(suite([calling('list')])), 0, { CI });
  });

  test('an error is written only where it is expected', async () => {
    const cwd = project(suite([calling('list')]));
    await runIn(cwd, 1, { LOCKED: '1' });
    assert.deepEqual(files(cwd), []);
    await runIn(cwd, 0);
    await runIn(cwd, 1, { LOCKED: '1' }, '-u');
    assert.match(files(cwd)[0], /mug/);
    write(cwd, suite([calling('list', {}, { output: { snapshot: true, is_error: true } })]));
    await runIn(cwd, 0, { LOCKED: '1' }, '-u');
    assert.match(files(cwd)[0], /\nerror:\ntext:\n {2}locked\n$/);
  });

  test('a mismatch proposes the `volatile` line, which serves the file that is there', async () => {
    const cwd = project(suite([calling('ticket')]));
    const { evals } = await runIn(cwd, 0);
    const before = files(cwd);
    assert.match((await runIn(cwd, 1)).failures[0], /volatile: \[\{ kind: uuid \}, \{ field: took \}\]$/);
    write(cwd, suite([calling('ticket')], { volatile: [{ kind: 'uuid' }, { field: 'took' }] }));
    assert.equal((await runIn(cwd, 0, { CI: '1' })).evals[0].fingerprint, evals[0].fingerprint);
    assert.deepEqual(files(cwd), before);
  });

  test("a trial's own values and secrets stay out, and the rest of a saved result is tested", async () => {
    const evals = [
      calling('echo', { text: '{{workspace}}/a for {{trial}}' }),
      calling('key'),
      calling(
        'order',
        { id: '{{order.id}}', token: '{{order.token}}' },
        { setup: [{ tool: 'create', save: 'order' }] },
      ),
    ];
    const cwd = project(suite(evals));
    await runIn(cwd, 0, { SHOP_API_KEY: 'first-Zq81xLw02m' });
    assert.match(
      files(cwd).join(),
      /\{\{workspace\}\}\/a for \{\{trial\}\}[^]*Key \[redacted\][^]*"\{\{order.token\}\}"/,
    );
    const env = { SHOP_API_KEY: 'other-Pk55vBn19c', CI: '1' };
    for (const ORDER of ['2', '123456789']) await runIn(cwd, 0, { ...env, ORDER });
    const { failures } = await runIn(cwd, 1, { ...env, ORDER: '5', PRICE: '13' });
    assert.deepEqual(failures.join('\n').match(/^[-+].*/gm), ['-     "price": 12,', '+     "price": 13,']);
  });

  test('binary content of the same size is told apart', async () => {
    const cwd = project(suite([calling('photo'), { name: 'logo', call: { resource: 'shop://logo' }, output }]));
    await runIn(cwd, 0);
    await runIn(cwd, 0);
    assert.equal((await runIn(cwd, 1, { PIXELS: 'BBBB' })).failures.length, 2);
  });

  test("a resource's URI counts, and so does text that is gone", async () => {
    const cwd = project(suite([calling('file'), calling('stock')]));
    await runIn(cwd, 0);
    await runIn(cwd, 0);
    assert.equal((await runIn(cwd, 1, { PRICE: '13' })).failures.length, 2);
  });

  test('a blob of text can be masked', async () => {
    const cwd = project(
      suite([{ name: 'note', call: { resource: 'shop://note' }, output }], { volatile: { kind: 'uuid' } }),
    );
    await runIn(cwd, 0);
    await runIn(cwd, 0, { CI: '1' });
  });

  test('a version 1 file opens, also with CRLF and a BOM; a later or damaged one is named', async () => {
    const cwd = copyStored(project({ 'server.mjs': server }), 'snapshots-1');
    await runIn(cwd, 0, { CI: '1', ORDER: '2' });
    const stored = names(cwd).map((name) => [`${FOLDER}/${name}`, read(cwd, FOLDER, name)]);
    const edit = (change) => write(cwd, Object.fromEntries(stored.map(([path, text]) => [path, change(text)])));
    await runIn(
      edit((text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`),
      0,
      { CI: '1' },
    );
    const later = edit((text) => text.replace('snapshot 1', 'snapshot 2'));
    assert.match((await runIn(later, 3, {}, '-u')).stderr, /from a later mcp-evals/);
    assert.match(
      (
        await runIn(
          edit((text) => `${text}<<<<<<< HEAD\n`),
          3,
        )
      ).stderr,
      /is damaged/,
    );
    await runIn(cwd, 0, {}, '-u');
    await runIn(cwd, 0, { CI: '1' });
  });

  test('an unused one is named and removed only where the whole suite runs', async () => {
    const steps = { before_all: [{ tool: 'list', output }], verify: [{ tool: 'list', output }] };
    const cwd = project({
      ...suite(
        ['list', 'photo', 'key'].map((tool) => calling(tool)),
        steps,
      ),
      [`${FOLDER}/notes.txt`]: 'Mine',
    });
    await runIn(cwd, 0);
    write(cwd, suite([calling('list'), calling('photo', {}, { skip: true })], steps));
    for (const args of [
      ['--filter', 'list'],
      ['--shard', '1/2'],
    ]) {
      assert.doesNotMatch((await runIn(cwd, 0, {}, '-u', ...args)).stderr, /unused|removed/);
    }
    assert.match((await runIn(cwd, 0)).stderr, /2 unused snapshots in[^]*key-/);
    assert.match((await runIn(cwd, 0, {}, '-u')).stderr, /2 snapshots removed/);
    assert.deepEqual(
      names(cwd)
        .map((name) => name.replace(/[0-9a-f]{10}/, ''))
        .toSorted(),
      ['.setup-1.txt', 'list-.txt', 'list-.verify-1.txt', 'notes.txt', 'photo-.txt', 'photo-.verify-1.txt'],
    );
  });

  test('rows, shards, trials and models at once keep one file each', async () => {
    const rows = Array.from({ length: 12 }, (_, at) => ({ word: `word ${at}` }));
    const asks = {
      name: 'asks',
      prompt: 'call list {}',
      expected_tools: ['list'],
      verify: [{ run: 'echo done', output }],
    };
    const cwd = project(
      suite([calling('echo', { text: '{{row.word}}' }, { rows }), asks], { concurrency: 8, trials: 3 }),
    );
    const args = ['evals.json', '-u', '--model', 'a', '--model', 'b', '--shard'];
    await withProvider({}, async ({ env }) => {
      const shards = await Promise.all(['1/2', '2/2'].map((shard) => cli([...args, shard], { cwd, env })));
      for (const { code, stderr } of shards) assert.equal(code, 0, stderr);
      await runIn(cwd, 0, { ...env, CI: '1' });
      return {};
    });
    assert.equal(new Set(files(cwd)).size, 13);
  });

  test('-u does not accept a result that differs between trials', async () => {
    const { evals } = await runIn(project(suite([calling('ticket')], { trials: 3, concurrency: 3 })), 1, {}, '-u');
    assert.deepEqual(evals[0].trials.map((trial) => trial.status).toSorted(), ['failed', 'failed', 'passed']);
  });

  test('one that could not work is refused', async () => {
    for (const [item, settings, message] of [
      [{ name: 'a', prompt: 'b', output }, {}, /answer differs from run to run/],
      [{ name: 'a', turns: [{ prompt: 'b', output }] }, {}, /answer differs from run to run/],
      [calling('list'), { tool_output: output }, /`tool_output` has no snapshot/],
      [calling('list'), { cleanup: [{ tool: 'list', output }] }, /Move it to `verify`/],
      [calling('list'), { volatile: { tool: 'list' } }, /would test nothing/],
      [calling('list', {}, { output: { snapshot: false } }), {}, /a check is empty/],
    ]) {
      assert.match((await runIn(project(suite([item], settings)), 2)).stderr, message);
    }
  });

  test('the API keeps them, also inside an eval file', async () => {
    const item = JSON.stringify(calling('list'));
    const cwd = project({
      'server.mjs': server,
      'script.mjs': `import { evaluate, runAllEvals } from 'mcp-evals';
        const update_snapshots = Boolean(process.env.UPDATE);
        const { status } = await evaluate(${item}, { server: 'server.mjs', update_snapshots });
        const all = await runAllEvals({ evals: [${item}] }, 'server.mjs', { update_snapshots, snapshots: 'kept' });
        console.log(status, all.get('list').status);`,
      'evals.mjs': `import { evaluate } from 'mcp-evals';
        export default { server: 'server.mjs', evals: [{ name: 'a', run: async () => (await evaluate(${item})).status === 'passed' }] };`,
    });
    const script = (env) => node(['script.mjs'], { cwd, env });
    assert.match((await script()).stderr, /1 snapshot written in __snapshots__.evaluate[^]*written in kept/);
    assert.equal((await script({ PRICE: '13' })).stdout, 'failed failed\n');
    assert.equal((await script({ PRICE: '13', UPDATE: '1' })).stdout, 'passed passed\n');
    const file = async (env, ...args) => (await cli(['evals.mjs', ...args], { cwd, env })).code;
    assert.deepEqual([await file(), await file({ PRICE: '13' }), await file({ PRICE: '13' }, '-u')], [0, 1, 0]);
    assert.equal(names(cwd, '__snapshots__/evals.mjs/evaluate').length, 1);
  });

  test('the Action fails on a missing one, and shows the diff of a changed one', onUnix, async () => {
    const [workspace, github] = [project(suite([calling('list')])), await startGitHub()];
    const job = (inputs, env) => runAction({ evals_path: 'evals.json', ...inputs }, { workspace, github, env });
    assert.deepEqual([(await job()).code, (await job({ args: '-u' })).code, (await job()).code], [1, 0, 0]);
    assert.match((await job({}, { PRICE: '13' })).summary, /\+ +"price": 13/);
  });
});
