// What is made of a server's resources and prompts, and what --verbose shows of a server.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import {
  CallToolResultSchema,
  GetPromptResultSchema,
  ReadResourceResultSchema,
} from '@modelcontextprotocol/sdk/types.js';

import { cli, project } from '../support/cli.mjs';
import { serveHttp } from '../support/http-servers.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, raw, runOn } from '../support/servers.mjs';
import { text, tool } from '../support/servers/raw.mjs';

const uri = 'shop://item';
const base64 = (content) => Buffer.from(content).toString('base64');
const failedNames = (trial) => trial.checks.filter((check) => !check.passed).map((check) => check.name);

/** Runs one eval for each of `results`, on a server that gives it as the tool, resource or prompt of that name. */
function runOnResults(kind, results, checks) {
  return runOn({
    source: `const results = ${JSON.stringify(results)};
      serve({}, {
        'tools/list': () => ({ tools: Object.keys(results).map((name) => tool(name)) }),
        'tools/call': ({ name }) => results[name],
        'resources/read': ({ uri }) => results[uri],
        'prompts/get': ({ name }) => results[name],
      });`,
    suite: { isolation: 'shared' },
    evals: Object.keys(results).map((name) => ({ name, call: { [kind]: name }, ...checks })),
  });
}

describe('a result fails where the official client refuses it', () => {
  const resources = {
    text: { uri, text: 'hi' },
    blob: { uri, mimeType: 'application/pdf', blob: 'aGk=' },
    unpadded: { uri, blob: 'aGk' },
    wrapped: { uri, blob: 'aGVs\r\nbG8=' },
    spare_bits: { uri, blob: 'aGl=' },
    empty_blob: { uri, blob: '' },
    null_text: { uri, text: null, blob: 'aGk=' },
    no_uri: { text: 'hi' },
    number_uri: { uri: 7, text: 'hi' },
    no_body: { uri },
    object_text: { uri, text: { a: 1 } },
    null_type: { uri, mimeType: null, text: 'hi' },
    plain_blob: { uri, blob: 'not base64!' },
    half_padded: { uri, blob: 'aA=' },
    url_safe: { uri, blob: '-_-_' },
    bare: 'hi',
  };
  const blocks = {
    text: { type: 'text', text: 'hi' },
    image: { type: 'image', mimeType: 'image/png', data: 'aGk=' },
    link: { type: 'resource_link', uri, name: 'item' },
    embedded: { type: 'resource', resource: resources.text },
    data_url: { type: 'image', mimeType: 'image/png', data: 'data:image/png;base64,aGk=' },
    unnamed_link: { type: 'resource_link', uri },
    embedded_no_uri: { type: 'resource', resource: resources.no_uri },
    bare: 'hi',
  };
  const each = (cases, wrap) => Object.fromEntries(Object.entries(cases).map(([name, value]) => [name, wrap(value)]));

  for (const [kind, schema, results] of [
    [
      'resource',
      ReadResourceResultSchema,
      {
        ...each(resources, (resource) => ({ contents: [resource] })),
        second: { contents: [resources.text, resources.no_uri] },
        empty: { contents: [] },
        no_contents: {},
      },
    ],
    [
      'prompt',
      GetPromptResultSchema,
      {
        ...each(blocks, (content) => ({ messages: [{ role: 'user', content }] })),
        assistant: { description: 'a', messages: [{ role: 'assistant', content: blocks.text }] },
        system: { messages: [{ role: 'system', content: blocks.text }] },
        no_role: { messages: [{ content: blocks.text }] },
        no_content: { messages: [{ role: 'user' }] },
        list: { messages: [{ role: 'user', content: [blocks.text] }] },
        null_description: { description: null, messages: [] },
        no_messages: {},
      },
    ],
    ['tool', CallToolResultSchema, each(blocks, (block) => ({ content: [block] }))],
  ]) {
    test(`of a ${kind}`, async () => {
      const outcome = await runOnResults(kind, results);
      assertExit(outcome, 1);
      for (const [name, result] of Object.entries(results)) {
        const isRefused = !schema.safeParse(result).success;
        assert.deepEqual(failedNames(outcome.of(name)), isRefused ? ['valid_result'] : [], name);
        assert.equal(outcome.findings.includes(`malformed-result at ${name}`), isRefused, name);
      }
    });
  }
});

test('a check looks inside a blob of text, and no other blob', async () => {
  const words = 'card_number für Müller';
  const blob = (mimeType, content = words) => ({ contents: [{ uri, mimeType, blob: base64(content) }] });
  const readable = {
    plain: blob('text/plain'),
    csv: blob('Text/CSV; charset=utf-8'),
    json: blob('application/json'),
    suffix: blob('application/ld+json'),
    yaml: blob('application/x-yaml'),
  };
  const binary = {
    pdf: blob('application/pdf'),
    untyped: blob(undefined),
    latin1: blob('text/plain', Buffer.from(words, 'latin1')),
  };
  const outcome = await runOnResults(
    'resource',
    { ...readable, ...binary },
    { output: { not_contains: 'card_number' } },
  );
  for (const name of Object.keys(readable)) {
    assert.equal(outcome.of(name).status, 'failed', name);
    assert.equal(outcome.of(name).result.text, words);
  }
  for (const name of Object.keys(binary)) {
    assert.match(outcome.of(name).result.text, /^\[resource shop:\/\/item: .*, 1 KB\]$/, name);
  }
});

test('a pyproject.toml that cannot be read is refused, with the line', async () => {
  const cwd = project({ 'shop/pyproject.toml': '[project.scripts]\nshop = shop.server:main\n' });
  const outcome = await cli(['check', 'shop'], { cwd });
  assertExit(outcome, 2);
  assert.match(outcome.stderr, /pyproject\.toml is not valid TOML: .* at line 2\./);
});

describe('--verbose', () => {
  const SECRET = 'q7Zk2vX9mB4tR8wLp3Yc';
  const args = ['--verbose'];

  /** The lines of the trace, without their times. */
  const traceOf = ({ stderr }) => Array.from(stderr.matchAll(/^\[\d+\.\d{3}\] (.*)$/gm), (found) => found[1]);

  /** Each of `expected` is a pattern, or the start of a line. */
  function assertInOrder(lines, expected) {
    let rest = lines;
    for (const wanted of expected) {
      const at = rest.findIndex((line) => (wanted instanceof RegExp ? wanted.test(line) : line.startsWith(wanted)));
      assert.notEqual(at, -1, `No ${wanted} at its place in:\n${lines.join('\n')}`);
      rest = rest.slice(at + 1);
    }
  }

  function assertHidden({ stdout, stderr }, values) {
    for (const value of values) assert.ok(!(stdout + stderr).includes(value), `${value} is shown:\n${stderr}`);
  }

  /** An HTTP server whose one tool gives the request's credentials back. It turns the first call away. */
  async function listen(context) {
    let isBusy = true;
    const { url } = await serveHttp(context, (request, response, { id, method } = {}) => {
      const message = (fields) => JSON.stringify({ jsonrpc: '2.0', id, ...fields });
      if (request.method === 'GET') return response.writeHead(405).end();
      if (id === undefined) return response.writeHead(202).end();
      if (method === 'tools/call' && isBusy) {
        isBusy = false;
        return response.writeHead(429, { 'retry-after': '0' }).end(message({ error: { code: 1, message: 'busy' } }));
      }
      if (method === 'tools/call') {
        const result = text(`\u009b31m ${request.headers['x-api-key']} ${request.headers.authorization}`);
        return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${message({ result })}\n\n`);
      }
      const handshake = {
        protocolVersion: '2025-11-25',
        capabilities: { tools: {} },
        serverInfo: { name: 'raw', version: '1' },
      };
      response
        .writeHead(200, { 'content-type': 'application/json', 'mcp-session-id': 'id-of-the-session' })
        .end(message({ result: method === 'initialize' ? handshake : { tools: [tool('whoami')] } }));
    });
    return url;
  }

  test('follows a stdio server from its start to its exit, and a shell step', async () => {
    const options = {
      source: `console.error('first\\nsecond');
        process.on('exit', () => fs.writeSync(2, 'no line ending'));
        serve({ pid: async () => (await ask('roots/list'), text(process.pid)) });`,
      server: { path: 'server.mjs', args: ['--name', 'two words'] },
      evals: [call('pid', {}, { verify: [{ run: 'exit 4', output: { is_error: true } }] })],
    };
    const outcome = await runOn({ ...options, args });
    assertExit(outcome, 0);
    const pid = `pid ${outcome.of('pid').result.text}`;
    const lines = traceOf(outcome);
    assertInOrder(lines, [
      `process: ${pid} started in ${outcome.dir}: ${process.execPath} `,
      new RegExp(`^mcp: to ${pid}: {.*"method":"initialize"`),
      new RegExp(`^mcp: from ${pid}: {.*"serverInfo"`),
      new RegExp(`^mcp: to ${pid}: {.*"notifications/initialized"`),
      new RegExp(`^mcp: to ${pid}: {.*"tools/call"`),
      new RegExp(`^mcp: from ${pid}: {.*"roots/list"`),
      new RegExp(`^mcp: to ${pid}: {.*"roots":\\[\\]`),
      new RegExp(`^mcp: from ${pid}: {.*"content"`),
      `process: ${pid} is being stopped: stdin closed`,
      `process: ${pid} exited with code 0`,
    ]);
    assertInOrder(lines, [
      /server\.mjs --name "two words"$/,
      `process: ${pid} stderr: first`,
      `process: ${pid} stderr: second`,
      `process: ${pid} stderr: no line ending`,
    ]);
    assertInOrder(lines, [/^process: pid \d+ started in .*"exit 4"$/, /^process: pid \d+ exited with code 4$/]);
    assert.deepEqual(traceOf(await runOn(options)), []);
  });

  test('shows the signals that a server is sent', onUnix, async () => {
    const outcome = await runOn({
      source: `process.on('SIGTERM', () => {}); setInterval(() => {}, 1000); serve({ a: () => text(1) });`,
      server: { path: 'server.mjs', shutdown: 100 },
      evals: [call('a')],
      args,
    });
    assertInOrder(traceOf(outcome), [
      /stdin closed$/,
      /stopped: SIGTERM/,
      /stopped: SIGKILL/,
      /was killed by signal 9/,
    ]);
  });

  test('works in check and init', async () => {
    for (const command of ['check', 'init']) {
      const cwd = project({ 'server.mjs': raw('serve({ a: () => text(1) });') });
      const outcome = await cli([command, 'server.mjs', ...args], { cwd });
      assertExit(outcome, 0);
      assertInOrder(traceOf(outcome), [/started in/, /"tools\/list"/, /exited with code 0$/]);
    }
  });

  test("shows no secret and no variable of a server's", async () => {
    const [flagged, bare] = ['hunter22', 'c5Vb1zQ7jM3rD8yF2hN6'];
    const outcome = await runOn({
      source: `const key = process.env.SHOP_API_KEY;
        process.stderr.write('in two writes ' + key.slice(0, 10));
        await new Promise((resolve) => setTimeout(resolve, 100));
        console.error(key.slice(10));
        console.error('x'.repeat(1970), key);
        serve({ leak: () => text('key ' + key) });`,
      server: {
        path: 'server.mjs',
        args: [bare, '--token', flagged],
        env: { SHOP_API_KEY: SECRET, REGION: 'own-variable' },
      },
      evals: [call('leak', { key: SECRET })],
      env: { PLACE: 'inherited-variable' },
      args,
    });
    assertExit(outcome, 0);
    assertInOrder(traceOf(outcome), [/server\.mjs … --token \[/, /stderr: in two writes \[/, /"text":"key \[/]);
    assertHidden(outcome, [SECRET.slice(0, 5), SECRET.slice(10), flagged, bare, 'own-variable', 'inherited-variable']);
  });

  test("keeps a server's control characters from the terminal", async () => {
    const outcome = await runOn({
      source: String.raw`const hostile = '\x1b[2J\x07\x9b31m\u202e\r::error::forged ##[error]';
        console.error(hostile);
        console.log(hostile);
        serve({ a: () => text(hostile) });`,
      evals: [call('a')],
      args,
    });
    const lines = traceOf(outcome);
    for (const start of [/stderr: \\u001b\[2J/, /from pid \d+: \\u001b\[2J/, /"text":"\\u001b\[2J\\u0007\\u009b/]) {
      assertInOrder(lines, [start]);
    }
    assert.doesNotMatch(outcome.stderr.replaceAll('\n', ''), /[\p{Cc}\u202e]|##\[/u);
    assert.doesNotMatch(outcome.stderr, /^\s*::/m);
  });

  test('shows each HTTP exchange, and no header', async (context) => {
    const url = await listen(context);
    const [token, inQuery] = ['t6Gd2sP9vL4kX7bW', 'u3Jf8nC5qZ1mH6rK'];
    const outcome = await runOn({
      server: {
        url: `${url}?key=${inQuery}`,
        headers: { 'x-api-key': SECRET, 'x-team': 'plain-header' },
        auth: { command: `echo ${token}` },
      },
      evals: [call('whoami')],
      args,
    });
    assertExit(outcome, 0);
    assertInOrder(traceOf(outcome), [
      "process: the server's `auth` command succeeded",
      `mcp: to session 1: POST ${url} {"jsonrpc"`,
      `mcp: from session 1: HTTP 200 OK for POST ${url}`,
      /^mcp: from session 1: {.*"serverInfo"/,
      /^mcp: to session 1: POST .*"notifications\/initialized"/,
      `mcp: from session 1: HTTP 405 Method Not Allowed for GET ${url}`,
      /^mcp: to session 1: POST .*"tools\/call"/,
      'mcp: from session 1: HTTP 429',
      /^mcp: from session 1: {.*"busy"/,
      /^mcp: to session 1: POST .*"tools\/call"/,
      /^mcp: from session 1: {.*"text":"\\u009b31m \[.*\] Bearer \[/,
      `mcp: to session 1: DELETE ${url}`,
    ]);
    assertHidden(outcome, [SECRET, token, inQuery, 'plain-header', 'id-of-the-session', '\u009b']);
  });

  test('says why an HTTP request has no response', async (context) => {
    const { url } = await serveHttp(context, (request) => request.socket.destroy());
    const outcome = await cli(['check', `${url}?key=${SECRET}`, ...args], { cwd: project() });
    assertInOrder(traceOf(outcome), [`mcp: from session 1: no response for POST ${url}: `]);
    assertHidden(outcome, [SECRET]);
  });
});
