// Made-up saved runs whose trials have first picks.

import { catalog, outcome, saved, trial } from './runs.mjs';

/** An empty name stands for no tool. */
export const pick = (expected, picked = expected) => ({ expected, picked, is_right: expected === picked });
export const wrongArguments = (tool) => ({ ...pick(tool), is_right: false });

export const picking = (...picks) =>
  trial(picks.every((one) => one.is_right) ? 'passed' : 'failed', { calls: [], first_picks: picks });

/** An eval for each pick. */
export const evalsOf = (picks, more) => picks.map((one, at) => outcome(`request ${at}`, [picking(one)], more));

export function runOf(picks) {
  const tools = picks.filter((one) => one.expected).map((one) => [one.expected, 'A tool.']);
  return saved(evalsOf(picks), { servers: [catalog(Object.fromEntries(tools))] });
}

/** Ten picks for each tool and for no tool. Every third tool is taken for the next, up to six times. */
export function picksAmong(tools) {
  const picks = [pick('', tools[0]), ...Array(9).fill(pick(''))];
  for (const [at, tool] of tools.entries()) {
    const wrong = at % 3 === 0 ? Array(1 + ((at / 3) % 6)).fill(pick(tool, tools[(at + 1) % tools.length])) : [];
    if (at % 7 === 1) wrong.push(wrongArguments(tool), wrongArguments(tool));
    if (at % 11 === 2) wrong.push(pick(tool, ''));
    picks.push(...wrong, ...Array(10 - wrong.length).fill(pick(tool)));
  }
  return picks;
}
