// Credentials that need no user: `auth` in a suite, and --auth and --header on the command line.

import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { parse as parseDotenv } from 'dotenv';
import { parse as parseYaml } from 'yaml';

import { cli, emptyFolder, node, project, shop } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { logIn } from '../support/login.mjs';
import { MACHINE_CLIENT, serveOAuth } from '../support/oauth-server.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';
import { runSuite } from '../support/suites.mjs';

const peek = call('peek', {}, { output: { equals: '0' } });
const KEY = 'a81f27c09d3b4e65';

function serveWithKey(context) {
  const serve = sdkHandler();
  return serveHttp(context, (request, response, message) =>
    request.headers.authorization === `Bearer ${KEY}`
      ? serve(request, response, message)
      : response.writeHead(401).end(),
  );
}

test('client credentials give one token for a run, then more scope on demand, and nothing is stored', async (context) => {
  const { url, provider } = await serveOAuth(context);
  const env = { XDG_STATE_HOME: emptyFolder(), VALUE: MACHINE_CLIENT.client_secret };
  const server = { url, auth: { client_id: 'ci', client_secret: '${VALUE}' } };
  const evals = [call('whoami', {}, { trials: 3 }), call('count', {}, { output: { equals: '1' } }), peek];
  const outcome = await runOn({ server, evals, env, args: ['--verbose'] });
  assertExit(outcome, 0);
  assert.deepEqual(
    [...provider.tokens.values()].map(({ scopes }) => scopes),
    [['read'], ['read', 'write']],
  );
  for (const secret of [env.VALUE, ...provider.issued]) assert.ok(!outcome.stderr.includes(secret));
  assert.deepEqual(readdirSync(env.XDG_STATE_HOME, { recursive: true }), ['mcp-evals', join('mcp-evals', 'journals')]);
});

test('a scope that the suite wrote is never widened', async (context) => {
  const { url, provider } = await serveOAuth(context);
  const { of } = await runOn({ server: { url, auth: { ...MACHINE_CLIENT, scope: 'read' } }, evals: [call('count')] });
  assert.match(of('count').fault.message, /wants the scope "write".*`auth\.scope`/);
  assert.equal(provider.grants.length, 1);
});

test('client credentials work in the API, also after their token has expired', async (context) => {
  let calls = 0;
  const onMessage = ({ method }, provider) => method === 'tools/call' && ++calls === 2 && provider.expireAccessTokens();
  const { url, provider } = await serveOAuth(context, { onMessage });
  const cwd = project({
    'script.mjs': `import { evaluate } from 'mcp-evals';
      const server = ${JSON.stringify({ url, auth: MACHINE_CLIENT })};
      for (const _ of [1, 2]) console.log((await evaluate(${JSON.stringify(peek)}, { server })).status);`,
  });
  assert.equal((await node(['script.mjs'], { cwd })).stdout, 'passed\npassed\n');
  assert.equal(provider.grants.length, 2);
});

test('a wrong secret is named and not shown, and another issuer is not given the right one', async (context) => {
  const { url, provider, issuer } = await serveOAuth(context);
  const check = (...pairs) => cli(['check', url, ...['client_id=ci', ...pairs].flatMap((pair) => ['--auth', pair])]);
  const secret = `client_secret=${MACHINE_CLIENT.client_secret}`;
  const pinned = await check(secret, `issuer=${url}`);
  assert.match(pinned.stderr, /issuer mismatch/);
  assert.deepEqual(provider.grants, []);

  const wrong = await check('client_secret=wrong-secret-3e8a1d');
  assertExit(wrong, 2);
  assert.match(wrong.stderr, /invalid_client: Wrong: \[redacted:client_secret\]\. Check `client_id`, `client_secret`/);
  assertExit(await check(secret, `issuer=${issuer}`), 0);
});

test('a refresh token from --print-token keeps working on one machine, although it rotates', async (context) => {
  const { url, provider } = await serveOAuth(context);
  const laptop = emptyFolder();
  const login = await logIn([url, '--print-token'], { env: { XDG_STATE_HOME: laptop } });
  assert.deepEqual(readdirSync(laptop), []);
  const variables = parseDotenv(login.stdout);
  const server = { url, auth: { client_id: '${MCP_CLIENT_ID}', refresh_token: '${MCP_REFRESH_TOKEN}' } };
  const runIn = (state) => runOn({ server, evals: [peek], env: { ...variables, XDG_STATE_HOME: state } });

  const runner = emptyFolder();
  for (const round of [1, 2]) {
    for (const outcome of await Promise.all([runIn(runner), runIn(runner)])) assertExit(outcome, 0);
    assert.equal(provider.grants.length, 1 + round);
    provider.expireAccessTokens();
  }
  const elsewhere = await runIn(emptyFolder());
  assertExit(elsewhere, 3);
  assert.match(elsewhere.of('peek').fault.message, /`refresh_token` .* was rejected.*another machine/);
  assert.ok(!elsewhere.stderr.includes(variables.MCP_REFRESH_TOKEN));
});

test('two servers share a rotating refresh token, and each gets an access token of its own', async (context) => {
  const { url, addServer, provider } = await serveOAuth(context);
  await provider.clientsStore.registerClient({ client_id: 'ours' });
  const auth = { client_id: 'ours', refresh_token: provider.issue('ours', ['read']).refresh_token };
  const evals = [url, await addServer()].map((address) => ({ ...peek, name: address, server: { url: address, auth } }));
  const outcome = await runOn({ server: url, evals, env: { XDG_STATE_HOME: emptyFolder() }, args: ['--verbose'] });
  assertExit(outcome, 0);
  assert.equal(provider.grants.length, 2);
  assert.doesNotMatch(outcome.stderr, /from session \d+: HTTP 401/);
  assert.match(outcome.stderr, /oauth: .*\.well-known\/oauth-authorization-server/);
});

test('a refresh token alone works where the authorization server needs no client', async (context) => {
  const { url, provider } = await serveOAuth(context);
  const { refresh_token } = provider.issue('', ['read']);
  const run = () =>
    runOn({ server: { url, auth: { refresh_token } }, evals: [peek], env: { XDG_STATE_HOME: emptyFolder() } });
  assert.match((await run()).of('peek').fault.message, /Give `auth` the `client_id`/);
  await provider.clientsStore.registerClient({ client_id: '' });
  assertExit(await run(), 0);
});

test('an `auth` that cannot work is refused before any request', async (context) => {
  const { url, seen } = await serveHttp(context, sdkHandler());
  for (const [auth, code, message] of [
    [{}, 2, /`auth` is empty/],
    [{ command: 'echo a', scope: 'read' }, 2, /takes no other key/],
    [{ client_secret: 'alone' }, 2, /needs the `client_id`/],
    [{ client_id: 'ci', client_secret: '${EMPTY}' }, 2, /`auth.client_secret` is empty/],
    [{ client_id: 'ci' }, 3, /no login matches it/],
  ]) {
    const outcome = await runOn({ server: { url, auth }, evals: [peek], env: { EMPTY: '' } });
    assertExit(outcome, code);
    assert.match(outcome.stderr, message);
  }
  assert.deepEqual(seen, []);
});

test('--header works in every command, and stays secret', async (context) => {
  const { url } = await serveWithKey(context);
  const header = ['--header', `Authorization: Bearer ${KEY}`, '--verbose'];
  const refused = await cli(['check', url]);
  assertExit(refused, 2);
  assert.match(refused.stderr, /--header/);

  const files = { 'mcp.json': { mcpServers: { shop: { url, headers: { authorization: 'Bearer old' } } } } };
  const asks = {
    name: 'asks',
    prompt: 'call peek',
    expected_tools: ['peek'],
    tool_output: { equals: '0' },
    judge: false,
  };
  for (const outcome of [
    await cli(['check', url, ...header]),
    await runOn({ server: url, evals: [call('whoami')], args: header }),
    await runOn({ server: shop, evals: [call('whoami')], args: [url, ...header] }),
    await runOn({ server: 'mcp.json', files, evals: [call('whoami')], args: header }),
    await runSuite({ server: url, evals: [asks] }, { command: ['audit'], args: header }),
  ]) {
    assertExit(outcome, 0);
    assert.ok(!JSON.stringify(outcome).includes(KEY));
  }
});

test("--header does not reach an eval's own server", async (context) => {
  const { url } = await serveWithKey(context);
  const other = await serveHttp(context, sdkHandler());
  const evals = [call('whoami'), { ...peek, server: other.url }];
  assertExit(await runOn({ server: url, evals, args: ['--header', `Authorization: Bearer ${KEY}`] }), 0);
  assert.ok(other.seen.length > 0 && other.seen.every(({ headers }) => !headers.authorization));
});

test('a --header or an --auth that is of no use is refused, and not repeated', async (context) => {
  const { url } = await serveWithKey(context);
  const cwd = project({ 'evals.json': { evals: [{ ...peek, server: url }] } });
  for (const [args, message] of [
    [['check', url, '--header', `Bearer ${KEY}`], /--header takes a name, a colon and a value/],
    [['check', url, '--auth', KEY], /--auth takes KEY=VALUE/],
    [['check', shop, '--header', `X-Key: ${KEY}`], /`headers` has no effect/],
    [['evals.json', '--header', `X-Key: ${KEY}`], /need a server/],
  ]) {
    const outcome = await cli(args, { cwd });
    assertExit(outcome, 2);
    assert.match(outcome.stderr, message);
    assert.ok(!outcome.stderr.includes(KEY));
  }
});

test('init writes a variable in place of each secret, and its suite runs', onUnix, async (context) => {
  const keyed = await serveWithKey(context);
  const oauth = await serveOAuth(context);
  const variable = '${MCP_SERVER_SECRET}';
  for (const [url, args, secret, expected] of [
    [
      keyed.url,
      ['--header', `Authorization: Bearer ${KEY}`, '--header', 'X-Region: north'],
      KEY,
      { headers: { Authorization: `Bearer ${variable}`, 'X-Region': 'north' } },
    ],
    [keyed.url, ['--auth', `command=echo ${KEY}`], KEY, { auth: { command: `echo ${variable}` } }],
    [
      oauth.url,
      ['--auth', 'client_id=ci', '--auth', `client_secret=${MACHINE_CLIENT.client_secret}`],
      MACHINE_CLIENT.client_secret,
      { auth: { client_id: 'ci', client_secret: variable } },
    ],
  ]) {
    const cwd = project();
    const drafted = await cli(['init', url, ...args], { cwd });
    assertExit(drafted, 0);
    assert.match(drafted.stderr, /Set MCP_SERVER_SECRET in/);
    assert.deepEqual(parseYaml(read(cwd, 'evals.yaml')).server, { url, ...expected });
    assertExit(await cli(['evals.yaml'], { cwd, env: { MCP_SERVER_SECRET: secret } }), 0);
  }
});
