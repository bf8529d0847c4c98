// Logins and credentials for CI at mocks of the services that stray from the standards, or need more than they say.

import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { test } from 'node:test';

import { parse as parseDotenv } from 'dotenv';
import { parse as parseYaml } from 'yaml';

import { cli, emptyFolder, project, write } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { logIn, namedLogin } from '../support/login.mjs';
import { MACHINE_CLIENT, serveOAuth } from '../support/oauth-server.mjs';
import * as services from '../support/oauth-services.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';
import { listenOnLoopback } from '../support/util.mjs';

const peek = call('peek', {}, { output: { equals: '0' } });
const oneLine = (text) => text.replaceAll(/\s+/g, ' ');
const faultOf = (outcome) => outcome.of('peek').fault.message;

async function setUp(context, service, options) {
  const served = await serveOAuth(context, { service, ...options });
  const env = { XDG_STATE_HOME: emptyFolder() };
  const runs = (auth) => runOn({ server: { url: served.url, auth }, evals: [peek], env });
  const logsIn = (...args) => logIn([served.url, ...args], { env });
  return {
    ...served,
    env,
    runs,
    logsIn,
    /** Twice, since the second refresh fails if the first lost its rotated token. */
    async assertRefreshes(auth) {
      for (const _ of [1, 2]) {
        served.provider.expireAccessTokens();
        assertExit(await runs(auth), 0);
      }
    },
    async authForCi(...args) {
      const printed = parseDotenv((await logsIn('--print-token', ...args)).stdout);
      const { MCP_CLIENT_ID: client_id, MCP_CLIENT_SECRET: client_secret, MCP_REFRESH_TOKEN: refresh_token } = printed;
      return { client_id, client_secret, refresh_token };
    },
  };
}

/** Writes a new grant with the file name and the fields that 3.0.0 first used. */
function saveAsFirstRelease({ url, issuer, provider, env }, kind, key) {
  const { access_token, refresh_token } = provider.issue('old', ['read'], new URL(url));
  const grant = {
    issuer,
    challenge: `Bearer scope="read", resource_metadata="${new URL(url).origin}/.well-known/oauth-protected-resource/mcp"`,
    client: { id: 'old', secret: null, is_preregistered: false, redirect_uri: null },
    access_token,
    refresh_token,
    scopes: ['read'],
    requested_scopes: [],
    renew_at: Date.now() + 3_600_000,
  };
  const name = `${kind}-${createHash('sha256').update(key).digest('hex').slice(0, 16)}.json`;
  write(env.XDG_STATE_HOME, { [`mcp-evals/auth/${name}`]: { format: 1, server: url, grant } });
}

async function freePort() {
  const probe = createServer();
  const port = await listenOnLoopback(probe);
  await once(probe.close(), 'close');
  return port;
}

for (const [name, service] of Object.entries({
  'Supabase, which answers 201': services.supabase,
  'Entra, which refuses a refresh with no scope': services.entra(),
  'Salesforce, which refuses a refresh with a scope': services.salesforce,
  'a Python server that wants the secret in the form': services.pythonSdk('client_secret_post'),
  'a Python server that wants the secret in a header': services.pythonSdk('client_secret_basic'),
})) {
  test(`every grant works with no option at ${name}`, async (context) => {
    const user = await setUp(context, service);
    assertExit(await user.logsIn(), 0);
    await user.assertRefreshes();
    await user.assertRefreshes(await user.authForCi());
    assertExit(await user.runs(MACHINE_CLIENT), 0);
  });
}

test("GitHub's errors, which come with 200, are shown for every grant", async (context) => {
  const { runs, logsIn, provider, assertRefreshes } = await setUp(context, services.github);
  assert.match(faultOf(await runs({ client_id: 'ci', client_secret: 'wrong-3e8a1d' })), /incorrect_client_credentials/);

  const redirect = `http://127.0.0.1:${await freePort()}/back`;
  await provider.clientsStore.registerClient({ ...services.APP, redirect_uris: [redirect] });
  const client = ['--client-id', 'app', '--redirect-uri', redirect, '--client-secret'];
  const wrong = await logsIn(...client, 'wrong-3e8a1d');
  assertExit(wrong, 2);
  assert.match(wrong.stderr, /incorrect_client_credentials/);

  assertExit(await logsIn(...client, services.APP.client_secret), 0);
  await assertRefreshes();
  provider.revokeAll();
  assert.match(faultOf(await runs()), /no longer valid: .*is not valid\. Run `mcp-eval login/);
});

test('a token is kept whatever else its reply has, and a reply with none is named', async (context) => {
  let change = (reply) => reply;
  const onToken = (response) => {
    response.json = (reply) => response.type('text/plain').send(JSON.stringify(change(reply)));
  };
  const { runs, logsIn, provider, assertRefreshes } = await setUp(context, undefined, { onToken });
  assertExit(await logsIn(), 0);
  change = (reply) => ({ ...reply, token_type: undefined, scope: 7, error: '' });
  await assertRefreshes();

  const [kept] = provider.refreshTokens;
  change = (reply) => provider.refreshTokens.set(...kept) && { ...reply, refresh_token: '' };
  await assertRefreshes();
  change = () => ({ message: 'ok' });
  assert.match(faultOf(await runs(MACHINE_CLIENT)), /token endpoint \S+ answered HTTP 200 OK, with no token/);
});

for (const [name, service] of Object.entries({
  Atlassian: services.atlassian,
  Slack: services.slack,
  "Entra's /common": services.entra({ isCommon: true }),
})) {
  test(`the issuer of ${name} is refused until the user names it`, async (context) => {
    const user = await setUp(context, service);
    const refused = await user.logsIn();
    assertExit(refused, 3);
    const named = /issuer mismatch.* add `--issuer '?([^'`]+)'?` to/.exec(oneLine(refused.stderr))[1];
    assert.equal(named, user.issuer);
    assertExit(await user.logsIn('--issuer', `${named}/other`), 3);
    assert.match(faultOf(await user.runs(MACHINE_CLIENT)), /issuer mismatch.*`issuer` in `auth`/);
    assert.deepEqual(user.provider.grants, []);

    assertExit(await user.runs({ ...MACHINE_CLIENT, issuer: named }), 0);
    await user.assertRefreshes({ ...(await user.authForCi('--issuer', named)), issuer: named });
    assertExit(await user.logsIn('--issuer', named), 0);
    await user.assertRefreshes();
    assertExit(await user.logsIn(), 0);
  });
}

test('metadata that only claims the trusted issuer gets no credentials', async (context) => {
  const { issuer } = await serveOAuth(context);
  const { runs, logsIn, provider } = await setUp(context, services.claiming(issuer));
  for (const auth of [MACHINE_CLIENT, { refresh_token: 'a-refresh-token-77e1' }]) {
    assert.match(faultOf(await runs({ ...auth, issuer })), /token endpoint is not on that issuer's origin/);
  }
  assertExit(await logsIn('--issuer', issuer), 3);
  assert.deepEqual([provider.grants, provider.clientsStore.clients.size], [[], 0]);
});

test('a login that named no issuer does not come to trust one whose metadata has moved', async (context) => {
  const user = await setUp(context, services.atlassian);
  assertExit(await user.logsIn('--issuer', user.issuer), 0);
  saveAsFirstRelease(user, 'login', user.url);
  user.provider.expireAccessTokens();
  assert.match(faultOf(await user.runs()), /issuer mismatch.*--issuer/);
  assertExit(await user.logsIn(), 3);
});

test('the tokens that the first release saved are used, and refreshed', async (context) => {
  for (const service of [undefined, services.entra()]) {
    const user = await setUp(context, service);
    await user.provider.clientsStore.registerClient({ client_id: 'old' });
    saveAsFirstRelease(user, 'login', user.url);
    saveAsFirstRelease(user, 'refresh', 'old spent-token-51c7');
    const ways = [undefined, { client_id: 'old', refresh_token: 'spent-token-51c7' }];
    for (const auth of ways) assertExit(await user.runs(auth), 0);
    assert.deepEqual(user.provider.grants, []);
    for (const auth of ways) await user.assertRefreshes(auth);
  }
});

test('a client sends its secret as it was registered, from the first request on', async (context) => {
  for (const method of ['client_secret_post', 'client_secret_basic']) {
    const seen = [];
    const user = await setUp(context, services.pythonSdk(method, seen));
    assertExit(await user.logsIn(), 0);
    await user.assertRefreshes();
    assert.deepEqual(seen, [method, method, method]);
  }
});

test('a secret with reserved characters survives the move between header and form', async (context) => {
  for (const method of ['client_secret_post', 'client_secret_basic']) {
    const { provider, runs } = await setUp(context, services.pythonSdk(method));
    await provider.clientsStore.registerClient(services.APP);
    assertExit(await runs({ ...services.APP, refresh_token: provider.issue('app', ['read']).refresh_token }), 0);
  }
});

test('a refresh that Entra answers with other scopes is made again with those of the login', async (context) => {
  const user = await setUp(context, services.entra({ isSilent: true }));
  assertExit(await user.logsIn(), 0);
  await user.assertRefreshes();
  await user.assertRefreshes({ ...(await user.authForCi()), scope: 'read' });
});

test('the token of a first refresh is kept if the second fails', async (context) => {
  let [requests, failing] = [0, 0];
  const onToken = (response) => ++requests === failing && response.status(500).end();
  const user = await setUp(context, services.entra({ isSilent: true }), { onToken });
  assertExit(await user.logsIn(), 0);
  failing = 3;
  user.provider.expireAccessTokens();
  assert.match(faultOf(await user.runs()), /token refresh .* failed with HTTP 500/);
  assertExit(await user.runs(), 0);
});

test('a login outlasts a time in which the server names another authorization server', async (context) => {
  const other = await serveOAuth(context);
  let issuer;
  const service = ({ app, origin }) => {
    app.use('/.well-known', (_, response, next) => {
      const send = response.json.bind(response);
      response.json = (metadata) => send({ ...metadata, issuer: issuer?.(origin) ?? metadata.issuer });
      next();
    });
  };
  const user = await setUp(context, service);
  assertExit(await user.logsIn(), 0);
  issuer = (origin) => origin;
  await user.assertRefreshes();
  issuer = () => other.issuer;
  user.provider.expireAccessTokens();
  assertExit(await user.runs(), 3);
  issuer = undefined;
  await user.assertRefreshes();
});

test('credentials that the service repeats are redacted, and an error that may pass is told apart', async (context) => {
  let error = 'invalid_scope';
  const onToken = (response) => {
    const error_description = `${response.req.headers.authorization} plain-assertion`;
    return response.status(400).json({ error, error_description });
  };
  const metadata = { token_endpoint_auth_methods_supported: ['client_secret_basic'] };
  const { runs } = await setUp(context, undefined, { onToken, metadata });
  const auth = { ...services.APP, params: { client_assertion: 'plain-assertion' } };
  assert.match(faultOf(await runs(auth)), /Basic \[redacted[^ ]*\] \[redacted:client_assertion\]/);
  error = 'temporarily_unavailable';
  assert.match(faultOf(await runs(auth)), /`temporarily_unavailable`.*try again later/);
});

test('an empty parameter leaves out the `resource` that Entra refuses', async (context) => {
  const user = await setUp(context, services.entra({ refusesResource: true }));
  assert.match(oneLine((await user.logsIn()).stderr), /refused: invalid_target.*--param NAME=VALUE/);
  assertExit(await user.logsIn('--param', 'resource='), 0);
  await user.assertRefreshes();
  const params = { resource: '' };
  await user.assertRefreshes({ ...(await user.authForCi('--param', 'resource=')), params });
  assertExit(await user.runs({ ...MACHINE_CLIENT, params }), 0);
});

for (const step of ['registration', 'page', 'code']) {
  test(`an offline_access that Keycloak refuses at the ${step} is dropped, unless the user asked for it`, async (context) => {
    const user = await setUp(context, services.keycloak(step));
    assertExit(await user.logsIn('--scope', 'read offline_access'), 2);
    const login = await user.logsIn();
    assertExit(login, 0);
    assert.equal(login.pages.at(-1).scope, 'read');
    assert.equal(new Set(login.pages.map(({ state }) => state)).size, step === 'registration' ? 1 : 2);
    await user.assertRefreshes();
  });
}

test('a login with no refresh token names the parameters that earn one from Google', async (context) => {
  const user = await setUp(context, services.google);
  const named = /no refresh token.*`(--param .*?)`/.exec(oneLine((await user.logsIn()).stderr))[1].split(' ');
  assert.match(oneLine((await user.logsIn('--print-token')).stderr), /no refresh token.*access_type=offline/);
  await user.assertRefreshes(await user.authForCi(...named));
  assertExit(await user.logsIn(...named), 0);
  await user.assertRefreshes();
});

test("Auth0's audience is given to a login, which keeps it, and to client credentials", async (context) => {
  const { url, runs, logsIn, assertRefreshes } = await setUp(context, services.auth0);
  const params = { audience: url };
  assert.deepEqual(namedLogin(faultOf(await runs({ params }))), [url, '--param', `audience=${url}`]);
  assertExit(await logsIn(), 0);
  assert.match(faultOf(await runs()), /rejected the token.*`audience`.*--param/);
  assertExit(await logsIn('--param', `audience=${url}`), 0);
  await assertRefreshes();
  assert.equal((await logsIn('--param', 'prompt=consent')).pages[0].audience, url);

  assert.match(faultOf(await runs(MACHINE_CLIENT)), /No audience parameter.*`auth\.params`/);
  assertExit(await runs({ ...MACHINE_CLIENT, params }), 0);
});

test('init writes the parameters, with a variable in place of a secret one', async (context) => {
  const { url } = await setUp(context, services.auth0);
  const secret = 'Zq8vK2mXp9Lr4TnB';
  const auth = { ...MACHINE_CLIENT, 'params.audience': url, 'params.api_key': secret };
  const args = Object.entries(auth).flatMap((pair) => ['--auth', pair.join('=')]);
  const cwd = project();
  const drafted = await cli(['init', url, ...args, '--verbose'], { cwd });
  assertExit(drafted, 0);
  assert.equal(parseYaml(read(cwd, 'evals.yaml')).server.auth.params.audience, url);
  assert.ok(!(drafted.stderr + read(cwd, 'evals.yaml')).includes(secret));
});

test('a parameter that would weaken a login, or has no value, is refused before any request', async (context) => {
  const { url, seen } = await serveHttp(context, sdkHandler());
  const reserved = ['state', 'State', 'code_challenge', 'code_challenge_method', 'redirect_uri', 'request_uri'];
  for (const [param, message] of [
    ...reserved.map((name) => [`${name}=a`, /cannot be replaced/]),
    ['code_verifier=', /cannot be replaced/],
    ['scope=write', /has a setting of its own/],
    ['audience=${EMPTY}', /`audience` is empty/],
    ['=a', /has no name/],
    ['audience', /--param takes NAME=VALUE/],
  ]) {
    const outcome = await logIn([url, '--param', param], { env: { EMPTY: '' } });
    assertExit(outcome, 2);
    assert.match(oneLine(outcome.stderr), message);
  }
  const auth = { ...MACHINE_CLIENT, params: { grant_type: 'password' } };
  assertExit(await runOn({ server: { url, auth }, evals: [peek] }), 2);
  assert.deepEqual(seen, []);
});

test('a value stays within its parameter', async (context) => {
  const { logsIn } = await setUp(context);
  const login = await logsIn('--param', 'hint=a&state=b#c');
  assertExit(login, 0);
  assert.equal(login.pages[0].hint, 'a&state=b#c');
});

test("a login comes back to the address that the file's host would use", async (context) => {
  const { url, env, provider } = await setUp(context);
  const port = await freePort();
  const [named, numbered] = [`http://localhost:${port}`, `http://127.0.0.1:${port}`];
  const common = (entry) => ({ mcpServers: { shop: { url, ...entry } } });
  const codex = (top, own) => `${top}\n[mcp_servers.shop]\nurl = "${url}"\noauth = { client_id = "app"${own} }`;
  const oauth = { clientId: 'app', callbackPort: port };
  for (const [name, config, redirect, ...args] of [
    ['.mcp.json', common({ oauth }), `${named}/callback`],
    ['.mcp.json', common({ oauth }), `${named}/own`, '--redirect-uri', `${named}/own`],
    ['settings.json', common({ oauth: { clientId: 'app', redirectUri: `${named}/back` } }), `${named}/back`],
    ['opencode.json', { mcp: { shop: { url, oauth } } }, `${numbered}/mcp/oauth/callback`],
    ['mcp-config.json', common({ oauthClientId: 'app', auth: { redirectPort: port } }), `${numbered}/`],
    ['config.toml', codex('', `, callback_port = ${port}`), `${numbered}/callback`],
    ['config.toml', codex(`mcp_oauth_callback_port = ${port}`, ', callback_url = "http://localhost/a"'), `${named}/a`],
  ]) {
    await provider.clientsStore.registerClient({ client_id: 'app', redirect_uris: [redirect] });
    const options = { cwd: emptyFolder({ [name]: config }), env };
    const login = await logIn([name, ...args], options);
    assertExit(login, 0);
    assert.deepEqual([login.pages[0].client_id, login.pages[0].redirect_uri], ['app', redirect]);
    assert.doesNotMatch((await cli(['check', name], options)).stderr, /does not apply/);
  }
});

test("a host's audience is sent, and a redirect address that is not on this machine is named as unused", async (context) => {
  const { url, env } = await setUp(context, services.auth0);
  const oauth = { audiences: [url], redirectUri: 'cursor://oauth/callback' };
  const options = { cwd: emptyFolder({ 'settings.json': { mcpServers: { shop: { url, oauth } } } }), env };
  assertExit(await logIn(['settings.json'], options), 0);
  const checked = await cli(['check', 'settings.json'], options);
  assertExit(checked, 0);
  assert.match(checked.stderr, /oauth\.redirectUri/);
});

test("a host's callback port alone does not make an open server need a login", async (context) => {
  const { url } = await serveHttp(context, sdkHandler());
  const files = { '.mcp.json': { shop: { url, oauth: { callbackPort: 8976 } } } };
  assertExit(await runOn({ server: '.mcp.json', files, evals: [peek] }), 0);
});
