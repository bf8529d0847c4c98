// The floor: the same requests with no library, no checks and no report. floor.mjs SERVER.js EVALS CONCURRENCY

import { spawn } from 'node:child_process';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';

const [serverFile, evals, concurrency] = process.argv.slice(2);

const server = spawn(process.execPath, [serverFile], { stdio: ['pipe', 'pipe', 'inherit'] });
const waiting = [];
createInterface({ input: server.stdout }).on('line', (line) => {
  const { id, result } = JSON.parse(line);
  waiting[id](result);
});
const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const askServer = (method, params) => new Promise((resolve) => send({ id: waiting.push(resolve) - 1, method, params }));

const askModel = (body) =>
  new Promise((resolve) => {
    const outgoing = request(`${process.env.OPENAI_BASE_URL}/responses`, { method: 'POST' }, (reply) =>
      resolve(json(reply)),
    );
    outgoing.end(JSON.stringify({ model: 'scripted', ...body }));
  }).then((reply) => reply.output[0]);

await askServer('initialize', {
  protocolVersion: '2025-06-18',
  capabilities: {},
  clientInfo: { name: 'floor', version: '1' },
});
send({ method: 'notifications/initialized' });
const tools = (await askServer('tools/list')).tools.map(({ name, description, inputSchema: parameters }) => {
  return { type: 'function', name, description, parameters };
});

let started = 0;
async function work() {
  while (started++ < Number(evals)) {
    const input = [{ role: 'user', content: `How many mugs of kind ${started} are in stock?` }];
    const call = await askModel({ input, tools });
    const result = await askServer('tools/call', { name: call.name, arguments: JSON.parse(call.arguments) });
    input.push(call, { type: 'function_call_output', call_id: call.call_id, output: result.content[0].text });
    const answer = await askModel({ input, tools });
    await askModel({ input: [{ role: 'user', content: `Score this: ${JSON.stringify([...input, answer])}` }] });
  }
}
await Promise.all(Array.from({ length: Number(concurrency) }, work));
server.kill();
