// Servers on Streamable HTTP, all on loopback.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import { brotliCompressSync, createGzip, deflateSync, gzipSync } from 'node:zlib';

import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createMcpHandler } from '@modelcontextprotocol/server';

import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';
import { text, tool } from '../support/servers/raw.mjs';
import { createStore } from '../support/servers/store.mjs';
import { createServer as createV2Server } from '../support/servers/v2.mjs';
import { runSuite } from '../support/suites.mjs';

const rpcResult = (id, result) => JSON.stringify({ jsonrpc: '2.0', id, result });
const startEventStream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });

/** With no SDK: `tools` maps names to `(response, id)`, and `get` answers a GET. */
const rawHandler =
  (tools, get = (_, response) => response.writeHead(405).end()) =>
  (request, response, message) => {
    if (request.method === 'GET') return get(request, response);
    if (message?.id === undefined) return response.writeHead(202).end();
    if (message.method === 'tools/call') return tools[message.params.name](response, message.id);
    const greeting = {
      protocolVersion: '2025-11-25',
      capabilities: { tools: {} },
      serverInfo: { name: 'raw', version: '1' },
    };
    const result = message.method === 'initialize' ? greeting : { tools: Object.keys(tools).map((name) => tool(name)) };
    response
      .writeHead(200, { 'content-type': 'application/json', 'mcp-session-id': randomUUID() })
      .end(rpcResult(message.id, result));
  };

const calledTools = (seen) => seen.filter(({ method }) => method === 'tools/call').map(({ params }) => params.name);

test('each eval gets a session of its own, which is ended', async (context) => {
  const { url, seen } = await serveHttp(context, sdkHandler());
  const evals = [
    call('count', {}, { trials: 2, output: { equals: '1' } }),
    call('roots', {}, { output: { equals: '{"roots":[]}' } }),
  ];
  assertExit(await runOn({ server: url, evals }), 0);
  assert.equal(
    seen.filter(({ verb }) => verb === 'DELETE').length,
    seen.filter(({ method }) => method === 'initialize').length,
  );
  assert.ok(
    seen.every(({ method, headers }) => method === 'initialize' || headers['mcp-protocol-version'] === '2025-11-25'),
  );
});

test('a stateless server that answers in JSON, with a header from mcp.json that stays secret', async (context) => {
  const { url } = await serveHttp(context, sdkHandler({ enableJsonResponse: true }));
  const files = {
    'mcp.json': { mcpServers: { shop: { type: 'http', url, headers: { Authorization: 'Bearer ${TENANT}' } } } },
  };
  const evals = [call('whoami', {}, { output: { matches: '^tenant-one-.{8}$' } })];
  const outcome = await runOn({ server: 'mcp.json#shop', files, evals, env: { TENANT: 'tenant-one-4f9a1c77' } });
  assertExit(outcome, 0);
  assert.equal(outcome.of('whoami').result.text, '[redacted:Authorization.2]');
});

test('auth runs once for all sessions, and again after a 401', async (context) => {
  const serve = sdkHandler();
  let valid = 'Bearer minted-token-x';
  const { url, seen } = await serveHttp(context, (request, response, message) => {
    if (message?.params?.name === 'whoami') valid = 'Bearer minted-token-xx';
    return request.headers.authorization === valid ? serve(request, response, message) : response.writeHead(401).end();
  });
  const files = {
    'mint.cjs': `fs = require('fs'); fs.appendFileSync('runs', 'x'); console.log('minted-token-' + fs.readFileSync('runs'))`,
  };
  const outcome = await runOn({
    server: { url, auth: { command: 'node mint.cjs' } },
    files,
    evals: [call('count', {}, { trials: 2 }), call('whoami')],
  });
  assertExit(outcome, 0);
  assert.equal(outcome.of('whoami').result.text, '[redacted:auth.2]');
  assert.equal(new Set(seen.map(({ headers }) => headers.authorization)).size, 2);
});

test('a server that accepts only 2026-07-28 gets the headers that mirror the body', async (context) => {
  const handler = createMcpHandler(createV2Server, { legacy: 'reject' });
  const { url, seen } = await serveHttp(context, async ({ method, headers }, response, message) => {
    const answer = await handler.fetch(new Request(url, { method, headers, body: JSON.stringify(message) }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    Readable.from(answer.body ?? []).pipe(response);
  });
  context.after(() => handler.close());
  const evals = [
    call('route', { region: 'Tromsø' }, { output: { equals: 'Tromsø' } }),
    call('colour', {}, { output: { equals: 'blue' } }),
  ];
  const outcome = await runOn({ server: url, evals });
  assertExit(outcome, 0);
  assert.equal(outcome.report.servers[0].protocol, '2026-07-28');
  assert.equal(
    seen.find(({ method }) => method === 'tools/call').headers['mcp-param-region'],
    '=?base64?VHJvbXPDuA==?=',
  );
});

test('off-spec and broken replies are results or errors, and no call is repeated', async (context) => {
  const tools = {
    surrogate: (response, id) =>
      startEventStream(response).end(`: hello\r\nodd: field\r\ndata: ${rpcResult(id, text('\ud83d'))}\r\n\r\n`),
    unfinished: (response, id) => startEventStream(response).end(`data: ${rpcResult(id, text('ok'))}`),
    boom: (response, id) => response.end(JSON.stringify({ jsonrpc: '2.0', id, error: 'boom' })),
    gateway: (response) => response.writeHead(502).end('<h1>Bad Gateway</h1>'),
    dropped: (response) => response.destroy(),
    silent: (response) => startEventStream(response).end(),
    hang: () => {},
  };
  const { url, seen } = await serveHttp(context, rawHandler(tools));
  const evals = Object.keys(tools).map((name) => call(name));
  const { of } = await runOn({ server: url, evals, suite: { isolation: 'shared' }, args: ['--timeout', '2000'] });
  assert.deepEqual(
    ['surrogate', 'unfinished', 'boom'].map((name) => of(name).result.text),
    ['\ufffd', 'ok', 'MCP error -32603: boom'],
  );
  assert.match(of('gateway').fault.message, /HTTP 502 .*\nIt said: <h1>Bad Gateway/);
  assert.match(of('dropped').fault.message, /broke the connection/);
  assert.match(of('silent').fault.message, /closed the connection before it replied/);
  assert.match(of('hang').fault.message, /timed out after 2s/);
  assert.deepEqual(calledTools(seen), Object.keys(tools));
});

test('a call whose stream cannot be resumed in its session is errored, and not repeated', async (context) => {
  const tools = { slow: (response, id) => startEventStream(response).end(`id: ${id}\nretry: 20\ndata:\n\n`) };
  const { url, seen } = await serveHttp(
    context,
    rawHandler(tools, (_, response) => response.writeHead(404).end()),
  );
  assertExit(await runOn({ server: url, evals: [call('slow')] }), 3);
  assert.deepEqual(calledTools(seen), ['slow']);
});

test('a stream that breaks off is resumed from its last event', async (context) => {
  const tools = {
    slow: (response, id) => startEventStream(response).end(`id: ${id}\nretry: 20\ndata:\n\nid: lost\ndata: {"jsonrpc"`),
  };
  const resume = ({ headers: { 'last-event-id': id } }, response) =>
    id
      ? startEventStream(response).end(`data: ${rpcResult(Number(id), text('late'))}\n\n`)
      : response.writeHead(405).end();
  const { url, seen } = await serveHttp(context, rawHandler(tools, resume));
  assertExit(await runOn({ server: url, evals: [call('slow', {}, { output: { equals: 'late' } })] }), 0);
  assert.deepEqual(calledTools(seen), ['slow']);
});

test('a redirect is followed within the origin, and no header leaves it', async (context) => {
  const serve = sdkHandler();
  const elsewhere = await serveHttp(context, serve);
  const { url } = await serveHttp(context, (request, response, message) => {
    const location = { '/mcp': '/mcp/', '/mcp/away': elsewhere.url }[request.url];
    return location ? response.writeHead(307, { location }).end() : serve(request, response, message);
  });
  const at = (name, address) => ({
    ...call('count'),
    name,
    server: { url: address, headers: { 'X-Api-Key': 'a-key-for-one-origin' } },
  });
  const { of } = await runOn({ server: url, evals: [at('within', url), at('away', `${url}/away`)] });
  assert.equal(of('within').status, 'passed');
  assert.ok(of('away').fault.message.includes(`redirects to ${elsewhere.url}`));
  assert.deepEqual(elsewhere.seen, []);
});

test('an endpoint that cannot be used is named for what it is, with a way through', async (context) => {
  const challenge = {
    'www-authenticate': 'Bearer resource_metadata="http://127.0.0.1:2/.well-known/oauth-protected-resource"',
  };
  const guarded = await serveHttp(context, (_, response) => response.writeHead(401, challenge).end());
  const site = await serveHttp(context, (_, response) => response.end('<html>Welcome</html>'));
  for (const [server, message] of [
    [guarded.url, /OAuth login.*`mcp-eval login http:/],
    [{ url: guarded.url, auth: { command: 'echo wrong-token' } }, /rejected the credentials/],
    [{ url: guarded.url, auth: { command: 'exit 3' } }, /`auth` failed\. The command exited with code 3/],
    [site.url, /HTTP 200 OK with no MCP reply\. Check the URL/],
    ['http://127.0.0.1:2/mcp?key=short', /^The server http:\/\/127.0.0.1:2\/mcp cannot be reached/],
  ]) {
    const outcome = await runOn({ server, evals: [call('a')] });
    assertExit(outcome, 3);
    assert.match(outcome.of('a').fault.message, message);
  }
});

test('a tool that a call unlocks is offered next, although the news of it comes late', async (context) => {
  const server = createStore();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await server.connect(transport);
  // With no stream for it, the news never arrives at all.
  const { url } = await serveHttp(context, (request, response, message) =>
    request.method === 'GET' ? response.writeHead(405).end() : transport.handleRequest(request, response, message),
  );
  const evals = [{ name: 'unlocks', prompt: 'call login\ncall audit', expected_tools: ['audit'] }];
  assertExit(await runSuite({ server: url, evals }), 0);
});

/** One Zstandard frame with one raw block, since Node 20 has no encoder. `body` is under 256 bytes. */
function zstdFrame(body) {
  const blockHeader = Buffer.alloc(3);
  blockHeader.writeUIntLE((body.length << 3) | 1, 0, 3);
  return Buffer.concat([Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0x20, body.length]), blockHeader, Buffer.from(body)]);
}

test('a compressed reply is read, within the limit on its size', async (context) => {
  const encoded =
    (encoding, encode, value = 'unpacked') =>
    (response, id) =>
      response.writeHead(200, { 'content-encoding': encoding }).end(encode(rpcResult(id, text(value))));
  const readable = {
    gzip: encoded('gzip', gzipSync),
    deflate: encoded('deflate', deflateSync),
    br: encoded('br', brotliCompressSync),
    zstd: encoded('zstd', zstdFrame),
    charset: encoded('utf-8', String),
    stream: (response, id) => {
      const gzip = createGzip();
      gzip.pipe(response.writeHead(200, { 'content-type': 'text/event-stream', 'content-encoding': 'gzip' }));
      gzip.write(`data: ${rpcResult(id, text('unpacked'))}\n\n`);
      gzip.flush();
    },
  };
  const tools = {
    ...readable,
    twice: encoded('gzip, br', (body) => brotliCompressSync(gzipSync(body))),
    huge: encoded('gzip', gzipSync, 'x'.repeat(70_000_000)),
  };
  const { url, seen } = await serveHttp(context, rawHandler(tools));
  const { of } = await runOn({ server: url, evals: Object.keys(tools).map((name) => call(name)) });
  for (const name of Object.keys(readable)) assert.equal(of(name).result?.text, 'unpacked', name);
  assert.match(of('twice').fault.message, /encoded its reply as "gzip, br"/);
  assert.match(of('huge').fault.message, /64 MB/);
  assert.ok(seen.every(({ headers }) => headers['accept-encoding'] === 'identity'));
});

test("a load balancer's cookie keeps each session on its own instance", async (context) => {
  const instances = [sdkHandler(), sdkHandler(), sdkHandler()];
  let turn = 0;
  const { url, seen } = await serveHttp(context, (request, response, message) => {
    const instance = /instance=(\d)/.exec(request.headers.cookie)?.[1] ?? turn++ % instances.length;
    response.setHeader('set-cookie', [`instance=${instance}; Path=/; HttpOnly`, 'team=theirs', 'other=1; Path=/other']);
    return instances[instance](request, response, message);
  });
  const evals = [call('count', {}, { trials: 3, setup: [{ tool: 'count' }], output: { equals: '2' } }), call('roots')];
  assertExit(await runOn({ server: { url, headers: { Cookie: 'team=ours' } }, evals }), 0);
  for (const { method, headers } of seen) {
    assert.match(headers.cookie, method === 'initialize' ? /^team=ours$/ : /^team=ours; instance=\d$/);
  }
});
