// Servers on the HTTP+SSE transport of protocol 2024-11-05, all on loopback.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli } from '../support/cli.mjs';
import { legacyHandler, serveHttp } from '../support/http-servers.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';

const countsOnce = call('count', {}, { output: { equals: '1' } });
const countSent = (seen, wanted) => seen.filter(({ method }) => method === wanted).length;
const sendEndpoint = (response, address) =>
  response
    .writeHead(200, { 'content-type': 'text/event-stream' })
    .write(`: hi\n\nevent: endpoint\ndata: ${address}\n\n`);

test('the transport is found by itself, and each eval gets a stream of its own', async (context) => {
  const { url, seen } = await serveHttp(context, legacyHandler());
  const evals = [{ ...countsOnce, trials: 2 }, call('roots', {}, { output: { equals: '{"roots":[]}' } })];
  const outcome = await runOn({ server: { url, headers: { 'X-Team': 'north' } }, evals });
  assertExit(outcome, 0);
  assert.deepEqual(outcome.findings, ['host-refuses-json-text at count']);
  assert.ok(seen.every(({ verb, headers }) => verb !== 'DELETE' && headers['x-team'] === 'north'));
  assertExit(await cli(['check', url]), 0);
});

test('calls share one stream', async (context) => {
  const { url, seen } = await serveHttp(context, legacyHandler());
  const evals = [call('peek', {}, { trials: 20, output: { equals: '0' } })];
  assertExit(await runOn({ server: url, evals, suite: { isolation: 'shared', concurrency: 5 } }), 0);
  assert.equal(seen.filter(({ verb }) => verb === 'GET').length, 1);
});

for (const [kind, refuse] of Object.entries({
  405: (response) => response.writeHead(405).end(),
  'a JSON-RPC error': (response) =>
    response.writeHead(400).end('{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No session"}}'),
  'a stream': (response) => sendEndpoint(response, '/messages?sessionId=unused'),
})) {
  test(`it is found where the first POST gets ${kind}`, async (context) => {
    const serve = legacyHandler();
    const { url } = await serveHttp(context, (request, response, message) =>
      request.method === 'POST' && request.url === '/mcp' ? refuse(response) : serve(request, response, message),
    );
    assertExit(await runOn({ server: url, evals: [countsOnce] }), 0);
  });
}

test('a stream that ends during a call fails the eval, and the call is not repeated', async (context) => {
  const serve = legacyHandler();
  const { url, seen } = await serveHttp(context, (request, response, message) => {
    if (message?.method !== 'tools/call') return serve(request, response, message);
    response.writeHead(202).end();
    for (const stream of serve.streams.values()) stream.close();
  });
  const outcome = await runOn({ server: url, evals: [countsOnce] });
  assertExit(outcome, 1);
  assert.match(outcome.of('count').fault.message, /closed the connection before it replied/);
  assert.equal(countSent(seen, 'tools/call'), 1);
});

test('a stream that ends between calls is replaced, unless the session held something', async (context) => {
  for (const { tool, status } of [
    { tool: 'peek', status: 'passed' },
    { tool: 'count', status: 'errored' },
  ]) {
    const serve = legacyHandler();
    const { url } = await serveHttp(context, serve);
    const closer = await serveHttp(context, async (_, response) => {
      for (const stream of serve.streams.values()) await stream.close();
      response.end();
    });
    const setup = [{ tool }, { run: `node -e "fetch('${closer.url}')"` }];
    const { of } = await runOn({ server: url, evals: [call('roots', {}, { setup })] });
    assert.equal(of('roots').status, status);
  }
});

test('a call with no reply times out, and is not repeated', async (context) => {
  const serve = legacyHandler();
  const { url, seen } = await serveHttp(context, (request, response, message) =>
    message?.params?.name === 'count' ? response.writeHead(202).end() : serve(request, response, message),
  );
  const evals = [call('count')];
  const { of } = await runOn({ server: url, evals, args: ['--timeout', '1500'] });
  assert.match(of('count').fault.message, /timed out/);
  assert.equal(countSent(seen, 'tools/call'), 1);
});

test('an endpoint on another origin gets nothing, and a stream that wants a key says so', async (context) => {
  const elsewhere = await serveHttp(context, legacyHandler());
  for (const [get, message] of [
    [(response) => sendEndpoint(response, elsewhere.url), /endpoint on another origin/],
    [(response) => response.writeHead(401).end(), /wants credentials/],
    [(response) => response.writeHead(404).end(), /HTTP 404 Not Found with no MCP reply\. Check the URL/],
  ]) {
    const { url } = await serveHttp(context, (request, response) =>
      request.method === 'GET' ? get(response) : response.writeHead(404).end(),
    );
    const outcome = await runOn({ server: url, evals: [countsOnce] });
    assertExit(outcome, 3);
    assert.match(outcome.of('count').fault.message, message);
  }
  assert.deepEqual(elsewhere.seen, []);
});

test('a reply in the body of the POST is explained, and does no harm beside one on the stream', async (context) => {
  const serve = legacyHandler();
  let isAlsoOnStream = false;
  const { url } = await serveHttp(context, (request, response, message) => {
    if (message?.method !== 'initialize' || request.url === '/mcp') return serve(request, response, message);
    if (isAlsoOnStream) serve.streams.get(request.url.split('sessionId=')[1]).handleMessage(message);
    response.end(JSON.stringify({ jsonrpc: '2.0', id: message.id, result: {} }));
  });
  const { of } = await runOn({ server: url, evals: [countsOnce] });
  assert.match(of('count').fault.message, /HTTP\+SSE transport, but put its reply in the body of the POST/);
  isAlsoOnStream = true;
  assertExit(await runOn({ server: url, evals: [countsOnce] }), 0);
});

test('the advice for a 404 names a path that was not tried', async (context) => {
  const { url } = await serveHttp(context, (_, response) => response.writeHead(404).end());
  for (const [server, advice] of [
    [url, /another path, such as \/sse/],
    [new URL('/sse', url).href, /often end in \/mcp/],
  ]) {
    assert.match((await runOn({ server, evals: [countsOnce] })).of('count').fault.message, advice);
  }
});
