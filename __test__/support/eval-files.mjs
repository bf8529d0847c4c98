// Eval files that several tests share.

import assert from 'node:assert/strict';

/** The shape that nearly every file written for 2.x has, types imported as values included. */
export const version2File = (openaiPackage = '@ai-sdk/openai') => `import { EvalConfig } from 'mcp-evals';
import { openai } from "${openaiPackage}";
import { grade, EvalFunction } from "mcp-evals";

const sumEval: EvalFunction = {
  name: 'Sum',
  description: 'Adds two numbers',
  run: async () => JSON.parse(await grade(openai("gpt-4"), 'call add {"a":2,"b":3}')),
};
const config: EvalConfig = { model: openai("gpt-4"), evals: [sumEval] };
export default config;
export const evals = [sumEval];
`;

/** What the scripted judge says by default. */
export const SCRIPTED_RESULT = {
  accuracy: 5,
  completeness: 5,
  relevance: 5,
  clarity: 5,
  reasoning: 5,
  overall_comments: 'A scripted verdict.',
};

export const resultsBlock = (name, result) => `\nEvaluation Results:\n\n${name}:\n${JSON.stringify(result, null, 2)}\n`;

/** Asserts exit 0, and that the output ends with the scripted verdict on the eval `Sum`. */
export function assertSumScored({ code, stdout, stderr }) {
  assert.equal(code, 0, stderr);
  assert.ok(stdout.endsWith(resultsBlock('Sum', SCRIPTED_RESULT)), stdout);
}

/** Needs no model. */
export const ADDS = { name: 'adds', call: { tool: 'add', args: { a: 2, b: 3 } }, output: { equals: '5' } };
