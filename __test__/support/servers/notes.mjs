// Notes in notes.json, on the official SDK. The variable FAULT breaks it in one way, and calls.log lists its calls.

import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const fault = process.env.FAULT;
const server = new McpServer({ name: 'notes', version: '1.0.0' });

function tool(name, readOnlyHint, answer) {
  const inputSchema = { title: z.string().optional() };
  const annotations = process.env.UNMARKED ? {} : { readOnlyHint };
  server.registerTool(name, { description: name, inputSchema, annotations }, ({ title }) => {
    appendFileSync('calls.log', `${name}\n`);
    const state = existsSync('notes.json') ? JSON.parse(readFileSync('notes.json', 'utf8')) : { notes: [], index: [] };
    const text = answer(state, title);
    if (!readOnlyHint) writeFileSync('notes.json', JSON.stringify(state));
    return { content: [typeof text === 'string' ? { type: 'text', text } : text] };
  });
}

tool('add', false, ({ notes, index }, title) => {
  notes.push(title);
  const isLost = fault === 'loses the first' && readFileSync('calls.log', 'utf8') === 'add\n';
  if (fault !== 'no index' && !isLost) index.push(title);
  return 'added';
});
tool('delete', false, (state) => {
  state.notes = [];
  return 'deleted';
});
tool('reindex', false, (state) => {
  state.index = state.notes;
  return 'indexed';
});
tool('search', true, ({ index }) => JSON.stringify(index));
tool('read', true, ({ notes }) => JSON.stringify(notes));
tool('file', true, () => ({ type: 'resource', resource: { uri: `file:///${fault ?? 'a'}.txt`, text: 'milk' } }));
tool('find', true, (_, title) => {
  if (title.startsWith('no ') || fault === 'dead') throw new Error(`Nothing is called ${title}`);
  if (title.includes("'") && fault === 'brittle') process.exit(1);
  return title.includes("'") && fault === 'picky' ? 'nothing' : 'found';
});
tool('stamp', true, () => `request ${randomUUID()}`);
const ticket = randomUUID();
tool('ticket', true, () => ticket);
tool('redeem', true, (_, title) =>
  title.startsWith(ticket.slice(0, 8)) ? `worth ${fault ? 9 : 10}` : 'unknown ticket',
);
tool('owner', true, (_, title) => `${title} is by ${fault === 'reversed' ? 'adA' : 'Ada'}`);
tool('diff', true, () => (fault === 'reversed' ? 'a.txt\n-new\n+<b>old</b>' : 'a.txt\n-<b>old</b>\n+new'));
tool('count', true, () => {
  const calls = readFileSync('calls.log', 'utf8').split('\n').length;
  if (fault === 'locked' && calls % 5 < 2) throw new Error('database is locked');
  return '3 notes';
});

await server.connect(new StdioServerTransport());
