// Every protocol version, and servers on each generation of the official TypeScript SDK.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { publishedServer, shop } from '../support/cli.mjs';
import { ADDS } from '../support/eval-files.mjs';
import { withProvider } from '../support/provider.mjs';
import { assertExit, call, findingsOf, fixture, runOn } from '../support/servers.mjs';
import { statusList } from '../support/suites.mjs';

const onV2 = (options) => `import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { createServer } from '${fixture('v2.mjs')}';
serveStdio(createServer, ${JSON.stringify(options)});`;

test('server-everything: an agent, an image, a resource and a prompt', async () => {
  const outcome = await withProvider({}, ({ env }) =>
    runOn({
      server: publishedServer('everything'),
      suite: { isolation: 'shared' },
      evals: [
        { name: 'sum', prompt: 'call get-sum {"a":2,"b":3}', expected_tools: ['get-sum'], output: { contains: '5' } },
        call('get-tiny-image', {}, { output: { contains: '[image: image/png' } }),
        { name: 'resource', call: { resource: 'demo://resource/dynamic/text/1' }, output: { contains: 'Resource 1' } },
        { name: 'prompt', call: { prompt: 'args-prompt', args: { city: 'Oslo' } }, output: { contains: 'Oslo' } },
      ],
      env,
    }),
  );
  assertExit(outcome, 0);
  assert.deepEqual(findingsOf(outcome.report, 'error'), []);
});

for (const protocol of ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25']) {
  test(`protocol ${protocol} is used when asked for`, async () => {
    const outcome = await runOn({ server: { path: shop, protocol }, evals: [ADDS] });
    assertExit(outcome, 0);
    assert.equal(outcome.report.servers[0].protocol, protocol);
  });
}

test('a server on SDK 0.6', async () => {
  const server = `import { Server } from 'mcp-sdk-0/server/index.js';
    import { StdioServerTransport } from 'mcp-sdk-0/server/stdio.js';
    import { CallToolRequestSchema, ListToolsRequestSchema } from 'mcp-sdk-0/types.js';
    const server = new Server({ name: 'early', version: '0.1.0' }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [{ name: 'add', inputSchema: { type: 'object', properties: {} } }] }));
    server.setRequestHandler(CallToolRequestSchema, ({ params: { arguments: { a, b } } }) => ({ content: [{ type: 'text', text: String(a + b) }] }));
    await server.connect(new StdioServerTransport());`;
  const outcome = await runOn({ files: { 'server.mjs': server }, evals: [ADDS] });
  assertExit(outcome, 0);
  assert.equal(outcome.report.servers[0].protocol, '2024-11-05');
  assert.deepEqual(outcome.findings, ['host-refuses-json-text at add']);
});

test('a server on SDK 2 that speaks both eras gets 2025-11-25 unless told otherwise', async () => {
  for (const protocol of [undefined, '2026-07-28']) {
    const outcome = await runOn({
      server: { path: 'server.mjs', protocol },
      files: { 'server.mjs': onV2({}) },
      evals: [ADDS],
    });
    assertExit(outcome, 0);
    assert.equal(outcome.report.servers[0].protocol, protocol ?? '2025-11-25');
  }
});

test('a server that accepts only 2026-07-28: input rounds, their limit, and a changed tool list', async () => {
  const outcome = await runOn({
    files: { 'server.mjs': onV2({ legacy: 'reject' }) },
    suite: { isolation: 'shared' },
    evals: [ADDS, call('colour'), call('stall'), call('unlock'), call('unlocked')],
  });
  const { name, version, protocol, instructions } = outcome.report.servers[0];
  assert.equal(name, 'second');
  assert.equal(version, '2.0.0');
  assert.equal(protocol, '2026-07-28');
  assert.equal(instructions, 'Be exact.');
  assert.deepEqual(statusList(outcome.report), ['passed', 'passed', 'failed', 'passed', 'passed']);
  assert.equal(outcome.of('colour').result.text, 'blue');
  assert.ok(outcome.of('colour').entries.some((entry) => entry.method === 'elicitation/create'));
  assert.match(outcome.of('stall').fault.message, /limit of 10 rounds/);
});

test('a server that would exit on server/discover never sees it', async () => {
  assertExit(
    await runOn({
      source: `serve({ a: () => text('ok') }, { 'server/discover': () => process.exit(1) })`,
      evals: [call('a')],
    }),
    0,
  );
});

test('a server that exits once it has refused initialize is started again', async () => {
  const source = `serve({ a: () => text('ok') }, {
    initialize(_, { id }) {
      send({ id, error: { code: -32022, message: 'Unsupported', data: { supported: ['2026-07-28'] } } });
      process.exit(1);
    },
    'server/discover': () => ({ supportedVersions: ['2026-07-28'], capabilities: { tools: {} } }),
  })`;
  const outcome = await runOn({ source, evals: [call('a')] });
  assertExit(outcome, 0);
  assert.equal(outcome.report.servers[0].protocol, '2026-07-28');
});
