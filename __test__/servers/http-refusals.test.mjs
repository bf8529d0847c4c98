// Servers on Streamable HTTP that refuse a message: what is sent again, who is blamed, and when a session is renewed.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';

/** The official SDK, in whose place `refusalFor(message, request)` may answer with `{ status, headers, body }`. */
function serveWithRefusals(context, refusalFor) {
  const serve = sdkHandler();
  return serveHttp(context, (request, response, message) => {
    const refusal = refusalFor(message ?? {}, request);
    return refusal
      ? response.writeHead(refusal.status, refusal.headers).end(refusal.body)
      : serve(request, response, message);
  });
}

/** Refuses the first message of each of `methods`. */
function refuseFirst(methods, refusal) {
  const waiting = new Set(methods);
  return ({ method }) => waiting.delete(method) && refusal;
}

const refuseCalls =
  (refusal) =>
  ({ method }) =>
    method === 'tools/call' && refusal;
const rpcError = (id, message) => JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32000, message } });
const countsOnce = call('count', {}, { output: { equals: '1' } });
const countSent = (seen, wanted) => seen.filter(({ method }) => method === wanted).length;
const EVERY_METHOD = ['initialize', 'notifications/initialized', 'tools/list', 'tools/call'];

for (const { kind, methods, refusal } of [
  { kind: '429', methods: EVERY_METHOD, refusal: { status: 429 } },
  {
    kind: '429 with a date',
    methods: EVERY_METHOD,
    refusal: { status: 429, headers: { 'retry-after': new Date(0).toUTCString() }, body: rpcError(null, 'Slow down') },
  },
  { kind: '503 with Retry-After', methods: EVERY_METHOD, refusal: { status: 503, headers: { 'retry-after': '0' } } },
  { kind: '502 before any call', methods: ['initialize', 'tools/list'], refusal: { status: 502 } },
]) {
  test(`a message is sent again after ${kind}`, async (context) => {
    const { url, seen } = await serveWithRefusals(context, refuseFirst(methods, refusal));
    assertExit(await runOn({ server: url, evals: [countsOnce] }), 0);
    for (const method of methods) assert.equal(countSent(seen, method), 2, method);
  });
}

test('a wait that the server asks for does not count towards the timeout', async (context) => {
  const { url } = await serveWithRefusals(
    context,
    refuseFirst(['tools/call'], { status: 429, headers: { 'retry-after': '2' } }),
  );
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
    const { url, seen } = await serveWithRefusals(context, refuseCalls(refusal));
    const outcome = await runOn({ server: url, evals: [countsOnce] });
    assertExit(outcome, 3);
    assert.equal(outcome.of('count').status, 'errored');
    assert.equal(outcome.of('count').fault.blame, blame);
    assert.match(outcome.of('count').fault.message, message);
    assert.equal(countSent(seen, 'tools/call'), calls);
  });
}

test('a lost session is renewed even where the refusal bears the id of the call', async (context) => {
  let isLost = true;
  const { url } = await serveWithRefusals(context, ({ method, id }) => {
    if (method !== 'tools/call' || !isLost) return undefined;
    isLost = false;
    return { status: 400, body: rpcError(id, 'Bad Request: No valid session ID provided') };
  });
  assertExit(await runOn({ server: url, evals: [countsOnce] }), 0);
});

test('a server that dies after its last reply fails the trial', async (context) => {
  const serve = sdkHandler();
  const { url } = await serveHttp(context, (request, response, message) => {
    const { server } = request.socket;
    if (message?.method === 'ping') return server.close().closeAllConnections();
    return serve(request, response, message);
  });
  const outcome = await runOn({ server: url, evals: [countsOnce] });
  assertExit(outcome, 1);
  assert.match(outcome.of('count').fault.message, /stopped listening after it answered the call to count/);
});

test("the server's own error for a call is its result, whatever the status", async (context) => {
  for (const status of [403, 404, 502]) {
    const { url } = await serveWithRefusals(
      context,
      ({ method, id }) => method === 'tools/call' && { status, body: rpcError(id, 'Not yours') },
    );
    assertExit(
      await runOn({ server: url, evals: [call('count', {}, { output: { is_error: true, contains: 'Not yours' } })] }),
      0,
    );
  }
});

for (const { kind, renewal, message } of [
  { kind: 'fails', renewal: 'exit 3', message: /`auth` failed/ },
  { kind: 'hangs', renewal: 'sleep 60', message: /`auth` or login gave no token/ },
]) {
  test(`an auth command that ${kind} during a call is the suite's fault`, onUnix, async (context) => {
    const { url } = await serveWithRefusals(context, refuseCalls({ status: 401 }));
    const auth = { command: `if [ -e used ]; then ${renewal}; fi; touch used; echo the-first-token` };
    const outcome = await runOn({ server: { url, auth }, evals: [countsOnce], args: ['--timeout', '1500'] });
    assertExit(outcome, 3);
    assert.equal(outcome.of('count').fault.blame, 'suite');
    assert.match(outcome.of('count').fault.message, message);
  });
}

/** Forgets the session at the first message for which `isLast` holds. */
function expireSession(isLast, refusal = { status: 404 }) {
  let lost;
  return (message, { headers: { 'mcp-session-id': session } }) => {
    if (isLast(message)) lost ??= session;
    return lost && session === lost && refusal;
  };
}

for (const { at, refusal } of [
  { at: 'tools/list' },
  { at: 'tools/call' },
  { at: 'tools/call', refusal: { status: 400, body: rpcError(null, 'No valid session ID') } },
]) {
  test(`a session that has expired by ${at} is renewed after ${refusal?.status ?? 404}`, async (context) => {
    const { url, seen } = await serveWithRefusals(
      context,
      expireSession(({ method }) => method === at, refusal),
    );
    // This tool needs the new session's own stream.
    assertExit(await runOn({ server: url, evals: [call('roots', {}, { output: { equals: '{"roots":[]}' } })] }), 0);
    assert.equal(countSent(seen, 'initialize'), 2);
    assert.equal(countSent(seen, 'notifications/initialized'), 2);
    assert.ok(seen.every(({ method, headers }) => method !== 'initialize' || !headers['mcp-session-id']));
  });
}

test('a trial goes on in a new session only if the old one held nothing of it, and cleans up either way', async (context) => {
  for (const { tool, status } of [
    { tool: 'peek', status: 'passed' },
    { tool: 'count', status: 'errored' },
  ]) {
    const { url, seen } = await serveWithRefusals(
      context,
      expireSession(({ params }) => params?.name === 'roots'),
    );
    const { of } = await runOn({
      server: url,
      evals: [call('roots', {}, { setup: [{ tool }], cleanup: [{ tool: 'peek' }] })],
    });
    assert.equal(of('roots').status, status);
    assert.equal(of('roots').entries.at(-1).call.result.text, '0');
    assert.equal(countSent(seen, 'initialize'), 2);
  }
});
