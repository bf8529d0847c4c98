// `mcp-eval check`: no model, no key and no tool call.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, project, publishedServer, run, serverFile, start } from '../support/cli.mjs';
import { read, waitForFile } from '../support/files.mjs';
import { reportArgs } from '../support/reports.mjs';
import { onUnix } from '../support/requirements.mjs';
import {
  assertExit,
  call,
  findingsOf,
  isRunning,
  listFindings,
  official,
  raw,
  runCheck,
  runOn,
} from '../support/servers.mjs';

const serverListing = (tools, more = '') =>
  `serve({}, { 'tools/list': () => (${JSON.stringify({ tools })}), 'tools/call': () => fs.writeFileSync('called', ''), ${more} })`;
const withArguments = (properties, more) => ({ inputSchema: { type: 'object', properties, ...more } });
const describedTool = (name, more) => ({
  name,
  description: `Does ${name}.`,
  annotations: { title: name, readOnlyHint: true, destructiveHint: false, openWorldHint: false },
  ...withArguments({}),
  ...more,
});
const describedString = { type: 'string', description: 'A word.' };
// Start-up time depends on the machine's load.
const advice = (report) => listFindings(report, 'advice').filter((finding) => !finding.startsWith('slow-start'));

test('a sound server has no finding, and none of its tools is called', async () => {
  const draft7 = withArguments(
    { word: describedString },
    { $schema: 'https://json-schema.org/draft-07/schema', required: ['word'] },
  );
  const outcome = await runCheck(serverListing([describedTool('search', draft7), describedTool('count')]));
  assertExit(outcome, 0);
  assert.deepEqual(listFindings(outcome.report, 'error'), []);
  assert.deepEqual(advice(outcome.report), []);
  const [search, count] = outcome.report.context;
  assert.equal(search.tool, 'search');
  assert.ok(search.tokens > count.tokens);
  assert.ok(count.tokens > 0);
  assert.ok(!existsSync(join(outcome.dir, 'called')));
});

test('what breaks clients is an error, with its place, who rejects it and the fix', async () => {
  const tools = [
    describedTool('a.b'),
    describedTool('x'.repeat(65)),
    describedTool('twice'),
    describedTool('twice'),
    describedTool('bare', { inputSchema: undefined }),
    describedTool('open', { inputSchema: { type: 'object' } }),
    describedTool('hinted', { annotations: { readOnlyHint: 'true' } }),
    describedTool('tags', withArguments({ tags: { type: 'array' } })),
    describedTool('either', withArguments({}, { anyOf: [{ required: ['a'] }] })),
    describedTool('typo', withArguments({ word: { type: 'strng' } })),
    describedTool('dangling', withArguments({ word: { $ref: '#/$defs/missing' } })),
    describedTool('any', withArguments({ value: true })),
    describedTool('odata', withArguments({ $top: describedString })),
    describedTool('link', { outputSchema: { type: 'object', properties: { url: { pattern: '^https\\:\\/\\/' } } } }),
    describedTool('list', { outputSchema: { type: 'array', items: {} } }),
    ...Array.from({ length: 120 }, (_, number) => describedTool(`tool_${number}`)),
  ];
  const source = `console.log('hi');
    serve({}, {
      initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: {}, serverInfo: { name: 'broken' } }),
      'tools/list': () => (${JSON.stringify({ tools, nextCursor: 'same' })}),
    })`;
  const outcome = await runCheck(source);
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
  const errors = findingsOf(outcome.report, 'error');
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
  const outcome = await runCheck(`serve({}, {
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
    describedTool('get_user'),
    describedTool('fetchUser', { description: 'Looks in the directory.' }),
    describedTool('mute', { description: undefined, annotations: undefined }),
    describedTool('vague', withArguments({ q: { type: 'string' } }, { required: ['limit'] })),
    describedTool('wordy', { description: 'word '.repeat(2000) }),
  ];
  const outcome = await runCheck(`await new Promise((done) => setTimeout(done, 3100)); ${serverListing(tools)}`);
  assertExit(outcome, 0);
  assert.deepEqual(listFindings(outcome.report), [
    'chatgpt-directory-annotations at tools',
    'claude-directory-annotations at tools',
    'confusable-tools at fetchUser',
    'host-cuts-description at wordy',
    'large-tool at wordy',
    'no-annotations at mute',
    'no-argument-description at vague',
    'no-description at mute',
    'slow-start at start-up',
    'unknown-required at vague: inputSchema.required',
  ]);
});

test('an argument is described by any part of its schema, or by its name in any language', async () => {
  const described = { type: 'string', description: 'An id.' };
  const properties = {
    optional: { anyOf: [{ anyOf: [{ not: {} }, described] }, { type: 'null' }] },
    wrapped: { allOf: [{ enum: ['a', 'b'] }] },
    list: { type: 'array', items: described },
    record: { type: 'object', properties: { id: described } },
    user_id: { type: 'string' },
    'page-size': { type: 'integer' },
    user: { anyOf: [{ type: 'string' }, { type: 'null' }] },
  };
  const description = '指定されたuser_idの注文をpage-size件返します。';
  const { report } = await runCheck(
    serverListing([describedTool('orders', { ...withArguments(properties), description })]),
  );
  assert.equal(report.findings.find(({ id }) => id === 'no-argument-description').message, 'Nothing describes user.');
});

test('advises on descriptions that repeat the name, and on what the directories require', async () => {
  const method = (...values) => withArguments({ method: { enum: values } });
  const writes = { title: 'Writes', readOnlyHint: false, destructiveHint: true, openWorldHint: true };
  const tools = [
    describedTool('list_orders', { description: 'Lists the orders.' }),
    describedTool('titled', { title: 'Titled', annotations: { readOnlyHint: true } }),
    describedTool('unsure', { annotations: { ...writes, destructiveHint: undefined } }),
    describedTool('request', { annotations: writes, ...method('GET', 'DELETE') }),
    describedTool('send', { annotations: writes, ...method('PUT', 'POST') }),
    describedTool('bossy', { description: 'Gives the rules. You MUST call this first.' }),
  ];
  const outcome = await run({ files: { 'tools.json': tools }, args: ['check', serverFile('listed.mjs')] });
  assertExit(outcome, 0);
  assert.deepEqual(advice(outcome.report), [
    'chatgpt-directory-annotations at tools',
    'claude-directory-annotations at tools',
    'claude-directory-orders at bossy',
    'claude-directory-read-write at request',
    'description-repeats-name at list_orders',
  ]);
  const [chatgpt, claude] = outcome.report.findings;
  assert.match(chatgpt.message, /destructiveHint \(missing in titled, unsure\); openWorldHint \(missing in titled\)/);
  assert.match(claude.message, /annotations\.title \(missing in titled\); .*destructiveHint \(missing in unsure\)/);
  assert.match(claude.fix, /own title/);
});

test('a server with no tools is not at fault', async () => {
  const outcome = await runCheck(`serve({}, {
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
  const args = ['check', ...reportArgs(reports), '--', 'node', 'server.mjs'];
  const outcome = await cli(args, { cwd, env: { SHOP_TOKEN: 'secretoftheshop42' } });
  assertExit(outcome, 1);
  for (const text of [outcome.stderr, ...reports.map((report) => read(cwd, report))]) {
    assert.ok(text.includes('stdout-noise'), text);
    assert.ok(!text.includes('secretoftheshop42'), text);
  }
});

test('a server that does not start is incomplete, and a missing one is bad usage', async () => {
  const outcome = await runCheck(`console.error('no database'); process.exit(4)`);
  assertExit(outcome, 3);
  assert.match(outcome.report.stopped.message, /exited with code 4.*\n.*\n.*no database/);
  assertExit(await cli(['check']), 2);
  assertExit(await cli(['check', 'missing.js']), 2);
});

test('an interrupted check leaves no process', onUnix, async () => {
  const cwd = project({
    'server.mjs': raw(
      `fs.writeFileSync('new', String(process.pid)); fs.renameSync('new', 'pid'); process.stdin.resume()`,
    ),
  });
  const { child, done } = start(['check', 'server.mjs'], { cwd });
  await waitForFile(cwd, 'pid');
  child.kill('SIGINT');
  assertExit(await done, 130);
  assert.ok(!isRunning(read(cwd, 'pid')));
});

test('the official filesystem server has no error', async () => {
  const outcome = await run({ args: ['check', publishedServer('filesystem'), '--', '.'] });
  assertExit(outcome, 0);
  assert.ok(outcome.report.context.length >= 10);
});
