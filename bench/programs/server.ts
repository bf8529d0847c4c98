// The server under test: 12 tools (or BENCH_TOOLS) on the official SDK.
// `--http` serves on loopback.

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const tools = Number(process.env.BENCH_TOOLS ?? 12);
const filler = 'A line of filler text.\n'.repeat(Number(process.env.BENCH_RESULT_BYTES ?? 0) / 23);

function createServer(): McpServer {
  const server = new McpServer({ name: 'warehouse', version: '1.0.0' });
  for (let shelf = 0; shelf < tools; shelf++) {
    server.registerTool(
      `count_shelf_${shelf}`,
      {
        description: `Counts the items of one kind that are in stock on shelf ${shelf} of the warehouse.`,
        inputSchema: {
          item: z.string().describe('The name of the item.'),
          colour: z.enum(['red', 'green', 'blue']).optional().describe('Counts only this colour.'),
        },
      },
      ({ item }: { item: string }) => ({
        content: [{ type: 'text' as const, text: `In stock: 42 of ${item}.${filler}` }],
      }),
    );
  }
  return server;
}

if (process.argv.includes('--http')) {
  const { createServer: createHttpServer } = await import('node:http');
  const { StreamableHTTPServerTransport } = await import('@modelcontextprotocol/sdk/server/streamableHttp.js');
  const sessions = new Map<unknown, InstanceType<typeof StreamableHTTPServerTransport>>();
  const http = createHttpServer(async (request, response) => {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      const id = crypto.randomUUID();
      sessions.set(id, (transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => id })));
      await createServer().connect(transport);
    }
    await transport.handleRequest(request, response);
  }).listen(0, '127.0.0.1', () => console.log((http.address() as { port: number }).port));
} else {
  await createServer().connect(new StdioServerTransport());
}
