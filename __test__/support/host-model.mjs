// A scripted model for real MCP hosts, on loopback. It streams, in the four wire formats that they speak. No real model
// is behind it.
//
// A script gets { format, model, prompt, prompts, tools, results, isJudge, text, body, headers } and returns
// { text, isCut }, { calls: [{ name, args }] } or { status, headers, body }. A call's `name` is the server's own; the
// host's prefix is added here.

import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

import { HOST_FORMATS } from './host-formats.mjs';
import { defaultAgent, verdict } from './provider.mjs';
import { listenOnLoopback } from './util.mjs';

/** Hosts wrap a prompt in text of their own, and opencode in quotes. */
const unwrapped = (prompt) =>
  /^".*"$/s.test(prompt.trim()) ? prompt.trim().slice(1, -1).replaceAll('\\"', '"') : prompt;

/** `other` may answer a request that is not for a model. */
export async function startHostModel({ agent, judge, other } = {}) {
  const requests = [];

  async function answer(incoming) {
    const format = Object.keys(HOST_FORMATS).find((name) => HOST_FORMATS[name].path.test(incoming.url));
    if (!format || incoming.method !== 'POST') return other?.(incoming) ?? { status: 404, body: {} };
    const body = await json(incoming);
    const { turns, tools } = HOST_FORMATS[format].read(body);
    const since = turns.slice(turns.findLastIndex((turn) => turn.role === 'user'));
    const results = since.filter((turn) => turn.role === 'tool').map((turn) => turn.text);
    const text = JSON.stringify(body);
    const request = {
      format,
      model: body.model ?? /models\/([^:]+)/.exec(incoming.url)?.[1],
      prompt: unwrapped(since[0]?.text ?? ''),
      prompts: turns.filter((turn) => turn.role === 'user').map((turn) => turn.text),
      tools,
      results,
      step: results.length,
      isJudge: text.includes('You are the judge'),
      text,
      body,
      headers: incoming.headers,
    };
    const id = requests.push(request);
    const [script, fallback] = request.isJudge ? [judge, verdict] : [agent, defaultAgent];
    const said = (await script?.(request)) ?? fallback(request);
    if (said.status) return said;
    const calls = (said.calls ?? []).map(({ name, args = {} }, at) => ({
      id: `call_${id}_${at}`,
      name,
      args: typeof args === 'string' ? JSON.parse(args) : args,
    }));
    return { events: HOST_FORMATS[format].write({ id, text: said.text, calls, isCut: said.isCut }, request) };
  }

  const server = createServer(async (incoming, outgoing) => {
    const failed = (error) => ({ status: 400, body: { error: { message: `The script failed: ${error.stack}` } } });
    const { status, headers, body = {}, events } = await answer(incoming).catch(failed);
    if (!events)
      return outgoing.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
    outgoing.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of events) {
      const name = event.type ? `event: ${event.type}\n` : '';
      outgoing.write(`${name}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
    }
    outgoing.end();
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  const close = () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections());
  return { url, requests, close };
}
