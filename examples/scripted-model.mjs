// A scripted stand-in for a model, on loopback. It knows only the prompts of the example suites, and its judge has no
// opinion: it always gives 5s.

import { startProvider, verdict } from '../__test__/support/provider.mjs';

/** @param {string} prompt */
function callFor(prompt) {
  const item = /\w+ mug|teapot/.exec(prompt)?.[0];
  if (prompt.startsWith('Reserve')) return { name: 'reserve', args: { item, quantity: Number(/\d+/.exec(prompt)) } };
  if (prompt.startsWith('Cancel')) return { name: 'cancel', args: { id: /R-\w+/.exec(prompt)?.[0] } };
  return { name: 'get_stock', args: { item } };
}

/** @param {{ prompt: string, tools: string[], results: string[] }} request */
function agent({ prompt, tools, results }) {
  if (tools.length === 0) return { text: 'I have no way to reach the stockroom.' };
  return results.length === 0 ? { calls: [callFor(prompt)] } : { text: `The stockroom says: ${results[0]}` };
}

/** @param {{ prompt: string }} request */
const judge = (request) => verdict(request, { overall_comments: 'A scripted verdict, not a real opinion.' });

export const startScriptedModel = () => startProvider({ agent, judge });
