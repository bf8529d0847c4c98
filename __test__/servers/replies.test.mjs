// The ids of replies, calls that run as tasks, and what the client says that it can do.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { publishedServer } from '../support/cli.mjs';
import { serveHttp } from '../support/http-servers.mjs';
import { assertExit, call, official, runOn } from '../support/servers.mjs';
import { statusList } from '../support/suites.mjs';

const shared = { isolation: 'shared' };
const saysOk = (name) => call(name, {}, { output: { equals: 'ok' } });
/** A tool that writes its own replies: each of `ids` is JavaScript for the JSON text of an id. */
const repliesWith = (...ids) =>
  `(_, { id }) => (${ids.map((id) => `console.log('{"jsonrpc":"2.0","id":' + ${id} + ',"result":' + JSON.stringify(text('ok')) + '}')`)}, never)`;
const serving = (tools) => `serve({ ${Object.entries(tools).map(([name, tool]) => `${name}: ${tool}`)} })`;

test('an id counts in every form that the official client accepts', async () => {
  const tools = {
    float: repliesWith(`id + '.0'`),
    exponent: repliesWith(`id + 'e0'`),
    quoted_float: repliesWith(`'"' + id + '.0"'`),
    padded: repliesWith(`'" 0' + id + ' "'`),
    hexadecimal: repliesWith(`'"0x' + id.toString(16) + '"'`),
  };
  assertExit(await runOn({ source: serving(tools), evals: Object.keys(tools).map(saysOk), suite: shared }), 0);
});

test('a wrong id is named, and does not wait for the timeout', async () => {
  const tools = {
    other: repliesWith('999'),
    word: repliesWith(`'"abc"'`),
    empty: repliesWith(`'null'`),
    of_handshake: repliesWith('0'),
    missing: `() => (send({ result: text('ok') }), never)`,
    error: `() => (send({ id: 999, error: { code: 1, message: 'no' } }), never)`,
  };
  const evals = Object.keys(tools).map((name) => call(name));
  const { of, report } = await runOn({ source: serving(tools), evals, suite: { timeout: '1h' } });
  assert.deepEqual(new Set(statusList(report)), new Set(['failed']));
  assert.deepEqual(
    evals.map(({ name }) => /reply has (.*), but the request has the id \d+/.exec(of(name).fault.message)?.[1]),
    ['the id 999', 'the id "abc"', 'the id null', 'the id 0', 'no id', 'the id 999'],
  );
});

test('a wrong id is named in the handshake, over HTTP too', async (context) => {
  const reply = JSON.stringify({ jsonrpc: '2.0', id: 'fixed', result: { protocolVersion: '2025-11-25' } });
  const { url } = await serveHttp(context, (_, response) => response.end(reply));
  const source = `serve({}, { initialize: () => (console.log('${reply}'), never) })`;
  const evals = [call('stdio'), call('http', {}, { server: url })];
  const { of } = await runOn({ source, evals, suite: { timeout: '1h' } });
  for (const { name } of evals) assert.match(of(name).fault.message, /reply has the id "fixed"/);
});

test('replies that are meant for no request harm none', async () => {
  const source = `import { setTimeout as sleep } from 'node:timers/promises';
    serve({
      logs_upstream: ${repliesWith('999', 'id')},
      slow: async (_, { id }) => {
        send({ id: id - 1, result: text('again') });
        send({ id: null, result: {} });
        send({ id: null, error: { code: -32601, message: 'Method not found' } });
        await sleep(600);
        return text('ok');
      },
    })`;
  assertExit(await runOn({ source, evals: [saysOk('logs_upstream'), saysOk('slow')], suite: shared }), 0);
});

test('elicitation is declared in the form that the older Java SDK takes', async () => {
  const source = `let declared;
    serve({ declared: () => text(JSON.stringify(declared)) }, {
      initialize: ({ protocolVersion, capabilities }) => {
        declared = capabilities;
        return { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'a', version: '1' } };
      },
    })`;
  const outcome = await runOn({ source, evals: [call('declared')] });
  assert.deepEqual(JSON.parse(outcome.of('declared').result.text), { elicitation: {} });
});

test("server-everything's research tool is called as a task, and may ask for input", async () => {
  const path = publishedServer('everything');
  const onHttp = { path, args: ['streamableHttp'], env: { PORT: '{{port}}' }, url: 'http://127.0.0.1:{{port}}/mcp' };
  const research = (name, server, args) => ({
    ...call('simulate-research-query', { topic: 'tides', ...args }),
    name,
    server,
    output: { contains: 'Research Report: tides' },
  });
  const evals = [research('asks', { path, shutdown: 100 }, { ambiguous: true }), research('on HTTP', onHttp)];
  const outcome = await runOn({ evals, suite: { concurrency: 2, elicitation: 'decline' } });
  assertExit(outcome, 0);
  assert.ok(outcome.of('asks').entries.some(({ method }) => method === 'elicitation/create'));
});

test('a task that fails, is cancelled, is lost or never ends does not pass', async () => {
  const source = `const names = ['failed', 'cancelled', 'lost', 'working'];
    serve({}, {
      initialize: ({ protocolVersion }) => ({
        protocolVersion,
        capabilities: { tools: {}, tasks: { cancel: {}, requests: { tools: { call: {} } } } },
        serverInfo: { name: 'a', version: '1' },
      }),
      'tools/list': () => ({ tools: names.map((name) => tool(name, { execution: { taskSupport: 'required' } })) }),
      'tools/call': ({ name, task }) => (task ? { task: { taskId: name, status: 'working' } } : text('no task')),
      'tasks/get': ({ taskId }) => {
        if (taskId === 'lost') throw { code: -32602, message: 'Task not found' };
        return { taskId, status: taskId, pollInterval: 20 };
      },
      'tasks/result': () => ({ ...text('out of stock'), isError: true }),
      'tasks/cancel': ({ taskId }) => (fs.writeFileSync('cancelled-' + taskId, ''), {}),
    })`;
  const evals = [call('failed'), call('cancelled'), call('lost', {}, { output: { is_error: true } }), call('working')];
  const { of, report, dir } = await runOn({ source, evals, suite: { timeout: '2s' } });
  assert.deepEqual(statusList(report), Array(4).fill('failed'));
  assert.equal(of('failed').result.text, 'out of stock');
  assert.match(of('cancelled').result.text, /The server cancelled the task/);
  assert.match(of('lost').fault.message, /refused tasks\/get .*Task not found/);
  assert.match(of('working').fault.message, /timed out after 2s/);
  assert.ok(existsSync(join(dir, 'cancelled-working')));
});

test('an error that is about this client is never the one that an eval expects', async () => {
  const needing = (requiredCapabilities) => ({ code: -32021, message: 'Cannot', data: { requiredCapabilities } });
  const errors = {
    task: [
      needing({ extensions: { 'io.modelcontextprotocol/tasks': {} } }),
      /task of protocol 2026-07-28. Set `protocol`/,
    ],
    sample: [needing({ sampling: {} }), /lacks a capability \(\{"sampling":\{\}\}\)/],
    bare: [{ code: -32021, message: 'Needs roots' }, /lacks a capability .*Needs roots/],
    page: [{ code: -32042, message: 'Authorize first' }, /until someone opens a page/],
  };
  const tools = Object.entries(errors).map(([name, [error]]) => `${name}: () => { throw ${JSON.stringify(error)}; }`);
  const source = `serve({ ${tools.join(', ')}, own: () => { throw { code: -32020, message: 'Out of stock' }; },
    input: () => ({ resultType: 'input_required', inputRequests: { a: { method: 'sampling/createMessage' } } }) })`;
  const names = [...Object.keys(errors), 'input', 'own'];
  const outcome = await runOn({ source, evals: names.map((name) => call(name, {}, { output: { is_error: true } })) });
  assertExit(outcome, 3);
  for (const [name, [, message]] of Object.entries({ ...errors, input: [{}, /asks for sampling/] })) {
    assert.equal(outcome.of(name).status, 'errored');
    assert.equal(outcome.of(name).fault.blame, 'suite');
    assert.match(outcome.of(name).fault.message, message);
  }
  assert.equal(outcome.of('own').status, 'passed');
});

test("nor is one that the official SDK has turned into a tool's error", async () => {
  const server = official(`import { McpError } from '@modelcontextprotocol/sdk/types.js';
    const sample = () => server.server.createMessage({ messages: [], maxTokens: 5 });
    tool('sample', sample);
    tool('page', () => server.server.elicitInput({ mode: 'url', url: 'http://127.0.0.1/', message: 'Go', elicitationId: '1' }));
    tool('code', () => { throw new McpError(-32021, 'Needs roots'); });
    tool('without', () => sample().catch(() => text('done')));
    tool('own', () => sample().catch(() => Promise.reject(new Error('db down'))));`);
  const names = ['sample', 'page', 'code'];
  const evals = [...names.map((name) => call(name, {}, { output: { is_error: true } })), call('without'), call('own')];
  const outcome = await runOn({ files: { 'server.mjs': server }, evals });
  for (const name of names) assert.match(outcome.of(name).fault.message, /lacks a capability/);
  assert.deepEqual([outcome.of('own').status, outcome.of('own').result.text], ['failed', 'db down']);
  assert.equal(outcome.of('without').status, 'passed');
});

test('under protocol 2026-07-28, a task is followed through its input to its result', async () => {
  const source = `const form = { type: 'object', properties: { colour: { type: 'string', default: 'blue' } } };
    const inputRequests = { form: { method: 'elicitation/create', params: { message: 'Which?', requestedSchema: form } } };
    let colour;
    serve({}, {
      'server/discover': () => ({ supportedVersions: ['2026-07-28'], capabilities: { tools: {} } }),
      'tools/list': () => ({ tools: [tool('paint'), tool('fail')] }),
      'tools/call': ({ name, _meta }) =>
        _meta['io.modelcontextprotocol/clientCapabilities'].extensions['io.modelcontextprotocol/tasks'] &&
        { resultType: 'task', taskId: name, status: 'working' },
      'tasks/get': ({ taskId }) => {
        if (taskId === 'fail') return { status: 'failed', error: { code: -32603, message: 'no paint' } };
        return colour ? { status: 'completed', result: text(colour) } : { status: 'input_required', inputRequests };
      },
      'tasks/update': ({ inputResponses }) => ((colour = inputResponses.form.content.colour), {}),
    })`;
  const evals = [
    call('paint', {}, { output: { equals: 'blue' } }),
    call('fail', {}, { output: { is_error: true, contains: 'no paint' } }),
  ];
  assertExit(await runOn({ source, server: { path: 'server.mjs', protocol: '2026-07-28' }, evals }), 0);
});
