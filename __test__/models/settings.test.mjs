// Naming a model: presets, keys, base URLs, --model and prices.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { ask } from '../support/models.mjs';
import { KEYS } from '../support/provider.mjs';

const origin = (url) => new URL(url).origin;
const credentials = ({ headers }) => [headers.authorization, headers['x-api-key'], headers['api-key']].filter(Boolean);

describe('providers', { concurrency: 2 }, () => {
  for (const { provider, path, header, variable } of [
    { provider: 'openai', path: '/v1/responses', header: 'authorization', variable: 'OPENAI_API_KEY' },
    { provider: 'anthropic', path: '/v1/messages', header: 'x-api-key', variable: 'ANTHROPIC_API_KEY' },
    {
      provider: 'gemini',
      path: '/v1beta/openai/chat/completions',
      header: 'authorization',
      variable: 'GEMINI_API_KEY',
    },
    { provider: 'azure', path: '/openai/v1/responses', header: 'api-key', variable: 'AZURE_OPENAI_API_KEY' },
    {
      provider: 'openrouter',
      path: '/api/v1/chat/completions',
      header: 'authorization',
      variable: 'OPENROUTER_API_KEY',
    },
    { provider: 'groq', path: '/openai/v1/chat/completions', header: 'authorization', variable: 'GROQ_API_KEY' },
    { provider: 'ollama', path: '/v1/chat/completions' },
  ]) {
    test(`${provider} is reached from a bare address, with its own key alone`, async () => {
      const env = (url) => ({
        [`${provider.toUpperCase()}_BASE_URL`]: origin(url),
        ...(variable && { [variable]: 'its-own-key' }),
      });
      const {
        code,
        stderr,
        requests: [request],
      } = await ask({ args: ['--model', `${provider}/maker/name`], env });
      assert.equal(code, 0, stderr);
      assert.equal(request.path, path);
      assert.equal(request.model, 'maker/name');
      assert.equal(credentials(request).length, header ? 1 : 0);
      if (header) assert.match(request.headers[header], /^(Bearer )?its-own-key$/);
    });
  }

  test('any other base_url gets only the api_key that the file names', async () => {
    const suite = (base_url) => ({
      model: { provider: 'mine', name: 'gpt-6-luna', base_url },
      judge: { name: 'small', base_url, api_key: '${MY_KEY}', temperature: 0, max_tokens: 900 },
    });
    const { code, stderr, requests, trial } = await ask({ suite, env: { MY_KEY: 'my-own-key' } });
    assert.equal(code, 0, stderr);
    assert.deepEqual(requests.map(credentials), [[], [], ['Bearer my-own-key']]);
    assert.equal(requests[2].body.temperature, 0);
    assert.equal(requests[2].body.max_tokens, 900);
    assert.equal(trial.cost, null);
  });

  test("--model drops the file's temperature, and its key and address for another provider", async () => {
    const suite = (url) => ({
      model: {
        provider: 'openai',
        name: 'gpt-4',
        api_key: 'file-key',
        base_url: `${origin(url)}/file/v1`,
        temperature: 0,
      },
    });
    const args = ['--model', 'gpt-6-luna', '--judge', 'anthropic/claude-sonnet-5-5'];
    const { code, stderr, requests } = await ask({ suite, args });
    assert.equal(code, 0, stderr);
    assert.equal(requests[0].path, '/file/v1/responses');
    assert.deepEqual(credentials(requests[0]), ['Bearer file-key']);
    assert.equal(requests[2].path, '/v1/messages');
    assert.deepEqual(credentials(requests[2]), [KEYS.ANTHROPIC_API_KEY]);
  });

  for (const { what, options, message } of [
    { what: 'no key', options: { env: { OPENAI_API_KEY: '' } }, message: /OPENAI_API_KEY is not set/ },
    { what: 'a misspelt provider', options: { args: ['--model', 'antropic/x'] }, message: /Did you mean anthropic\?/ },
    {
      what: 'a base URL with no scheme',
      options: { env: { OPENAI_BASE_URL: 'localhost:2' } },
      message: /OPENAI_BASE_URL is not a URL/,
    },
    {
      what: 'a key with a line break',
      options: { env: { OPENAI_API_KEY: 'sk-one\nsk-two' } },
      message: /OPENAI_API_KEY holds a line break/,
    },
  ]) {
    test(`${what} is a usage error before any request`, async () => {
      const { code, stderr, requests } = await ask(options);
      assert.match(stderr, message);
      assert.equal(code, 2);
      assert.equal(requests.length, 0);
    });
  }
});

describe("another provider's model, named alone", { concurrency: 2 }, () => {
  // With no key either, nothing could be sent to OpenAI's own address.
  const env = { OPENAI_BASE_URL: undefined, OPENAI_API_KEY: undefined };
  for (const [model, advice] of Object.entries({
    'claude-sonnet-5-5': 'Write it as anthropic/claude-sonnet-5-5.',
    'gemini-3-pro-preview': 'Write it as gemini/gemini-3-pro-preview.',
    'anthropic:claude-sonnet-5-5': 'Write it as anthropic/claude-sonnet-5-5.',
    'qwen3:8b': 'Put its provider first, as in ollama/qwen3:8b',
  })) {
    test(`${model} is a usage error that says how to write it`, async () => {
      const { code, stderr } = await ask({ suite: { model }, env });
      assert.equal(code, 2);
      assert.ok(stderr.includes(`OpenAI has no model ${model}, and a name alone means OpenAI. ${advice}`), stderr);
    });
  }

  test('a gateway may serve it, and one that does not gets the same advice', async () => {
    const served = await ask({ suite: { model: { name: 'claude-sonnet-5-5', api: 'chat' } } });
    assert.equal(served.code, 0, served.stderr);
    const { report } = await ask({ suite: { model: 'claude-sonnet-5-5' } });
    assert.match(report.stopped.message, /Write it as anthropic\/claude-sonnet-5-5/);
  });
});

describe('prices', { concurrency: 2 }, () => {
  for (const model of ['anthropic/claude-sonnet-5-6', 'openai/gpt-6.2-sol']) {
    test(`--max-cost knows ${model}`, async () => {
      const { code, stderr, trial } = await ask({ suite: { model }, args: ['--max-cost', '1'] });
      assert.equal(code, 0, stderr);
      assert.ok(trial.cost > 0);
    });
  }

  test('the table prices a known model, but not the same name at a base_url', async () => {
    assert.ok((await ask()).trial.cost > 0);
    const { trial } = await ask({
      suite: (base_url) => ({ model: { provider: 'openai', name: 'gpt-6-luna', base_url } }),
    });
    assert.equal(trial.cost, null);
  });

  test('a suite can give the price', async () => {
    const { trial } = await ask({
      suite: { model: 'openai/unlisted', prices: { unlisted: { input: 1000, output: 5000 } } },
    });
    assert.equal(trial.cost.toFixed(6), ((3 * (100 * 1000 + 20 * 5000)) / 1e6).toFixed(6));
  });
});
