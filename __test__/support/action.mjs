// Runs the real steps of action.yml as a GitHub runner would. It knows only the expressions that the file uses, and
// fails on any other. A map stands in for actions/cache.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

import { parse } from 'yaml';

import { emptyFolder, launch, root } from './cli.mjs';
import { PULL, REPOSITORY, TOKEN } from './github.mjs';

export const action = parse(readFileSync(join(root, 'action.yml'), 'utf8'));
export const pullRequest = (from = REPOSITORY) => ({
  pull_request: { number: PULL, head: { repo: { full_name: from } } },
});

function evaluate(expression, contexts) {
  if (expression.includes(' && ')) return expression.split(' && ').every((part) => evaluate(part, contexts));
  const [, path, other] = expression.match(/^([\w.-]+)(?: != '(\w*)')?$/);
  const value = path.split('.').reduce((parent, key) => parent?.[key], contexts) ?? '';
  return other === undefined ? value : value !== other;
}

const fill = (text, contexts) => text.replace(/\$\{\{ (.+?) \}\}/g, (_, expression) => evaluate(expression, contexts));
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object ?? {}).map(([key, value]) => [key, change(value)]));

function readOutputs(path) {
  const outputs = {};
  const lines = readFileSync(path, 'utf8').split('\n').slice(0, -1);
  while (lines.length) {
    const [, name, sign, rest] = lines.shift().match(/^(\w+)(=|<<)(.*)$/);
    outputs[name] =
      sign === '='
        ? rest
        : lines
            .splice(0, lines.indexOf(rest) + 1)
            .slice(0, -1)
            .join('\n');
  }
  return outputs;
}

function useCache(uses, { key, path }, cache) {
  assert.match(uses, /^actions\/cache\/(restore|save)@/);
  if (uses.includes('/save@')) {
    cache.set(key, readFileSync(path));
  } else if (cache.has(key)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, cache.get(key));
    return { 'cache-hit': 'true' };
  }
  return {};
}

/** Runs one job's use of the Action in `workspace`. Gives `{ code, log, outputs, summary }`. */
export async function runAction(
  given,
  { workspace, github, env, event = pullRequest(), checkout = root, cache = new Map() },
) {
  const temp = emptyFolder({ 'event.json': event, 'summary.md': '' });
  const contexts = { github: { token: TOKEN, action_repository: 'owner/mcp-evals' }, steps: {} };
  for (const name of Object.keys(given)) assert.ok(name in action.inputs, `action.yml has no input ${name}`);
  contexts.inputs = { ...mapValues(action.inputs, (input) => fill(input.default ?? '', contexts)), ...given };
  const job = {
    CI: 'true',
    GITHUB_ACTIONS: 'true',
    GITHUB_ACTION_PATH: checkout,
    GITHUB_API_URL: github.url,
    GITHUB_GRAPHQL_URL: `${github.url}/graphql`,
    GITHUB_SERVER_URL: github.url,
    GITHUB_REPOSITORY: REPOSITORY,
    GITHUB_EVENT_PATH: join(temp, 'event.json'),
    GITHUB_OUTPUT: join(temp, 'output'),
    GITHUB_STEP_SUMMARY: join(temp, 'summary.md'),
    GITHUB_WORKSPACE: workspace,
    RUNNER_TEMP: temp,
    ...env,
  };
  let [code, log] = [0, ''];
  for (const step of action.runs.steps) {
    if (code !== 0 || (step.if && !evaluate(step.if, contexts))) continue;
    const filled = (values) => mapValues(values, (value) => fill(value, contexts));
    if (step.uses) {
      contexts.steps[step.id] = { outputs: useCache(step.uses, filled(step.with), cache) };
      continue;
    }
    writeFileSync(job.GITHUB_OUTPUT, '');
    const cwd = resolve(workspace, fill(step['working-directory'] ?? '.', contexts));
    const bash = ['--noprofile', '--norc', '-eo', 'pipefail', '-c', step.run];
    const ended = await launch(step.shell, bash, { cwd, env: { ...job, ...filled(step.env) } });
    [code, log] = [ended.code, log + ended.stderr + ended.stdout];
    contexts.steps[step.id] = { outputs: readOutputs(job.GITHUB_OUTPUT) };
  }
  const outputs = mapValues(action.outputs, ({ value }) => fill(value, contexts));
  return { code, log, outputs, summary: readFileSync(job.GITHUB_STEP_SUMMARY, 'utf8') };
}
