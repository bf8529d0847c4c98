// What ends a real host's turn other than an answer, and what one model of a host is shown. hosts.test.mjs starts this file.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, emptyFolder, serverFile, store } from '../support/cli.mjs';
import { needs, runInHost, withHosts } from '../support/hosts.mjs';
import { calls, statuses } from '../support/suites.mjs';

const asking = (...names) => ({
  server: store,
  judge: false,
  evals: names.map((name) => ({ name, prompt: 'Say it.', output: { equals: 'One and two.' } })),
});

function assertStoppedOnce({ code, stderr, report }, message) {
  assert.deepEqual([code, statuses(report)], [3, { a: 'errored', b: 'skipped', c: 'skipped' }], stderr);
  assert.match(report.evals[0].trials[0].fault.message, message);
}

const refusal = (status, error, headers) => ({ status, headers, body: { error } });
const LIMITS = {
  'claude-code': refusal(
    429,
    { type: 'rate_limit_error', message: 'Please try again later.' },
    {
      'anthropic-ratelimit-unified-status': 'rejected',
      'anthropic-ratelimit-unified-representative-claim': 'five_hour',
    },
  ),
  codex: refusal(429, { type: 'usage_limit_reached', plan_type: 'plus' }),
  gemini: refusal(429, {
    code: 429,
    message: 'You exceeded your current quota',
    details: [{ '@type': 'type.googleapis.com/google.rpc.QuotaFailure', violations: [{ quotaId: 'RequestsPerDay' }] }],
  }),
  opencode: refusal(429, { code: 'insufficient_quota', message: 'You exceeded your current quota.' }),
  copilot: refusal(402, { code: 'quota_exceeded', message: 'You have no quota' }),
};
const SUBSCRIPTION = { ANTHROPIC_API_KEY: undefined, CLAUDE_CODE_OAUTH_TOKEN: 'dummy' };

describe('the run stops once', () => {
  for (const [host, reply] of Object.entries(LIMITS)) {
    test(`at a usage limit of ${host}`, needs(host), async () => {
      const result = await runInHost(host, asking('a', 'b', 'c'), { agent: () => reply, env: SUBSCRIPTION });
      assertStoppedOnce(result, /has reached a usage limit/);
    });
  }

  test('at a usage limit of a judge, and so does init', needs('claude-code'), async () => {
    const limited = () => LIMITS['claude-code'];
    const suite = { server: store, min_score: 3, evals: [...'abcdefgh'].map((name) => ({ name, prompt: 'Hello.' })) };
    const args = ['--concurrency', '1'];
    const { code, report } = await runInHost('claude-code', suite, { judge: limited, env: SUBSCRIPTION, args });
    assert.deepEqual([code, statuses(report).h], [3, 'skipped']);
    const drafting = await withHosts({ agent: limited }, (env) =>
      cli(['init', store, '--agent', 'claude-code'], { cwd: emptyFolder(), env: { ...env, ...SUBSCRIPTION } }),
    );
    assert.match(drafting.stderr, /has reached a usage limit/);
  });

  test("at a gateway's spent budget", needs('codex'), async () => {
    const agent = () => refusal(400, { type: 'budget_exceeded', message: 'Budget has been exceeded! Max budget: 10' });
    assertStoppedOnce(await runInHost('codex', asking('a', 'b', 'c'), { agent }), /has reached a usage limit/);
  });

  test('at a login that was revoked', needs('claude-code'), async () => {
    const agent = () => refusal(403, { type: 'permission_error', message: 'OAuth token has been revoked.' });
    assertStoppedOnce(
      await runInHost('claude-code', asking('a', 'b', 'c'), { agent, env: SUBSCRIPTION }),
      /not logged in/,
    );
  });

  test('at a login of codex that cannot be refreshed', needs('codex'), async () => {
    const token = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.x`;
    const tokens = { id_token: token({}), access_token: token({ exp: 1 }), refresh_token: 'dummy', account_id: 'a' };
    const expired = refusal(401, { code: 'refresh_token_expired', message: 'Expired' });
    const result = await runInHost('codex', asking('a', 'b', 'c'), {
      isBare: true,
      agent: () => expired,
      other: ({ url: path }) => (path === '/token' ? expired : undefined),
      env: (home, url) => ({ CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${url}/token` }),
      homeFiles: (home, url) => ({
        '.codex/auth.json': { tokens, last_refresh: '2020-01-01T00:00:00Z' },
        '.codex/config.toml': `chatgpt_base_url = "${url}"\nmodel_provider = "m"\n[model_providers.m]\nname = "m"\nbase_url = "${url}/v1"\nrequires_openai_auth = true`,
      }),
    });
    assertStoppedOnce(result, /not logged in.*could not be refreshed/);
  });

  test('at a personal account in gemini, and names that cause', needs('gemini'), async () => {
    const reasonMessage = 'This client is no longer supported for Gemini Code Assist for individuals.';
    const ineligibleTiers = [{ reasonCode: 'UNSUPPORTED_CLIENT', tierId: 'free-tier', reasonMessage }];
    const result = await runInHost('gemini', asking('a', 'b', 'c'), {
      homeFiles: () => ({ '.gemini/settings.json': { security: { auth: { selectedType: 'oauth-personal' } } } }),
      env: (home, url) => ({
        GOOGLE_GENAI_USE_GCA: 'true',
        GOOGLE_CLOUD_ACCESS_TOKEN: 'dummy',
        CODE_ASSIST_ENDPOINT: url,
      }),
      other: ({ url: path }) =>
        path.endsWith(':loadCodeAssist')
          ? { status: 200, body: { ineligibleTiers, currentTier: { id: 'standard-tier' } } }
          : undefined,
    });
    assertStoppedOnce(result, /Google does not serve this account.*GEMINI_API_KEY/);
  });

  test('but not at an error that may pass', needs('codex'), async () => {
    const agent = () => refusal(400, { message: 'Quota exceeded for requests per minute. Please retry in 20s.' });
    const { report } = await runInHost('codex', asking('a', 'b'), { agent });
    assert.deepEqual(statuses(report), { a: 'errored', b: 'errored' });
  });
});

describe('a reply that is cut', () => {
  for (const host of ['claude-code', 'codex', 'opencode']) {
    test(`fails the eval under ${host}`, needs(host), async () => {
      const agent = () => ({ text: 'One and two.', isCut: true });
      const { code, stderr, evals } = await runInHost(host, asking('a'), { agent });
      assert.deepEqual([code, evals.a.trials[0].fault?.blame], [1, 'agent'], stderr);
    });
  }

  for (const host of ['claude-code', 'copilot']) {
    test(`is whole where ${host} has the model go on`, needs(host), async () => {
      const replies = [
        { text: 'Let me', isCut: true },
        { calls: [{ name: 'get_stock', args: { item: 'mug' } }] },
        { text: 'One a', isCut: true },
        { text: 'nd two.' },
      ];
      const { code, stderr } = await runInHost(host, asking('a'), { agent: () => replies.shift() });
      assert.equal(code, 0, stderr);
    });
  }
});

test('codex hides text beside structured content from gpt-5.5, and the record says so', needs('codex'), async () => {
  const result = { content: [{ type: 'text', text: 'It is recalled.' }], structuredContent: { left: 12 } };
  const suite = {
    server: serverFile('listed.mjs'),
    judge: false,
    evals: [{ name: 'a', prompt: calls(['look']), expected_tools: ['look'] }],
  };
  for (const [model, isHidden] of [
    ['gpt-5.5', true],
    ['gpt-6-luna', false],
    ['local-model', true],
  ]) {
    const files = { 'tools.json': [{ name: 'look', result }] };
    const { code, stderr, requests, evals } = await runInHost(`codex:${model}`, suite, { files });
    assert.equal(code, 0, stderr);
    const [shown] = requests.at(-1).results;
    const call = evals.a.trials[0].transcripts[0].entries.find((entry) => entry.type === 'call');
    assert.match(shown, /12/);
    assert.deepEqual(
      [!shown.includes('recalled'), /hid the text/.test(call.result.host_note)],
      [isHidden, isHidden],
      model,
    );
  }
});

test('`judge` names the model of each host that it asks', needs('claude-code'), async () => {
  const { dir } = await runInHost('claude-code', { ...asking('a'), judge: undefined, min_score: 3 });
  const args = ['judge', 'run.json', '--judge', 'claude-code:sonnet', '--judge', 'claude-code:haiku'];
  const { stdout, stderr } = await withHosts({}, (env) => cli(args, { cwd: dir, env }));
  assert.match(stdout + stderr, /claude-code:sonnet \(claude-sonnet[^)]+\),\s+claude-code:haiku\s+\(claude-haiku/);
});

test('a baseline that names no model of its host pairs with a run that does', needs('claude-code'), async () => {
  const agent = () => ({ text: 'One and two.' });
  const { dir } = await runInHost('claude-code', asking('a'), { agent });
  const old = JSON.parse(readFileSync(join(dir, 'run.json'), 'utf8'), (key, value) =>
    key === 'host_models' ? undefined : value,
  );
  const { code, stderr, report } = await runInHost('claude-code', asking('a'), {
    agent,
    files: { 'old.json': old },
    args: ['--baseline', 'old.json'],
  });
  assert.equal(code, 0, stderr);
  const { compared, added, model_changes: changes } = report.analysis.comparison;
  assert.deepEqual([compared, added, changes], [1, [], []]);
});

test(
  'a comparison says that the host used another model, as the agent and as the judge',
  needs('claude-code'),
  async () => {
    const suite = { ...asking('a'), judge: undefined };
    const on = (model, more) =>
      runInHost('claude-code', suite, {
        agent: () => ({ text: 'One and two.' }),
        env: { ANTHROPIC_MODEL: model },
        ...more,
      });
    const files = { 'old.json': (await on('claude-haiku-4-5')).report };
    const { report } = await on('claude-sonnet-5-5', { files, args: ['--baseline', 'old.json'] });
    const swap = { before: 'claude-code (claude-haiku-4-5)', after: 'claude-code (claude-sonnet-5-5)', evals: 1 };
    const { model_changes: ofAgent, judge_changes: ofJudge } = report.analysis.comparison;
    assert.deepEqual([ofAgent, ofJudge], [[swap], [swap]]);
  },
);
