// Run from the repository's root: mcp-eval examples/evals.ts examples/server.ts

import { openai } from '@ai-sdk/openai';
import { defineConfig, grade } from 'mcp-evals';

export default defineConfig({
  model: openai('gpt-6-luna'),
  evals: [
    {
      name: 'Stock lookup',
      description: 'Finds how many of an item are left',
      output: { mentions: '12' },
      run: async (model) => JSON.parse(await grade(model, 'How many blue mugs are in stock?')),
    },
    {
      name: 'Sold out',
      prompt: 'How many teapots are in stock?',
      expected_tools: [{ name: 'get_stock', args: { item: 'teapot' } }],
      tool_output: { equals: { item: 'teapot', left: 0 } },
    },
  ],
});
