// Servers whose `remove` asks the user to confirm, on each generation of the official SDK. It returns the answer it got.

import { setTimeout as sleep } from 'node:timers/promises';

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { inputRequired, McpServer as SecondServer } from '@modelcontextprotocol/server';

import { text } from './raw.mjs';

const form = {
  message: 'Sure?',
  requestedSchema: {
    type: 'object',
    properties: { sure: { type: 'boolean' }, copies: { type: 'integer', default: 1 } },
    required: ['sure'],
  },
};
const describe = ({ action, content }) => text(content ? `${action} ${content.sure} ${content.copies}` : action);
/** Calls that are sent together are all under way by then. */
const OVERLAP_MS = 30;

/** It sends `elicitation/create`. */
export function askingServer() {
  const server = new McpServer({ name: 'asking', version: '1' });
  server.registerTool('remove', { description: 'Removes it.' }, async ({ requestId }) => {
    await sleep(OVERLAP_MS);
    return describe(await server.server.elicitInput(form, { relatedRequestId: requestId }));
  });
  server.registerTool('look', { description: 'Looks at it.' }, () => text('there'));
  return server;
}

/** It returns `inputRequests`. */
export function statelessServer() {
  const server = new SecondServer({ name: 'stateless', version: '1' });
  server.registerTool('remove', { description: 'Removes it.' }, async ({ mcpReq }) => {
    await sleep(OVERLAP_MS);
    const answer = mcpReq.inputResponses?.form;
    return answer ? describe(answer) : inputRequired({ inputRequests: { form: inputRequired.elicit(form) } });
  });
  server.registerTool('look', { description: 'Looks at it.' }, () => text('there'));
  return server;
}
