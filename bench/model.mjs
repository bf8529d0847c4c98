// A scripted model on loopback that does as little as it can, since it shares the cores with what is measured.
// A request with tools is the agent's: it calls one tool `steps` times, then answers. Any other is the judge's.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export const TOOL = 'count_shelf_0';
const ARGUMENTS = '{"item":"mugs"}';
const TOOL_RESULT = 'In stock: 42';
const SCORES = { accuracy: 5, completeness: 5, relevance: 5, clarity: 5, reasoning: 5 };
// The last three fields are promptfoo's.
const VERDICT = JSON.stringify({ ...SCORES, overall_comments: 'Scripted.', pass: true, score: 1, reason: 'Scripted.' });

/** For each path: the mark of a tool result in a request, and the reply, which is a tool call if there is no text. */
const FORMATS = {
  '/v1/responses': {
    resultMark: '"function_call_output"',
    reply: (id, text) => ({
      id: `resp_${id}`,
      created_at: 1,
      model: 'scripted',
      status: 'completed',
      output: [
        text
          ? {
              type: 'message',
              id: `msg_${id}`,
              role: 'assistant',
              content: [{ type: 'output_text', text, annotations: [] }],
            }
          : { type: 'function_call', id: `fc_${id}`, call_id: `call_${id}`, name: TOOL, arguments: ARGUMENTS },
      ],
      usage: { input_tokens: 100, output_tokens: 20 },
    }),
  },
  '/v1/messages': {
    resultMark: '"tool_result"',
    reply: (id, text) => ({
      id: `msg_${id}`,
      type: 'message',
      role: 'assistant',
      model: 'scripted',
      content: [
        text
          ? { type: 'text', text }
          : { type: 'tool_use', id: `call_${id}`, name: TOOL, input: JSON.parse(ARGUMENTS) },
      ],
      stop_reason: text ? 'end_turn' : 'tool_use',
      usage: { input_tokens: 100, output_tokens: 20 },
    }),
  },
  // Only mcp-evals 2.0.1 comes here, and it always streams.
  '/v1/chat/completions': {
    resultMark: '"tool_call_id"',
    reply(id, text) {
      const call = { index: 0, id: `call_${id}`, type: 'function', function: { name: TOOL, arguments: ARGUMENTS } };
      const choice = {
        index: 0,
        delta: text ? { content: text } : { tool_calls: [call] },
        finish_reason: text ? 'stop' : 'tool_calls',
      };
      return `data: ${JSON.stringify({ id: `chat_${id}`, choices: [choice] })}\n\ndata: [DONE]\n\n`;
    },
  },
};

/**
 * `counts` shows what work was really done: an `answer` is counted only if the server's result came with the request.
 */
export async function startModel({ delay = 0, steps = 1 } = {}) {
  const counts = { calls: 0, answers: 0, verdicts: 0 };
  let lastId = 0;
  const server = createServer(async (request, response) => {
    const body = await readText(request);
    const format = FORMATS[request.url.split('?')[0]];
    if (!format) return response.writeHead(404).end();
    let text;
    if (!body.includes('"tools":[{')) {
      counts.verdicts++;
      text = VERDICT;
    } else if (body.split(format.resultMark).length <= steps) {
      counts.calls++;
    } else {
      const hasResult = body.includes(TOOL_RESULT);
      if (hasResult) counts.answers++;
      text = hasResult ? 'There are 42 mugs.' : 'I could not tell.';
    }
    if (delay) await sleep(delay);
    const reply = format.reply(++lastId, text);
    const isStream = typeof reply === 'string';
    response.setHeader('content-type', isStream ? 'text/event-stream' : 'application/json');
    response.end(isStream ? reply : JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  const key = 'sk-scripted-bench-key';
  const env = {
    OPENAI_BASE_URL: `${origin}/v1`,
    ANTHROPIC_BASE_URL: origin,
    OPENAI_API_KEY: key,
    ANTHROPIC_API_KEY: key,
  };
  return { counts, env, close: () => server.close().closeAllConnections() };
}
