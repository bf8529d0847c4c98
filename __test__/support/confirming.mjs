// The files of projects whose server is one of servers/confirming.mjs, on stdio.

import { fixture } from './servers.mjs';

export const ASKING = {
  'server.mjs': `import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { askingServer } from '${fixture('confirming.mjs')}';
await askingServer().connect(new StdioServerTransport());`,
};

export const STATELESS = {
  'server.mjs': `import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { statelessServer } from '${fixture('confirming.mjs')}';
serveStdio(statelessServer, { legacy: 'reject' });`,
};
