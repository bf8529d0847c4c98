// The same evals in each form: two agent calls, one tool call and one judge call each.

export const prompts = (count) => Array.from({ length: count }, (_, at) => `How many mugs of kind ${at} are in stock?`);

/** `extra` holds further lines for each eval. */
export function yamlSuite(count, { model = 'openai/scripted', extra = [] } = {}) {
  const evals = prompts(count).map((prompt, at) =>
    [`  - name: stock ${at}`, `prompt: ${prompt}`, ...extra].join('\n    '),
  );
  return `model: ${model}\nevals:\n${evals.join('\n')}\n`;
}

/** The 2.x shape. The base URL is spelled out, since the @ai-sdk/openai of 2.0.1 ignores the variable. */
export const gradeSuite = (count) => `import { createOpenAI } from '@ai-sdk/openai';
import { EvalConfig, EvalFunction, grade } from 'mcp-evals';

const openai = createOpenAI({ baseURL: process.env.OPENAI_BASE_URL });
const evals: EvalFunction[] = Array.from({ length: ${count} }, (_, at) => ({
  name: \`stock \${at}\`,
  description: 'Counts mugs',
  run: async () => JSON.parse(await grade(openai('scripted'), \`How many mugs of kind \${at} are in stock?\`)),
}));
const config: EvalConfig = { model: openai('scripted'), evals };
export default config;
`;
