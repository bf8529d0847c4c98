// Private certificates, as OpenSSL makes them, before a server and a provider on loopback.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';

import { emptyFolder } from '../support/cli.mjs';
import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { ask } from '../support/models.mjs';
import { certificate, expire, issuedBy, NAMES, NO_STORE, tlsBefore } from '../support/network.mjs';
import { startProvider } from '../support/provider.mjs';
import { needing } from '../support/requirements.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';

/** Calls a sound server that has the certificate `name`. */
async function callWith(context, name, trusted, env) {
  const { url } = await serveHttp(context, sdkHandler());
  const server = `https://127.0.0.1:${await tlsBefore(url, name)}/mcp`;
  return runOn({ server, evals: [call('count')], env: { NODE_EXTRA_CA_CERTS: trusted, ...env } });
}

function assertRefused(outcome, message) {
  assertExit(outcome, 3);
  assert.equal(outcome.of('count').fault.blame, 'suite');
  assert.match(outcome.of('count').fault.message, message);
}

needing('openssl').describe('a certificate', { concurrency: 2 }, () => {
  let authority;
  before(() => {
    authority = certificate('authority');
    certificate('issued', issuedBy('authority'));
  });

  test("of a provider's private authority is trusted only through NODE_EXTRA_CA_CERTS", async (context) => {
    const provider = await startProvider();
    context.after(provider.close);
    const env = { OPENAI_BASE_URL: `https://127.0.0.1:${await tlsBefore(provider.url, 'issued')}` };
    for (const store of [{}, NO_STORE]) {
      const refused = await ask({ env: { ...env, ...store } });
      assert.match(refused.report.stopped.message, /issuer that is not trusted.*NODE_EXTRA_CA_CERTS/);
      assertExit(await ask({ env: { ...env, ...store, NODE_EXTRA_CA_CERTS: authority } }), 0);
    }
  });

  test('that is self-signed is trusted if it is itself in the file', async (context) => {
    const own = certificate('own', NAMES);
    assertExit(await callWith(context, 'own', own), 0);
    assertRefused(await callWith(context, 'own'), /self-signed.* in NODE_EXTRA_CA_CERTS/);
    assertRefused(await callWith(context, 'own', certificate('twin', NAMES)), /add that to .*twin\.pem/);
  });

  test('that is in the file still needs the right name and date', async (context) => {
    const remake = /does not name 127\.0\.0\.1.*-addext subjectAltName=IP:127\.0\.0\.1/;
    const elsewhere = certificate('elsewhere', '-addext subjectAltName=DNS:elsewhere.test');
    assertRefused(await callWith(context, 'elsewhere', elsewhere), remake);
    assertRefused(await callWith(context, 'nameless', certificate('nameless')), remake);
    const old = certificate('old', NAMES);
    expire('old');
    assertRefused(await callWith(context, 'old', old), /has expired/);
  });

  test('that is refused names a file that is missing or holds none', async (context) => {
    const dir = emptyFolder({ 'notes.txt': 'none' });
    const missing = await callWith(context, 'issued', join(dir, 'gone.pem'));
    assertRefused(missing, /gone\.pem, the file in NODE_EXTRA_CA_CERTS, does not exist/);
    const empty = await callWith(context, 'issued', join(dir, 'notes.txt'));
    assertRefused(empty, /notes\.txt, the file in NODE_EXTRA_CA_CERTS, gives no certificate in PEM/);
  });

  test('is found in a file from Windows, after one that is damaged', async (context) => {
    const damaged = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
    const bundle = `\ufeff${damaged}${readFileSync(authority, 'utf8')}`.replaceAll('\n', '\r\n');
    const dir = emptyFolder({ 'bundle.pem': Buffer.from(bundle, 'utf16le') });
    assertExit(await callWith(context, 'issued', join(dir, 'bundle.pem'), NO_STORE), 0);
  });
});
