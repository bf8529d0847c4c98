// MCP servers on HTTP, in the test's own process and on loopback.

import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';

import { text } from './servers/raw.mjs';
import { listenOnLoopback } from './util.mjs';

/** Serves `handle(request, response, message)` until the test ends. `seen` lists the requests. */
export async function serveHttp(context, handle) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const body = await readText(request);
    const message = body ? JSON.parse(body) : undefined;
    seen.push({ verb: request.method, headers: request.headers, ...message });
    await handle(request, response, message);
  });
  const port = await listenOnLoopback(server);
  context.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${port}/mcp`, seen };
}

/** A server on the official SDK with a counter of its own. */
export function counterServer() {
  let count = 0;
  const server = new McpServer({ name: 'counter', version: '1' });
  server.registerTool('count', {}, () => text(++count));
  server.registerTool('peek', { annotations: { readOnlyHint: true } }, () => text(count));
  server.registerTool('whoami', {}, ({ requestInfo }) => text(requestInfo.headers.authorization.split(' ')[1]));
  server.registerTool('roots', {}, async () => text(JSON.stringify(await server.server.listRoots())));
  return server;
}

/** Streamable HTTP, with a counter for each session. */
export function sdkHandler(options = { sessionIdGenerator: randomUUID }, newServer = counterServer) {
  const sessions = new Map();
  return async (request, response, message) => {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        ...options,
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      await newServer().connect(transport);
    }
    await transport.handleRequest(request, response, message);
  };
}

/** The same on HTTP+SSE. `streams` holds the transport of each stream that is open. */
export function legacyHandler() {
  const streams = new Map();
  const handle = async (request, response, message) => {
    if (request.method === 'GET') {
      const transport = new SSEServerTransport('/messages', response);
      streams.set(transport.sessionId, transport);
      response.on('close', () => streams.delete(transport.sessionId));
      return counterServer().connect(transport);
    }
    const transport = streams.get(request.url.split('sessionId=')[1]);
    return transport ? transport.handlePostMessage(request, response, message) : response.writeHead(404).end();
  };
  return Object.assign(handle, { streams });
}
