// Servers and providers behind real proxies on loopback: tinyproxy for HTTP, and microsocks for SOCKS5.

import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { legacyHandler, sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { ask } from '../support/models.mjs';
import { certificate, microsocks, NAMES, tinyproxy, tlsBefore } from '../support/network.mjs';
import { startProvider, withProvider } from '../support/provider.mjs';
import { needing } from '../support/requirements.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';

const PASSWORD = 'Tr0ub4dor-and-3';
let trusted;

/** Calls a sound server that only a proxy can find. */
async function callThrough(context, scheme, env) {
  const { url } = await serveHttp(context, sdkHandler());
  const port = scheme === 'https' ? await tlsBefore(url, 'site') : new URL(url).port;
  return runOn({ server: `${scheme}://site.test:${port}/mcp`, evals: [call('count')], env: { ...trusted, ...env } });
}

async function askThrough(context, scheme, env) {
  const provider = await startProvider();
  context.after(provider.close);
  const port = scheme === 'https' ? await tlsBefore(provider.url, 'site') : new URL(provider.url).port;
  return ask({ env: { OPENAI_BASE_URL: `${scheme}://site.test:${port}`, ...trusted, ...env } });
}

function assertProxyNamed(outcome, message) {
  assertExit(outcome, 3);
  assert.equal(outcome.of('count').fault.blame, 'suite');
  assert.match(outcome.of('count').fault.message, message);
  assert.ok(!(outcome.stderr + JSON.stringify(outcome.report)).includes(PASSWORD));
}

needing('proxies').describe('a proxy', { concurrency: 2 }, () => {
  before(() => (trusted = { NODE_EXTRA_CA_CERTS: certificate('site', NAMES) }));

  for (const scheme of ['http', 'https']) {
    const variable = `${scheme.toUpperCase()}_PROXY`;

    test(`in ${variable} carries a server's and a model's requests, given its login`, async (context) => {
      const address = await tinyproxy(context, `BasicAuth me ${PASSWORD}`);
      const env = { [variable]: `http://me:${PASSWORD}@${address}` };
      assertExit(await callThrough(context, scheme, env), 0);
      assertExit(await askThrough(context, scheme, env), 0);
      const wantsLogin = new RegExp(`the proxy ${address} in ${variable} wants a login`);
      assertProxyNamed(await callThrough(context, scheme, { [variable]: address }), wantsLogin);
      assert.match((await askThrough(context, scheme, { [variable]: address })).report.stopped.message, wantsLogin);
    });

    test(`in ${variable} that is dead is named, and the server is not blamed`, async (context) => {
      const env = { [variable]: `http://me:${PASSWORD}@127.0.0.1:2` };
      const isDead = new RegExp(`the proxy 127.0.0.1:2 in ${variable} gave no connection .*refused.*NO_PROXY`);
      assertProxyNamed(await callThrough(context, scheme, env), isDead);
      assert.match((await askThrough(context, scheme, env)).report.stopped.message, isDead);
    });
  }

  test('that closes after each reply breaks no later request', async (context) => {
    const { url } = await serveHttp(context, sdkHandler());
    const evals = [call('peek', {}, { trials: 30 })];
    const env = { HTTP_PROXY: await tinyproxy(context) };
    assertExit(await runOn({ server: url.replace('127.0.0.1', 'site.test'), evals, env }), 0);
  });

  test("that passes on the end of an HTTP+SSE server's stream costs the tick", async (context) => {
    const handle = legacyHandler();
    const { url } = await serveHttp(context, handle);
    const agent = async ({ step }) => {
      if (step === 0) return;
      for (const stream of handle.streams.values()) await stream.close();
      await sleep(300);
    };
    const evals = [{ name: 'a', prompt: 'call peek', expected_tools: ['peek'] }];
    const HTTP_PROXY = await tinyproxy(context);
    const server = url.replace('127.0.0.1', 'site.test');
    const { stderr } = await withProvider({ agent }, ({ env }) =>
      runOn({ server, evals, suite: { judge: false }, env: { ...env, HTTP_PROXY } }),
    );
    assert.match(stderr, /! 1 passed · the server's exit was not seen/);
  });

  test('of another kind than its address says is named', async (context) => {
    const env = { HTTP_PROXY: await microsocks(context) };
    assertProxyNamed(await callThrough(context, 'http', env), /in HTTP_PROXY broke .*the proxy's kind/);
  });

  test('that turns a request away is named', async (context) => {
    const address = await tinyproxy(context, 'Deny 127.0.0.1');
    assertProxyNamed(await callThrough(context, 'https', { HTTPS_PROXY: address }), /in HTTPS_PROXY .*it refused/);
    const mayBeProxy = new RegExp(`may come from the proxy ${address} in HTTP_PROXY`);
    assertProxyNamed(await callThrough(context, 'http', { HTTP_PROXY: address }), mayBeProxy);
    assert.match((await askThrough(context, 'http', { HTTP_PROXY: address })).report.stopped.message, mayBeProxy);
  });

  for (const kind of ['socks', 'socks5h']) {
    test(`in ALL_PROXY=${kind}://… works`, async (context) => {
      const env = { ALL_PROXY: `${kind}://${await microsocks(context)}/` };
      assertExit(await callThrough(context, 'http', env), 0);
      assertExit(await askThrough(context, 'https', env), 0);
    });
  }

  test('for SOCKS takes a login, and is named when that is missing or wrong', async (context) => {
    const address = await microsocks(context, '-u me -P right');
    const callAs = (login) => callThrough(context, 'https', { all_proxy: `socks5h://${login}${address}` });
    assertExit(await callAs('me:right@'), 0);
    assertProxyNamed(await callAs(''), /in all_proxy wants a login/);
    assertProxyNamed(await callAs(`me:${PASSWORD}@`), /in all_proxy refused the user name and password/);
  });

  test('is not used for a host in NO_PROXY', async (context) => {
    const { url } = await serveHttp(context, sdkHandler());
    // This reaches 127.0.0.1 with no look-up, and is not exempt as a loopback address is.
    const server = url.replace('127.0.0.1', '[::ffff:7f00:1]');
    const callWith = (env) =>
      runOn({ server, evals: [call('count')], env: { ALL_PROXY: 'socks://127.0.0.1:2', ...env } });
    assertProxyNamed(await callWith({}), /in ALL_PROXY gave no connection/);
    const direct = await callWith({ NO_PROXY: 'other.test, ::ffff:7f00:1' });
    assert.doesNotMatch(direct.stderr, /proxy/);
  });
});
