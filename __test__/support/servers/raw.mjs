// A server with no SDK, for what an SDK would refuse to send.

import { createInterface } from 'node:readline';

export const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
export const tool = (name, more) => ({ name, inputSchema: { type: 'object', properties: {} }, ...more });
export const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
export const never = new Promise(() => {});

const waiting = new Map();

/** Sends a request to the client, and resolves with its whole reply. */
export function ask(method, params) {
  const id = `ask-${waiting.size}`;
  send({ id, method, params });
  return new Promise((resolve) => waiting.set(id, resolve));
}

/**
 * `tools` maps names to `(arguments, request) => result`, and `methods` replaces any method by
 * `(params, request) => result`. What either throws is sent as the error.
 */
export function serve(tools = {}, methods = {}) {
  const handlers = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: 'raw', version: '1' },
    }),
    'tools/list': () => ({ tools: Object.keys(tools).map((name) => tool(name)) }),
    'tools/call': (params, request) => tools[params.name](params.arguments, request),
    ...methods,
  };
  createInterface({ input: process.stdin }).on('line', async (line) => {
    const message = JSON.parse(line);
    const { id, method, params = {} } = message;
    if (!method) return waiting.get(id)(message);
    if (id === undefined) return handlers[method]?.(params);
    if (!handlers[method]) return send({ id, error: { code: -32601, message: 'Method not found' } });
    try {
      send({ id, result: await handlers[method](params, message) });
    } catch (error) {
      send({ id, error });
    }
  });
}
