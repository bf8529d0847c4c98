// Times one whole process against the scripted model, and prints tables.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

import { startModel } from './model.mjs';
import { program } from './scratch.mjs';

const INHERITED = /^(HOME|USERPROFILE|TMPDIR|TEMP|TMP|SYSTEMROOT)$/i;

/**
 * Runs `node ...args` in `cwd`. It throws unless the exit code is `exit` and the model saw the requests in `expected`.
 * @returns {Promise<{ seconds: number, megabytes: number }>}
 */
export async function measure({ cwd, args, env, expected, exit = 0 }, modelOptions) {
  const model = await startModel(modelOptions);
  const [log, peakFile] = [join(cwd, 'output.log'), join(cwd, 'peak.txt')];
  const output = openSync(log, 'w');
  const variables = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))),
    PATH: [join(cwd, 'node_modules/.bin'), dirname(process.execPath), process.env.PATH].join(delimiter),
    BENCH_PEAK_FILE: peakFile,
    DO_NOT_TRACK: '1',
    ...model.env,
    ...env,
  };
  const start = performance.now();
  const child = spawn(process.execPath, ['--require', program('probe.cjs'), ...args], {
    cwd,
    env: variables,
    stdio: ['ignore', output, output],
  });
  const [code] = await once(child, 'exit');
  const seconds = (performance.now() - start) / 1000;
  closeSync(output);
  model.close();

  const seen = JSON.stringify(model.counts);
  assert(code === exit, `${args.join(' ')} ended with code ${code}; see ${log}`);
  assert(!expected || seen === JSON.stringify(expected), `${args.join(' ')} did other work: ${seen}; see ${log}`);
  return { seconds, megabytes: Number(readFileSync(peakFile, 'utf8')) / 1024 };
}

/** The model's counts after this many evals. */
export const workOf = (evals, steps = 1) => ({ calls: evals * steps, answers: evals, verdicts: evals });

/** The median of each figure. */
export function median(samples) {
  const middle = (name) => {
    const sorted = samples.map((sample) => sample[name]).sort((a, b) => a - b);
    return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  };
  return { seconds: middle('seconds'), megabytes: middle('megabytes') };
}

export const figures = ({ seconds, megabytes }) => `${seconds.toFixed(2)} s, ${Math.round(megabytes)} MB`;

/** As Markdown, ready for the docs. */
export function printTable(head, rows) {
  const widths = head.map((_, at) => Math.max(...[head, ...rows].map((row) => row[at].length)));
  const line = (cells) => `| ${cells.map((cell, at) => cell.padEnd(widths[at])).join(' | ')} |`;
  console.log([head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n'), '\n');
}
