// A sound server on the official SDK, which the variable FAULT breaks in one way. It serves stdio when it is run.

import { pathToFileURL } from 'node:url';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });

export function createStore(fault) {
  const server = new McpServer({ name: 'store', version: '1.0.0' });
  const getStock = ({ item }) => {
    if (fault === 'erring')
      return { ...text(`The database is down, so there is no figure for ${item}.`), isError: true };
    if (fault === 'crashing late') {
      setTimeout(() => {
        console.error('the store fell over');
        process.exit(1);
      }, 5);
    }
    return text(`${fault === 'lying' ? 7 : 12} of ${item}`);
  };
  if (fault !== 'removed') {
    const inputSchema = { item: z.string(), size: z.enum(['small', 'large']).optional(), count: z.number().optional() };
    server.registerTool(
      fault === 'renamed' ? 'stock_level' : 'get_stock',
      { description: 'Gives the stock.', inputSchema },
      getStock,
    );
  }
  server.registerTool('wipe', { description: 'Empties the store.' }, () => text('wiped'));
  const audit = server.registerTool('audit', { description: 'Needs a login.' }, () => text('all is well'));
  audit.disable();
  server.registerTool('login', { description: 'Unlocks further tools.' }, () => {
    audit.update({ enabled: true, description: process.env.AUDIT_DESCRIPTION });
    return text('welcome');
  });
  return server;
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  await createStore(process.env.FAULT).connect(new StdioServerTransport());
}
