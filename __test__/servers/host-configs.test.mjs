// Servers that are named by the configuration file of a host.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { basename, delimiter, join, sep } from 'node:path';
import { test } from 'node:test';

import { parse as parseDotenv } from 'dotenv';

import { cli, emptyFolder, project, shop, write } from '../support/cli.mjs';
import { readJson } from '../support/files.mjs';
import { sdkHandler, serveHttp } from '../support/http-servers.mjs';
import { assertExit, call, official, runOn } from '../support/servers.mjs';

const FACTS =
  official(`const env = Object.entries(process.env).filter(([name]) => /^(T_|CLAUDE_|PATH$|OPENAI_API)/.test(name));
tool('facts', () => text(JSON.stringify({ args: process.argv.slice(2), cwd: process.cwd(), env: Object.fromEntries(env) })));`);
const ENTRY = { command: 'node', args: ['facts.mjs'] };
const withArgs = (...args) => ({ command: 'node', args: ['facts.mjs', ...args] });
const oneLine = (text) => text.replaceAll(/\s+/g, ' ');

/** Starts each of `servers`, and adds `facts`: the arguments, folder and variables that each one got. */
async function startAll(servers, files, env) {
  const evals = servers.map((server, at) => ({ ...call('facts'), name: String(at), server }));
  const outcome = await runOn({ evals, files, env: { HOME: emptyFolder(), ...env }, suite: { concurrency: 2 } });
  assertExit(outcome, 0);
  return { ...outcome, facts: evals.map(({ name }) => JSON.parse(outcome.of(name).result.text)) };
}

test("each host's file starts its server in the project that holds the file", async () => {
  const configs = {
    '.mcp.json': { shop: ENTRY },
    '.cursor/mcp.json': { mcpServers: { shop: ENTRY } },
    '.vscode/mcp.json': { servers: { shop: { type: 'stdio', ...ENTRY } } },
    '.vscode/settings.json': { 'editor.tabSize': 2, mcp: { servers: { shop: ENTRY } } },
    'shop.code-workspace': { settings: { mcp: { servers: { shop: ENTRY } } } },
    '.devcontainer/devcontainer.json': { customizations: { vscode: { mcp: { servers: { shop: ENTRY } } } } },
    '.gemini/settings.json': { mcp: { allowed: ['shop'] }, mcpServers: { shop: { ...ENTRY, trust: true } } },
    '.codex/config.toml': 'model = "a"\n[mcp_servers.shop]\ncommand = "node"\nargs = ["facts.mjs"]\nenabled = true',
    'opencode.jsonc': '{ // ours\n "mcp": { "shop": { "type": "local", "command": ["node", "facts.mjs"], } } }',
    '.zed/settings.json': { context_servers: { shop: { source: 'custom', ...ENTRY } } },
    '.github/mcp.json': { mcpServers: { shop: { type: 'local', ...ENTRY, tools: ['*'] } } },
    '.zed/old.json': { context_servers: { shop: { command: { path: 'node', args: ['facts.mjs'] }, settings: {} } } },
    'any-name.json': { mcpServers: { shop: ENTRY, off: { command: 'missing', disabled: true } } },
  };
  const inShop = (name) => `packages/shop/${name}`;
  const files = Object.fromEntries(Object.entries(configs).map(([name, config]) => [inShop(name), config]));
  const servers = [...Object.keys(files), inShop('.codex/config.toml#shop')];
  const { facts, dir, findings } = await startAll(servers, { ...files, [inShop('facts.mjs')]: FACTS });
  assert.deepEqual(new Set(facts.map(({ cwd }) => cwd)), new Set([join(dir, 'packages/shop')]));
  assert.deepEqual(findings, []);
});

test('paths that were written for the working directory still start from it', async () => {
  const { facts, dir } = await startAll(['configs/test.json', 'packages/shop/.mcp.json'], {
    'facts.mjs': FACTS,
    'configs/facts.mjs': 'process.exit(1)',
    'configs/test.json': { mcpServers: { shop: ENTRY } },
    'packages/shop/facts.mjs': FACTS,
    'packages/shop/.mcp.json': { mcpServers: { shop: { command: 'node', args: ['packages/shop/facts.mjs'] } } },
  });
  assert.deepEqual([facts[0].cwd, facts[1].cwd], [dir, dir]);
});

test("a package's missing file is not replaced by one of the same name in the working directory", async () => {
  const files = { 'facts.mjs': FACTS, 'packages/shop/.mcp.json': { mcpServers: { shop: ENTRY } } };
  const outcome = await runOn({ server: 'packages/shop/.mcp.json', files, evals: [call('facts')] });
  assertExit(outcome, 3);
  assert.match(outcome.of('facts').fault.message, /Cannot find module/);
});

test("a user's own file applies to the working directory", async () => {
  const cwd = project({ 'facts.mjs': FACTS });
  const home = emptyFolder({
    '.cursor/mcp.json': { mcpServers: { shop: withArgs('${workspaceFolder}') } },
    '.config/opencode/opencode.json': { mcp: { shop: { command: ['node', 'facts.mjs', cwd] } } },
    '.codeium/windsurf/mcp_config.json': { mcpServers: { shop: withArgs('${file:~/folder.txt}') } },
    'Library/Application Support/Claude/claude_desktop_config.json': { mcpServers: { shop: withArgs(cwd) } },
    '.claude.json': {
      mcpServers: { shop: { command: 'missing' } },
      projects: { [cwd.replaceAll('\\', '/')]: { mcpServers: { shop: withArgs('${CLAUDE_PROJECT_DIR:-.}') } } },
    },
    'folder.txt': `${cwd}\n`,
  });
  const evals = [
    '~/.cursor/mcp.json',
    '~/.config/opencode/opencode.json',
    '~/.codeium/windsurf/mcp_config.json',
    '~/Library/Application Support/Claude/claude_desktop_config.json',
    '~/.claude.json#shop',
  ].map((server) => ({ ...call('facts'), name: server, server, output: { contains: JSON.stringify([cwd]) } }));
  write(cwd, { 'evals.json': { evals } });
  assertExit(await cli(['evals.json'], { cwd, env: { HOME: home } }), 0);
});

test('plugins and extensions get their folders and options', async () => {
  const home = emptyFolder();
  const { facts, dir } = await startAll(
    [
      'plugin/.mcp.json',
      'plugin/.claude-plugin/plugin.json#more',
      'gemini/gemini-extension.json',
      'desktop/manifest.json',
    ],
    {
      'facts.mjs': FACTS,
      'plugin/.claude-plugin/plugin.json': {
        mcpServers: './config/more.json',
        userConfig: { region: { default: 'north' }, shelf: { required: true } },
      },
      'plugin/.mcp.json': {
        shop: {
          command: 'node',
          args: ['${CLAUDE_PLUGIN_ROOT}/../facts.mjs', '${user_config.region}-${user_config.shelf}'],
        },
      },
      'plugin/config/more.json': { more: { command: 'node', args: ['../facts.mjs', '${CLAUDE_PLUGIN_DATA}'] } },
      'gemini/gemini-extension.json': {
        mcpServers: { shop: { command: 'node', args: ['${workspacePath}${/}facts.mjs', '${extensionPath}'] } },
      },
      'desktop/manifest.json': {
        server: {
          mcp_config: {
            command: 'missing',
            args: ['${__dirname}/../facts.mjs', '${user_config.folders}', '--note=${user_config.note}'],
            env: { T_A: 'a' },
            platform_overrides: { [process.platform]: { command: 'node', env: { T_B: 'b' } } },
          },
        },
        user_config: { folders: { multiple: true, default: ['${HOME}', 'b'] }, note: { required: false } },
      },
    },
    { HOME: home, MCP_INPUT_SHELF: 'top' },
  );
  const [plugin, more, gemini, desktop] = facts;
  assert.deepEqual(plugin.args, ['north-top']);
  assert.equal(plugin.env.CLAUDE_PLUGIN_ROOT, join(dir, 'plugin'));
  assert.equal(plugin.env.CLAUDE_PROJECT_DIR, dir);
  assert.equal(plugin.env.CLAUDE_PLUGIN_OPTION_REGION, 'north');
  assert.ok(more.args[0].startsWith(join(home, '.cache/mcp-evals')) && existsSync(more.args[0]));
  assert.deepEqual(gemini.args, [join(dir, 'gemini')]);
  assert.deepEqual(desktop.args, [home, 'b', '--note=']);
  assert.deepEqual([desktop.env.T_A, desktop.env.T_B], ['a', 'b']);
});

test('each host expands its own variables, and no others', async () => {
  const forms = ['${T_SET}', '$T_SET', '{env:T_SET}', '$1 $T_UNSET'];
  const { facts } = await startAll(
    ['.mcp.json', '.gemini/settings.json', 'opencode.json', '.codex/config.toml', '.zed/settings.json'],
    {
      'facts.mjs': FACTS,
      '.mcp.json': { mcpServers: { shop: withArgs(...forms) } },
      '.gemini/settings.json': { mcpServers: { shop: withArgs(...forms) } },
      'opencode.json': {
        mcp: { shop: { command: ['node', 'facts.mjs', ...forms], environment: { T_A: '{file:a.txt}' } } },
      },
      'a.txt': 'from ${T_SET}\n',
      '.codex/config.toml': `[mcp_servers.shop]\ncommand = "node"\nargs = ${JSON.stringify(withArgs(...forms).args)}`,
      '.zed/settings.json': { context_servers: { shop: withArgs(...forms) } },
    },
    { T_SET: 'set' },
  );
  assert.deepEqual(
    facts.map(({ args }) => args),
    [forms.with(0, 'set'), forms.with(0, 'set').with(1, 'set'), forms.with(2, 'set'), forms, forms],
  );
  assert.notEqual(facts[2].env.T_A, 'from set');
});

test("Copilot's files get its variables in `args` and `env`, and Cursor's do not", async () => {
  const forms = ['$T_SET', '${T_SET}', 'a$T_SET/b', '${T_UNSET:-d}', '$1 $T_UNSET', 'T_SET'];
  const config = {
    mcpServers: { shop: { ...withArgs(...forms), env: { T_A: '$T_SET', T_B: 'T_SET' }, tools: ['*'] } },
  };
  const names = ['mcp-config.json', '.github/mcp.json', '.mcp.json', '.cursor/mcp.json'];
  const files = { 'facts.mjs': FACTS, ...Object.fromEntries(names.map((name) => [name, config])) };
  const { facts } = await startAll(names, files, { T_SET: 'set' });
  // What Copilot CLI 1.0.102 gave a server for the same entry.
  const ofCopilot = ['set', 'set', 'aset/b', 'd', '$1 $T_UNSET', 'T_SET', 'set', 'set'];
  assert.deepEqual(
    facts.map(({ args, env }) => [...args, env.T_A, env.T_B]),
    [ofCopilot, ofCopilot, ofCopilot, ['$T_SET', 'set', 'a$T_SET/b', 'd', '$1 $T_UNSET', 'T_SET', '$T_SET', 'T_SET']],
  );
});

test('an envFile is read as .env is, with values of several lines', async () => {
  const lines = ['T_A="l1', 'T_INNER=l2" # why', "T_B='a", '', "# b'", 'T_C=`a', 'b`', 'T_D=', 'T_E="a\\"', 'b"'];
  const source = [...lines, 'T_F="a"b"', 'T_G=a#b', 'T_H="open', 'T_I=last'].join('\r\n');
  const files = { 'facts.mjs': FACTS, 'a.env': source, 'mcp.json': { shop: { ...ENTRY, envFile: 'a.env' } } };
  const { facts } = await startAll(['mcp.json'], files);
  assert.equal(facts[0].env.T_A, 'l1\nT_INNER=l2');
  assert.deepEqual(facts[0].env, { ...parseDotenv(source), PATH: facts[0].env.PATH });
});

test("a Gemini extension's sensitive settings are secret, wherever their values come from", async () => {
  const settings = [{ envVar: 'T_A', sensitive: true }, { envVar: 'T_B', sensitive: true }, { envVar: 'T_C' }];
  const { facts } = await startAll(
    [{ path: 'gemini-extension.json', env: { T_B: '${OTHER}' } }],
    { 'facts.mjs': FACTS, 'gemini-extension.json': { settings, mcpServers: { shop: ENTRY } } },
    { T_A: 'Zq8vK2mXp9Lr4TnB', OTHER: 'correct-horse-battery', T_C: 'north-east-region' },
  );
  const { T_A, T_B, T_C } = facts[0].env;
  assert.deepEqual([T_A, T_B, T_C], ['[redacted:T_A]', '[redacted:T_B]', 'north-east-region']);
});

test("VS Code's inputs, envFile and variables", async () => {
  const home = emptyFolder();
  const password = 'correct-horse-battery';
  const { facts, dir, stderr, report } = await startAll(
    [{ path: '.vscode/mcp.json', env: { T_OWN: 'own' } }],
    {
      'work/facts.mjs': FACTS,
      'local.env': `# note\r\nexport T_A="a #1\\nb" # why\r\nT_B = pa$$ \${T_C} word\r\nT_C=file\r\nT_D=''\r\n`,
      '.vscode/mcp.json': {
        inputs: [
          { id: 'size', default: 'small' },
          { id: 'shop-name', default: 'corner' },
          { id: 'phrase', password: true },
        ],
        servers: {
          shop: {
            ...withArgs('${input:size}', '${input:shop-name}', '~/a', '${userHome}${/}${workspaceFolderBasename}'),
            cwd: 'work',
            envFile: '${workspaceFolder}/local.env',
            env: { T_C: 'entry', T_GONE: null, T_OWN: '${input:none}', T_PHRASE: '${input:phrase}', PATH: 'more' },
          },
        },
      },
    },
    { HOME: home, MCP_INPUT_SHOP_NAME: 'market', MCP_INPUT_PHRASE: password, T_GONE: 'here' },
  );
  const [{ args, cwd, env }] = facts;
  assert.deepEqual(args, ['small', 'market', `${home}/a`, home + sep + basename(dir)]);
  assert.equal(cwd, join(dir, 'work'));
  const { T_PHRASE, PATH, ...others } = env;
  assert.deepEqual(others, { T_A: 'a #1\nb', T_B: 'pa$$ ${T_C} word', T_C: 'entry', T_D: '', T_OWN: 'own' });
  assert.equal(PATH, `${process.env.PATH}${delimiter}more`);
  assert.match(T_PHRASE, /redacted/i);
  assert.ok(!(stderr + JSON.stringify(report)).includes(password));
});

test("a model key reaches a server only where Codex's env_vars names it", async () => {
  const entry = 'command = "node"\nargs = ["facts.mjs"]';
  const { facts } = await startAll(
    ['config.toml#named', 'config.toml#plain'],
    {
      'facts.mjs': FACTS,
      'config.toml': `[mcp_servers.named]\n${entry}\nenv_vars = ["OPENAI_API_KEY", { name = "T_UNSET" }]
        [mcp_servers.plain]\n${entry}\nstartup_timeout_sec = 1.5\n[mcp_servers.plain.env]\nT_A = "a"`,
    },
    { OPENAI_API_KEY: 'sk-scripted-openai-key' },
  );
  assert.ok('OPENAI_API_KEY' in facts[0].env);
  assert.deepEqual(Object.keys(facts[1].env).toSorted(), ['PATH', 'T_A']);
});

test("each host's form of a URL and its headers reaches the server, and the token stays out of the report", async (context) => {
  const token = 'k3x9q2m7v4b8n1z6';
  const { url, seen } = await serveHttp(context, sdkHandler());
  const bearer = (value) => ({ headers: { Authorization: `Bearer ${value}` } });
  const files = {
    '.mcp.json': { shop: { type: 'http', url, ...bearer('${TOK}') } },
    'sse.json': { mcpServers: { shop: { type: 'sse', url, ...bearer('${env:TOK}') } } },
    '.gemini/settings.json': { mcpServers: { shop: { httpUrl: url, url: 'http://127.0.0.1:2', ...bearer('$TOK') } } },
    'mcp-config.json': { mcpServers: { shop: { type: 'http', url, tools: ['*'], ...bearer('$TOK') } } },
    'mcp_config.json': { mcpServers: { shop: { serverUrl: url, ...bearer('${file:token.txt}') } } },
    'opencode.json': { mcp: { shop: { type: 'remote', url, oauth: false, ...bearer('{env:TOK}') } } },
    'config.toml': `[mcp_servers.shop]\nurl = "${url}"\nbearer_token_env_var = "TOK"
      http_headers = { X-Fixed = "fixed" }\nenv_http_headers = { X-Region = "REGION", X-None = "UNSET" }`,
  };
  const evals = Object.keys(files).map((server) => ({ ...call('whoami'), name: server, server }));
  const outcome = await runOn({ evals, files: { ...files, 'token.txt': token }, env: { TOK: token, REGION: 'north' } });
  assertExit(outcome, 0);
  assert.deepEqual(new Set(seen.map(({ headers }) => headers.authorization)), new Set([`Bearer ${token}`]));
  const { headers } = seen.at(-1);
  assert.deepEqual([headers['x-fixed'], headers['x-region'], headers['x-none']], ['fixed', 'north', undefined]);
  assert.deepEqual(outcome.findings, []);
  assert.ok(!JSON.stringify(outcome.report).includes(token));
});

test("a suite's credentials replace those of the file", async (context) => {
  const { url, seen } = await serveHttp(context, sdkHandler());
  const files = { '.mcp.json': { shop: { url, headersHelper: 'exit 1', headers: { Authorization: '${UNSET}' } } } };
  const server = { path: '.mcp.json', headers: { authorization: 'Bearer own' } };
  assertExit(await runOn({ server, files, evals: [call('count')] }), 0);
  assert.equal(seen[0].headers.authorization, 'Bearer own');
});

test('a tool that the file hides is neither listed nor called', async () => {
  const entry = { command: 'node', args: [shop] };
  const files = {
    '.gemini/settings.json': {
      mcpServers: { shop: { ...entry, includeTools: ['add', 'crash'], excludeTools: ['crash'] } },
    },
    'config.toml': `[mcp_servers.shop]\ncommand = "node"\nargs = ${JSON.stringify([shop])}
      enabled_tools = ["add", "crash"]\ndisabled_tools = ["crash"]\ntools.add.approval_mode = "approve"`,
    'mcp_config.json': { mcpServers: { shop: { ...entry, tools: ['add', 'crash'], disabledTools: ['crash'] } } },
  };
  for (const server of Object.keys(files)) {
    const outcome = await runOn({ server, files, evals: [call('crash', {}, { output: { is_error: true } })] });
    assertExit(outcome, 1);
    assert.deepEqual(
      outcome.report.servers[0].tools.map(({ name }) => name),
      ['add'],
    );
    assert.doesNotMatch(outcome.stderr, /the shop crashed/);
  }
});

test('a key that is not applied is named, in a run and by check', async () => {
  const entry = { ...ENTRY, timeout: 5000, shell: true, description: 'Ours', autoApprove: ['facts'], _note: 'a' };
  const { findings, stderr, dir } = await startAll(['.mcp.json'], { 'facts.mjs': FACTS, '.mcp.json': { shop: entry } });
  assert.deepEqual(findings, ['unused-setting at .mcp.json: shell', 'unused-setting at .mcp.json: timeout']);
  assert.match(stderr, /`shell`/);
  assertExit(await cli(['check', '.mcp.json', '--report', 'check.json'], { cwd: dir }), 0);
  assert.equal(readJson(dir, 'check.json').findings.filter(({ id }) => id === 'unused-setting').length, 2);
});

test('an entry that cannot be started as its host would is refused, with the way out', async () => {
  const url = 'http://127.0.0.1:2/mcp';
  const inFile = (entry) => ['mcp.json', { servers: { shop: entry } }];
  for (const [[name, config], message] of [
    [inFile(withArgs('${input:api-key}')), /asks its user for `api-key`.*Set MCP_INPUT_API_KEY/],
    [inFile(withArgs('${command:pickFile}')), /\$\{command:pickFile\}, which only an editor knows/],
    [inFile({ ...ENTRY, envFile: 'none.env' }), /`envFile` .*none.env, which is not a file/],
    [inFile({ ...ENTRY, sandboxEnabled: true }), /`sandboxEnabled`, and mcp-evals has no sandbox/],
    [inFile({ command: 'node', args: 'facts.mjs' }), /needs a list as `args`/],
    [inFile({ command: [] }), /has an empty `command`/],
    [inFile({ command: {} }), /needs either a `command` or a `url`/],
    [inFile({ type: 'ws', url }), /has the type `ws`/],
    [inFile({ url, headersHelper: './token.sh' }), /`headersHelper`, which mcp-evals does not run/],
    [inFile({ url, authProviderType: 'google_credentials' }), /`authProviderType`/],
    [
      ['.mcp.json', { shop: { url, headers: { Authorization: 'Bearer $TOK' } } }],
      /only Gemini and Copilot expand\. Write \$\{TOK\}/,
    ],
    [['settings.json', { mcpServers: { shop: { ...ENTRY, env: { A: '$TOK' } } } }], /TOK is not set/],
    [['mcp-config.json', { mcpServers: { shop: { url, headers: { A: 'Bearer $TOK' } } } }], /TOK is not set/],
    [inFile({ url, oauth: { callbackPort: 70_000 } }), /number from 1 to 65535 as the port/],
    [['settings.json', { context_servers: { shop: { settings: {} } } }], /comes from a Zed extension/],
    [
      ['config.toml', `[mcp_servers.shop]\nurl = "${url}"\nbearer_token_env_var = "TOK"`],
      /`bearer_token_env_var` that is not set/,
    ],
    [['config.toml', '[mcp_servers.shop]\ncommand = node'], /not valid TOML: .* at line 2/],
    [['.mcp.json', '{"shop": {"command": "node" "args": []}}'], /not valid JSON/],
    [['.mcp.json', '{"shop": {"command": "node", "args": ["a" "b"]}}'], /not valid JSON/],
    [['.mcp.json', '{shop: {"command": "node"}}'], /not valid JSON/],
    [['.mcp.json', `{"shop": {"command": 'node'}}`], /not valid JSON/],
    [inFile({ url, oauth: { tokenUrl: '/token' } }), /address as `oauth.tokenUrl`/],
    [['package.json', { name: 'shop', scripts: { test: 'a' } }], /lists no server under/],
    [['mcp.json', ''], /lists no server under/],
  ]) {
    const outcome = await runOn({ server: name, files: { [name]: config }, evals: [call('facts')] });
    assertExit(outcome, 2);
    assert.match(oneLine(outcome.stderr), message);
  }
});
