// The floor: the same requests with no library, no checks and no report.

import { request } from 'node:http';
import { json } from 'node:stream/consumers';

import { callTool, forEachPrompt, tools as listed } from './bare-client.mjs';

const askModel = (body) =>
  new Promise((resolve) => {
    const outgoing = request(`${process.env.OPENAI_BASE_URL}/responses`, { method: 'POST' }, (reply) =>
      resolve(json(reply)),
    );
    outgoing.end(JSON.stringify({ model: 'scripted', ...body }));
  }).then((reply) => reply.output[0]);

const tools = listed.map(({ name, description, inputSchema: parameters }) => ({
  type: 'function',
  name,
  description,
  parameters,
}));

await forEachPrompt(async (prompt) => {
  const input = [{ role: 'user', content: prompt }];
  const call = await askModel({ input, tools });
  if (process.argv.includes('choice')) return;
  input.push(call, {
    type: 'function_call_output',
    call_id: call.call_id,
    output: await callTool(call.name, call.arguments),
  });
  const answer = await askModel({ input, tools });
  await askModel({ input: [{ role: 'user', content: `Score this: ${JSON.stringify([...input, answer])}` }] });
});
