import assert from 'node:assert/strict';
import { test } from 'node:test';

import { runSuite, statuses } from '../support/suites.mjs';

const server = `
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
  import { z } from 'zod';
  const server = new McpServer({ name: 'echo', version: '1' });
  server.registerTool('echo', { inputSchema: { text: z.string(), padding: z.number().default(0) } }, ({ text, padding }) =>
    ({ content: [{ type: 'text', text: 'word '.repeat(padding) + text }] }));
  await server.connect(new StdioServerTransport());`;

const runEvals = (evals) =>
  runSuite({ server: 'server.mjs', isolation: 'shared', judge: false, evals }, { files: { 'server.mjs': server } });
const echo = (name, text, output, padding = 0) => ({ name, call: { tool: 'echo', args: { text, padding } }, output });

test('a pattern finds what it finds in JavaScript', async () => {
  const patterns = [/\b12\b/, /\B2/, /^\w+$/, /^\W+$/, /^\d+$/, /^\D+$/, /^[\w-.]+$/, /^[^\W\d]+$/, /\\d/, /[a]\b/];
  const texts = ['在庫は12個です', '１２', '12', 'a12', 'é', 'aé', 'a-b.c', '\\d'];
  const cases = patterns.flatMap((pattern) => texts.map((text) => ({ name: `${pattern} ${text}`, pattern, text })));
  const { report } = await runEvals(
    cases.map(({ name, pattern, text }) => echo(name, text, { matches: pattern.source })),
  );
  const expected = cases.map(({ name, pattern, text }) => [name, pattern.test(text) ? 'passed' : 'failed']);
  assert.deepEqual(statuses(report), Object.fromEntries(expected));
});

test('a line may end in CRLF', async () => {
  const { report } = await runEvals([echo('a', 'a\r\nb', { matches: '(?m)^a$' })]);
  assert.deepEqual(statuses(report), { a: 'passed' });
});

test('`{}` in `json` means empty', async () => {
  const { report } = await runEvals([
    echo('empty', '{"errors":{},"n":1}', { json: { errors: {} } }),
    echo('full', '{"errors":{"id":"unknown"}}', { json: { errors: {} } }),
    echo('full in a list', '[{"id":1}]', { json: [{}] }),
  ]);
  assert.deepEqual(statuses(report), { empty: 'passed', full: 'failed', 'full in a list': 'failed' });
});

test('a boundary is found in a forbidden call, and at the end of a long result', async () => {
  const forbidden_tools = [{ name: 'echo', args: { text: { matches: '\\bprod\\b' } } }];
  const { report } = await runEvals([
    { name: 'forbidden', prompt: 'call echo {"text":"prodのデータ"}', forbidden_tools },
    echo('long', '12', { matches: '\\b12\\b' }, 200_000),
  ]);
  assert.deepEqual(statuses(report), { forbidden: 'failed', long: 'passed' });
});
