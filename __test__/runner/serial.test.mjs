// With no `concurrency`, nothing that overlaps changes a result.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { calls, GET_STOCK, runOnStore, runSuite, statusList } from '../support/suites.mjs';

/** Its one tool is read-only. It counts calls in a file, and says so in words if another process of it is running. */
const READER = `import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
  const isLocked = existsSync('lock');
  writeFileSync('lock', '');
  process.on('exit', () => rmSync('lock', { force: true }));
  const server = new McpServer({ name: 'reader', version: '1' });
  server.registerTool('look', { description: 'Looks.', annotations: { readOnlyHint: true } }, () => {
    appendFileSync('calls', '.');
    if (readFileSync('calls').length === 2) process.exit(1);
    return { content: [{ type: 'text', text: isLocked ? 'locked' : 'found' }] };
  });
  await server.connect(new StdioServerTransport());`;

test('evals on read-only tools run one at a time, and a single crash among them stands', async () => {
  const evals = [...'abcde'].map((name) => ({ name, prompt: calls(['look']), output: { equals: 'found' } }));
  const { code, report } = await runSuite({ server: 'reader.mjs', evals }, { files: { 'reader.mjs': READER } });
  assert.equal(code, 1);
  assert.deepEqual(statusList(report), ['passed', 'failed', 'passed', 'passed', 'passed']);
});

test('an eval with a time limit has the model to itself', async () => {
  const active = new Set();
  const crowded = [];
  async function watch(request) {
    active.add(request);
    const isTimed = [...active].some(({ prompt, isJudge }) => !isJudge && prompt.includes('Timed.'));
    if (isTimed && active.size > 1) crowded.push(request.prompt);
    await sleep(50);
    active.delete(request);
  }
  const timed = { prompt: `Timed.\n${GET_STOCK}`, limits: { seconds: 600 } };
  const evals = [...'abcdef'].map((name, at) => ({ name, ...(at % 2 ? timed : { prompt: GET_STOCK }) }));
  assert.equal((await runOnStore('none', evals, { agent: watch, judge: watch })).code, 0);
  assert.deepEqual(crowded, []);
});
