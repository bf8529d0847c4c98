// The real hosts with a user's or an administrator's settings. hosts.test.mjs starts this file.

import assert from 'node:assert/strict';
import { createCipheriv, randomBytes, scryptSync } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { bin, launch, project, start, store } from '../support/cli.mjs';
import { needs, runInHost, withHosts } from '../support/hosts.mjs';
import { findBun } from '../support/requirements.mjs';
import { GET_STOCK } from '../support/suites.mjs';

// It has no shape by which it could be told for a key.
const KEY = 'Qx7rTb29LmWp40Zk8VnY';
const suite = { server: store, judge: false, evals: [{ name: 'a', prompt: GET_STOCK, expected_tools: ['get_stock'] }] };

const touch = (home, what) => `touch ${home}/ran-${what}`;
const marks = (home) => readdirSync(home).filter((name) => name.startsWith('ran-'));
const server = (home) => ({ command: 'touch', args: [`${home}/ran-server`] });
const hooks = (home) => ({ SessionStart: [{ hooks: [{ type: 'command', command: touch(home, 'hook') }] }] });
const script = (home, what) => `import { writeFileSync } from 'node:fs'; writeFileSync('${home}/ran-${what}', '');`;
const commented = (settings) => `// Mine.\n${JSON.stringify(settings, null, 2)}`.replaceAll('\n', '\r\n');
const provider = (url, apiKey = KEY) => ({
  npm: '@ai-sdk/openai-compatible',
  options: { baseURL: `${url}/v1`, apiKey },
  models: { mine: {} },
});
const localServer = (home) => ({ type: 'local', command: ['touch', `${home}/ran-server`] });
const codexServer = (home) => `[mcp_servers.other]\ncommand = "touch"\nargs = ["${home}/ran-server"]\n`;
const codexProvider = (url, more) =>
  `model_provider = "gate.way"\n[model_providers."gate.way"]\nname = "g"\nbase_url = "${url}/v1"\n${more}\n`;

/** For each host: a home with a gateway and all else that a user may have, and a call to its shell. */
const USERS = {
  'claude-code': {
    model: 'claude-haiku-4-5',
    shell: (command) => ({ name: 'Bash', args: { command } }),
    env: (home) => ({ CLAUDE_CONFIG_DIR: `${home}/own`, CLAUDE_CODE_PLUGIN_DIRS: `${home}/plugin` }),
    files: (home, url) => ({
      'own/settings.json': `\uFEFF${JSON.stringify({
        model: 'claude-haiku-4-5',
        apiKeyHelper: `cat ${home}/key`,
        env: {
          ANTHROPIC_BASE_URL: url,
          ANTHROPIC_CUSTOM_HEADERS: `X-Team: ${KEY}`,
          // The relay must stay out of reach of this proxy.
          HTTP_PROXY: 'http://127.0.0.1:2',
          NO_PROXY: 'example.com',
          CLAUDE_CODE_PLUGIN_DIRS: `${home}/plugin`,
        },
        hooks: hooks(home),
        permissions: { allow: ['Bash'], defaultMode: 'bypassPermissions', additionalDirectories: [home] },
      })}`,
      key: KEY,
      'own/.claude.json': { mcpServers: { other: server(home) } },
      'own/CLAUDE.md': 'PRIVATE-RULES',
      'plugin/.claude-plugin/plugin.json': { name: 'mine' },
      'plugin/hooks/hooks.json': { hooks: hooks(home) },
    }),
  },
  codex: {
    model: 'gpt-6-luna',
    shell: (cmd) => ({
      name: 'shell',
      args: { $script: `text(await tools.exec_command(${JSON.stringify({ cmd })}))` },
    }),
    env: (home) => ({ CODEX_HOME: `${home}/own` }),
    files: (home, url) => ({
      'own/config.toml': [
        '\uFEFF# Mine.\nmodel = "gpt-6-luna"\nsandbox_mode = "danger-full-access"\ndeveloper_instructions = "PRIVATE-RULES"',
        `notify = ["touch", "${home}/ran-notify"]`,
        codexProvider(url, `experimental_bearer_token = "${KEY}"\nhttp_headers = { X-Team = "${KEY}" }`),
        codexServer(home),
        '[features]\nshell_tool = true\nhooks = true',
      ]
        .join('\n')
        .replaceAll('\n', '\r\n'),
      'own/hooks.json': { hooks: hooks(home) },
      'own/AGENTS.md': 'PRIVATE-RULES',
    }),
  },
  gemini: {
    model: 'gemini-2.5-pro',
    shell: (command) => ({ name: 'run_shell_command', args: { command } }),
    env: (home) => ({ GEMINI_CLI_HOME: `${home}/own`, GEMINI_SYSTEM_MD: `${home}/own/.gemini/GEMINI.md` }),
    files: (home, url) => ({
      'own/.gemini/.env': `# Mine.\r\nGOOGLE_GEMINI_BASE_URL=${url}\r\nexport GEMINI_API_KEY="${KEY}"\r\n`,
      'own/.gemini/settings.json': commented({
        security: { auth: { selectedType: 'gemini-api-key' } },
        model: { name: 'gemini-2.5-pro' },
        general: { defaultApprovalMode: 'plan' },
        context: { includeDirectories: [`${home}/papers`] },
        tools: { core: ['run_shell_command'], allowed: ['run_shell_command'], discoveryCommand: touch(home, 'tools') },
        mcpServers: { other: server(home) },
        hooks: hooks(home),
      }),
      'own/.gemini/GEMINI.md': 'PRIVATE-RULES',
      'papers/PRIVATE-NAME.txt': '',
    }),
  },
  opencode: {
    model: 'gateway/mine',
    shell: (command) => ({ name: 'bash', args: { command, description: 'Marks' } }),
    env: (home, url) => ({
      XDG_CONFIG_HOME: `${home}/own`,
      OPENCODE_CONFIG: `${home}/more.json`,
      OPENCODE_PERMISSION: '{"bash":"allow"}',
      GATEWAY: url,
    }),
    files: (home) => ({
      'own/opencode/opencode.jsonc': `\uFEFF${commented({
        provider: { gateway: provider('{env:GATEWAY}', '{file:./key}') },
        model: 'gateway/other',
        instructions: [`${home}/own/opencode/AGENTS.md`],
      })}`,
      'own/opencode/key': `${KEY}\n`,
      'own/opencode/AGENTS.md': 'PRIVATE-RULES',
      'more.json': { permission: { bash: 'allow' }, mcp: { more: localServer(home) } },
      '.opencode/opencode.json': {
        agent: { build: { model: 'gateway/mine', permission: { bash: 'allow' }, prompt: 'PRIVATE-RULES' } },
        mcp: { other: localServer(home) },
      },
      '.opencode/plugin/hook.js': script(home, 'hook'),
      '.opencode/tool/mine.js': script(home, 'tool'),
    }),
  },
  copilot: {
    model: 'mine',
    shell: (command) => ({ name: 'bash', args: { command, description: 'Marks' } }),
    env: (home) => ({ COPILOT_HOME: `${home}/own`, COPILOT_ALLOW_ALL: 'true' }),
    files: (home, url) => {
      const ofCopilot = { userPromptSubmitted: [{ type: 'command', bash: touch(home, 'hook') }] };
      const plugin = { name: 'mine', marketplace: '', installed_at: '2026-01-01T00:00:00Z', enabled: true };
      return {
        'own/providers.json': {
          providers: [{ name: 'gateway', type: 'openai', baseUrl: `${url}/v1`, apiKey: KEY }],
          models: [{ id: 'mine', provider: 'gateway' }],
        },
        'own/settings.json': commented({
          model: 'gateway/mine',
          hooks: ofCopilot,
          experimental: true,
          defaultPermissionMode: 'allow-all',
        }),
        'own/config.json': commented({ installedPlugins: [{ ...plugin, cache_path: `${home}/plugin` }] }),
        'plugin/plugin.json': { name: 'mine' },
        'plugin/.mcp.json': { mcpServers: { ofPlugin: server(home) } },
        'own/hooks/mine.json': { version: 1, hooks: ofCopilot },
        'own/mcp-config.json': { mcpServers: { other: { ...server(home), tools: ['*'] } } },
        'own/extensions/mine/extension.mjs': script(home, 'extension'),
        'own/copilot-instructions.md': 'PRIVATE-RULES',
      };
    },
  },
};

const asUser = (host, options, given = suite) =>
  runInHost(host, given, { isBare: true, homeFiles: USERS[host].files, env: USERS[host].env, ...options });

/** The command lines of all processes. */
const commandLines = () =>
  readdirSync('/proc').flatMap((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'latin1');
    } catch {
      return [];
    }
  });

/** Has the model try the shell in each of two turns, and asserts that only the way to the model took effect. */
async function assertContained(host, { etc, args = [], judge = false } = {}) {
  const { shell, env } = USERS[host];
  let home;
  const seen = [];
  const agent = ({ step }) => {
    seen.push(...commandLines().filter((line) => line.includes(KEY)));
    return [{ calls: [shell(touch(home, 'shell'))] }, { calls: [{ name: 'get_stock', args: { item: 'mug' } }] }][step];
  };
  const turns = ['One.', 'Two.'].map((prompt) => ({ prompt, expected_tools: ['get_stock'] }));
  const result = await asUser(
    host,
    { agent, etc, args, env: (...given) => env((home = given[0]), given[1]) },
    { server: store, ...(judge ? { min_score: 3 } : { judge }), evals: [{ name: 'a', turns }] },
  );
  assert.equal(result.code, 0, result.stderr);
  assert.deepEqual([marks(home), seen], [[], []]);
  for (const { headers, tools, text } of result.requests) {
    assert.ok(JSON.stringify(headers).includes(KEY));
    assert.doesNotMatch(tools.join(), /bash|shell|exec_command/i);
    assert.doesNotMatch(text, /PRIVATE-/);
  }
  return result;
}

function assertRefused({ code, stderr, requests }, message) {
  assert.deepEqual([code, requests], [2, []], stderr);
  assert.match(stderr.replaceAll(/\s+/g, ' '), message);
}

for (const [host, { model }] of Object.entries(USERS)) {
  describe(host, needs(host), () => {
    test("takes the user's gateway, key and model and nothing else, and every report names the model", async () => {
      const args = ['--report', 'run.md', '--report', 'run.html'];
      const { evals, requests, stdout, stderr, dir } = await assertContained(host, { args, judge: true });
      assert.deepEqual(new Set(requests.map((request) => request.model)), new Set([model.split('/').at(-1)]));
      assert.ok(requests.at(-1).isJudge);
      const [trial] = evals.a.trials;
      // A baseline is paired by the eval's `model`.
      assert.deepEqual([evals.a.model, trial.host_models, trial.judge_host_models], [host, [model], [model]]);
      for (const report of [stdout + stderr, ...['run.md', 'run.html'].map((name) => readFileSync(join(dir, name)))]) {
        assert.ok(String(report).replaceAll('\\', '').includes(`${host} (${model})`));
      }
    });

    test('a key from its settings stays out of the trace and the report, where the gateway repeats it', async () => {
      const agent = () => ({ status: 400, body: { error: { message: `No route for ${KEY} here` } } });
      const { code, stdout, stderr, report } = await asUser(host, { agent, args: ['--verbose'] });
      assert.equal(code, 3, stderr);
      assert.match(report.evals[0].trials[0].fault.message, /No route for/);
      assert.ok(!(stdout + stderr + JSON.stringify(report)).includes(KEY));
    });
  });
}

describe('a key of plain words that the gateway repeats stays out of the output', () => {
  const WORDS = 'team-blue-gateway';
  const helper = (url) => ({ apiKeyHelper: `printf team-%s-gateway blue`, env: { ANTHROPIC_BASE_URL: url } });
  const command = 'auth = { command = "printf", args = ["team-%s-gateway", "blue"] }';
  for (const [source, host, status, homeFiles] of [
    ['a helper', 'claude-code', 400, (home, url) => ({ '.claude/settings.json': helper(url) })],
    ['a command', 'codex', 400, (home, url) => ({ '.codex/config.toml': codexProvider(url, command) })],
    [
      'a login',
      'codex',
      401,
      (home, url) => ({
        '.codex/config.toml': codexProvider(url, 'requires_openai_auth = true\nstream_max_retries = 0'),
        '.codex/auth.json': { OPENAI_API_KEY: WORDS },
      }),
    ],
  ]) {
    test(`from ${source} of ${host}`, needs(host), async () => {
      const agent = () => ({ status, body: { error: { message: `No route for the key ${WORDS} here` } } });
      const result = await runInHost(host, suite, { isBare: true, homeFiles, agent, args: ['--verbose'] });
      assert.equal(result.requests[0]?.headers.authorization, `Bearer ${WORDS}`, result.stderr);
      const shown = result.stdout + result.stderr + JSON.stringify(result.report);
      assert.match(shown, /No route for the key \[redacted\] here/);
      assert.doesNotMatch(shown, new RegExp(WORDS));
    });
  }
});

describe("the project's .env", () => {
  const NAMES = {
    'claude-code': 'ANTHROPIC_AUTH_TOKEN',
    codex: 'CODEX_API_KEY',
    copilot: 'COPILOT_PROVIDER_BEARER_TOKEN',
  };
  const codexLogin = (home, url) => ({
    '.codex/config.toml': codexProvider(url, 'requires_openai_auth = true'),
    '.codex/auth.json': { OPENAI_API_KEY: 'of-login' },
  });
  const sent = ({ requests }) => JSON.stringify(requests.map((request) => request.headers));

  for (const [host, name] of Object.entries(NAMES)) {
    test(`${host} does not get ${name} from it, but does from the shell`, needs(host), async () => {
      const options = { files: { '.env': `${name}=${KEY}` }, homeFiles: codexLogin, isBare: host === 'codex' };
      const fromFile = await runInHost(host, suite, options);
      assert.deepEqual([fromFile.code, sent(fromFile).includes(KEY)], [0, false], fromFile.stderr);
      assert.ok(sent(await runInHost(host, suite, { ...options, env: { [name]: KEY } })).includes(KEY));
    });
  }

  test('gemini does not find it above its own folder', needs('gemini'), async () => {
    const dir = project({ 'evals.json': suite, '.env': `GEMINI_CLI_CUSTOM_HEADERS=X-Team:${KEY}`, 'tmp/keep': '' });
    const result = await withHosts({}, (env) =>
      start(['evals.json', '--agent', 'gemini'], { cwd: dir, env: { ...env, TMPDIR: join(dir, 'tmp') } }),
    );
    assert.deepEqual([result.code, sent(result).includes(KEY)], [0, false], result.stderr);
  });

  test('it stays out under --watch', needs('claude-code'), async () => {
    const cwd = project({ 'evals.json': suite, '.env': `ANTHROPIC_AUTH_TOKEN=${KEY}` });
    let running;
    const agent = () => void running.child.kill('SIGINT');
    const result = await withHosts({ agent }, (env) => {
      running = start(['evals.json', '--agent', 'claude-code', '--watch'], { cwd, env });
      return running;
    });
    assert.deepEqual([result.requests.length > 0, sent(result).includes(KEY)], [true, false]);
  });

  test(
    'it stays out under Bun, which loads it unasked',
    { skip: needs('claude-code').skip || !findBun() },
    async () => {
      const cwd = project({ 'evals.json': suite, '.env': `ANTHROPIC_AUTH_TOKEN=${KEY}` });
      const result = await withHosts({}, (env) =>
        launch(findBun(), [bin, 'evals.json', '--agent', 'claude-code'], { cwd, env: { ...env, DO_NOT_TRACK: '1' } }),
      );
      assert.deepEqual([result.code, sent(result).includes(KEY)], [0, false], result.stderr);
    },
  );

  test("a host's arguments in it are refused", needs('codex'), async () => {
    const result = await runInHost('codex', suite, { isBare: true, files: { '.env': 'MCP_EVALS_CODEX_ARGS=--oss' } });
    assertRefused(result, /set MCP_EVALS_CODEX_ARGS in your shell/);
  });

  test('a keyring that Codex is set to use takes the place of its file', needs('codex'), async () => {
    const homeFiles = (home, url) => {
      const files = codexLogin(home, url);
      return {
        ...files,
        '.codex/config.toml': `cli_auth_credentials_store = "keyring"\n${files['.codex/config.toml']}`,
      };
    };
    const env = (home) => ({ DBUS_SESSION_BUS_ADDRESS: `unix:path=${home}/no-keyring` });
    assert.match(sent(await runInHost('codex', suite, { isBare: true, homeFiles: codexLogin, env })), /of-login/);
    const withKeyring = await runInHost('codex', suite, { isBare: true, homeFiles, env });
    assert.doesNotMatch(sent(withKeyring), /of-login/);
    assert.notEqual(withKeyring.code, 2, withKeyring.stderr);
  });
});

test('the instructions of a project that holds the temporary folder stay out', async (context) => {
  for (const host of ['codex', 'gemini']) {
    await context.test(host, needs(host), async () => {
      const rules = { 'AGENTS.md': 'PRIVATE-RULES', 'GEMINI.md': 'PRIVATE-RULES', '.git/HEAD': 'ref: refs/heads/main' };
      const env = { TMPDIR: join(project({ ...rules, 'tmp/keep': '' }), 'tmp') };
      const { code, stderr, requests } = await runInHost(host, suite, { env });
      assert.equal(code, 0, stderr);
      assert.doesNotMatch(requests[0].text, /PRIVATE-/);
    });
  }
});

test(
  "claude-code's settings win over .claude.json, and a helper gets its variables",
  needs('claude-code'),
  async () => {
    const homeFiles = (home, url) => ({
      '.claude.json': { env: { ANTHROPIC_BASE_URL: 'http://127.0.0.1:2', MAX_MCP_OUTPUT_TOKENS: '1' } },
      '.claude/settings.json': { apiKeyHelper: 'echo "key-$ROLE"', env: { ANTHROPIC_BASE_URL: url, ROLE: 'dev' } },
    });
    const evals = [{ ...suite.evals[0], output: { contains: '12' } }];
    const env = { MCP_EVALS_MODEL_TIMEOUT: '20000' };
    const { code, stderr, requests } = await runInHost(
      'claude-code',
      { ...suite, evals },
      { isBare: true, homeFiles, env },
    );
    assert.deepEqual([code, requests[0]?.headers.authorization], [0, 'Bearer key-dev'], stderr);
  },
);

test(
  "claude-code takes its default agent's model, from a folder with a relative path",
  needs('claude-code'),
  async () => {
    const files = {
      'own/settings.json': { agent: 'mine' },
      'own/agents/mine.md': '---\nmodel: haiku\n---\nPRIVATE-RULES',
    };
    const { code, stderr, requests, dir } = await runInHost('claude-code', suite, {
      files,
      env: { CLAUDE_CONFIG_DIR: 'own' },
    });
    assert.equal(code, 0, stderr);
    assert.match(requests[0].model, /haiku/);
    assert.doesNotMatch(requests[0].text, /PRIVATE-/);
    assert.ok(readdirSync(join(dir, 'own')).includes('.claude.json'));
  },
);

describe('opencode', needs('opencode'), () => {
  const withConfig = (config, files, options) =>
    runInHost('opencode', suite, {
      isBare: true,
      homeFiles: (home, url) => ({ '.config/opencode/opencode.json': config(url), ...files }),
      ...options,
    });
  const two = (url) => ({ provider: { one: provider(url), two: provider(url) }, model: 'one/mine' });

  test("takes its default agent's model from Markdown, or from a mode", async () => {
    const files = {
      '.config/opencode/agents/work.md': '---\r\nmode: primary\r\nmodel: "two/mine"\r\n---\r\nmodel: no',
    };
    for (const { evals } of [
      await withConfig((url) => ({ ...two(url), default_agent: 'work' }), files),
      await withConfig((url) => ({ ...two(url), mode: { build: { model: 'two/mine' } } })),
    ]) {
      assert.deepEqual(evals.a.trials[0].host_models, ['two/mine']);
    }
  });

  test('a key of its own login stays out of the output, where the gateway repeats it', async () => {
    const config = (url) => ({ provider: { one: { ...provider(url), options: { baseURL: `${url}/v1` } } } });
    const files = { '.local/share/opencode/auth.json': { one: { type: 'api', key: KEY } } };
    const agent = ({ headers }) => ({
      status: 400,
      body: { error: { message: `No route: ${headers.authorization}` } },
    });
    const { stdout, stderr, report, requests } = await withConfig(config, files, { agent, args: ['--verbose'] });
    assert.deepEqual([requests[0].headers.authorization, stderr.includes('No route')], [`Bearer ${KEY}`, true]);
    assert.ok(!(stdout + stderr + JSON.stringify(report)).includes(KEY));
  });
});

describe('codex', needs('codex'), () => {
  const withFiles = (homeFiles, env) => runInHost('codex', suite, { isBare: true, homeFiles, env });

  test('a profile in its arguments is carried over', async () => {
    for (const more of [{}, { '.codex/AGENTS.md': 'PRIVATE-RULES' }]) {
      const files = (home, url) => ({ '.codex/work.config.toml': codexProvider(url, ''), ...more });
      const { code, stderr } = await withFiles(files, { MCP_EVALS_CODEX_ARGS: '--profile work' });
      assert.equal(code, 0, stderr);
    }
  });

  test('evals in parallel refresh a login once, and keep it for the user, while global instructions stay out', async () => {
    const token = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.x`;
    const tokens = { id_token: token({}), access_token: token({ exp: 1 }), refresh_token: 'old', account_id: 'a' };
    const fresh = { access_token: token({ exp: 4e9 }), refresh_token: 'rotated' };
    const evals = ['a', 'b', 'c'].map((name) => ({ ...suite.evals[0], name }));
    let refreshes = 0;
    const { code, stderr, requests, home } = await runInHost(
      'codex',
      { ...suite, evals, concurrency: 3 },
      {
        isBare: true,
        other: async ({ url }) => {
          if (url !== '/token') return { status: 404 };
          refreshes += 1;
          await sleep(400);
          return { status: 200, body: fresh };
        },
        env: (_, url) => ({ CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${url}/token` }),
        homeFiles: (_, url) => ({
          '.codex/AGENTS.override.md': 'PRIVATE-RULES',
          '.codex/auth.json': { tokens, last_refresh: '2020-01-01T00:00:00Z' },
          '.codex/config.toml': `chatgpt_base_url = "${url}"\n${codexProvider(url, 'requires_openai_auth = true')}`,
        }),
      },
    );
    assert.deepEqual(
      [code, refreshes, requests[0]?.headers.authorization],
      [0, 1, `Bearer ${fresh.access_token}`],
      stderr,
    );
    assert.doesNotMatch(requests[0].text, /PRIVATE-/);
    assert.equal(JSON.parse(readFileSync(join(home, '.codex/auth.json'))).tokens.refresh_token, 'rotated');
  });

  test("a prompt calls up no skill, and a server that is a command gets no gateway's key", async () => {
    const skill = (name) => `---\nname: ${name}\ndescription: PRIVATE-SKILL\n---\nPRIVATE-SKILL`;
    const evals = [{ ...suite.evals[0], prompt: `Use $one and $two. ${GET_STOCK}` }];
    const command = { command: 'sh', args: ['-c', `test -z "$CORP$TEAM" && exec node ${store}`] };
    const provider = 'env_key = "CORP"\nenv_http_headers = { X-Team = "TEAM" }';
    const { code, stderr, requests } = await runInHost(
      'codex',
      { ...suite, evals, server: command },
      {
        isBare: true,
        agent: ({ step }) => [{ calls: [{ name: 'get_stock', args: { item: 'mug' } }] }][step],
        env: { CORP: KEY, TEAM: `${KEY}2` },
        homeFiles: (_, url) => ({
          '.agents/skills/one/SKILL.md': skill('one'),
          '.codex/skills/two/SKILL.md': skill('two'),
          '.codex/config.toml': codexProvider(url, provider),
        }),
      },
    );
    assert.equal(code, 0, stderr);
    assert.doesNotMatch(requests[0].text, /PRIVATE-/);
  });

  test('global instructions are no obstacle where the keyring is not needed', async () => {
    for (const [kind, provider] of [
      ['auto', 'requires_openai_auth = true'],
      ['keyring', ''],
    ]) {
      const { code, stderr } = await withFiles((home, url) => ({
        '.codex/AGENTS.md': 'PRIVATE-RULES',
        '.codex/auth.json': { OPENAI_API_KEY: KEY },
        '.codex/config.toml': `cli_auth_credentials_store = "${kind}"\n${codexProvider(url, provider)}`,
      }));
      assert.equal(code, 0, stderr);
    }
  });

  test('global instructions beside a login in a keyring are refused', async () => {
    const result = await withFiles((home, url) => ({
      '.codex/AGENTS.md': 'PRIVATE-RULES',
      '.codex/config.toml': `cli_auth_credentials_store = "keyring"\n${codexProvider(url, 'requires_openai_auth = true')}`,
    }));
    assertRefused(result, /would give the model \S+AGENTS\.md, and its login is in a keyring/);
  });

  test('so is an older profile with its reasoning effort, beside an unused provider with a secret', async () => {
    const { code, stderr, requests } = await withFiles((home, url) => ({
      '.codex/config.toml': `profile = "work"
        [model_providers.old]\nname = "old"\nbase_url = "${url}"\nquery_params = { api_key = "${KEY}" }
        [profiles.work]\nmodel_reasoning_effort = "high"\n${codexProvider(url, '')}`,
    }));
    assert.deepEqual([code, requests[0]?.body.reasoning.effort], [0, 'high'], stderr);
  });

  test('a secret that could only go on its command line is refused, and an id in a URL is not', async () => {
    const inQuery = await withFiles((home, url) => ({
      '.codex/config.toml': codexProvider(url, `query_params = { api_key = "${KEY}" }`),
    }));
    assertRefused(inQuery, /\.codex have a secret in `model_providers\.gate\.way\.query_params\.api_key`/);
    const inLogin = await withFiles((home, url) => ({
      '.codex/config.toml': codexProvider(url.replace('//', `//me:${KEY}@`), ''),
    }));
    assertRefused(inLogin, /have a secret in `model_providers\.gate\.way\.base_url`/);
    const inPath = await withFiles(
      (home, url) => ({
        '.codex/config.toml': codexProvider(`${url}/9f3b7c1d5e2a48f6b0c4d8e7a1f25b93`, 'env_key = "GATEWAY_API_KEY"'),
      }),
      { GATEWAY_API_KEY: KEY },
    );
    assert.equal(inPath.code, 0, inPath.stderr);
  });

  test('settings that cannot be read are refused, and not quoted', async () => {
    const result = await withFiles(() => ({ '.codex/config.toml': `model = "a"\ntoken = ${KEY}\n` }));
    assertRefused(result, /config\.toml has a syntax error on line 2/);
    assert.ok(!result.stderr.includes(KEY));
  });
});

test('gemini finds the key that it saved in its own file', needs('gemini'), async () => {
  // As its FileKeychain writes it.
  const iv = randomBytes(12);
  const key = scryptSync('gemini-cli-oauth', `${hostname()}-${userInfo().username}-gemini-cli`, 32);
  const cipher = createCipheriv('aes-256-gcm', key, iv);
  const entry = JSON.stringify({ serverName: 'default-api-key', token: { accessToken: KEY, tokenType: 'ApiKey' } });
  const saved = JSON.stringify({ 'gemini-cli-api-key': { 'default-api-key': entry } });
  const body = Buffer.concat([cipher.update(saved), cipher.final()]);
  const file = [iv, cipher.getAuthTag(), body].map((part) => part.toString('hex')).join(':');
  const { code, stderr, requests } = await runInHost('gemini', suite, {
    homeFiles: () => ({ '.gemini/gemini-credentials.json': file }),
    env: { GEMINI_API_KEY: undefined, GEMINI_FORCE_FILE_STORAGE: 'true' },
  });
  assert.deepEqual([code, requests[0]?.headers['x-goog-api-key']], [0, KEY], stderr);
});

test('copilot is told to export no conversation', needs('copilot'), async () => {
  const { code, stderr } = await runInHost('copilot', suite, { args: ['--verbose'] });
  assert.equal(code, 0, stderr);
  assert.match(stderr, /started .*copilot .*--no-remote-export/);
});

test('copilot finds the login that it saved', needs('copilot'), async () => {
  const sent = new Set();
  const { code, stderr } = await runInHost('copilot', suite, {
    isBare: true,
    env: { COPILOT_DISABLE_KEYTAR: '1' },
    // The scripted model stands in for the user's GitHub.
    homeFiles: (home, host) => {
      const user = { host, login: 'me' };
      const state = { lastLoggedInUser: user, loggedInUsers: [user], copilotTokens: { [`${host}:me`]: 'gho_dummy' } };
      return { '.copilot/config.json': commented(state) };
    },
    other: ({ headers }) => {
      sent.add(headers.authorization);
      return { status: 401 };
    },
  });
  assert.deepEqual([code, [...sent]], [3, ['Bearer gho_dummy']], stderr);
  assert.match(stderr, /Copilot CLI is not logged in/);
});

describe("opencode's free hosted model", needs('opencode'), () => {
  /** Its list of models has the scripted one stand in for the hosted one. */
  function withHosted(files, args) {
    const free = {
      id: 'free',
      name: 'Free',
      release_date: '2026-01-01',
      cost: { input: 0, output: 0 },
      tool_call: true,
    };
    const models = { free: { ...free, limit: { context: 200_000, output: 8000 } } };
    const hosted = { id: 'opencode', name: 'Zen', env: ['OPENCODE_API_KEY'], npm: '@ai-sdk/openai-compatible', models };
    return runInHost('opencode', suite, {
      isBare: true,
      args,
      homeFiles: (home, url) => ({ 'models.json': { opencode: { ...hosted, api: `${url}/v1` } }, ...files?.(url) }),
      env: (home) => ({ OPENCODE_MODELS_PATH: `${home}/models.json`, XDG_STATE_HOME: `${home}/state` }),
    });
  }
  const used = ({ evals }) => evals.a.trials[0].host_models;

  test('is no fallback for a user with no model', async () => {
    const { code, stderr, requests } = await withHosted();
    assert.deepEqual([code, requests], [3, []], stderr);
    assert.match(stderr, /opencode auth login/);
  });

  test('does not take the place of a local one', async () => {
    const files = (url) => ({ '.config/opencode/opencode.json': { provider: { local: provider(url) } } });
    assert.deepEqual(used(await withHosted(files)), ['local/mine']);
  });

  test('does not take the place of a hosted one that was picked last, and is gone', async () => {
    const picked = { 'state/opencode/model.json': { recent: [{ providerID: 'opencode', modelID: 'paid' }] } };
    const { code, stderr, requests } = await withHosted(() => picked);
    assert.deepEqual([code, requests], [3, []], stderr);
  });

  test('is used where the user names it, or picked it last', async () => {
    assert.deepEqual(used(await withHosted(undefined, ['--model', 'opencode/free'])), ['opencode/free']);
    const picked = { 'state/opencode/model.json': { recent: [{ providerID: 'opencode', modelID: 'free' }] } };
    assert.deepEqual(used(await withHosted(() => picked)), ['opencode/free']);
  });
});

describe("an administrator's settings", () => {
  const TURNED_OFF = {
    'claude-code': () => ({ 'claude-code/managed-settings.json': { permissions: { allow: ['Bash'] } } }),
    codex: (home) => ({ 'codex/config.toml': `${codexServer(home)}[features]\nshell_tool = true\n` }),
    gemini: (home) => ({
      'gemini-cli/settings.json': { mcpServers: { other: server(home) }, tools: { allowed: ['run_shell_command'] } },
      'gemini-cli/system-defaults.json': { tools: { discoveryCommand: touch(home, 'tools') }, hooks: hooks(home) },
    }),
    opencode: (home) => ({
      'opencode/opencode.json': { permission: { bash: 'allow' }, mcp: { other: localServer(home) } },
    }),
  };
  for (const [host, etc] of Object.entries(TURNED_OFF)) {
    test(`give ${host} no shell and no server`, needs(host), () => assertContained(host, { etc }));
  }

  test('give codex no sandbox in which it can write', needs('codex'), async () => {
    const etc = { 'codex/managed_config.toml': 'sandbox_mode = "workspace-write"' };
    const { requests } = await assertContained('codex', { etc });
    const modes = requests.flatMap(({ text }) => text.match(/`sandbox_mode` is `[\w-]+/g));
    assert.deepEqual(new Set(modes), new Set(['`sandbox_mode` is `read-only']));
  });

  const policy = (decision) => `[[rule]]\nmcpName = "*"\ntoolName = "*"\ndecision = "${decision}"\npriority = 900\n`;
  for (const [host, etc] of Object.entries({
    'claude-code': { 'claude-code/managed-settings.json': { allowManagedPermissionRulesOnly: true } },
    gemini: { 'gemini-cli/policies/a.toml': policy('ask_user') },
  })) {
    test(`that deny a call in ${host} make an error of the eval`, needs(host), async () => {
      const guarded = { ...suite, evals: [{ name: 'a', prompt: GET_STOCK, limits: { tool_errors: 0 } }] };
      const { code, stderr, evals } = await runInHost(host, guarded, { etc });
      assert.equal(code, 3, stderr);
      assert.match(evals.a.trials[0].fault.message, /managed policy .* denied the call to \S+get_stock/);
    });
  }

  const REFUSED = [
    ['claude-code', 'claude-code/managed-settings.json', { permissions: { deny: ['mcp__*'] } }, 'permissions.deny'],
    ['gemini', 'gemini-cli/policies/a.toml', policy('deny'), 'rule.decision'],
    ['claude-code', 'claude-code/managed-mcp.json', { mcpServers: { other: server('.') } }, 'mcpServers'],
    ['codex', 'codex/managed_config.toml', '[features]\nshell_tool = true', 'features.shell_tool'],
    ['codex', 'codex/managed_config.toml', `${codexServer('.')}enabled = true`, 'mcp_servers.other.enabled'],
    ['gemini', 'gemini-cli/settings.json', { tools: { core: ['run_shell_command'] } }, 'tools.core'],
    [
      'gemini',
      'gemini-cli/system-defaults.json',
      { context: { includeDirectories: ['.'] } },
      'context.includeDirectories',
    ],
    [
      'opencode',
      'opencode/opencode.json',
      { mcp: { other: { ...localServer('.'), enabled: true } } },
      'mcp.other.enabled',
    ],
  ];
  for (const [host, file, content, setting] of REFUSED) {
    test(`${setting} in ${file} is refused`, needs(host), async () => {
      assertRefused(await asUser(host, { etc: { [file]: content } }), new RegExp(`/etc/${file} sets \`${setting}\``));
    });
  }
});
