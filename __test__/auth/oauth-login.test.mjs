// `login` and `logout`, and runs that use the stored tokens, against the official SDK's authorization server.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, emptyFolder, node, project } from '../support/cli.mjs';
import { legacyHandler, sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { logIn, namedLogin, startLogin } from '../support/login.mjs';
import { serveOAuth } from '../support/oauth-server.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';
import { listenOnLoopback } from '../support/util.mjs';

const peek = call('peek', {}, { output: { equals: '0' } });
const refreshes = (provider) => provider.grants.filter((grant) => grant === 'refresh_token').length;

/** A server, and a user who has not logged in to it. `runs(evals)` runs a suite on it. */
async function setUp(context, options) {
  const served = await serveOAuth(context, options);
  const env = { XDG_STATE_HOME: emptyFolder() };
  const folder = join(env.XDG_STATE_HOME, 'mcp-evals/auth');
  return { ...served, env, folder, runs: (evals, more) => runOn({ server: served.url, evals, env, ...more }) };
}

async function loggedIn(context, options) {
  const user = await setUp(context, options);
  assertExit(await logIn([user.url], { env: user.env }), 0);
  return user;
}

test('a run names the login, which then serves every command and the API until logout', async (context) => {
  const { url, env, runs, provider } = await setUp(context);
  const before = await runs([peek]);
  assertExit(before, 3);
  assert.equal(before.of('peek').fault.blame, 'suite');
  assert.deepEqual(namedLogin(before.of('peek').fault.message), [url]);
  const refused = await cli(['check', url], { env });
  assertExit(refused, 2);
  assert.deepEqual(namedLogin(refused.stderr), [url]);
  assert.equal(provider.clientsStore.clients.size, 0);

  assertExit(await logIn([url], { env }), 0);
  assertExit(await runs([peek]), 0);
  const cwd = project({
    'script.mjs': `import { evaluate } from 'mcp-evals';
      console.log((await evaluate(${JSON.stringify(peek)}, { server: '${url}' })).status);`,
  });
  assertExit(await cli(['check', url], { cwd, env }), 0);
  assertExit(await cli(['init', url], { cwd, env }), 0);
  assert.equal((await node(['script.mjs'], { cwd, env })).stdout, 'passed\n');
  assert.deepEqual(provider.grants, ['authorization_code']);

  assert.match((await cli(['logout', url], { env })).stderr, /^Logged out/);
  assert.match((await cli(['logout', url], { env })).stderr, /^There is no login/);
  assertExit(await runs([peek]), 3);
});

test('the browser opens, and the tokens go to the home folder for the user alone', onUnix, async (context) => {
  const { url } = await serveOAuth(context);
  const cwd = emptyFolder({ browser: `#!${process.execPath}\nfetch(process.argv[2]);` });
  chmodSync(join(cwd, 'browser'), 0o755);
  const env = { HOME: emptyFolder(), XDG_STATE_HOME: 'relative', BROWSER: join(cwd, 'browser') };
  assertExit(await cli(['login', url], { cwd, env }), 0);
  const folder = join(env.HOME, '.local/state/mcp-evals/auth');
  const modes = ['', ...readdirSync(folder)].map((name) => statSync(join(folder, name)).mode & 0o777);
  assert.deepEqual(modes, [0o700, 0o600, 0o600]);
  assert.deepEqual(readdirSync(cwd), ['browser']);
});

test('with no browser, the last address is pasted; one from another login is not taken', async (context) => {
  const { url, env, runs } = await setUp(context);
  const login = startLogin([url, '--no-browser'], { env, stdio: 'pipe' });
  const last = (await fetch(await login.url, { redirect: 'manual' })).headers.get('location');
  const foreign = last.replace('state=', 'state=x');
  assert.equal((await fetch(foreign)).status, 400);
  login.child.stdin.write(`${foreign}\n${last}\n`);
  assertExit(await login, 0);
  assert.match(login.output.stderr, /not where this login ended/);
  assertExit(await runs([peek]), 0);
});

test('a login that is refused or interrupted stores nothing', onUnix, async (context) => {
  const { url, env, folder } = await setUp(context);
  const refused = startLogin([url, '--no-browser'], { env });
  const asked = new URL(await refused.url).searchParams;
  await fetch(`${asked.get('redirect_uri')}?error=access_denied&state=${asked.get('state')}`);
  assertExit(await refused, 2);
  assert.match(refused.output.stderr, /The login was refused: access_denied/);

  const interrupted = startLogin([url, '--no-browser'], { env, stdio: 'pipe' });
  await interrupted.url;
  interrupted.child.kill('SIGINT');
  assertExit(await interrupted, 130);
  assert.ok(!readdirSync(folder).some((name) => name.endsWith('.json')));
});

test('a registered client is used where none can register, and again at the next login', async (context) => {
  const { url, env, runs, provider } = await setUp(context, { metadata: { registration_endpoint: undefined } });
  const unregistered = await logIn([url], { env });
  assertExit(unregistered, 2);
  assert.match(unregistered.stderr, /--client-id/);

  const probe = createServer();
  const redirect = `http://localhost:${await listenOnLoopback(probe)}/back`;
  await once(probe.close(), 'close');
  const client = { client_id: 'ours', client_secret: 'registered-secret-51c7', redirect_uris: [redirect] };
  await provider.clientsStore.registerClient(client);
  const options = ['--client-id', 'ours', '--client-secret', '${OURS}', '--redirect-uri', redirect];
  assertExit(await logIn([url, ...options], { env: { ...env, OURS: client.client_secret } }), 0);
  assertExit(await logIn([url], { env }), 0);
  provider.expireAccessTokens();
  assertExit(await runs([peek]), 0);
});

test('a token that expires in mid-run is refreshed once for all sessions, and no token is shown', async (context) => {
  let calls = 0;
  const onMessage = ({ method }, provider) => method === 'tools/call' && ++calls === 3 && provider.expireAccessTokens();
  const { runs, provider } = await loggedIn(context, { onMessage });
  const outcome = await runs([call('whoami', {}, { trials: 12 })], { args: ['--concurrency', '4', '--verbose'] });
  assertExit(outcome, 0);
  assert.equal(refreshes(provider), 1);
  assert.match(outcome.stderr, /oauth: HTTP 200 OK for POST \S+\/token/);
  assert.match(outcome.of('whoami').result.text, /^\[redacted:auth/);
  const shown = outcome.stdout + outcome.stderr + JSON.stringify(outcome.report);
  for (const token of provider.issued) assert.ok(!shown.includes(token));
});

test('processes that run at once share each rotated refresh token', async (context) => {
  const PROCESSES = 4;
  let handshakes = 0;
  let release;
  const onMessage = ({ method }) => method === 'initialize' && ++handshakes % PROCESSES === 0 && release();
  const { runs, provider } = await loggedIn(context, { onMessage });
  for (const round of [1, 2]) {
    handshakes = 0;
    // No refresh ends until every process has presented the expired token.
    const allRefused = new Promise((resolve) => (release = resolve));
    provider.beforeRefreshReply = () => allRefused;
    provider.expireAccessTokens();
    for (const outcome of await Promise.all(Array.from({ length: PROCESSES }, () => runs([peek])))) {
      assertExit(outcome, 0);
    }
    assert.equal(refreshes(provider), round);
  }
});

test('a token whose time is up is refreshed before it is sent', async (context) => {
  const { url, env, runs, provider } = await setUp(context);
  provider.lifetime = 0;
  assertExit(await logIn([url], { env }), 0);
  provider.lifetime = 3600;
  assertExit(await runs([peek]), 0);
  assert.equal(refreshes(provider), 1);
});

test('a call that times out in mid-refresh does not lose the rotated token', async (context) => {
  let release;
  const sessionEnded = new Promise((resolve) => (release = resolve));
  let isFirst = true;
  const onMessage = ({ method }, provider) => {
    if (method !== 'tools/call' || !isFirst) return;
    isFirst = false;
    provider.expireAccessTokens();
  };
  const serve = sdkHandler();
  const handle = (request, response, message) => {
    if (request.method === 'GET') response.on('close', release);
    return serve(request, response, message);
  };
  const { url, env, runs, provider } = await loggedIn(context, { onMessage, handle });
  provider.beforeRefreshReply = () => sessionEnded;
  const first = await runs([peek], { args: ['--timeout', '3000'] });
  assert.match(first.of('peek').fault.message, /gave no token/);
  provider.expireAccessTokens();
  assertExit(await cli(['check', url], { env }), 0);
  assert.equal(refreshes(provider), 2);
});

test('a revoked login is tried once, and names the command that mends it', async (context) => {
  const { env, runs, provider } = await loggedIn(context);
  provider.revokeAll();
  const outcome = await runs([{ ...peek, trials: 3 }]);
  assertExit(outcome, 3);
  const { message } = outcome.of('peek').fault;
  assert.match(message, /no longer valid: .*invalid_grant.*\[redacted:refresh_token/);
  assert.equal(refreshes(provider), 1);
  assertExit(await logIn(namedLogin(message), { env }), 0);
  assertExit(await runs([peek]), 0);
});

test('a call that needs more scope names a login that keeps the old scope too', async (context) => {
  const { url, env, runs } = await loggedIn(context);
  const { of } = await runs([peek, call('count')]);
  assert.deepEqual([of('peek').status, of('count').status], ['passed', 'errored']);
  const named = namedLogin(of('count').fault.message);
  assert.deepEqual(named, [url, '--scope', 'read write']);
  assertExit(await logIn(named, { env }), 0);
  assertExit(await runs([peek, call('count', {}, { output: { equals: '1' } })]), 0);
});

test('a login goes only to its own server, and gives way to a header', async (context) => {
  const serve = sdkHandler();
  const paths = new Set();
  const handle = (request, ...rest) => paths.add(request.url) && serve(request, ...rest);
  const { url, env, runs } = await loggedIn(context, { handle });
  const other = await serveHttp(context, sdkHandler());
  assertExit(await runOn({ server: other.url, evals: [peek], env }), 0);
  assert.ok(other.seen.every(({ headers }) => !headers.authorization));
  assertExit(await runOn({ server: `${url}/other`, evals: [peek], env }), 3);
  assertExit(await runs([peek], { args: ['--header', 'Authorization: Bearer wrong'] }), 3);
  assert.equal(paths.size, 0);
});

test('a login works on HTTP+SSE', async (context) => {
  const { runs, provider } = await loggedIn(context, { handle: legacyHandler() });
  provider.expireAccessTokens();
  assertExit(await runs([peek]), 0);
});

test('a damaged file is named, and a new login replaces it', async (context) => {
  const { url, env, folder, runs, provider } = await loggedIn(context);
  const path = join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.json')),
  );
  writeFileSync(path, readFileSync(path, 'utf8').slice(0, -20));
  const outcome = await runs([peek]);
  assert.match(outcome.of('peek').fault.message, /\.json does not hold this server's tokens/);
  for (const token of provider.issued) assert.ok(!outcome.stderr.includes(token));
  assertExit(await logIn([url], { env }), 0);
  assertExit(await runs([peek]), 0);
});

test('a login that cannot work says why before it prints a URL', async (context) => {
  const { url, env } = await setUp(context);
  const open = await serveHttp(context, sdkHandler());
  const keyed = await serveHttp(context, (_, response) => response.writeHead(401).end());
  const huge = await serveHttp(context, (_, response) => response.end('x'.repeat(2_000_000)));
  const notWeb = await serveOAuth(context, { metadata: { authorization_endpoint: 'file:///login' } });
  const cwd = emptyFolder({ 'server.mjs': '', 'a-file': '' });
  for (const [args, code, message, more] of [
    [['server.mjs'], 2, /only a server with a URL/],
    [[open.url], 2, /nothing to log in to/],
    [[keyed.url], 2, /no OAuth metadata.*--header/],
    [[huge.url], 3, /limit of 1 MB/],
    [[notWeb.url], 3, /does not use HTTPS/],
    [[url, '--issuer', open.url], 3, /issuer mismatch/],
    [[url, '--redirect-uri', 'callback'], 2, /must be on this machine/],
    [[url, '--redirect-uri', open.url], 2, /Cannot listen on port/],
    [[url], 2, /Cannot keep OAuth tokens.*XDG_STATE_HOME/, { XDG_STATE_HOME: join(cwd, 'a-file') }],
  ]) {
    const outcome = await logIn(args, { cwd, env: { ...env, ...more } });
    assertExit(outcome, code);
    assert.match(outcome.stderr, message);
    assert.doesNotMatch(outcome.stderr, /open this URL/);
  }
});
