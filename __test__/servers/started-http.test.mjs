// A server with both a command and a URL: mcp-evals starts it, waits for it, and stops it.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, node, project, publishedServer, serverFile, start } from '../support/cli.mjs';
import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { onLinux, onUnix } from '../support/requirements.mjs';
import { assertExit, call, fixture, isRunning, raw, runOn } from '../support/servers.mjs';
import { statusList } from '../support/suites.mjs';
import { listenOnLoopback, until } from '../support/util.mjs';

const file = serverFile('http.mjs');
const url = 'http://127.0.0.1:{{port}}/mcp';
const server = { command: 'node', args: [file, '{{port}}'], url };
const SERVES = `await import('${fixture('http.mjs')}');`;
const ofSource = { path: 'server.mjs', args: ['{{port}}'], url };

const counts = (name, count, more) => ({ ...call('count'), name, output: { equals: String(count) }, ...more });
const pidsIn = (dir) => readFileSync(join(dir, 'pids'), 'utf8').trim().split('\n');

async function unusedPort() {
  const listener = createServer();
  const port = await listenOnLoopback(listener);
  await once(listener.close(), 'close');
  return port;
}

const onPort = (port) => ({ ...server, args: [file, String(port)], url: `http://127.0.0.1:${port}/mcp` });

test('each trial gets a process of its own on a free port, and none outlives the run', async () => {
  const evals = [
    counts('in args', 1, { trials: 3 }),
    counts('in env', 1, { server: { path: file, env: { PORT: '{{ port }}' }, url } }),
    counts('by name', 1, { server: { ...server, url: 'http://localhost:{{port}}/mcp' } }),
    counts('configured', 1, { server: { path: 'mcp.json', args: ['{{port}}'], url } }),
    call(
      'header',
      {},
      { server: { ...server, headers: { 'X-Origin': 'at {{port}}' } }, output: { matches: '^at \\d+$' } },
    ),
    call('key', {}, { output: { equals: 'false' } }),
  ];
  const files = { 'mcp.json': { mcpServers: { shop: { command: 'node', args: [file] } } } };
  const env = { OPENAI_API_KEY: 'sk-scripted-openai-key' };
  const outcome = await runOn({ server, evals, files, env, suite: { concurrency: 3 } });
  assertExit(outcome, 0);
  assert.deepEqual(outcome.findings, ['host-refuses-json-text at count', 'host-refuses-json-text at key']);
  assert.equal(pidsIn(outcome.dir).length, 8);
  assert.deepEqual(pidsIn(outcome.dir).filter(isRunning), []);
});

test('server-everything runs on HTTP', async () => {
  const everything = { path: publishedServer('everything'), args: ['streamableHttp'], env: { PORT: '{{port}}' }, url };
  const evals = [call('get-sum', { a: 2, b: 3 }, { output: { contains: '5' } })];
  assertExit(await runOn({ server: everything, evals }), 0);
});

test('a fixed port serves one trial after another', async () => {
  const outcome = await runOn({ server: onPort(await unusedPort()), evals: [counts('a', 1, { trials: 3 })] });
  assertExit(outcome, 0);
  assert.equal(pidsIn(outcome.dir).length, 3);
});

test('a shared server keeps its state, and is started again after a crash', async () => {
  const evals = [counts('first', 1), counts('second', 2), call('crash'), counts('third', 1)];
  const outcome = await runOn({ server, evals, suite: { isolation: 'shared' } });
  assert.deepEqual(statusList(outcome.report), ['passed', 'passed', 'failed', 'passed']);
  assert.equal(pidsIn(outcome.dir).length, 2);
  assert.deepEqual(pidsIn(outcome.dir).filter(isRunning), []);
});

test('a crash during or after a call fails the eval, with the exit code and stderr', async () => {
  const outcome = await runOn({ server, evals: [call('crash'), call('crash_after')] });
  assertExit(outcome, 1);
  assert.deepEqual(statusList(outcome.report), ['failed', 'failed']);
  assert.match(outcome.of('crash').fault.message, /exited with code 7 during the call to crash[^]*the till is broken/);
  assert.match(outcome.of('crash_after').fault.message, /exited with code 7 after it answered[^]*the till is broken/);
});

/** A server whose tool `later` runs `work` some time after its reply. */
const worksLater = (work, ms, annotations) => `import { createServer } from 'node:http';
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
  import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
  createServer(async (request, response) => {
    const server = new McpServer({ name: 'later', version: '1' });
    const later = () => (setTimeout(() => { ${work} }, ${ms}), text('done'));
    server.registerTool('later', { annotations: ${JSON.stringify(annotations)} }, later);
    server.registerTool('hang', {}, () => (fs.writeFileSync('hanging', ''), never));
    const transport = new StreamableHTTPServerTransport({});
    await server.connect(transport);
    await transport.handleRequest(request, response);
  }).listen(Number(process.argv[2]), '127.0.0.1');`;
const SAVES = `fs.writeFileSync('saved', '')`;

test('a save a second after a write is waited for', async () => {
  const outcome = await runOn({ server: ofSource, source: worksLater(SAVES, 1000), evals: [call('later')] });
  assertExit(outcome, 0);
  assert.ok(existsSync(join(outcome.dir, 'saved')));
});

test('a save is waited for after Ctrl-C too', onUnix, async () => {
  const evals = [call('hang', {}, { setup: [{ tool: 'later' }] })];
  const cwd = project({ 'server.mjs': raw(worksLater(SAVES, 1000)), 'evals.json': { server: ofSource, evals } });
  const running = start(['evals.json'], { cwd });
  await until(() => existsSync(join(cwd, 'hanging')));
  running.child.kill('SIGINT');
  assertExit(await running, 130);
  assert.ok(existsSync(join(cwd, 'saved')));
});

test('a crash 100 ms after the reply of a read-only tool fails the eval', async () => {
  const source = worksLater(`throw new Error('the cache broke')`, 100, { readOnlyHint: true });
  const outcome = await runOn({ server: ofSource, source, evals: [call('later')] });
  assertExit(outcome, 1);
  assert.match(outcome.of('later').fault.message, /exited with code 1 after it answered[^]*the cache broke/);
});

test('a crash is seen behind a launcher that stays, and a launcher may leave', async () => {
  const launch = `spawn(process.execPath, [${JSON.stringify(file)}, process.argv[2]], { stdio: 'inherit' })`;
  const stays = await runOn({
    server: ofSource,
    source: `${launch}; setInterval(() => {}, 1000);`,
    evals: [call('crash'), counts('next', 1)],
    suite: { isolation: 'shared' },
  });
  assert.deepEqual(statusList(stays.report), ['failed', 'passed']);
  assert.match(stays.of('crash').fault.message, /stopped listening during the call to crash[^]*the till is broken/);

  const leaves = await runOn({ server: ofSource, source: `${launch}.unref();`, evals: [counts('a', 1)] });
  assertExit(leaves, 0);
  assert.deepEqual(pidsIn(leaves.dir).filter(isRunning), []);
});

test('a server that its launcher puts in a group of its own is accepted, and stopped', onLinux, async () => {
  const source = `spawn(process.execPath, [${JSON.stringify(file)}, process.argv[2]], { detached: true });`;
  const outcome = await runOn({ server: ofSource, source, evals: [counts('a', 1)] });
  assertExit(outcome, 0);
  assert.deepEqual(pidsIn(outcome.dir).filter(isRunning), []);
});

test('a server that exits before it listens is reported with what it wrote', async () => {
  const source = `console.log('reading settings'); console.error('no database'); process.exit(Number(process.env.CODE));`;
  const exits = (code) => ({ ...call('count'), name: code, server: { ...ofSource, env: { CODE: code } } });
  const outcome = await runOn({ source, evals: [exits('4'), exits('0')] });
  assertExit(outcome, 3);
  assert.match(
    outcome.of('4').fault.message,
    /exited with code 4 before it answered on port \d+\.\n.*stdout:\n.*reading settings\n.*stderr:\n.*no database/,
  );
  assert.match(outcome.of('0').fault.message, /must serve HTTP, and stay in the foreground/);
});

test('a port that accepts connections before the server is ready is waited for', async () => {
  const source = `import { createServer } from 'node:http';
    let seen = 0;
    const early = createServer(async (request, response) => {
      if (++seen < 3) return request.socket.destroy();
      if (seen < 6) return response.writeHead(503).end();
      early.close();
      request.socket.destroy();
      ${SERVES}
    }).listen(Number(process.argv[2]), '127.0.0.1');`;
  assertExit(await runOn({ server: ofSource, source, evals: [counts('a', 1)] }), 0);
});

test('a port that is taken stops the start, and what listens there gets no request', async (context) => {
  const other = await serveHttp(context, sdkHandler());
  const outcome = await runOn({ server: onPort(new URL(other.url).port), evals: [counts('a', 1)] });
  assertExit(outcome, 3);
  assert.match(outcome.of('a').fault.message, /something already listens on port \d+/);
  assert.deepEqual(other.seen, []);
  assert.ok(!existsSync(join(outcome.dir, 'pids')));
});

test('a process that takes the port during the start is not tested', onLinux, async (context) => {
  const port = await unusedPort();
  const cwd = project({
    'idle.mjs': `import { writeFileSync } from 'node:fs'; writeFileSync('started', ''); setInterval(() => {}, 1000);`,
    'evals.json': { server: { ...onPort(port), args: ['idle.mjs'] }, evals: [counts('a', 1)] },
  });
  const running = start(['evals.json'], { cwd });
  await until(() => existsSync(join(cwd, 'started')));
  const other = node([file, String(port)], { cwd });
  context.after(() => other.child.kill());
  const outcome = await running;
  assertExit(outcome, 3);
  assert.match(outcome.stderr.replaceAll(/\s+/g, ' '), /a process that it did not start listens on port/);
});

test('two trials never share a fixed port', async () => {
  const suite = { concurrency: 2, timeout: '1s' };
  const evals = [call('hang'), { ...call('hang'), name: 'other' }];
  const outcome = await runOn({ server: onPort(await unusedPort()), evals, suite });
  const errored = outcome.report.evals.filter(({ status }) => status === 'errored');
  assert.equal(errored.length, 1);
  assert.match(errored[0].trials[0].fault.message, /another server of this run has port \d+.*\{\{port\}\}/);
  assert.equal(pidsIn(outcome.dir).length, 1);
});

test('a server may save on SIGTERM, and one that ignores it is killed', onUnix, async () => {
  // It saves only once every connection has closed, so ours must not stay open.
  const saves = `const { listener } = ${SERVES}
    process.on('SIGTERM', () => listener.close(() => (fs.writeFileSync('saved', ''), process.exit(1))));`;
  const saved = await runOn({ server: ofSource, source: saves, evals: [counts('a', 1)] });
  assertExit(saved, 0);
  assert.ok(existsSync(join(saved.dir, 'saved')));
  assert.deepEqual(saved.findings, ['host-refuses-json-text at count', 'unclean-exit at shutdown']);

  const source = `process.on('SIGTERM', () => {}); ${SERVES}`;
  const killed = await runOn({ server: { ...ofSource, shutdown: '100ms' }, source, evals: [counts('a', 1)] });
  assert.deepEqual(killed.findings, ['host-refuses-json-text at count', 'killed at shutdown']);
  assert.match(killed.stderr, /! 1 passed · the server's exit was not seen/);
  assert.deepEqual(pidsIn(killed.dir).filter(isRunning), []);
});

for (const [command, ...args] of [
  ['sh', '-c', 'node server.mjs {{port}} && echo ended'],
  ['npm', 'start', '--', '{{port}}'],
]) {
  test(`${command} hides no failure on SIGTERM, and makes none up`, onUnix, async () => {
    const files = { 'package.json': { scripts: { start: 'node server.mjs' } } };
    for (const [handler, findings] of [
      [
        `process.on('SIGTERM', () => setTimeout(() => { throw new Error('disk full'); }, 700));`,
        ['unclean-exit at shutdown'],
      ],
      [`process.on('SIGTERM', () => process.exit(0));`, []],
      ['', []],
    ]) {
      const evals = [counts('a', 1)];
      const outcome = await runOn({ server: { command, args, url }, source: SERVES + handler, files, evals });
      assert.deepEqual(outcome.findings, ['host-refuses-json-text at count', ...findings], handler);
      assert.deepEqual(pidsIn(outcome.dir).filter(isRunning), []);
    }
  });
}

test('a file watcher hides how its server ends, which costs the tick', onUnix, async () => {
  const watched = { command: 'node', args: ['--watch', 'server.mjs', '{{port}}'], url };
  const outcome = await runOn({ server: watched, source: SERVES, evals: [counts('a', 1)] });
  assertExit(outcome, 0);
  assert.match(outcome.stderr, /! 1 passed · the server's exit was not seen/);
  assert.deepEqual(pidsIn(outcome.dir).filter(isRunning), []);
});

for (const signal of ['SIGINT', 'SIGKILL']) {
  test(`the server is stopped when mcp-eval gets ${signal}`, onUnix, async () => {
    const cwd = project({ 'evals.json': { server, evals: [call('hang')] } });
    const running = start(['evals.json'], { cwd });
    await until(() => existsSync(join(cwd, 'hanging')));
    running.child.kill(signal);
    assert.notEqual((await running).code, 0);
    await until(() => !pidsIn(cwd).some(isRunning));
  });
}

test('after mcp-eval is killed, a server still gets its SIGTERM before its launcher', onUnix, async () => {
  const saves = `${SERVES} const { writeFileSync } = await import('node:fs');
    process.on('SIGTERM', () => setTimeout(() => process.exit(), 300));
    process.on('exit', () => writeFileSync('saved', ''));`;
  const launched = { command: 'sh', args: ['-c', 'node server.mjs {{port}} && touch passed-on'], url };
  const cwd = project({ 'server.mjs': saves, 'evals.json': { server: launched, evals: [call('hang')] } });
  const running = start(['evals.json'], { cwd });
  await until(() => existsSync(join(cwd, 'hanging')));
  running.child.kill('SIGKILL');
  await until(() => existsSync(join(cwd, 'saved')) && existsSync(join(cwd, 'passed-on')));
});

test('the API starts and stops the server too', async () => {
  const cwd = project({
    'script.mjs': `import { evaluate } from 'mcp-evals';
      const outcome = await evaluate(${JSON.stringify(counts('a', 1))}, { server: ${JSON.stringify(server)}, timeout: '2m' });
      console.log(outcome.status);`,
  });
  const { stdout, stderr } = await node(['script.mjs'], { cwd });
  assert.equal(stdout.trim(), 'passed', stderr);
  assert.deepEqual(pidsIn(cwd).filter(isRunning), []);
});

test('check and init take the URL and the command on the command line', async () => {
  const cwd = project();
  const named = [url, '--', 'node', file, '{{port}}'];
  assertExit(await cli(['check', ...named], { cwd }), 0);
  assertExit(await cli(['init', ...named], { cwd }), 0);
  assert.ok(readFileSync(join(cwd, 'evals.yaml'), 'utf8').includes(url));
  assert.equal(pidsIn(cwd).length, 2);
});

test('a step may still save a value named port', async (context) => {
  const { port } = new URL((await serveHttp(context, sdkHandler())).url);
  const setup = [{ run: `echo ${port}`, save: 'port' }];
  assertExit(await runOn({ server: { url }, evals: [counts('a', 1, { setup })] }), 0);
});

test('settings that cannot work are refused before anything starts', async () => {
  for (const [settings, message] of [
    [{ ...server, args: [file] }, /nothing tells the server that port/],
    [{ ...server, command: 'no-such-program' }, /`no-such-program` was not found/],
    [{ ...server, path: file }, /`command` or `path`, not both/],
    [{ ...server, url: 'http://shop.invalid:{{port}}/mcp' }, /needs a `url` on this machine/],
  ]) {
    const outcome = await runOn({ server: settings, evals: [call('count')] });
    assertExit(outcome, 2);
    assert.match(outcome.stderr.replaceAll(/\s+/g, ' '), message);
  }
  const evals = [
    { ...call('count'), name: 'no url', server: { ...server, url: undefined } },
    { ...call('count'), name: 'no command', server: { url } },
    { ...call('count'), name: 'another port', server: { ...server, url: 'http://127.0.0.1:2/mcp' } },
  ];
  const { of } = await runOn({ evals });
  assert.match(of('no url').fault.message, /is given \{\{port\}\}, but has no `url`/);
  assert.match(of('no command').fault.message, /Add its `command` or `path`/);
  assert.match(of('another port').fault.message, /its `url` has another port/);
});
