// The ways in which stdio servers break clients, each through the command line.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { read } from '../support/files.mjs';
import { callsOf, PIXEL } from '../support/models.mjs';
import { withProvider } from '../support/provider.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';
import { byName, failedNames, statusList } from '../support/suites.mjs';

const shared = { isolation: 'shared' };

const toolNames = ({ report }) => report.servers[0].tools.map((tool) => tool.name);

/** Runs one prompt against a scripted model, and adds the agent's `requests`. */
const runPrompt = (source, prompt, checks) =>
  withProvider({}, ({ env }) => runOn({ source, evals: [{ name: 'talk', prompt, judge: false, ...checks }], env }));

test('names and schemas that providers refuse are repaired for them, and reported', async () => {
  const long = 'x'.repeat(65);
  const outcome = await runPrompt(
    `serve({}, {
      'tools/call': ({ name }) => text('ran ' + name),
      'tools/list': () => ({ tools: [tool('a.b'), tool('a_b'), tool('${long}'),
        tool('bare', { inputSchema: { type: 'object' } }),
        tool('list', { inputSchema: { type: 'object', properties: { tags: { type: 'array' } } } }),
        tool('either', { inputSchema: { type: 'object', properties: {}, anyOf: [{ required: ['a'] }] } })] }),
    })`,
    `call a_b_2\ncall a_b\ncall ${long.slice(1)}`,
    { expected_tools: ['a.b', 'a_b', long], output: { equals: `ran a.b\nran a_b\nran ${long}` } },
  );
  assertExit(outcome, 0);
  for (const id of ['tool-name', 'schema-no-properties', 'schema-array-items', 'schema-root-union']) {
    assert.ok(
      outcome.findings.some((finding) => finding.startsWith(id)),
      id,
    );
  }
});

test('one malformed tool, or a handshake with no version, leaves the rest working', async () => {
  const outcome = await runOn({
    source: `serve({ good: () => text('fine') }, {
      initialize: () => ({ protocolVersion: '2024-10-07', capabilities: { tools: {} }, serverInfo: { name: 'old' } }),
      'tools/list': () => ({ tools: [{ name: 'bare' }, tool('hinted', { annotations: { readOnlyHint: 'true' } }), 7, tool('good'), tool('good')] }),
    })`,
    evals: [call('good', {}, { output: { equals: 'fine' } })],
  });
  assertExit(outcome, 0);
  assert.deepEqual(toolNames(outcome), ['bare', 'hinted', 'good']);
  assert.deepEqual(outcome.findings, [
    'duplicate-tool at good',
    'malformed-handshake at initialize: serverInfo.version',
    'malformed-list at hinted: annotations.readOnlyHint',
    'malformed-list at tools/list: tools[].name',
    'schema-missing at bare: inputSchema',
    'unknown-protocol at initialize: protocolVersion',
  ]);
});

for (const { kind, list, findings } of [
  {
    kind: 'one a page',
    list: `({ cursor }) => cursor ? { tools: [tool('b')] } : { tools: [tool('a')], nextCursor: 'b' }`,
    findings: [],
  },
  {
    kind: 'behind an empty cursor',
    list: `({ cursor }) => cursor === '' ? { tools: [tool('b')] } : { tools: [tool('a')], nextCursor: '' }`,
    findings: [],
  },
  {
    kind: 'with a cursor that never advances',
    list: `({ cursor }) => ({ tools: [tool(cursor ? 'b' : 'a')], nextCursor: 'x' })`,
    findings: ['broken-paging at tools/list'],
  },
  {
    kind: 'with ever new cursors for one page',
    list: `(_, { id }) => ({ tools: [tool('a'), tool('b')], nextCursor: 'c' + id })`,
    findings: ['broken-paging at tools/list'],
  },
]) {
  test(`tools ${kind} are listed once each`, async () => {
    const outcome = await runOn({
      source: `serve({ b: () => text('b') }, { 'tools/list': ${list} })`,
      evals: [call('b')],
    });
    assertExit(outcome, 0);
    assert.deepEqual(toolNames(outcome), ['a', 'b']);
    assert.deepEqual(outcome.findings, findings);
  });
}

test('a list with no end is refused at the stated limit', async () => {
  const source = `serve({}, { 'tools/list': (_, { id }) => ({ tools: [], nextCursor: 'c' + id }) })`;
  const outcome = await runOn({ source, evals: [call('a')] });
  assertExit(outcome, 3);
  assert.match(outcome.of('a').fault.message, /limit of 1000 pages/);
});

for (const [kind, noise] of Object.entries({
  'a line of text': `'hi\\n'`,
  'a JSON log line': `'{"level":"info","id":' + id + '}\\n'`,
  'a byte order mark': `'\\ufeff'`,
  'text with no newline': `'working {on it... '`,
  'bytes that are not UTF-8': 'Buffer.from([0xff, 0xfe, 10])',
  'an echo of the request': `'got ' + JSON.stringify(request) + '\\n'`,
})) {
  test(`a reply is read after ${kind} on stdout`, async () => {
    const source = `serve({ go: (_, request, { id } = request) => (process.stdout.write(${noise}), text('done')) })`;
    const outcome = await runOn({ source, evals: [call('go', {}, { output: { equals: 'done' } })] });
    assertExit(outcome, 0);
    assert.deepEqual(outcome.findings, ['stdout-noise at stdout']);
  });
}

test('megabytes on stderr and a flood of notifications cause no stall, and an error shows the last lines', async () => {
  const outcome = await runOn({
    source: `const flood = () => new Promise((done) => process.stderr.write('chatter\\n'.repeat(500_000), done));
    serve({
      async loud() {
        await flood();
        for (let n = 0; n < 2000; n++) send({ method: 'notifications/message', params: { level: 'info', data: n } });
        return text('done');
      },
      dies: () => flood().then(() => process.stderr.write('the key was ' + process.env.SHOP_TOKEN + '\\n', () => process.exit(9))).then(() => never),
    })`,
    evals: [call('loud', {}, { output: { equals: 'done' } }), call('dies')],
    env: { SHOP_TOKEN: 'a-secret-of-the-shop' },
  });
  assert.equal(outcome.of('loud').status, 'passed');
  assert.match(
    outcome.of('dies').fault.message,
    /exited with code 9 during the call to dies\.\nIts last lines on stderr:(\n {2}\| chatter){14}\n {2}\| the key was \[redacted:\w+\]$/,
  );
});

test('a model gets what it can use of each kind of content, and no base64 as text', async () => {
  const sound = Buffer.from('a sound '.repeat(40)).toString('base64');
  const content = [
    { type: 'image', mimeType: 'image/jpeg', data: PIXEL },
    { type: 'audio', mimeType: 'audio/wav', data: sound },
    { type: 'resource_link', uri: 'file:///a.txt', name: 'notes' },
    { type: 'resource', resource: { uri: 'file:///b.txt', text: 'embedded words' } },
    { type: 'resource', resource: { uri: 'file:///c.pdf', mimeType: 'application/pdf', blob: sound } },
    { type: 'hologram', data: sound },
  ];
  const source = `serve({ mixed: () => (${JSON.stringify({ content })}), data: () => ({ structuredContent: { total: 5 } }) })`;
  const outcome = await runPrompt(source, 'call mixed\ncall data', { expected_tools: ['mixed', 'data'] });
  // The official clients refuse a block of an unknown type.
  assertExit(outcome, 1);
  assert.deepEqual(failedNames(byName(outcome.report).talk), ['valid_result']);
  const [mixed, data] = callsOf(outcome.of('talk')).map((entry) => entry.result.text);
  assert.deepEqual(mixed.split('\n'), [
    '[image: image/png, 1 KB]',
    '[audio: audio/wav, 1 KB]',
    '[resource link: file:///a.txt, notes]',
    'embedded words',
    '[resource file:///c.pdf: application/pdf, 1 KB]',
    '[content of unknown type "hologram"]',
  ]);
  assert.equal(data, '{"total":5}');
  const last = outcome.requests.at(-1);
  assert.ok(JSON.stringify(last.body).includes(`data:image/png;base64,${PIXEL}`));
  assert.ok(!JSON.stringify(last.body).includes(sound));
  assert.ok(!last.results.join().includes(PIXEL));
});

test('an off-spec reply is a result or an error, never a hang', async () => {
  const replies = {
    surrogate: { reply: `text('😀'.slice(0, 1) + '!')`, text: '\ufffd!' },
    string: { reply: `({ content: 'plain' })`, text: 'plain' },
    number: { reply: `({ content: [{ type: 'text', text: 5 }] })`, text: '5' },
    legacy: { reply: `({ toolResult: { sum: 5 } })`, text: '{"sum":5}' },
    nothing: { reply: 'undefined', text: '' },
    quoted: { reply: `(send({ id: String(id), result: text('by a string id') }), never)`, text: 'by a string id' },
    flag: { reply: `({ ...text('no'), isError: 'true' })`, text: 'no', isError: true },
    boom: { reply: `Promise.reject('boom')`, text: 'MCP error -32603: boom', isError: true },
    refused: {
      reply: `Promise.reject({ code: -32602, message: 'Bad', data: ['a'] })`,
      text: 'MCP error -32602: Bad ["a"]',
      isError: true,
    },
  };
  const handlers = Object.entries(replies).map(([name, { reply }]) => `${name}: (_, { id }) => ${reply}`);
  const nan = `nan: (_, { id }) => (console.log('{"jsonrpc": "2.0", "id": ' + id + ', "result": {"mean": NaN}}'), never)`;
  const evals = [...Object.keys(replies), 'nan'].map((name) => call(name));
  const outcome = await runOn({ source: `serve({ ${handlers}, ${nan} })`, evals, suite: shared });
  for (const [name, { text, isError = false }] of Object.entries(replies)) {
    assert.deepEqual(outcome.of(name).result, { text, is_error: isError }, name);
  }
  assert.match(outcome.of('nan').fault.message, /reply is not valid JSON/);
  for (const finding of ['invalid-unicode at stdout', 'malformed-reply at tools/call', 'malformed-result at string']) {
    assert.ok(outcome.findings.includes(finding), finding);
  }
});

test('an 8 MB result is cut for the model, while checks see all of it', async () => {
  const source = `serve({ big: () => text('a'.repeat(4e6) + 'needle' + 'b'.repeat(4e6)) })`;
  const outcome = await runPrompt(source, 'call big', { tool_output: { contains: 'needle' } });
  assertExit(outcome, 0);
  const [seen] = outcome.requests.at(-1).results;
  assert.ok(seen.length < 1e6);
  assert.ok(seen.includes('bytes cut'));
  assert.ok(!seen.includes('needle'));
  assert.deepEqual(outcome.findings, ['host-cuts-result at big', 'large-result at big']);
});

test('a message over the limit fails its call, and the next call works', async () => {
  const source = `serve({ huge: () => text('a'.repeat(65 * 2 ** 20)), small: () => text('ok') })`;
  const outcome = await runOn({ source, evals: [call('huge'), call('small')], suite: shared });
  assert.match(outcome.of('huge').fault.message, /over the limit of 64 MB/);
  assert.equal(outcome.of('small').status, 'passed');
});

test('an error result goes back to the agent and counts as a tool error', async () => {
  const outcome = await runPrompt(`serve({ no: () => ({ ...text('closed'), isError: true }) })`, 'call no', {
    limits: { tool_errors: 0 },
  });
  assertExit(outcome, 1);
  assert.match(outcome.requests.at(-1).results[0], /closed/);
});

test('a server that exits at start is shown with its exit code and stderr', async () => {
  const outcome = await runOn({ source: `console.error('SHOP_URL is not set'); process.exit(4)`, evals: [call('a')] });
  assertExit(outcome, 3);
  const message =
    'The server server.mjs exited with code 4 during the handshake.\nIts last lines on stderr:\n  | SHOP_URL is not set';
  assert.deepEqual(outcome.of('a').fault, { blame: 'server', message });
});

test('a call that crashes or hangs the server fails once, and a shared server is started again', async () => {
  const outcome = await runOn({
    source: `const logged = (name, then) => () => (fs.appendFileSync('calls', name + ' '), then());
    serve({
      // The child keeps stdout open after the crash.
      crash: logged('crash', () => (spawn('sleep', ['300'], { stdio: 'inherit' }), process.exit(7))),
      hang: logged('hang', () => never),
      block: logged('block', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)),
      fine: logged('fine', () => text('ok')),
    })`,
    evals: ['crash', 'hang', 'block', 'fine'].map((name) => call(name)),
    suite: shared,
    args: ['--timeout', '1500'],
  });
  assertExit(outcome, 1);
  assert.deepEqual(statusList(outcome.report), ['failed', 'failed', 'failed', 'passed']);
  assert.match(outcome.of('crash').fault.message, /exited with code 7 during the call to crash/);
  assert.match(outcome.of('hang').fault.message, /did not answer the call to hang: timed out after 1.5s/);
  assert.equal(read(outcome.dir, 'calls'), 'crash hang block fine ');
});

test('progress renews the timeout, up to ten times its length', async () => {
  const source = `const report = ({ params }) => setInterval(() => send({ method: 'notifications/progress', params: { ...params._meta, progress: 1 } }), 20);
    serve({ slow: (_, request) => (report(request), new Promise((done) => setTimeout(done, 2000, text('done')))), endless: (_, request) => (report(request), never) })`;
  const outcome = await runOn({
    source,
    evals: [call('slow'), call('endless')],
    args: ['--timeout', '600', '--concurrency', '2'],
  });
  assert.equal(outcome.of('slow').status, 'passed');
  assert.match(outcome.of('endless').fault.message, /timed out after 6s/);
});

test('a call that timed out is cancelled', async () => {
  const source = `let finish;
    serve({ hang: () => never, watch(_, { params }) {
      setInterval(() => send({ method: 'notifications/progress', params: { ...params._meta, progress: 1 } }), 20);
      return new Promise((done) => (finish = done));
    } }, { 'notifications/cancelled': () => finish(text('cancelled')) })`;
  const outcome = await runOn({
    source,
    evals: [call('watch'), call('hang')],
    suite: { ...shared, concurrency: 2, timeout: 1000 },
  });
  assert.equal(outcome.of('watch').result.text, 'cancelled');
});

test('sampling, roots and elicitation get their default answers, which the transcript records', async () => {
  const outcome = await runOn({
    source: `const form = (properties) => ask('elicitation/create', { message: 'Well?', requestedSchema: { type: 'object', properties } });
    serve({ async curious() {
      const replies = [await ask('ping'), await ask('sampling/createMessage', { messages: [] }), await ask('roots/list'),
        await form({}), await form({ name: { type: 'string' } }), await form({ size: { type: 'number', default: 3 } })];
      return text(JSON.stringify(replies.map(({ result, error }) => result ?? { error })));
    } })`,
    evals: [call('curious')],
  });
  const answers = [
    { error: { code: -1, message: 'mcp-evals declines sampling requests' } },
    { roots: [] },
    { action: 'decline' },
    { action: 'decline' },
    { action: 'accept', content: { size: 3 } },
  ];
  const { result, entries } = outcome.of('curious');
  assert.deepEqual(JSON.parse(result.text), [{}, ...answers]);
  assert.deepEqual(
    entries.filter((entry) => entry.type === 'server_request').map((entry) => entry.answer),
    answers,
  );
});
