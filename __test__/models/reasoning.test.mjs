// A model's `reasoning` and `extra_body`.

import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, project, write } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { ask, listed, MODELS, on, refuse } from '../support/models.mjs';
import { withProvider } from '../support/provider.mjs';

const KEYS = ['reasoning', 'reasoning_effort', 'provider', 'thinking'];
/** What a request says of reasoning. */
const reasoningIn = ({ body }) => ({
  ...Object.fromEntries(Object.entries(body).filter(([key]) => KEYS.includes(key))),
  ...(body.output_config?.effort && { effort: body.output_config.effort }),
});
const askWith = (name, settings, options) =>
  ask({ ...on(name.split('/')[0]), suite: { model: { name, ...settings } }, ...options });
const adaptive = (effort) => ({ thinking: { type: 'adaptive' }, effort });
const budget = (tokens) => ({ thinking: { type: 'enabled', budget_tokens: tokens } });

describe('reasoning', { concurrency: 2 }, () => {
  for (const [name, reasoning, expected] of [
    [MODELS.responses, 'low', { reasoning: { effort: 'low' } }],
    [MODELS.chat, 'none', { reasoning_effort: 'none' }],
    ['openrouter/maker/name', 'high', { reasoning: { effort: 'high' }, provider: { require_parameters: true } }],
    [MODELS.messages, 'xhigh', adaptive('xhigh')],
    ['anthropic/claude-sonnet-4-6', 'low', adaptive('low')],
    ['anthropic/claude-sonnet-4-6', 'none', { thinking: { type: 'disabled' } }],
    ['anthropic/claude-haiku-4-5', 'minimal', budget(1024)],
    ['anthropic/claude-sonnet-4-20250514', 'medium', budget(6000)],
    ['anthropic/us.anthropic.claude-opus-4-5-20251101-v1:0', 'high', budget(12_000)],
  ]) {
    test(`${reasoning} reaches ${name}, as the agent and as the judge`, async () => {
      const { code, stderr, requests } = await askWith(name, { reasoning });
      assert.equal(code, 0, stderr);
      assert.deepEqual(requests.map(reasoningIn), [expected, expected, expected]);
      assert.ok(requests[2].schema);
    });
  }

  const onlyInParam = () => refuse(400, { message: "Unsupported value: 'max'.", param: 'reasoning.effort' });
  const noProvider = () => refuse(404, { message: 'No endpoints found that can handle the requested parameters.' });
  for (const [name, reasoning, agent] of [
    ['openai/gpt-4.1', 'low'],
    [MODELS.responses, 'max', onlyInParam],
    ['groq/gpt-4o', 'low'],
    ['openrouter/maker/name', 'low', noProvider],
    ['anthropic/claude-opus-5-5', 'none'],
    [MODELS.messages, 'minimal'],
    ['anthropic/claude-haiku-4-5', 'max'],
  ]) {
    test(`${reasoning}, refused by ${name}, stops the run and is not left out`, async () => {
      const { code, report, requests } = await askWith(name, { reasoning }, { agent, prompts: ['a', 'b'] });
      assert.equal(code, 3);
      assert.ok(
        report.stopped.message.startsWith(`${name} refused \`reasoning: ${reasoning}\``),
        report.stopped.message,
      );
      for (const request of requests) assert.notDeepEqual(reasoningIn(request), {});
    });
  }

  test('a level that does not exist is a usage error', async () => {
    const { code, stderr } = await askWith(MODELS.responses, { reasoning: 'lots' });
    assert.equal(code, 2);
    assert.match(stderr, /`reasoning`.*minimal/);
  });

  test('--model keeps the level, and a judge that is named apart does not take it', async () => {
    const settings = { reasoning: 'low', extra_body: { service_tier: 'flex' } };
    const args = ['--model', 'gpt-6-sol', '--model', MODELS.messages, '--judge', 'gpt-4.1'];
    const { code, stderr, requests } = await askWith(MODELS.responses, settings, { args });
    assert.equal(code, 0, stderr);
    const sent = requests.map((request) => [request.model, [reasoningIn(request), request.body.service_tier]]);
    assert.deepEqual(Object.fromEntries(sent), {
      'gpt-6-sol': [{ reasoning: { effort: 'low' } }, 'flex'],
      'claude-sonnet-5-5': [adaptive('low'), undefined],
      'gpt-4.1': [{}, 'flex'],
    });
  });

  test('grade takes both settings, and two calls that differ only in them stay apart', async () => {
    const source = `
      import { grade } from 'mcp-evals';
      const at = (reasoning, top_p) => async () =>
        JSON.parse(await grade({ name: 'gpt-6-luna', reasoning, extra_body: { top_p } }, reasoning));
      export default { evals: [{ name: 'a', run: at('low', 0.25) }, { name: 'b', run: at('high', 1) }] };`;
    const { code, stderr, requests } = await ask({ source });
    assert.equal(code, 0, stderr);
    const sent = requests.map(({ body }) => `${body.reasoning.effort} ${body.top_p}`);
    assert.deepEqual(sent, ['low 0.25', 'low 0.25', 'high 1', 'high 1']);
  });

  test('on an AI SDK object it is refused', async () => {
    const source = `
      import { openai } from '@ai-sdk/openai';
      const model = Object.assign(openai('gpt-6-luna'), { reasoning: 'low' });
      export default { model, evals: [{ name: 'a', prompt: 'hi' }] };`;
    const { code, stderr, requests } = await ask({ source });
    assert.match(stderr, /`reasoning` has no effect on an AI SDK model object/);
    assert.deepEqual([code, requests.length], [2, 0]);
  });
});

describe('extra_body', { concurrency: 2 }, () => {
  test('is merged into our own objects', async () => {
    const extra_body = { text: { verbosity: 'low' }, reasoning: { summary: '${SUMMARY:-auto}' }, top_p: 0.5 };
    const { code, stderr, requests, trial } = await askWith(MODELS.responses, { reasoning: 'low', extra_body });
    assert.equal(code, 0, stderr);
    const { text, reasoning, top_p } = requests[2].body;
    assert.deepEqual([text.format.type, text.verbosity, top_p], ['json_schema', 'low', 0.5]);
    assert.deepEqual(reasoning, { effort: 'low', summary: 'auto' });
    assert.ok(trial.cost > 0);
  });

  test('a tier with other prices makes the cost unknown', async () => {
    const { code, trial } = await askWith(MODELS.responses, { extra_body: { service_tier: 'priority' } });
    assert.deepEqual([code, trial.cost], [0, null]);
  });

  for (const [settings, message] of [
    [{ extra_body: { model: 'other' } }, /cannot set `model`: reports must name the model that answered/],
    [{ extra_body: { messages: [] } }, /cannot set `messages`: the conversation comes from the eval/],
    [{ extra_body: { tools: [] } }, /cannot set `tools`: the tools come from the server/],
    [{ extra_body: { stream: true } }, /cannot set `stream`: each request must get one whole reply/],
    [{ extra_body: { text: { format: { type: 'text' } } } }, /cannot set `text.format`/],
    [{ extra_body: { text: null } }, /cannot set `text`/],
    [{ reasoning: 'low', extra_body: { reasoning: { effort: 'high' } } }, /the model's `reasoning` sets that too/],
    [{ extra_body: { user: '${UNSET}' } }, /UNSET is not set/],
    [{ extra_body: 'flex' }, /`extra_body` takes a map/],
  ]) {
    test(`${JSON.stringify(settings)} is a usage error before any request`, async () => {
      const { code, stderr, requests } = await askWith(MODELS.responses, settings);
      assert.match(stderr, message);
      assert.deepEqual([code, requests.length], [2, 0]);
    });
  }

  test('a field that the provider refuses stops the run', async () => {
    const { code, report } = await askWith(MODELS.responses, { extra_body: { servce_tier: 'flex' } });
    assert.equal(code, 3);
    assert.match(report.stopped.message, /refused `servce_tier` in the model's `extra_body`/);
  });
});

test('recordings notice both settings, and neither hold nor need a secret in them', async () => {
  const secrets = ['k7Qp2mZx81Lw', 'Vb93hTq0ePz4'];
  const cwd = project({ 'tools.json': [{ name: 'ping', result: { content: [{ type: 'text', text: secrets[0] }] } }] });
  const extra_body = { metadata: { api_key: secrets[0], via: '${GATEWAY_TOKEN}', team: '${TEAM}' }, top_p: 0.5 };
  const model = { name: 'gpt-6-luna', reasoning: 'low', extra_body };
  const judge = { name: 'gpt-6-sol', reasoning: 'high' };
  const { requests } = await withProvider({}, async (provider) => {
    const runWith = (flags, changes, env) => {
      write(cwd, { 'evals.json': { model, judge, ...changes, evals: [{ name: 'a', prompt: 'call ping' }] } });
      return cli(['evals.json', listed, ...flags], { cwd, env: { ...provider.env, TEAM: 'shop', ...env } });
    };
    const first = await runWith(['--cache', '--verbose', '--report', 'run.json'], {}, { GATEWAY_TOKEN: secrets[1] });
    assert.equal(first.code, 0, first.stderr);
    const files = readdirSync(cwd, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && !['evals.json', 'tools.json'].includes(entry.name))
      .map((entry) => read(join(entry.parentPath, entry.name)));
    assert.match(files.join(), /"settings": "reasoning low, extra_body \w+"/);
    for (const secret of secrets) assert.ok(!(first.stderr + files.join()).includes(secret), secret);

    const reordered = { model: { ...model, extra_body: { top_p: 0.5, metadata: extra_body.metadata } } };
    const replayed = await runWith(['--replay'], reordered);
    assert.equal(replayed.code, 0, replayed.stderr);
    const changed = /`reasoning` or `extra_body` has changed since the recording/;
    assert.match((await runWith(['--replay'], { model: { ...model, reasoning: 'high' } })).stderr, changed);
    assert.match((await runWith(['--replay'], {}, { TEAM: 'other' })).stderr, changed);
    assert.match((await runWith(['--replay'], { judge: judge.name })).stderr, /The judge, or what it is asked, has/);
  });
  assert.equal(requests.length, 3);
  assert.deepEqual(requests[0].body.metadata, { api_key: secrets[0], via: secrets[1], team: 'shop' });
});

test('--resume notices a level that came from a variable', async () => {
  const cwd = project({
    'tools.json': [{ name: 'ping' }],
    'evals.mjs': `export default {
      model: { name: 'gpt-6-luna', reasoning: process.env.LEVEL },
      judge: false,
      evals: ['first', 'second'].map((name) => ({ name, prompt: name, output: { contains: 'tool' } })),
    };`,
  });
  const agent = ({ prompt }) => (prompt === 'second' ? refuse(400, { message: 'Too long.' }) : undefined);
  await withProvider({ agent }, async ({ env }) => {
    const runAt = (LEVEL, ...flags) => cli(['evals.mjs', listed, ...flags], { cwd, env: { ...env, LEVEL } });
    assert.equal((await runAt('low')).code, 3);
    assert.match((await runAt('high', '--resume')).stderr, /has changed since the run stopped/);
    assert.match((await runAt('low', '--resume')).stderr, /Going on after 1 finished trial/);
  });
});
