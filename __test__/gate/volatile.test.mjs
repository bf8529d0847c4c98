import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project, write } from '../support/cli.mjs';
import { readJson } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';

const server = `
  import { Server } from '@modelcontextprotocol/sdk/server/index.js';
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
  import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
  import { randomBytes } from 'node:crypto';
  const server = new Server({ name: 'tickets', version: '1' }, { capabilities: { tools: {} } });
  const order = (items) => (process.env.REVERSED ? items.toReversed() : items);
  const ticket = { id: crypto.randomUUID(), commit: 'a' + randomBytes(10).toString('hex'), seat: Number(process.env.SEAT) };
  const properties = Object.fromEntries(order([
    ['id', { type: 'string', description: 'Such as 123e4567-e89b-42d3-a456-426614174000.' }],
    ['commit', { type: 'string' }], ['seat', { type: 'number' }], ['count', { enum: order([1, Number(process.env.MOST ?? 2)]) }],
  ]));
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: order([
    { name: 'open', inputSchema: { type: 'object' } },
    { name: 'stats', inputSchema: { type: 'object' } },
    { name: 'close', inputSchema: { type: 'object', properties, required: order(['id', 'commit']) } },
  ]) }));
  server.setRequestHandler(CallToolRequestSchema, ({ params: { name, arguments: args } }) => {
    const isRight = JSON.stringify(args) === JSON.stringify({ ...ticket, count: 1 });
    const text = { open: JSON.stringify(ticket), stats: process.env.SEAT + ' rows', close: isRight ? 'closed' : 'wrong' }[name];
    return { content: [{ type: 'text', text }] };
  });
  await server.connect(new StdioServerTransport());`;

function agent({ results, step }) {
  if (step === 0) return { calls: [{ name: 'open' }, { name: 'stats' }] };
  if (step === 1) return { calls: [{ name: 'close', args: { ...JSON.parse(results[0]), count: 1 } }] };
  return { text: results[2] };
}

const suite = (volatile) => `
server: server.mjs
judge: false
${volatile}
evals:
  - { name: closes, prompt: Close a ticket., tool_output: { contains: closed } }`;

async function runIn(cwd, volatile, args, env) {
  write(cwd, { 'server.mjs': server, 'evals.yaml': suite(volatile) });
  const result = await withProvider({ agent }, (provider) =>
    cli(['evals.yaml', ...args, '--report', 'run.json'], { cwd, env: { ...provider.env, SEAT: '1', ...env } }),
  );
  return { ...result, report: readJson(cwd, 'run.json') };
}

const ALL = 'volatile: [{ kind: uuid }, { kind: hash }, { field: seat }, { tool: stats }]';

for (const earlier of ['', "volatile: ['a[0-9a-f]{20}']"]) {
  test(`a miss proposes a line that serves the recording made with ${earlier || 'no rule'}`, async () => {
    const cwd = project();
    const recorded = await runIn(cwd, earlier, ['--cache']);
    assert.equal(recorded.code, 0, recorded.stderr);
    const missed = await runIn(cwd, earlier, ['--replay']);
    const [line] = /volatile: .*/.exec(missed.report.evals[0].trials[0].fault.message);
    assert.equal(
      line,
      earlier ? "volatile: ['a[0-9a-f]{20}', { kind: uuid }]" : 'volatile: [{ kind: uuid }, { kind: hash }]',
    );
    for (const [rules, SEAT] of [
      [line, '1'],
      [ALL, '7'],
    ]) {
      const { code, stderr, requests, report } = await runIn(cwd, rules, ['--cache'], { SEAT });
      assert.equal(code, 0, stderr);
      assert.equal(requests.length, 0);
      assert.equal(report.evals[0].fingerprint, recorded.report.evals[0].fingerprint);
    }
  });
}

test('order that means nothing makes no replay stale, and another enum does', async () => {
  const cwd = project();
  const { report } = await runIn(cwd, ALL, ['--cache']);
  assert.deepEqual(report.volatile, { '': [{ kind: 'uuid' }, { kind: 'hash' }, { field: 'seat' }, { tool: 'stats' }] });
  const replay = async (env) => (await runIn(cwd, ALL, ['--replay'], env)).report.evals[0];
  const reversed = await replay({ REVERSED: '1', SEAT: '7' });
  assert.deepEqual([reversed.status, reversed.trials[0].replay], ['passed', 'replayed']);
  assert.equal((await replay({ MOST: '3' })).trials[0].replay, 'stale');
});

test('a mistake in `volatile` is refused', async () => {
  for (const [rule, message] of [
    ['{ kind: date }', /`kind` takes `uuid` or `timestamp` or `hash`/],
    ['{ field: a, tool: b }', /exactly one of `kind`, `field` and `tool`/],
    ['{ feild: a }', /Did you mean `field`/],
    ["'('", /not a valid regular expression/],
  ]) {
    const cwd = project({ 'evals.yaml': suite(`volatile: [${rule}]`) });
    const { code, stderr } = await cli(['evals.yaml'], { cwd });
    assert.equal(code, 2);
    assert.match(stderr, message);
  }
});
