// A provider behind a proxy or a redirect. Every server here is on loopback; only the proxy knows `models.test`.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { ask, MODELS } from '../support/models.mjs';
import { NO_STORE } from '../support/network.mjs';
import { startProvider } from '../support/provider.mjs';

const provider = await startProvider();
after(provider.close);

test('plain HTTP needs no certificate store, and loopback skips the proxy', async () => {
  const { code, stderr } = await ask({
    env: { ...NO_STORE, HTTP_PROXY: 'http://127.0.0.1:2', ALL_PROXY: 'http://127.0.0.1:2' },
  });
  assert.equal(code, 0, stderr);
});

test('HTTP_PROXY is used', async () => {
  const env = (url) => ({ OPENAI_BASE_URL: 'http://models.test', HTTP_PROXY: new URL(url).origin });
  const { code, stderr, requests } = await ask({ env });
  assert.equal(code, 0, stderr);
  assert.equal(requests[0].path, 'http://models.test/v1/responses');
});

test('a key does not follow a redirect to another origin', async () => {
  const agent = () => ({ status: 307, headers: { location: `${provider.url}/messages` } });
  const { code, report } = await ask({ suite: { model: MODELS.messages }, agent });
  assert.equal(code, 3);
  assert.equal(provider.requests.length, 0);
  assert.match(report.stopped.message, /redirected/);
});
