// The floor for an AI SDK model object: the same calls through its `doGenerate`, and nothing else.

import { openai } from '@ai-sdk/openai';

import { callTool, forEachPrompt, tools as listed } from './bare-client.mjs';

const tools = listed.map(({ name, description, inputSchema }) => ({
  type: 'function',
  name,
  description,
  inputSchema,
}));
const user = (text) => ({ role: 'user', content: [{ type: 'text', text }] });

await forEachPrompt(async (question) => {
  const model = openai('scripted');
  const ask = async (options) => (await model.doGenerate(options)).content[0];
  const prompt = [user(question)];
  const call = await ask({ prompt, tools });
  const output = { type: 'text', value: await callTool(call.toolName, call.input) };
  prompt.push(
    { role: 'assistant', content: [{ ...call, input: JSON.parse(call.input) }] },
    { role: 'tool', content: [{ type: 'tool-result', toolCallId: call.toolCallId, toolName: call.toolName, output }] },
  );
  const answer = await ask({ prompt, tools });
  await ask({ prompt: [user(`Score this: ${JSON.stringify([...prompt, answer])}`)] });
});
