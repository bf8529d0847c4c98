// `mcp-eval check`: no model, no key and no tool call.

import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, project, root, run, start } from './support/cli.mjs';
import { assertExit, call, isRunning, listFindings, official, raw, runOn, until } from './support/servers.mjs';

const check = (source, ...args) =>
  run({ files: { 'server.mjs': raw(source) }, args: ['check', 'server.mjs', ...args] });
const listing = (tools, more = '') =>
  `serve({}, { 'tools/list': () => (${JSON.stringify({ tools })}), 'tools/call': () => fs.writeFileSync('called', ''), ${more} })`;
const takes = (properties, more) => ({ inputSchema: { type: 'object', properties, ...more } });
const sound = (name, more) => ({
  name,
  description: `Does ${name}.`,
  annotations: { readOnlyHint: true },
  ...takes({}),
  ...more,
});
const described = { type: 'string', description: 'A word.' };
// Start-up time depends on the machine's load.
const advice = (report) => listFindings(report, 'advice').filter((finding) => !finding.startsWith('slow-start'));

test('a sound server has no finding, and none of its tools is called', async () => {
  const draft7 = takes({ word: described }, { $schema: 'https://json-schema.org/draft-07/schema', required: ['word'] });
  const outcome = await check(listing([sound('search', draft7), sound('count')]));
  assertExit(outcome, 0);
  assert.deepEqual([listFindings(outcome.report, 'error'), advice(outcome.report)], [[], []]);
  const [search, count] = outcome.report.context;
  assert.ok(search.tool === 'search' && search.tokens > count.tokens && count.tokens > 0);
  assert.ok(!existsSync(join(outcome.dir, 'called')));
});

test('what breaks clients is an error, with its place, who rejects it and the fix', async () => {
  const tools = [
    sound('a.b'),
    sound('x'.repeat(65)),
    sound('twice'),
    sound('twice'),
    sound('bare', { inputSchema: undefined }),
    sound('open', { inputSchema: { type: 'object' } }),
    sound('hinted', { annotations: { readOnlyHint: 'true' } }),
    sound('tags', takes({ tags: { type: 'array' } })),
    sound('either', takes({}, { anyOf: [{ required: ['a'] }] })),
    sound('typo', takes({ word: { type: 'strng' } })),
    sound('dangling', takes({ word: { $ref: '#/$defs/missing' } })),
    sound('any', takes({ value: true })),
    sound('odata', takes({ $top: described })),
    sound('link', { outputSchema: { type: 'object', properties: { url: { pattern: '^https\\:\\/\\/' } } } }),
    sound('list', { outputSchema: { type: 'array', items: {} } }),
    ...Array.from({ length: 120 }, (_, number) => sound(`tool_${number}`)),
  ];
  const source = `console.log('hi');
    serve({}, {
      initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: {}, serverInfo: { name: 'broken' } }),
      'tools/list': () => (${JSON.stringify({ tools, nextCursor: 'same' })}),
    })`;
  const outcome = await check(source);
  assertExit(outcome, 1);
  assert.deepEqual(listFindings(outcome.report, 'error'), [
    'broken-paging at tools/list',
    'duplicate-tool at twice',
    'invalid-schema at dangling: inputSchema',
    'invalid-schema at typo: inputSchema',
    'malformed-handshake at initialize: serverInfo.version',
    'malformed-list at hinted: annotations.readOnlyHint',
    'output-schema-compile at link: outputSchema.properties.url',
    'output-schema-type at list: outputSchema',
    'property-name at odata: inputSchema.properties.$top',
    'schema-array-items at tags: inputSchema.properties.tags',
    'schema-boolean-property at any: inputSchema.properties.value',
    'schema-missing at bare: inputSchema',
    'schema-no-properties at open: inputSchema',
    'schema-root-union at either: inputSchema',
    'stdout-noise at stdout',
    'too-many-tools at tools',
    'tool-name at a.b: name',
    `tool-name at ${'x'.repeat(65)}: name`,
    'undeclared-tools at capabilities',
  ]);
  const errors = outcome.report.findings.filter(({ severity }) => severity === 'error');
  assert.ok(errors.every((error) => error.rejected_by.length && error.fix && outcome.stderr.includes(error.id)));
});

test('a JavaScript file that only our loader can start is an error, though it runs', async () => {
  const source = official(`import './util'; tool('a.b', () => text('a'));`);
  const files = {
    'package.json': { type: 'module', main: 'server.js' },
    'util.js': '',
    'server.js': source,
    'typed.ts': source,
  };
  for (const server of ['server.js', '.']) {
    const outcome = await run({ files, args: ['check', server] });
    assertExit(outcome, 1);
    assert.deepEqual(listFindings(outcome.report, 'error'), ['needs-loader at start-up', 'tool-name at a.b: name']);
    assert.match(outcome.report.findings.find(({ id }) => id === 'needs-loader').message, /Cannot find module/);
  }
  const typed = await run({ files, args: ['check', 'typed.ts'] });
  assert.deepEqual(listFindings(typed.report, 'error'), ['tool-name at a.b: name']);
  assertExit(await runOn({ server: 'server.js', files, evals: [call('a.b')] }), 0);
});

test('a handshake or a reply that the official client refuses is an error', async () => {
  const outcome = await check(`serve({}, {
    initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: true }, instructions: null, serverInfo: { name: 'a', version: '1' } }),
    'tools/list': (_, { id }) => (send({ id, result: { tools: [], _meta: null }, error: null }), never),
  })`);
  assert.deepEqual(listFindings(outcome.report, 'error'), [
    'malformed-handshake at initialize: capabilities.tools',
    'malformed-handshake at initialize: instructions',
    'malformed-list at tools/list: _meta',
    'malformed-reply at tools/list',
  ]);
});

test('advice alone exits with 0', async () => {
  const tools = [
    sound('get_user'),
    sound('fetchUser', { description: 'Looks in the directory.' }),
    sound('mute', { description: undefined, annotations: undefined }),
    sound('vague', takes({ q: { type: 'string' } }, { required: ['limit'] })),
    sound('wordy', { description: 'word '.repeat(2000) }),
  ];
  const outcome = await check(`await new Promise((done) => setTimeout(done, 3100)); ${listing(tools)}`);
  assertExit(outcome, 0);
  assert.deepEqual(listFindings(outcome.report), [
    'confusable-tools at fetchUser',
    'large-tool at wordy',
    'no-annotations at mute',
    'no-argument-description at vague',
    'no-description at mute',
    'slow-start at start-up',
    'unknown-required at vague: inputSchema.required',
  ]);
});

test('a server with no tools is not at fault', async () => {
  const outcome = await check(`serve({}, {
    initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { prompts: {} }, serverInfo: { name: 'p', version: '1' } }),
    'tools/list': undefined,
  })`);
  assertExit(outcome, 0);
  assert.deepEqual(advice(outcome.report), ['no-tools at tools']);
});

test('every report format holds the findings, and none holds a secret', async () => {
  const cwd = project({
    'server.mjs': raw(`console.log(process.env.SHOP_TOKEN); serve({ ['a.' + process.env.SHOP_TOKEN]() {} })`),
  });
  const reports = ['json', 'xml', 'md', 'html'].map((extension) => `check.${extension}`);
  const args = ['check', ...reports.flatMap((report) => ['--report', report]), '--', 'node', 'server.mjs'];
  const outcome = await cli(args, { cwd, env: { SHOP_TOKEN: 'secretoftheshop42' } });
  assertExit(outcome, 1);
  for (const text of [outcome.stderr, ...reports.map((report) => readFileSync(join(cwd, report), 'utf8'))]) {
    assert.ok(text.includes('stdout-noise') && !text.includes('secretoftheshop42'), text);
  }
});

test('a server that does not start is incomplete, and a missing one is bad usage', async () => {
  const outcome = await check(`console.error('no database'); process.exit(4)`);
  assertExit(outcome, 3);
  assert.match(outcome.report.stopped.message, /exited with code 4.*\n.*\n.*no database/);
  assertExit(await cli(['check']), 2);
  assertExit(await cli(['check', 'missing.js']), 2);
});

test('an interrupted check leaves no process', { skip: process.platform === 'win32' }, async () => {
  const cwd = project({
    'server.mjs': raw(
      `fs.writeFileSync('new', String(process.pid)); fs.renameSync('new', 'pid'); process.stdin.resume()`,
    ),
  });
  const { child, done } = start(['check', 'server.mjs'], { cwd });
  await until(() => existsSync(join(cwd, 'pid')), 'the server');
  child.kill('SIGINT');
  assertExit(await done, 130);
  assert.ok(!isRunning(readFileSync(join(cwd, 'pid'), 'utf8')));
});

test('the official filesystem server has no error', async () => {
  const outcome = await run({
    args: ['check', join(root, 'node_modules/@modelcontextprotocol/server-filesystem'), '--', '.'],
  });
  assertExit(outcome, 0);
  assert.ok(outcome.report.context.length >= 10);
});
