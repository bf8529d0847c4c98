// `elicitation`: the suite's answer to a server's form. The agent is scripted.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { createMcpHandler } from '@modelcontextprotocol/server';

import { run } from '../support/cli.mjs';
import { ASKING, STATELESS } from '../support/confirming.mjs';
import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { withProvider } from '../support/provider.mjs';
import { assertExit, call, runOn } from '../support/servers.mjs';
import { askingServer, statelessServer } from '../support/servers/confirming.mjs';
import { calls, failedChecks, failedNames, runSuite, statusList } from '../support/suites.mjs';

const SURE = { accept: { sure: true } };
const prompt = calls(['remove']);
const removes = (name, elicitation, equals) => call('remove', {}, { name, elicitation, output: { equals } });
const onAsking = (suite) => runSuite({ server: 'server.mjs', judge: false, ...suite }, { files: ASKING });

function statelessHandler() {
  const handler = createMcpHandler(statelessServer);
  return async ({ method, headers }, response, message) => {
    const reply = await handler.fetch(
      new Request('http://127.0.0.1/mcp', { method, headers, body: JSON.stringify(message) }),
    );
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    for await (const chunk of reply.body ?? []) response.write(chunk);
    response.end();
  };
}

const SERVERS = {
  'elicitation/create on stdio': () => ({ files: ASKING, server: 'server.mjs' }),
  'inputRequests on stdio': () => ({ files: STATELESS, server: 'server.mjs' }),
  'elicitation/create on HTTP': async (context) => ({
    server: (await serveHttp(context, sdkHandler(undefined, askingServer))).url,
  }),
  'inputRequests on HTTP': async (context) => ({
    server: { url: (await serveHttp(context, statelessHandler())).url, protocol: '2026-07-28' },
  }),
};

for (const [name, start] of Object.entries(SERVERS)) {
  test(`${name}: each of the evals that run at once on one server gets its own answer`, async (context) => {
    const { server, files } = await start(context);
    const evals = [
      removes('accepts', SURE, 'accept true 1'),
      removes('declines', 'decline', 'decline'),
      removes('cancels', 'cancel', 'cancel'),
      {
        ...removes('{{row.n}} copies', { accept: { sure: false, copies: '{{row.n}}' } }, 'accept false {{row.n}}'),
        rows: ['2', '3', '4', '5'].map((n) => ({ n })),
      },
      { name: 'agent', prompt, elicitation: SURE, expected_tools: ['remove'], output: { equals: 'accept true 1' } },
      call('look'),
      removes('unasked', undefined, 'decline'),
      removes('lacks', 'accept', 'cancel'),
      removes('breaks', { accept: { sure: 'very' } }, 'cancel'),
    ];
    const outcome = await runSuite({ server, judge: false, isolation: 'shared', concurrency: 16, evals }, { files });
    assert.deepEqual(
      statusList(outcome.report),
      [...Array(9).fill('passed'), 'failed', 'errored', 'errored'],
      outcome.stderr,
    );
    assert.deepEqual(failedNames(outcome.evals.unasked), ['elicitation']);
    const [lacks, breaks] = ['lacks', 'breaks'].map((each) => outcome.evals[each].trials[0].fault);
    assert.deepEqual([lacks.blame, breaks.blame], ['suite', 'suite']);
    assert.match(lacks.message, /^The server's form requires `sure`/);
    assert.match(breaks.message, /`sure` is not of type "boolean"/);
  });
}

test('a call that we declined unasked is not one that worked', async () => {
  const { evals, stderr } = await onAsking({
    isolation: 'shared',
    evals: [
      { name: 'expected', prompt, expected_tools: ['remove'] },
      { name: 'in a turn', turns: [{ prompt, expected_tools: ['remove'] }, calls(['look'])] },
      { name: 'only call', prompt, output: { contains: 'decline' } },
      { name: 'beside', prompt: calls(['remove'], ['look']), expected_tools: ['look'] },
      { name: 'asked', prompt, elicitation: 'decline', expected_tools: ['remove'] },
      { ...call('look'), name: 'verify', verify: [{ tool: 'remove' }] },
      { ...call('look'), name: 'setup', setup: [{ tool: 'remove' }] },
    ],
  });
  const statuses = Object.values(evals).map((each) => each.status);
  assert.deepEqual(statuses, ['failed', 'failed', 'failed', 'passed', 'passed', 'failed', 'errored'], stderr);
  for (const name of ['expected', 'in a turn', 'only call', 'verify']) {
    assert.match(failedChecks(evals[name]).at(-1).actual, /mcp-evals declined .* `elicitation`/);
  }
  assert.equal(evals.setup.trials[0].fault.blame, 'suite');
  const resultOf = (name) => evals[name].trials[0].transcripts[0].entries.find(({ type }) => type === 'call').result;
  assert.deepEqual([resultOf('expected').was_declined, resultOf('asked').was_declined], [true, undefined]);
});

test("a server that never asks fails an eval's own `elicitation`, and not the suite's", async () => {
  const own = { name: 'own', prompt: calls(['look']), elicitation: 'decline', expected_tools: ['look'] };
  const afterSetup = { ...own, name: 'after setup', setup: [{ tool: 'remove' }] };
  const { report } = await onAsking({ elicitation: SURE, evals: [own, afterSetup, call('look')] });
  assert.deepEqual(report.evals.map(failedNames), [['elicitation'], ['elicitation'], []]);
});

test("a step takes its own answer or the suite's, and never its eval's", async () => {
  const step = (equals, elicitation) => ({ tool: 'remove', elicitation, output: { equals } });
  const outcome = await onAsking({
    elicitation: SURE,
    before_all: [step('accept true 1')],
    evals: [
      removes('inherits', undefined, 'accept true 1'),
      { ...removes('own', 'decline', 'decline'), setup: [step('accept true 1')], verify: [step('cancel', 'cancel')] },
    ],
  });
  assertExit(outcome, 0);
});

test('a form that may be of either of two calls is laid to neither', async () => {
  const source = `let arrive;
    const both = new Promise((resolve) => (arrive = resolve));
    const asked = both.then(() => ask('elicitation/create', { message: 'Sure?', requestedSchema: { type: 'object' } }));
    let count = 0;
    const wait = async () => (++count === 2 && arrive(), await asked, text('done'));
    serve({ one: wait, two: wait });`;
  const outcome = await runOn({
    source,
    evals: [call('one'), call('two')],
    suite: { isolation: 'shared', concurrency: 2 },
  });
  assert.deepEqual(statusList(outcome.report), ['errored', 'errored']);
  assert.match(outcome.of('one').fault.message, /several calls .* Set `elicitation`/);
});

test("a call that timed out does not get the next eval's answer", async () => {
  const source = `serve({
    stuck: () => never,
    async next() {
      const { result } = await ask('elicitation/create', { message: 'For stuck', requestedSchema: { type: 'object' } });
      return text(result.action);
    },
    ready: () => text('ready'),
  }, { 'notifications/cancelled': () => fs.writeFileSync('gave-up', '') });`;
  const waits = { run: `node -e "setInterval(() => fs.existsSync('gave-up') && process.exit(), 10)"` };
  const next = call(
    'next',
    {},
    { elicitation: 'accept', setup: [{ tool: 'ready' }, { run: 'node -e "setTimeout(() => {}, 1000)"' }, waits] },
  );
  const outcome = await runOn({
    source,
    evals: [call('stuck'), next],
    suite: { isolation: 'shared', concurrency: 2, timeout: 3000 },
  });
  assert.deepEqual(statusList(outcome.report), ['failed', 'errored'], outcome.stderr);
  assert.deepEqual(outcome.of('next').entries.find(({ method }) => method).answer, { action: 'decline' });
});

test('`grade` and `evaluate` in a `run` function take its answer', async () => {
  const source = `import { evaluate, runEvals } from 'mcp-evals';
    export default { server: 'server.mjs', judge: false, evals: [
      { name: 'nested', elicitation: 'cancel', run: () => evaluate(${JSON.stringify(removes('inner', undefined, 'cancel'))}) },
      { name: 'asks', elicitation: 'cancel', run: async (model) => (await runEvals(model, ${JSON.stringify(prompt)}, 'server.mjs')) === 'cancel' },
      { name: 'never asks', elicitation: 'cancel', run: () => evaluate(${JSON.stringify(call('look'))}) },
      { name: 'never asks the agent', elicitation: 'cancel', run: async (model) => Boolean(await runEvals(model, ${JSON.stringify(calls(['look']))}, 'server.mjs')) },
    ] };`;
  const outcome = await withProvider({}, ({ env }) =>
    run({ files: { ...ASKING, 'evals.mjs': source }, args: ['evals.mjs'], env }),
  );
  assert.deepEqual(statusList(outcome.report), ['passed', 'passed', 'failed', 'failed'], outcome.stderr);
});

test('a mistake in `elicitation` is refused with its line', async () => {
  for (const [written, message] of [
    ['yes', /:5: `elicitation` takes `accept` or `decline` or `cancel` or a map/],
    ['{ sure: true }', /:5: unknown key `sure`\. `elicitation` takes `accept`/],
    ['{ accept: { id: "{{trail}}" } }', /:5: .*Did you mean `trial`/],
  ]) {
    const suite = `server: server.mjs\nevals:\n  - name: a\n    call: { tool: remove }\n    elicitation: ${written}`;
    const outcome = await run({ files: { ...ASKING, 'evals.yaml': suite }, args: ['evals.yaml'] });
    assertExit(outcome, 2);
    assert.match(outcome.stderr, message);
  }
});

test("an eval's answer must be for a field that is asked, by a tool that the eval expects", async () => {
  const files = {
    'server.mjs': ASKING['server.mjs'].replace(
      'await askingServer()',
      `const server = askingServer();
server.registerTool('wipe', {}, () => ({ content: [{ type: 'text', text: 'Wiped.' }] }));
await server`,
    ),
  };
  const evals = [
    { name: 'sound', prompt, elicitation: SURE, expected_tools: ['remove'] },
    { name: 'slip', prompt, elicitation: { accept: { sure: true, shure: true } }, expected_tools: ['remove'] },
    { name: 'other', prompt: calls(['remove'], ['wipe']), elicitation: 'decline', expected_tools: ['wipe'] },
  ];
  const { report } = await runSuite({ server: 'server.mjs', judge: false, evals }, { files });
  assert.deepEqual(report.evals.map(failedNames), [[], ['elicitation'], ['elicitation']]);
});
