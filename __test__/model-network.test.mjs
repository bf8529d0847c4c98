// Proxies, private certificates and redirects. Every server here is on loopback; only the proxy knows `models.test`.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { createServer as createTlsServer } from 'node:tls';
import { project } from './support/cli.mjs';
import { ask, MODELS } from './support/models.mjs';
import { startProvider } from './support/provider.mjs';

const dir = project({ 'empty/none.pem': '' });
const openssl = (line) => spawnSync('openssl', line.split(' '), { cwd: dir }).status === 0;
const create = 'req -x509 -newkey rsa:2048 -nodes -days 2';
const hasCertificates =
  openssl(`${create} -subj /CN=test-authority -keyout ca.key -out ca.pem`) &&
  openssl(
    `${create} -subj /CN=models.test -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE ` +
      '-addext extendedKeyUsage=serverAuth -addext subjectAltName=DNS:models.test,IP:127.0.0.1',
  );
const noStore = { SSL_CERT_FILE: join(dir, 'empty/none.pem'), SSL_CERT_DIR: join(dir, 'empty') };

async function listen(server) {
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server.address().port;
}

function relay(socket, port) {
  const far = connect(port, '127.0.0.1').on('error', () => socket.destroy());
  socket
    .on('error', () => far.destroy())
    .pipe(far)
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
  assert.deepEqual([code, provider.requests.length], [3, 0]);
  assert.match(report.stopped.message, /redirected/);
});

describe('a private certificate authority', { skip: !hasCertificates && 'needs OpenSSL 3' }, () => {
  const trusted = { NODE_EXTRA_CA_CERTS: join(dir, 'ca.pem') };
  const startTls = () => {
    const [key, cert] = ['site.key', 'site.pem'].map((file) => readFileSync(join(dir, file)));
    return listen(createTlsServer({ key, cert }, (socket) => relay(socket, plainPort)));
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
      tunnels.push([request.url, request.headers['proxy-authorization']]);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      relay(socket, tlsPort);
    });
    const env = {
      OPENAI_BASE_URL: 'https://models.test',
      HTTPS_PROXY: `http://me:pw@127.0.0.1:${await listen(proxy)}`,
    };
    const { code, stderr } = await ask({ env: { ...env, ...trusted } });
    assert.equal(code, 0, stderr);
    assert.deepEqual(tunnels[0], ['models.test:443', `Basic ${btoa('me:pw')}`]);
  });
});
