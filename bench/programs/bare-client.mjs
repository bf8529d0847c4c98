// What both floors share: the least that an MCP client can be. Their arguments are SERVER.js EVALS CONCURRENCY.

import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const [serverFile, evals, concurrency] = process.argv.slice(2);

const server = spawn(process.execPath, [serverFile], { stdio: ['pipe', 'pipe', 'inherit'] });
const waiting = [];
createInterface({ input: server.stdout }).on('line', (line) => {
  const { id, result } = JSON.parse(line);
  waiting[id](result);
});
const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const askServer = (method, params) => new Promise((resolve) => send({ id: waiting.push(resolve) - 1, method, params }));

await askServer('initialize', {
  protocolVersion: '2025-06-18',
  capabilities: {},
  clientInfo: { name: 'floor', version: '1' },
});
send({ method: 'notifications/initialized' });

export const { tools } = await askServer('tools/list');

export async function callTool(name, json) {
  return (await askServer('tools/call', { name, arguments: JSON.parse(json) })).content[0].text;
}

export async function forEachPrompt(evaluate) {
  let started = 0;
  async function work() {
    while (started++ < Number(evals)) await evaluate(`How many mugs of kind ${started} are in stock?`);
  }
  await Promise.all(Array.from({ length: Number(concurrency) }, work));
  server.kill();
}
