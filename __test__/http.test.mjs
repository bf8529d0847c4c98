// Servers on Streamable HTTP, all on loopback.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { text as readText } from 'node:stream/consumers';
import { test } from 'node:test';

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createMcpHandler } from '@modelcontextprotocol/server';

import { assertExit, call, runOn } from './support/servers.mjs';
import { text, tool } from './support/servers/raw.mjs';
import { createStore } from './support/servers/store.mjs';
import { runSuite } from './support/suites.mjs';
import { createServer as createV2Server } from './support/servers/v2.mjs';

/** Serves `handle(request, response, message)` until the test ends. `seen` lists the requests. */
async function listen(context, handle) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const body = await readText(request);
    const message = body ? JSON.parse(body) : undefined;
    seen.push({ verb: request.method, headers: request.headers, ...message });
    await handle(request, response, message);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  context.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, seen };
}

/** The official SDK, with a counter for each session. */
function onSdk(options = { sessionIdGenerator: randomUUID }) {
  const sessions = new Map();
  return async (request, response, message) => {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      let count = 0;
      const server = new McpServer({ name: 'counter', version: '1' });
      server.registerTool('count', {}, () => text(++count));
      server.registerTool('peek', { annotations: { readOnlyHint: true } }, () => text(count));
      server.registerTool('whoami', {}, ({ requestInfo }) => text(requestInfo.headers.authorization.split(' ')[1]));
      server.registerTool('roots', {}, async () => text(JSON.stringify(await server.server.listRoots())));
      transport = new StreamableHTTPServerTransport({
        ...options,
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      await server.connect(transport);
    }
    await transport.handleRequest(request, response, message);
  };
}

const reply = (id, result) => JSON.stringify({ jsonrpc: '2.0', id, result });
const stream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });

/** With no SDK: `tools` maps names to `(response, id)`, and `get` answers a GET. */
const byHand =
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
      .end(reply(message.id, result));
  };

const callsTo = (seen) => seen.filter(({ method }) => method === 'tools/call').map(({ params }) => params.name);

test('each eval gets a session of its own, which is ended', async (context) => {
  const { url, seen } = await listen(context, onSdk());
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
  const { url } = await listen(context, onSdk({ enableJsonResponse: true }));
  const files = {
    'mcp.json': { mcpServers: { shop: { type: 'http', url, headers: { Authorization: 'Bearer ${TENANT}' } } } },
  };
  const evals = [call('whoami', {}, { output: { matches: '^tenant-one-.{8}$' } })];
  const outcome = await runOn({ server: 'mcp.json#shop', files, evals, env: { TENANT: 'tenant-one-4f9a1c77' } });
  assertExit(outcome, 0);
  assert.equal(outcome.of('whoami').result.text, '[redacted:Authorization.2]');
});

test('auth runs once for all sessions, and again after a 401', async (context) => {
  const serve = onSdk();
  let valid = 'Bearer minted-token-x';
  const { url, seen } = await listen(context, (request, response, message) => {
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
  const { url, seen } = await listen(context, async ({ method, headers }, response, message) => {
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
      stream(response).end(`: hello\r\nodd: field\r\ndata: ${reply(id, text('\ud83d'))}\r\n\r\n`),
    unfinished: (response, id) => stream(response).end(`data: ${reply(id, text('ok'))}`),
    boom: (response, id) => response.end(JSON.stringify({ jsonrpc: '2.0', id, error: 'boom' })),
    gateway: (response) => response.writeHead(502).end('<h1>Bad Gateway</h1>'),
    dropped: (response) => response.destroy(),
    silent: (response) => stream(response).end(),
    hang: () => {},
  };
  const { url, seen } = await listen(context, byHand(tools));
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
  assert.deepEqual(callsTo(seen), Object.keys(tools));
});

/** The official SDK behind `gate(message, request)`, which may answer in its place with `{ status, headers, body }`. */
function gated(context, gate) {
  const serve = onSdk();
  return listen(context, (request, response, message) => {
    const refusal = gate(message ?? {}, request);
    return refusal
      ? response.writeHead(refusal.status, refusal.headers).end(refusal.body)
      : serve(request, response, message);
  });
}

/** A gate that refuses the first message of each of `methods`. */
function once(methods, refusal) {
  const waiting = new Set(methods);
  return ({ method }) => waiting.delete(method) && refusal;
}

const onCalls =
  (refusal) =>
  ({ method }) =>
    method === 'tools/call' && refusal;
const rpcError = (id, message) => JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32000, message } });
const countsOnce = call('count', {}, { output: { equals: '1' } });
const sent = (seen, wanted) => seen.filter(({ method }) => method === wanted).length;
const EVERY_METHOD = ['initialize', 'notifications/initialized', 'tools/list', 'tools/call'];

for (const [kind, methods, refusal] of [
  ['429', EVERY_METHOD, { status: 429 }],
  [
    '429 with a date',
    EVERY_METHOD,
    { status: 429, headers: { 'retry-after': new Date(0).toUTCString() }, body: rpcError(null, 'Slow down') },
  ],
  ['503 with Retry-After', EVERY_METHOD, { status: 503, headers: { 'retry-after': '0' } }],
  ['502 before any call', ['initialize', 'tools/list'], { status: 502 }],
]) {
  test(`a message is sent again after ${kind}`, async (context) => {
    const { url, seen } = await gated(context, once(methods, refusal));
    assertExit(await runOn({ server: url, evals: [countsOnce] }), 0);
    for (const method of methods) assert.equal(sent(seen, method), 2, method);
  });
}

test('a wait that the server asks for does not count towards the timeout', async (context) => {
  const { url } = await gated(context, once(['tools/call'], { status: 429, headers: { 'retry-after': '2' } }));
  assertExit(await runOn({ server: url, evals: [countsOnce], args: ['--timeout', '1500'] }), 0);
});

for (const { kind, refusal, blame, message, calls = 1 } of [
  { kind: '401', refusal: { status: 401 }, blame: 'suite', message: /wants credentials/ },
  {
    kind: '403',
    refusal: { status: 403, body: rpcError(null, 'Bad origin') },
    blame: 'suite',
    message: /denied access[^]*Bad origin/,
  },
  {
    kind: '429 without end',
    refusal: { status: 429, headers: { 'retry-after': '0' } },
    blame: 'server',
    message: /HTTP 429/,
    calls: 7,
  },
  {
    kind: '429 for an hour',
    refusal: { status: 429, headers: { 'retry-after': '3600' } },
    blame: 'server',
    message: /HTTP 429/,
  },
  {
    kind: '404 in the new session too',
    refusal: { status: 404 },
    blame: 'server',
    message: /no longer knows the session/,
    calls: 2,
  },
  ...[502, 503, 504].map((status) => ({ kind: status, refusal: { status }, blame: 'server', message: /any proxy/ })),
]) {
  test(`a call that gets ${kind} is errored`, async (context) => {
    const { url, seen } = await gated(context, onCalls(refusal));
    const outcome = await runOn({ server: url, evals: [countsOnce] });
    assertExit(outcome, 3);
    assert.equal(outcome.of('count').status, 'errored');
    assert.equal(outcome.of('count').fault.blame, blame);
    assert.match(outcome.of('count').fault.message, message);
    assert.equal(sent(seen, 'tools/call'), calls);
  });
}

test("the server's own error for a call is its result, whatever the status", async (context) => {
  for (const status of [403, 404, 502]) {
    const { url } = await gated(
      context,
      ({ method, id }) => method === 'tools/call' && { status, body: rpcError(id, 'Not yours') },
    );
    assertExit(
      await runOn({ server: url, evals: [call('count', {}, { output: { is_error: true, contains: 'Not yours' } })] }),
      0,
    );
  }
});

for (const [kind, renewal, message] of [
  ['fails', 'exit 3', /`auth` failed/],
  ['hangs', 'sleep 60', /`auth` command gave no token/],
]) {
  test(
    `an auth command that ${kind} during a call is the suite's fault`,
    { skip: process.platform === 'win32' },
    async (context) => {
      const { url } = await gated(context, onCalls({ status: 401 }));
      const auth = { command: `if [ -e used ]; then ${renewal}; fi; touch used; echo the-first-token` };
      const outcome = await runOn({ server: { url, auth }, evals: [countsOnce], args: ['--timeout', '1500'] });
      assertExit(outcome, 3);
      assert.equal(outcome.of('count').fault.blame, 'suite');
      assert.match(outcome.of('count').fault.message, message);
    },
  );
}

/** A gate that forgets the session at the first message for which `isLast` holds. */
function expiring(isLast, refusal = { status: 404 }) {
  let lost;
  return (message, { headers: { 'mcp-session-id': session } }) => {
    if (isLast(message)) lost ??= session;
    return lost && session === lost && refusal;
  };
}

for (const [at, refusal] of [
  ['tools/list'],
  ['tools/call'],
  ['tools/call', { status: 400, body: rpcError(null, 'No valid session ID') }],
]) {
  test(`a session that has expired by ${at} is renewed after ${refusal?.status ?? 404}`, async (context) => {
    const { url, seen } = await gated(
      context,
      expiring(({ method }) => method === at, refusal),
    );
    // This tool needs the new session's own stream.
    assertExit(await runOn({ server: url, evals: [call('roots', {}, { output: { equals: '{"roots":[]}' } })] }), 0);
    assert.equal(sent(seen, 'initialize'), 2);
    assert.equal(sent(seen, 'notifications/initialized'), 2);
    assert.ok(seen.every(({ method, headers }) => method !== 'initialize' || !headers['mcp-session-id']));
  });
}

test('a trial goes on in a new session only if the old one held nothing of it, and cleans up either way', async (context) => {
  for (const [tool, status] of [
    ['peek', 'passed'],
    ['count', 'errored'],
  ]) {
    const { url, seen } = await gated(
      context,
      expiring(({ params }) => params?.name === 'roots'),
    );
    const { of } = await runOn({
      server: url,
      evals: [call('roots', {}, { setup: [{ tool }], cleanup: [{ tool: 'peek' }] })],
    });
    assert.equal(of('roots').status, status);
    assert.equal(of('roots').entries.at(-1).call.result.text, '0');
    assert.equal(sent(seen, 'initialize'), 2);
  }
});

test('a call whose stream cannot be resumed in its session is errored, and not repeated', async (context) => {
  const tools = { slow: (response, id) => stream(response).end(`id: ${id}\nretry: 20\ndata:\n\n`) };
  const { url, seen } = await listen(
    context,
    byHand(tools, (_, response) => response.writeHead(404).end()),
  );
  assertExit(await runOn({ server: url, evals: [call('slow')] }), 3);
  assert.deepEqual(callsTo(seen), ['slow']);
});

test('a stream that breaks off is resumed from its last event', async (context) => {
  const tools = {
    slow: (response, id) => stream(response).end(`id: ${id}\nretry: 20\ndata:\n\nid: lost\ndata: {"jsonrpc"`),
  };
  const resume = ({ headers: { 'last-event-id': id } }, response) =>
    id ? stream(response).end(`data: ${reply(Number(id), text('late'))}\n\n`) : response.writeHead(405).end();
  const { url, seen } = await listen(context, byHand(tools, resume));
  assertExit(await runOn({ server: url, evals: [call('slow', {}, { output: { equals: 'late' } })] }), 0);
  assert.deepEqual(callsTo(seen), ['slow']);
});

test('a redirect is followed within the origin, and no header leaves it', async (context) => {
  const serve = onSdk();
  const elsewhere = await listen(context, serve);
  const { url } = await listen(context, (request, response, message) => {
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
  const legacy = await listen(context, async (request, response) => {
    if (request.method !== 'GET') return response.writeHead(404).end('Cannot POST');
    await new McpServer({ name: 'old', version: '1' }).connect(new SSEServerTransport('/messages', response));
  });
  const challenge = {
    'www-authenticate': 'Bearer resource_metadata="http://127.0.0.1:2/.well-known/oauth-protected-resource"',
  };
  const guarded = await listen(context, (_, response) => response.writeHead(401, challenge).end());
  const site = await listen(context, (_, response) => response.end('<html>Welcome</html>'));
  for (const [server, message] of [
    [legacy.url, /legacy HTTP\+SSE transport.*mcp-remote/],
    [guarded.url, /OAuth login.*`auth` command/],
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
  const { url } = await listen(context, (request, response, message) =>
    request.method === 'GET' ? response.writeHead(405).end() : transport.handleRequest(request, response, message),
  );
  const evals = [{ name: 'unlocks', prompt: 'call login\ncall audit', expected_tools: ['audit'] }];
  assertExit(await runSuite({ server: url, evals }), 0);
});
