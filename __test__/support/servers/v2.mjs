// A server on version 2 of the official SDK, which speaks protocol 2026-07-28.

import { acceptedContent, fromJsonSchema, inputRequired, McpServer } from '@modelcontextprotocol/server';

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
const takes = (properties) => ({ inputSchema: fromJsonSchema({ type: 'object', properties }) });

export function createServer() {
  const server = new McpServer({ name: 'second', version: '2.0.0' }, { instructions: 'Be exact.' });
  server.registerTool('add', takes({ a: { type: 'number' }, b: { type: 'number' } }), ({ a, b }) => text(a + b));
  server.registerTool('route', takes({ region: { type: 'string', 'x-mcp-header': 'Region' } }), ({ region }) =>
    text(region),
  );
  server.registerTool('colour', takes({}), (_, context) => {
    const form = acceptedContent(context.mcpReq.inputResponses, 'form');
    const requestedSchema = { type: 'object', properties: { colour: { type: 'string', default: 'blue' } } };
    return form
      ? text(form.colour)
      : inputRequired({ inputRequests: { form: inputRequired.elicit({ message: 'Which?', requestedSchema }) } });
  });
  server.registerTool('stall', takes({}), () => inputRequired({ requestState: 'again' }));
  server.registerTool('unlock', takes({}), () => {
    server.registerTool('unlocked', takes({}), () => text('open'));
    return text('done');
  });
  return server;
}
