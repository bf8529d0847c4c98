// Lists the tools in the working directory's tools.json as they are. A call gives the tool's `result`, or else its
// name and arguments.

import { readFileSync } from 'node:fs';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const tools = JSON.parse(readFileSync('tools.json', 'utf8'));
const server = new Server({ name: 'listed', version: '1.0.0' }, { capabilities: { tools: {} } });

server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: tools.map((tool) => ({ inputSchema: { type: 'object', properties: {} }, ...tool, result: undefined })),
}));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  const text = `${params.name} ${JSON.stringify(params.arguments ?? {})}`;
  return tools.find((tool) => tool.name === params.name).result ?? { content: [{ type: 'text', text }] };
});
await server.connect(new StdioServerTransport());
