// Evals of tool choice alone: one model call each, and no tool runs. No tool is given an option.

import { copyFileSync } from 'node:fs';
import { join } from 'node:path';

import { installMcpjam } from './contestants.mjs';
import { figures, measure, median, printTable } from './measure.mjs';
import { TOOL } from './model.mjs';
import { cli, home, program, tsx, write } from './scratch.mjs';
import { prompts, yamlSuite } from './suites.mjs';

const server = join(home, 'server.ts');
/** As many as mcp-evals has at once. */
const FLOOR_WIDTH = 32;
const ROWS = [
  { evals: 20, delay: 1000 },
  { evals: 200, delay: 1000 },
  { evals: 10_000, delay: 0 },
];

const choiceSuite = (evals) => `execute: none\n${yamlSuite(evals, { extra: [`expected_tools: [${TOOL}]`] })}`;

const CONTESTANTS = {
  mcpjam: {
    title: '@mcpjam/sdk 1.14',
    command(evals) {
      const { cwd, env } = installMcpjam();
      copyFileSync(program('mcpjam-choice.mjs'), join(cwd, 'mcpjam-choice.mjs'));
      return { cwd, env, args: ['mcpjam-choice.mjs', tsx, server, evals, TOOL] };
    },
  },
  floor: {
    title: 'Floor',
    command: (evals) => ({ cwd: home, args: [program('floor.mjs'), 'server.js', evals, FLOOR_WIDTH, 'choice'] }),
  },
  yaml: {
    title: 'Ours, YAML',
    command: (evals) => ({ cwd: home, args: [cli, write(home, 'evals.yaml', choiceSuite(evals)), server] }),
  },
  github: {
    title: 'Ours, `--github`',
    command: (evals) => ({
      cwd: home,
      args: [cli, write(home, 'evals.yaml', choiceSuite(evals)), server, '--github', '--report', 'run.json'],
      env: { GITHUB_STEP_SUMMARY: write(home, 'summary.md', ''), GITHUB_OUTPUT: write(home, 'outputs.txt', '') },
    }),
  },
  api: {
    title: 'Ours, `runAllEvals`',
    command(evals) {
      const all = prompts(evals).map((prompt, at) => ({ name: `stock ${at}`, prompt, expected_tools: [TOOL] }));
      const source = `import { runAllEvals } from 'mcp-evals';
const results = await runAllEvals(${JSON.stringify({ model: 'openai/scripted', execute: 'none', evals: all })}, ${JSON.stringify(server)});
process.exitCode = [...results.values()].every(({ status }) => status === 'passed') ? 0 : 1;`;
      return { cwd: home, args: [write(home, 'choices.mjs', source)] };
    },
  },
};

export async function compareChoices({ rows, tools, repeats, scaled }) {
  const names = Object.keys(CONTESTANTS).filter((name) => tools?.includes(name) ?? true);
  const once = (name, evals, delay) =>
    measure({ ...CONTESTANTS[name].command(evals), expected: { calls: evals, answers: 0, verdicts: 0 } }, { delay });
  for (const name of names) await once(name, 1, 0);

  const table = [];
  for (const { evals, delay } of ROWS.filter((_, at) => rows?.includes(String(at + 1)) ?? true)) {
    const samples = names.map(() => []);
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (const [at, name] of names.entries()) samples[at].push(await once(name, scaled(evals), delay));
    }
    const title = `${scaled(evals).toLocaleString('en')} evals, ${delay ? `${delay} ms a call` : 'instant model'}`;
    table.push([title, ...samples.map((each) => figures(median(each)))]);
  }
  printTable(['Work', ...names.map((name) => CONTESTANTS[name].title)], table);
}
