// Measures what each host in target/hosts does to a server, and rewrites the table of their limits.
// Install them first with `node npm/scripts/install-hosts.mjs --latest`. It needs Linux, and no key or network.

import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

import { emptyFolder } from '../__test__/support/cli.mjs';
import { isInstalled, isIsolated, isolated, programOf, runInHost } from '../__test__/support/hosts.mjs';
import { CONSTRAINTS, LONG_NAME, numbered } from './programs/host-probe-text.mjs';

const TABLE = new URL('../src/agent/hosts/limits.json', import.meta.url);
const server = fileURLToPath(new URL('programs/host-probe.mjs', import.meta.url));
const LARGEST_RESULT = 200_000;

if (!isIsolated()) {
  const [command, args, env] = isolated([fileURLToPath(import.meta.url)]);
  process.exit(spawnSync(command, args, { stdio: 'inherit', env: { PATH: process.env.PATH, ...env } }).status ?? 1);
}

/** Has the host make each call that `plan` yields, and sends the plan what the model got back. */
async function converse(host, plan) {
  const steps = plan();
  let step;
  const agent = (request) => {
    // A host may ask again in the same step, as after it has looked a tool up.
    if (step?.number !== request.results.length) {
      step = { number: request.results.length, ...steps.next(request.results.at(-1)) };
    }
    return step.done ? { text: 'Done.' } : { calls: [step.value] };
  };
  const evals = [{ name: 'probe', prompt: 'Go.', max_steps: 100, limits: { calls: 300 } }];
  const { code, stderr, requests } = await runInHost(host, { server, judge: false, evals }, { agent });
  if (code !== 0) throw new Error(`${host} did not finish the probe.\n${stderr}`);
  return { value: step.value, requests };
}

/** How much of a `numbered` text a request holds; null where it has all of it. */
function shownOf(letter, request) {
  const whole = numbered(letter);
  if (request.text.includes(whole)) return null;
  let length = 0;
  while (request.text.includes(whole.slice(0, length + 1))) length += 1;
  return length < 8 ? 0 : length;
}

/** The length of the longest result that the model gets whole. */
function* longestResult(letter) {
  let [whole, cut] = [1000, LARGEST_RESULT];
  while (cut - whole > 1) {
    const length = Math.floor((whole + cut) / 2);
    const result = yield { name: 'sized', args: { letter, length } };
    if (result.includes(letter.repeat(length))) whole = length;
    else cut = length;
  }
  return whole;
}

function* results() {
  const both = yield { name: 'both' };
  const alone = yield { name: 'structured_alone' };
  const figure = yield { name: 'sized', args: { letter: '7', length: 12 } };
  return {
    takes_any_json_text: figure.includes('777777777777') && !/error/i.test(figure),
    shows_text_beside_structured: both.includes('IN-TEXT'),
    shows_structured_beside_text: both.includes('IN-STRUCTURE'),
    shows_structured_alone: alone.includes('IN-STRUCTURE'),
  };
}

function* lookUp(host) {
  // Codex shows a model a tool's definition only when a script asks for it.
  const args =
    host === 'codex'
      ? { $script: 'text(JSON.stringify(ALL_TOOLS.filter((tool) => /described|long_/.test(tool.name))))' }
      : {};
  yield { name: 'described', args };
}

/** The other models of Codex call tools directly, and then get only the structured content of a result. */
function modelsThatUseScripts(env) {
  const listed = execFileSync(programOf('codex'), ['debug', 'models', '--bundled'], {
    env,
    stdio: 'pipe',
    maxBuffer: Infinity,
  });
  return JSON.parse(listed)
    .models.filter((model) => model.tool_mode === 'code_mode_only')
    .map((model) => model.slug);
}

async function measure(host) {
  const { requests } = await converse(host, () => lookUp(host));
  const [first, last] = [requests[0], requests.at(-1)];
  const prefix = /[\w-]*probe[-_]mcp[_-]+(?=described)/.exec(last.text.replaceAll('\\n', ' '))[0];
  const longName = new RegExp(`${prefix}long_[\\w.]*`).exec(last.text)[0];
  const inAscii = (await converse(host, () => longestResult('x'))).value;
  const isWhole = await converse(host, function* () {
    const length = Math.floor(inAscii * 0.75);
    return (yield { name: 'sized', args: { letter: 'é', length } }).includes('é'.repeat(length));
  });
  const env = { HOME: emptyFolder(), PATH: `${dirname(process.execPath)}:/usr/bin:/bin` };
  const version = execFileSync(programOf(host), ['--version'], { encoding: 'utf8', env, stdio: 'pipe' });
  return {
    host,
    version: /\d+\.\d+\.\d+/.exec(version)[0],
    prefix: prefix.replace(/probe[-_]mcp/, 'SERVER'),
    name_chars: longName.endsWith(LONG_NAME) ? null : longName.length,
    description_chars: shownOf('d', last),
    instructions_chars: shownOf('i', first),
    ...(await converse(host, results)).value,
    ...(host === 'codex' && { shows_text_only_to: modelsThatUseScripts(env) }),
    result: { most: inAscii, unit: isWhole.value ? 'characters' : 'bytes' },
    drops: Object.keys(CONSTRAINTS).filter((keyword) => !last.text.includes(CONSTRAINTS[keyword])),
  };
}

const rows = [];
for (const row of JSON.parse(readFileSync(TABLE, 'utf8'))) {
  rows.push(isInstalled(row.host) ? await measure(row.host) : row);
  console.log(isInstalled(row.host) ? JSON.stringify(rows.at(-1)) : `${row.host} is not installed, so its row stays.`);
}
writeFileSync(TABLE, `${JSON.stringify(rows, null, 2)}\n`);
