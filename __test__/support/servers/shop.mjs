// A small server on the official SDK. It keeps state in memory, and fails on request.

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const server = new McpServer({ name: 'shop', version: '1.0.0' }, { instructions: 'Use the tools of the shop.' });
const memory = new Map();

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
const tool = (name, description, inputSchema, handler) =>
  server.registerTool(name, { description, inputSchema }, handler);

tool('add', 'Adds two numbers.', { a: z.number(), b: z.number() }, ({ a, b }) => text(a + b));
tool('echo', 'Repeats the text.', { text: z.string() }, (args) => text(args.text));
tool('remember', 'Stores a value under a key.', { key: z.string(), value: z.string() }, ({ key, value }) => {
  memory.set(key, value);
  return text('remembered');
});
tool('recall', 'Gives the value stored under a key.', { key: z.string() }, ({ key }) =>
  text(memory.get(key) ?? 'nothing'),
);
tool('env', 'Reads an environment variable.', { name: z.string() }, ({ name }) => text(process.env[name] ?? 'unset'));
tool('pid', 'Gives the id of the server process.', {}, () => text(process.pid));
tool('fail', 'Returns an error result.', {}, () => ({ ...text('the shop is closed'), isError: true }));
tool('crash', 'Exits in the middle of the call.', {}, () => {
  console.error('the shop crashed');
  process.exit(7);
});
tool('hang', 'Never replies.', {}, () => new Promise(() => {}));

server.registerResource('hours', 'shop://hours', { description: 'Opening hours.' }, (uri) => ({
  contents: [{ uri: uri.href, text: 'Open from 9 to 5.' }],
}));
server.registerPrompt('greet', { description: 'Greets a customer.', argsSchema: { name: z.string() } }, ({ name }) => ({
  messages: [{ role: 'user', content: { type: 'text', text: `Say hello to ${name}.` } }],
}));

await server.connect(new StdioServerTransport());
