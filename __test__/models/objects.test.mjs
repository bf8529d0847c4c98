// Real AI SDK providers of specification v1 to v4, against the scripted provider.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { ask, callsOf, photo, PIXEL, refuse } from '../support/models.mjs';
import { defaultAgent } from '../support/provider.mjs';

/** An eval file in the shape of 2.x. Version 1 providers do not read the base URL from the environment. */
const source = (from, maker, model, prompt = 'call ping') => `
  import { grade } from 'mcp-evals';
  import { ${maker} } from '${from}';
  const provider = ${maker}({ baseURL: process.env.OPENAI_BASE_URL });
  const run = async () => JSON.parse(await grade(provider${model}, ${JSON.stringify(prompt)}));
  export default { model: provider${model}, evals: [{ name: 'object', description: '', run }] };`;
const openai = (version, ...rest) =>
  source(version === 3 ? '@ai-sdk/openai' : `ai-sdk-openai-${version}`, 'createOpenAI', ...rest);
const anthropic = (version, ...rest) => source(`ai-sdk-anthropic-${version}`, 'createAnthropic', ...rest);

describe('a tool loop with a renamed tool, an image, an error and cached tokens', { concurrency: 2 }, () => {
  const failing = { name: 'fail', result: { content: [{ type: 'text', text: 'closed' }], isError: true } };
  const tools = [{ name: 'a.b', inputSchema: { type: 'object' } }, photo, failing];
  const prompt = 'call a_b {"n":1}\ncall photo\ncall fail';
  const agent = (request) => ({ ...defaultAgent(request), usage: { cached: 60 } });
  const cases = [1, 2, 3, 4].flatMap((version) => [
    { name: `OpenAI v${version}`, source: openai(version, "('gpt-6-luna')", prompt), seesImages: version >= 3 },
    { name: `Anthropic v${version}`, source: anthropic(version, "('claude-sonnet-5-5')", prompt), seesImages: true },
  ]);
  cases.push({
    name: 'OpenAI v3 on Chat Completions',
    source: openai(3, ".chat('gpt-4o')", prompt),
    seesImages: false,
  });

  for (const { name, source, seesImages } of cases) {
    test(name, async () => {
      const { code, stderr, requests, trial } = await ask({ source, tools, agent });
      assert.equal(code, 0, stderr);
      assert.equal(trial.verdict.scores.accuracy, 5);
      assert.deepEqual(
        callsOf(trial).map((call) => call.tool),
        ['a.b', 'photo', 'fail'],
      );
      assert.deepEqual(trial.usage, { input: 400, output: 80, cache_read: 240, cache_write: 0 });
      const last = requests.findLast((request) => !request.isJudge);
      const sent = JSON.stringify(last.body);
      assert.match(last.results[2], /Error: closed/);
      assert.ok(!last.results.join().includes(PIXEL), 'base64 went as text');
      assert.equal(sent.includes(PIXEL), seesImages);
      assert.ok(!sent.includes('"strict":true'));
      if (last.format === 'messages') {
        assert.ok(sent.includes('scripted-signature'));
        assert.ok(sent.includes('cache_control'));
      }
    });
  }
});

describe('faults', { concurrency: 2 }, () => {
  test('gpt-4 is judged in plain JSON, after a 429 is waited out', async () => {
    const faults = [refuse(429, { message: 'Slow down.' }, { 'retry-after': '0' })];
    const { code, stderr, requests } = await ask({ source: openai(1, "('gpt-4')"), agent: () => faults.shift() });
    assert.equal(code, 0, stderr);
    assert.deepEqual(
      requests.map((request) => Boolean(request.refusal)),
      [false, false, false, true, false],
    );
  });

  test('a retired model is explained, and --model revives the file', async () => {
    const agent = ({ model }) =>
      model === 'gpt-4' ? refuse(404, { message: 'Gone.', code: 'model_not_found' }) : undefined;
    const retired = await ask({ source: openai(1, "('gpt-4')"), agent });
    assert.equal(retired.code, 3);
    assert.match(retired.report.stopped.message, /openai\/gpt-4 is retired.*--model/);
    const revived = await ask({ source: openai(1, "('gpt-4')"), agent, args: ['--model', 'gpt-6-luna'] });
    assert.equal(revived.code, 0, revived.stderr);
  });

  test('a missing key is named', async () => {
    const { code, stderr, requests } = await ask({
      source: openai(2, "('gpt-4o')"),
      env: { OPENAI_API_KEY: undefined },
    });
    assert.match(stderr, /OPENAI_API_KEY/);
    assert.ok(code >= 2);
    assert.equal(requests.length, 0);
  });

  test('a silent object times out', async () => {
    const env = { MCP_EVALS_MODEL_TIMEOUT: '200' };
    const { code, trial } = await ask({ source: openai(3, "('gpt-4o')"), agent: () => new Promise(() => {}), env });
    assert.equal(code, 3);
    assert.match(trial.fault.message, /did not answer within 0.2 s/);
  });
});
