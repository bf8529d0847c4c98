// Runs the real MCP hosts of target/hosts, and only safely: with a throw-away home, a dummy key and a scripted model,
// in a network namespace that has nothing but loopback.

import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

import { bin, cli, emptyFolder, launch, project, root, write } from './cli.mjs';
import { readJson } from './files.mjs';
import { startHostModel } from './host-model.mjs';
import { byName } from './suites.mjs';

const BIN = join(root, 'target/hosts/node_modules/.bin');
const MARK = 'MCP_EVALS_TEST_ISOLATED';
const ISOLATE = [
  '--net',
  '--map-root-user',
  'sh',
  '-c',
  'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"',
  'sh',
];

export const PROGRAMS = {
  'claude-code': 'claude',
  codex: 'codex',
  gemini: 'gemini',
  opencode: 'opencode',
  copilot: 'copilot',
};
export const programOf = (host) => join(BIN, PROGRAMS[host]);
export const isInstalled = (host) => existsSync(programOf(host));

/** The options of a test that needs these hosts. */
export const needs = (...hosts) => ({ skip: !hosts.every(isInstalled) && 'not in target/hosts' });

export const canIsolate = () => spawnSync('unshare', [...ISOLATE, 'true']).status === 0;
export const isIsolated = () =>
  MARK in process.env && Object.values(networkInterfaces()).every((addresses) => addresses[0].internal);

/** The command, arguments and variables that run Node with `args` in a new namespace. */
export const isolated = (args) => ['unshare', [...ISOLATE, process.execPath, ...args], { [MARK]: '1' }];

/** They lead to no model. A host that goes to its maker's address all the same meets a closed port. */
const bareVariables = (home) => ({
  HOME: home,
  PATH: [BIN, dirname(process.execPath), '/usr/bin', '/bin'].join(delimiter),
  HTTPS_PROXY: 'http://127.0.0.1:2',
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  OPENCODE_DISABLE_MODELS_FETCH: '1',
});

/** Points every host at the scripted model at `url`. */
function variablesFor(url, home) {
  const provider = `model_providers.m={name="m",base_url="${url}/v1",env_key="CODEX_KEY",wire_api="responses",stream_max_retries=0}`;
  const compatible = {
    npm: '@ai-sdk/openai-compatible',
    options: { baseURL: `${url}/v1`, apiKey: 'dummy' },
    models: { x: {} },
  };
  return {
    ...bareVariables(home),
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: 'dummy',
    // It is on by default only at Anthropic's own address.
    ENABLE_TOOL_SEARCH: 'true',
    CODEX_KEY: 'dummy',
    MCP_EVALS_CODEX_ARGS: `-c 'model_provider="m"' -c '${provider}'`,
    GEMINI_API_KEY: 'dummy',
    GOOGLE_GEMINI_BASE_URL: url,
    GEMINI_MODEL: 'gemini-2.5-flash',
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider: { m: compatible }, model: 'm/x' }),
    COPILOT_OFFLINE: 'true',
    COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
    COPILOT_PROVIDER_API_KEY: 'dummy',
    COPILOT_MODEL: 'gpt-4.1',
  };
}

/**
 * Gives `use` the variables that lead the hosts to a scripted model, and its address. Adds `requests` and `home` to the
 * result. With `isBare`, only what `homeFiles` writes leads there.
 */
export async function withHosts({ homeFiles = () => ({}), isBare, ...scripts }, use) {
  if (!isIsolated()) throw new Error('A host is run only where it can reach nothing but loopback.');
  const home = emptyFolder({ '.gemini/settings.json': { security: { auth: { selectedType: 'gemini-api-key' } } } });
  const model = await startHostModel(scripts);
  try {
    write(home, homeFiles(home, model.url));
    const variables = isBare ? bareVariables(home) : variablesFor(model.url, home);
    return { ...(await use(variables, model.url)), requests: model.requests, home };
  } finally {
    await model.close();
  }
}

/** Runs `mcp-eval` where /etc seems to hold `files` too. Only that process sees them. */
function cliWithEtc(files, args, options) {
  const script = 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"';
  return launch(
    'unshare',
    ['--mount', 'sh', '-c', script, emptyFolder(files), process.execPath, bin, ...args],
    options,
  );
}

/** Runs a suite with `--agent host`. `suite`, `env` and `etc` may be functions of the home folder and the model's address. */
export function runInHost(host, suite, { args = [], files, env, etc, ...options } = {}) {
  return withHosts(options, async (variables, url) => {
    const given = (value) => (typeof value === 'function' ? value(variables.HOME, url) : value);
    const dir = project({ 'evals.json': given(suite), ...files });
    const all = ['evals.json', ...(host ? ['--agent', host] : []), '--report', 'run.json', ...args];
    const where = { cwd: dir, env: { ...variables, ...given(env) } };
    const result = await (etc ? cliWithEtc(given(etc), all, where) : cli(all, where));
    const report = existsSync(join(dir, 'run.json')) ? readJson(dir, 'run.json') : undefined;
    return { ...result, dir, report, evals: byName(report) };
  });
}
