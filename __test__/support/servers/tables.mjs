// A server on the official SDK whose tools take nested arguments. They answer with what they were given.

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const server = new McpServer({ name: 'tables', version: '1' });
const text = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });
const annotations = { readOnlyHint: true };

const query = {
  table: z.string(),
  columns: z.array(z.string()).optional(),
  limit: z.number().nullable().optional(),
  dry_run: z.boolean().optional(),
  filter: z.record(z.string(), z.any()).optional(),
};
server.registerTool('query', { description: 'Reads rows.', inputSchema: query, annotations }, (args) =>
  args.table === 'missing' ? { ...text('No such table.'), isError: true } : text(args),
);
server.registerTool('list_tables', { description: 'Names the tables.', annotations }, () => text(['orders']));
server.registerTool('next_page', { description: 'Reads on.', annotations }, () => text([]));
server.registerTool(
  'count',
  { description: 'Counts rows.', inputSchema: { table: z.string() }, outputSchema: { rows: z.number() }, annotations },
  () => ({ ...text({ rows: 3 }), structuredContent: { rows: 3 } }),
);
server.registerTool('drop_table', { description: 'Deletes a table.', inputSchema: { table: z.string() } }, text);
server.registerTool('drop_index', { description: 'Deletes an index.' }, () => text('Dropped.'));

await server.connect(new StdioServerTransport());
