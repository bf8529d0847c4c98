// Tool choice in @mcpjam/sdk: one model call, and no tool runs.
// mcpjam-choice.mjs TSX SERVER EVALS TOOL

import { EvalTest, HostRunner, MCPClientManager } from '@mcpjam/sdk';

const [tsx, server, evals, tool] = process.argv.slice(2);

const manager = new MCPClientManager();
await manager.connectToServer('warehouse', { command: process.execPath, args: [tsx, server] });
const tools = await manager.getToolsForAiSdk(['warehouse']);
const agent = new HostRunner({ model: 'openai/scripted', apiKey: process.env.OPENAI_API_KEY, tools });

let started = 0;
const test = new EvalTest({
  name: 'stock',
  async test(runner) {
    const answer = await runner.run(`How many mugs of kind ${started++} are in stock?`, { stopAfterToolCall: tool });
    return answer.hasToolCall(tool);
  },
});
await test.run(agent, { iterations: Number(evals) });
await manager.disconnectServer('warehouse');
process.exit(test.accuracy() === 1 ? 0 : 1);
