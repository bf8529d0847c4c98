// Proxies, private certificates and redirects. Every server here is on loopback; only the proxy knows `models.test`.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { createServer as createTlsServer } from 'node:tls';

import { project } from '../support/cli.mjs';
import { ask, MODELS } from '../support/models.mjs';
import { startProvider } from '../support/provider.mjs';
import { needing } from '../support/requirements.mjs';
import { listenOnLoopback } from '../support/util.mjs';

const dir = project({ 'empty/none.pem': '' });
const noStore = { SSL_CERT_FILE: join(dir, 'empty/none.pem'), SSL_CERT_DIR: join(dir, 'empty') };

function createCertificates() {
  const create = (options) =>
    execFileSync('openssl', `req -x509 -newkey rsa:2048 -nodes -days 2 ${options}`.split(' '), {
      cwd: dir,
      stdio: 'pipe',
    });
  create('-subj /CN=test-authority -keyout ca.key -out ca.pem');
  create(
    '-subj /CN=models.test -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE ' +
      '-addext extendedKeyUsage=serverAuth -addext subjectAltName=DNS:models.test,IP:127.0.0.1',
  );
}

function relay(socket, port) {
  const upstream = connect(port, '127.0.0.1').on('error', () => socket.destroy());
  socket
    .on('error', () => upstream.destroy())
    .pipe(upstream)
    .pipe(socket);
}

const provider = await startProvider();
after(provider.close);
const plainPort = Number(new URL(provider.url).port);

test('plain HTTP needs no certificate store, and loopback skips the proxy', async () => {
  const { code, stderr } = await ask({
    env: { ...noStore, HTTP_PROXY: 'http://127.0.0.1:2', ALL_PROXY: 'http://127.0.0.1:2' },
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

needing('openssl').describe('a private certificate authority', () => {
  before(createCertificates);

  const trusted = { NODE_EXTRA_CA_CERTS: join(dir, 'ca.pem') };
  const startTls = () => {
    const [key, cert] = ['site.key', 'site.pem'].map((file) => readFileSync(join(dir, file)));
    return listenOnLoopback(createTlsServer({ key, cert }, (socket) => relay(socket, plainPort)));
  };

  test('is trusted only through NODE_EXTRA_CA_CERTS', async () => {
    const env = { OPENAI_BASE_URL: `https://127.0.0.1:${await startTls()}` };
    for (const store of [{}, noStore]) {
      const refused = await ask({ env: { ...env, ...store } });
      assert.match(refused.report.stopped.message, /certificate.*NODE_EXTRA_CA_CERTS/);
      const { code, stderr } = await ask({ env: { ...env, ...store, ...trusted } });
      assert.equal(code, 0, stderr);
    }
  });

  test('works through HTTPS_PROXY with a password', async () => {
    const [tlsPort, tunnels] = [await startTls(), []];
    const proxy = createServer().on('connect', (request, socket) => {
      tunnels.push({ target: request.url, authorization: request.headers['proxy-authorization'] });
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      relay(socket, tlsPort);
    });
    const env = {
      OPENAI_BASE_URL: 'https://models.test',
      HTTPS_PROXY: `http://me:pw@127.0.0.1:${await listenOnLoopback(proxy)}`,
    };
    const { code, stderr } = await ask({ env: { ...env, ...trusted } });
    assert.equal(code, 0, stderr);
    assert.deepEqual(tunnels[0], { target: 'models.test:443', authorization: `Basic ${btoa('me:pw')}` });
  });
});
