// Suites on servers/office.mjs, whose log shows what reached it.

import { join } from 'node:path';

import { emptyFolder, serverFile } from './cli.mjs';
import { readIfPresent } from './files.mjs';

export const DISPATCHER = {
  tool: 'execute_tool',
  name: 'name',
  args: 'arguments',
  search: ['search_tools'],
  catalog: { tool: 'search_tools', args: { query: '' } },
};

/** `server` is for a suite, and `log()` gives its starts and the tools that it has run. */
export function office({ env, ...more } = {}) {
  const folder = emptyFolder();
  return {
    server: { path: serverFile('office.mjs'), env: { LOG: join(folder, 'log'), ...env }, ...more },
    log: () => readIfPresent(folder, 'log')?.trim().split('\n') ?? [],
  };
}

export const hiddenOffice = (env, dispatcher) =>
  office({ env: { HIDDEN: 'json', ...env }, dispatcher: { ...DISPATCHER, ...dispatcher } });

export const through = (name, args = { id: 7 }) => ['execute_tool', { name, arguments: args }];

/** An agent for which each line of the prompt is one reply, whose calls are separated by ` + `. */
export function replying({ prompt, step }) {
  const line = prompt.split('\n')[step];
  if (!line?.includes('call ')) return { text: 'Done.' };
  return { calls: [...line.matchAll(/call (\S+) (\S+)/g)].map(([, name, args]) => ({ name, args })) };
}
