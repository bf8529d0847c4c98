// Token endpoints that are odd, busy or slow, and the OAuth clients of hosts' files.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { parse as parseDotenv } from 'dotenv';

import { cli, emptyFolder, node, project, start } from '../support/cli.mjs';
import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { logIn, namedLogin } from '../support/login.mjs';
import { MACHINE_CLIENT, serveOAuth } from '../support/oauth-server.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';
import { listenOnLoopback } from '../support/util.mjs';

const probe = createServer();
const REDIRECT = `http://127.0.0.1:${await listenOnLoopback(probe)}/back`;
await once(probe.close(), 'close');

const peek = call('peek', {}, { output: { equals: '0' } });
const CLIENT = { clientId: 'ours', clientSecret: 'registered-secret-51c7' };
const GEMINI = '.gemini/settings.json';
const oneLine = (text) => text.replaceAll(/\s+/g, ' ');

async function setUp(context, options) {
  const served = await serveOAuth(context, options);
  const env = { XDG_STATE_HOME: emptyFolder() };
  return {
    ...served,
    env,
    runs: (auth, more) => runOn({ server: { url: served.url, auth }, evals: [peek], env, ...more }),
  };
}

/** A project with a Gemini file for `url`, whose client is registered with `provider`. */
async function withHostFile({ url, provider, env }, more) {
  const client = { client_id: CLIENT.clientId, client_secret: CLIENT.clientSecret };
  await provider.clientsStore.registerClient({ ...client, redirect_uris: [REDIRECT] });
  const oauth = { enabled: true, ...CLIENT, scopes: ['read'], ...more };
  return { cwd: project({ [GEMINI]: { mcpServers: { shop: { httpUrl: url, oauth } } } }), env };
}

test('a lifetime as text or as a fraction is read, and one that makes no sense is passed over', async (context) => {
  const { url, env, runs, provider } = await setUp(context);
  for (const lifetime of ['3600', 3599.5, -1, 'soon']) {
    provider.lifetime = lifetime;
    assertExit(await runs(MACHINE_CLIENT), 0);
  }
  provider.lifetime = '0';
  assertExit(await logIn([url], { env }), 0);
  provider.lifetime = '3600';
  const outcome = await runs(undefined, { args: ['--verbose'] });
  assertExit(outcome, 0);
  assert.deepEqual(provider.grants.slice(4), ['authorization_code', 'refresh_token']);
  assert.doesNotMatch(outcome.stderr, /HTTP 401/);
});

test('a busy token endpoint is asked again, no sooner than it says', async (context) => {
  const times = [];
  const onToken = (response) => {
    times.push(performance.now());
    if (times.length === 1) return response.status(429).set('retry-after', '1').json({ error: 'slow_down' });
    return times.length === 2 && response.status(503).end();
  };
  const { runs } = await setUp(context, { onToken });
  assertExit(await runs(MACHINE_CLIENT), 0);
  assert.equal(times.length, 3);
  assert.ok(times[1] - times[0] >= 990);
});

test('a token that is due serves while its refresh fails, until the server refuses it', async (context) => {
  let isDown = false;
  const onToken = (response) => isDown && response.status(503).set('retry-after', '0').end();
  const { url, env, runs, provider } = await setUp(context, { onToken });
  provider.lifetime = 0;
  assertExit(await logIn([url], { env }), 0);
  await provider.clientsStore.registerClient({ client_id: 'ours' });
  const given = { client_id: 'ours', refresh_token: provider.issue('ours', ['read']).refresh_token };
  assertExit(await runs(given), 0);
  isDown = true;
  for (const auth of [undefined, given]) assertExit(await runs(auth), 0);
  provider.expireAccessTokens();
  assert.match((await runs()).of('peek').fault.message, /token refresh .* failed with HTTP 503/);
  isDown = false;
  assertExit(await runs(), 0);
});

test('a token endpoint that does not exist is named', async (context) => {
  const { runs } = await setUp(context, { onToken: (response) => response.status(404).json({}) });
  assert.match((await runs(MACHINE_CLIENT)).of('peek').fault.message, /token endpoint \S+\/token answered HTTP 404/);
});

test('Ctrl-C during a refresh keeps the login, and waits only briefly for one that hangs', onUnix, async (context) => {
  const { url, env, runs, provider } = await setUp(context);
  assertExit(await logIn([url], { env }), 0);
  const cwd = project({ 'evals.json': { server: url, evals: [peek] } });
  const interrupt = async (args, delay) => {
    provider.expireAccessTokens();
    const { child, done } = start(args, { cwd, env, timeout: 25_000 });
    provider.beforeRefreshReply = () => child.kill('SIGINT') && delay();
    assertExit(await done, 130);
  };
  for (const args of [['evals.json'], ['check', url]]) {
    await interrupt(args, () => sleep(1000));
    assertExit(await runs(), 0);
  }
  assert.equal(provider.grants.length, 3);
  await interrupt(['evals.json'], () => new Promise(() => {}));
});

test('a script that exits after an abort during a refresh keeps the login', onUnix, async (context) => {
  const { url, env, runs, provider } = await setUp(context);
  assertExit(await logIn([url], { env }), 0);
  provider.expireAccessTokens();
  const cwd = project({
    'script.mjs': `import { evaluate } from 'mcp-evals';
      const stop = new AbortController();
      process.on('SIGINT', () => stop.abort());
      console.log((await evaluate(${JSON.stringify(peek)}, { server: '${url}', signal: stop.signal })).status);
      process.exit();`,
  });
  const { child, done } = node(['script.mjs'], { cwd, env });
  provider.beforeRefreshReply = () => child.kill('SIGINT') && sleep(1000);
  assert.equal((await done).stdout, 'skipped\n');
  assertExit(await runs(), 0);
});

test("logout deletes what replaced a refresh token, and leaves another server's", async (context) => {
  const { url, addServer, env, runs } = await setUp(context);
  const variables = parseDotenv((await logIn([url, '--print-token'], { env })).stdout);
  assertExit(await runs({ client_id: variables.MCP_CLIENT_ID, refresh_token: variables.MCP_REFRESH_TOKEN }), 0);
  const stored = () => readdirSync(join(env.XDG_STATE_HOME, 'mcp-evals/auth')).filter((name) => name.endsWith('.json'));
  assert.match((await cli(['logout', await addServer()], { env })).stderr, /There is no login/);
  assert.equal(stored().length, 1);
  assert.match((await cli(['logout', url], { env })).stderr, /Logged out/);
  assert.deepEqual(stored(), []);
});

test("a host's client with a secret is for logging in, also with another scope", async (context) => {
  const user = await setUp(context);
  const options = await withHostFile(user);
  const before = await cli(['check', GEMINI], options);
  assert.deepEqual(namedLogin(oneLine(before.stderr)), [GEMINI, '--scope', 'read']);
  assertExit(await logIn([GEMINI, '--scope', 'read write', '--redirect-uri', REDIRECT], options), 0);
  user.provider.expireAccessTokens();
  assertExit(await cli(['check', GEMINI], options), 0);
  assert.deepEqual(user.provider.grants, ['authorization_code', 'refresh_token']);
  assert.deepEqual([...user.provider.clientsStore.clients.keys()], [CLIENT.clientId]);
});

test("a host's endpoints are used for a server with no metadata, and none is guessed", async (context) => {
  const { provider, issuer, env } = await setUp(context);
  const serve = sdkHandler();
  const paths = [];
  const { url } = await serveHttp(context, (request, response, message) => {
    paths.push(request.url);
    if (request.url !== '/mcp') return response.writeHead(404).end();
    const token = provider.tokens.get(request.headers.authorization?.slice('Bearer '.length));
    return token?.expiresAt > Date.now() ? serve(request, response, message) : response.writeHead(401).end();
  });
  const urls = { authorizationUrl: `${issuer}authorize`, tokenUrl: `${issuer}token` };
  const options = await withHostFile({ url, provider, env }, urls);
  assertExit(await logIn([GEMINI, '--redirect-uri', REDIRECT], options), 0);
  for (const server of [GEMINI, url]) {
    provider.expireAccessTokens();
    assertExit(await cli(['check', server], options), 0);
  }
  assert.deepEqual(provider.grants, ['authorization_code', 'refresh_token', 'refresh_token']);

  const half = await logIn([GEMINI], await withHostFile({ url, provider, env }, { tokenUrl: urls.tokenUrl }));
  assertExit(half, 2);
  assert.match(oneLine(half.stderr), /needs both `authorizationUrl` and `tokenUrl`/);
  assert.deepEqual(
    paths.filter((path) => path !== '/mcp' && !path.includes('.well-known')),
    [],
  );
});

test("a failing command's reason is shown without its tokens", onUnix, async (context) => {
  const { url } = await serveHttp(context, (_, response) => response.writeHead(401).end());
  const fails = 'echo Please log in again >&2; exit 1';
  for (const [token, command] of [
    ['at9f3c1e7b20d84a56c1f0', `cat t >&2; ${fails}`],
    [`eyJhbGciOi.${'x9Kq2LmZ'.repeat(90)}`, `printf 'got "%s"\\n' $(cat t) >&2; ${fails}`],
    ['plain-words', `cat t; cat t >&2; ${fails}`],
    ['plain-words', `if [ -e used ]; then cat t >&2; ${fails}; fi; touch used; cat t`],
  ]) {
    const files = { t: `${token}\n` };
    const outcome = await runOn({ server: { url, auth: { command } }, evals: [peek], files, args: ['--verbose'] });
    assert.match(outcome.of('peek').fault.message, /\[redacted.*Please log in again/s);
    const shown = outcome.stdout + outcome.stderr + JSON.stringify(outcome.report);
    for (const part of [token.slice(0, 16), token.slice(-16)]) assert.ok(!shown.includes(part), command);
  }
});
