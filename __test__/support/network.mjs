// Certificates from OpenSSL, and real proxies on loopback. Only the proxies know the name `site.test`.

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';

import { emptyFolder, launch } from './cli.mjs';
import { listenOnLoopback, until } from './util.mjs';

const dir = emptyFolder({ 'empty/none.pem': '', hosts: '127.0.0.1 localhost site.test\n' });

/** The variables of a machine with no certificate store. */
export const NO_STORE = { SSL_CERT_FILE: join(dir, 'empty/none.pem'), SSL_CERT_DIR: join(dir, 'empty') };
export const NAMES = '-addext subjectAltName=DNS:site.test,IP:127.0.0.1';

const openssl = (line) => execFileSync('openssl', line.trim().split(/\s+/), { cwd: dir, stdio: 'pipe' });

/** Runs `openssl req -x509` with `options`, and gives the certificate's path. */
export function certificate(name, options = '') {
  const key = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
  openssl(`req -x509 ${key} -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${options}`);
  return join(dir, `${name}.pem`);
}

export const issuedBy = (authority) =>
  `-CA ${authority}.pem -CAkey ${authority}.key -addext basicConstraints=CA:FALSE ${NAMES}`;

/** Signs the certificate `name` again, with an end that has passed. */
export const expire = (name) => openssl(`x509 -in ${name}.pem -key ${name}.key -days -1 -out ${name}.pem`);

/** Puts TLS with the certificate `name` before the server at `url`, and gives the port. */
export function tlsBefore(url, name) {
  const [key, cert] = ['key', 'pem'].map((extension) => readFileSync(join(dir, `${name}.${extension}`)));
  const server = createTlsServer({ key, cert }, (socket) => {
    const upstream = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => socket.destroy());
    socket
      .on('error', () => upstream.destroy())
      .pipe(upstream)
      .pipe(socket);
  });
  return listenOnLoopback(server);
}

/** Runs the command that `commandOn(port)` gives, with its own /etc/hosts, until the test ends. Gives `host:port`. */
async function startProxy(context, commandOn) {
  const reserved = createServer();
  const port = await listenOnLoopback(reserved);
  await once(reserved.close(), 'close');
  const script = `mount --bind ${join(dir, 'hosts')} /etc/hosts && exec ${commandOn(port)}`;
  const { child } = launch('unshare', ['--mount', '--map-root-user', 'sh', '-c', script]);
  context.after(() => child.kill('SIGKILL'));
  await until(async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    return socket.destroy();
  }, 'the proxy');
  return `127.0.0.1:${port}`;
}

export const tinyproxy = (context, settings = '') =>
  startProxy(context, (port) => {
    const folder = emptyFolder({ conf: `Port ${port}\nListen 127.0.0.1\n${settings}\n` });
    return `tinyproxy -d -c ${join(folder, 'conf')}`;
  });

export const microsocks = (context, options = '') =>
  startProxy(context, (port) => `microsocks -i 127.0.0.1 -p ${port} ${options}`);
