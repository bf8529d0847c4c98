// Headers that a suite or the official SDKs' variables add to a model's requests.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { ask, MODELS, refuse } from '../support/models.mjs';
import { KEY_WITHOUT_WORKSPACE } from '../support/provider.mjs';

const WORKSPACE = 'wrkspc_01Jq7vZr4rXLA5AGx3HKfFUJ';
const claude = (headers) => ({ model: { name: MODELS.messages, headers } });
const sent = (requests, name) => [...new Set(requests.map(({ headers }) => headers[name]))];

describe('an Anthropic key with no workspace', { concurrency: 2 }, () => {
  const env = { ANTHROPIC_API_KEY: KEY_WITHOUT_WORKSPACE, WORKSPACE };
  const named = claude({ 'Anthropic-Workspace-Id': '${WORKSPACE}' });

  test('stops the run, and says what to add', async () => {
    const { code, report } = await ask({ suite: claude(), env, prompts: ['a', 'b'] });
    assert.equal(code, 3);
    assert.match(report.stopped.message, /Give the model `headers: \{ anthropic-workspace-id: ID \}`/);
  });

  for (const [how, options] of Object.entries({
    headers: { suite: named, env },
    'headers and --model': { suite: named, env, args: ['--model', 'anthropic/claude-haiku-5-5'] },
    ANTHROPIC_CUSTOM_HEADERS: {
      suite: claude(),
      env: { ...env, ANTHROPIC_CUSTOM_HEADERS: `x-team: shop\nanthropic-workspace-id: ${WORKSPACE}` },
    },
  })) {
    test(`works with ${how}`, async () => {
      const { code, stderr, requests } = await ask(options);
      assert.equal(code, 0, stderr);
      assert.deepEqual(sent(requests, 'anthropic-workspace-id'), [WORKSPACE]);
    });
  }
});

describe('headers', { concurrency: 2 }, () => {
  test("OpenAI's variables apply to OpenAI alone, below the suite's headers", async () => {
    const { code, stderr, requests } = await ask({
      suite: { model: { name: 'gpt-6-luna', headers: { 'X-Team': 'ours', 'x-blank': '' } }, judge: MODELS.messages },
      env: { OPENAI_ORG_ID: 'org-1', OPENAI_PROJECT_ID: 'proj_1', OPENAI_CUSTOM_HEADERS: 'x-team: all\nx-cost: a:b' },
    });
    assert.equal(code, 0, stderr);
    const names = ['openai-organization', 'openai-project', 'x-team', 'x-cost', 'x-blank'];
    const values = ({ headers }) => names.map((name) => headers[name]);
    assert.deepEqual(values(requests[0]), ['org-1', 'proj_1', 'ours', 'a:b', undefined]);
    assert.deepEqual(values(requests[2]), Array(5).fill(undefined));
  });

  test('variables do not reach a base_url that has its own key', async () => {
    const { code, stderr, requests } = await ask({
      suite: (base_url) => ({ model: { provider: 'openai', name: 'm', base_url, api_key: 'its-own-key' } }),
      env: { OPENAI_CUSTOM_HEADERS: 'x-gateway: hidden' },
    });
    assert.equal(code, 0, stderr);
    assert.deepEqual(sent(requests, 'x-gateway'), [undefined]);
  });

  test('a key among them is enough, and is named when it is refused', async () => {
    const { report, requests } = await ask({
      suite: { model: { name: 'gpt-6-luna', headers: { Authorization: 'Token of-the-gateway' } } },
      env: { OPENAI_API_KEY: undefined },
      agent: () => refuse(401, 'No.'),
    });
    assert.deepEqual(sent(requests, 'authorization'), ['Token of-the-gateway']);
    assert.match(report.stopped.message, /Check the key in the model's headers/);
  });

  test('a blank value removes the header, even that of the key', async () => {
    const { requests } = await ask({
      suite: { model: { name: 'gpt-6-luna', headers: { Authorization: '', 'x-team': '' } } },
      env: { OPENAI_CUSTOM_HEADERS: 'x-team: all' },
    });
    assert.deepEqual([sent(requests, 'authorization'), sent(requests, 'x-team')], [[undefined], [undefined]]);
  });

  test('a line of a variable that is no header is refused, and not repeated', async () => {
    const env = { OPENAI_CUSTOM_HEADERS: 'x-team: all\n\nx-route=k7Qp2mZx' };
    const { code, stderr, requests } = await ask({ suite: { model: 'gpt-6-luna' }, env });
    assert.match(stderr, /A line in OPENAI_CUSTOM_HEADERS is not a header/);
    assert.deepEqual([code, requests.length, stderr.includes('k7Qp2mZx')], [2, 0, false]);
  });

  test('their values are secret, also for a model that is not called', async () => {
    const values = ['hunter2-x9', 'k7Qp2mZx'];
    const { stdout, stderr, report, requests } = await ask({
      suite: claude({ 'x-gateway': values[0] }),
      env: { ANTHROPIC_CUSTOM_HEADERS: `x-route: ${values[1]}` },
      tools: [{ name: 'ping', result: { content: [{ type: 'text', text: `Seen ${values.join(' and ')}.` }] } }],
      args: ['--model', MODELS.responses, '--verbose'],
    });
    const shown = stdout + stderr + JSON.stringify([report, requests]);
    assert.match(requests[1].results[0], /^Seen .+ and /);
    for (const value of values) assert.ok(!shown.includes(value), value);
  });

  for (const { headers, message } of [
    { headers: { 'two words': 'a' }, message: /A name in the model's headers is not a header's name/ },
    { headers: { 'x-a': 'one\ntwo' }, message: /The x-a in the model's headers holds a line break/ },
    { headers: { 'Content-Length': '1' }, message: /content-length is set for each request/ },
    { headers: { 'x-a': '${UNSET}' }, message: /UNSET is not set/ },
  ]) {
    test(`${JSON.stringify(headers)} is a usage error before any request`, async () => {
      const { code, stderr, requests } = await ask({ suite: claude(headers) });
      assert.match(stderr, message);
      assert.equal(code, 2);
      assert.equal(requests.length, 0);
    });
  }
});
