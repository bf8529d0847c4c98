// Runs the example suite, then breaks the server and runs it again. Further arguments go to the second run.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'dotenv';
import { startScriptedModel } from './scripted-model.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const OUTPUT = 'examples/output';

async function chooseModel() {
  const keys = { ...(existsSync('.env') && parse(readFileSync('.env'))), ...process.env };
  if (keys.OPENAI_API_KEY) return { notice: 'Using the default model, with your OPENAI_API_KEY.', args: [] };
  if (keys.ANTHROPIC_API_KEY) {
    return { notice: 'Using Claude, with your ANTHROPIC_API_KEY.', args: ['--model', 'anthropic/claude-sonnet-5-5'] };
  }
  return {
    notice:
      'No OPENAI_API_KEY or ANTHROPIC_API_KEY is set, so the model is SCRIPTED and its scores mean nothing.\n' +
      'The server, its tool calls and the checks are real.',
    args: ['--model', 'openai/scripted'],
    env: (await startScriptedModel()).env,
  };
}

const model = await chooseModel();

/** @param {string} title @param {string[]} args */
async function mcpEval(title, args) {
  console.log(`\n${title}\n$ mcp-eval ${[...model.args, ...args].join(' ')}\n`);
  const env = { ...process.env, ...model.env };
  const child = spawn(process.execPath, ['src/js/cli.js', ...model.args, ...args], {
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  return (await once(child, 'exit'))[0];
}

console.log(model.notice);
const sound = await mcpEval('1. The server as it is.', ['examples/evals.yaml', '--report', `${OUTPUT}/sound.json`]);
if (sound !== 0) process.exit(sound);

mkdirSync(OUTPUT, { recursive: true });
writeFileSync(`${OUTPUT}/server.ts`, readFileSync('examples/server.ts', 'utf8').replace('left - quantity', 'left - 1'));
const broken = await mcpEval('2. A copy with a bug: `reserve` takes 1 off the shelf, whatever the quantity.', [
  'examples/evals.yaml',
  `${OUTPUT}/server.ts`,
  '--baseline',
  `${OUTPUT}/sound.json`,
  '--report',
  `${OUTPUT}/report.html`,
  ...process.argv.slice(2),
]);
if (broken !== 1) {
  console.error(`\nThe second run should have failed with exit code 1, but its code was ${broken}.`);
  process.exit(1);
}
console.log(`\nThe checks caught the bug. Open ${OUTPUT}/report.html for the transcripts.`);
