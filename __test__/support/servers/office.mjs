// A server on the official SDK with 40 tools, such as get_invoice and delete_invoice. With HIDDEN, they are behind a
// search and a dispatcher. It notes each start and each call in the file that LOG names. FAULT plants a flaw.

import { appendFileSync } from 'node:fs';

import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const { HIDDEN, LOG, FAULT } = process.env;
const note = (line) => LOG && appendFileSync(LOG, `${line}\n`);
const object = (properties, required) => ({ type: 'object', properties, required });
const text = (words, more) => ({ content: [{ type: 'text', text: words }], ...more });

const NOUNS = ['invoice', 'order', 'ticket', 'contact', 'project', 'report', 'meeting', 'expense', 'contract', 'asset'];
const VERBS = { get: 'Shows', archive: 'Puts away', copy: 'Duplicates', delete: 'Removes' };
let tools = NOUNS.flatMap((noun) =>
  Object.entries(VERBS).map(([verb, does]) => ({
    name: `${verb}_${noun}`,
    description: `${does} one ${noun}.`,
    inputSchema: object({ id: { type: 'integer', description: 'Its number' } }, ['id']),
    annotations: { readOnlyHint: verb === 'get' },
  })),
);
if (FAULT === 'vague') for (const tool of tools) tool.description = tool.description.replace('Puts away', 'Handles');
if (FAULT === 'flaws') {
  tools[0].description = '';
  tools[1].inputSchema.required.push('reason');
  tools[2].inputSchema.properties.id = { type: 'string' };
  tools = tools.filter(({ name }) => name !== 'delete_asset');
}

const front = [
  {
    name: 'search_tools',
    description: 'Finds tools by a word.',
    inputSchema: object({ query: { type: 'string', description: 'A word' } }, ['query']),
  },
  {
    name: 'execute_tool',
    description: 'Runs a tool that a search found.',
    inputSchema: object({ name: { type: 'string' }, arguments: { type: 'object' } }, ['name']),
  },
];

if (HIDDEN === 'twice') front.push({ ...front[1], name: 'execute_read', annotations: { readOnlyHint: true } });

function search(query) {
  const found = tools.filter(({ name }) => name.includes(query));
  if (HIDDEN === 'paged') return text(JSON.stringify({ tools: found.slice(0, 9), nextCursor: '9' }));
  if (HIDDEN === 'names') return text(found.map(({ name }) => name).join());
  if (HIDDEN === 'prose') return text(found.map(({ name, description }) => `${name}: ${description}`).join('\n'));
  return text(JSON.stringify({ tools: found }, null, 2), { structuredContent: { tools: found } });
}

function run(name, { id } = {}) {
  note(name);
  if (FAULT === 'errors' || !tools.some((tool) => tool.name === name)) return text('It failed.', { isError: true });
  return text(`${name} did ${id}.`);
}

const server = new Server({ name: 'office', version: '1' }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: HIDDEN ? front : tools }));
server.setRequestHandler(CallToolRequestSchema, ({ params: { name, arguments: given } }) => {
  if (!HIDDEN) return run(name, given);
  if (name === 'search_tools') return search(given.query);
  if (given.name === 'list' || (name === 'execute_tool' && !given.name)) return search('');
  return name.startsWith('execute_') ? run(given.name, given.arguments) : text('No such tool.', { isError: true });
});
note('start');
await server.connect(new StdioServerTransport());
