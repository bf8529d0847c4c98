// Claude's thinking goes back only under the prefix that it was signed with.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli, project, write } from '../support/cli.mjs';
import { ask, listed, MODELS, photo, PIXEL, refuse } from '../support/models.mjs';
import { startProvider, withProvider } from '../support/provider.mjs';

const signatures = ({ body }) => JSON.stringify(body).match(/scripted-signature/g)?.length ?? 0;
const ofAgent = (requests) => requests.filter((request) => !request.isJudge);
const refusals = (requests) => requests.flatMap((request) => request.refusal ?? []);
const answering = (name, text) => ({ name, result: { content: [{ type: 'text', text }] } });

const UNLOCKING = `
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
  const server = new McpServer({ name: 'locked', version: '1' });
  const done = () => ({ content: [{ type: 'text', text: 'done' }] });
  server.registerTool('unlock', {}, () => (server.registerTool('open', {}, done), done()));
  await server.connect(new StdioServerTransport());`;

/** Runs the project's suite.mjs against a new provider. */
const runIn = (cwd, ...args) =>
  withProvider({}, ({ env, url }) =>
    cli(['suite.mjs', ...args], { cwd, env: { ...env, OPENROUTER_BASE_URL: url, OPENROUTER_API_KEY: 'its-own-key' } }),
  );
const suite = (model, prompt) => `
  import { createAnthropic } from 'ai-sdk-anthropic-4';
  export default { model: ${model}, evals: [{ name: 'a', prompt: ${JSON.stringify(prompt)} }] };`;

test('the scripted provider refuses thinking under a changed prefix, or after a gap', async () => {
  const { url, close } = await startProvider();
  const messages = [{ role: 'user', content: 'call a\ncall b\ncall c' }];
  const post = (changes) => {
    const body = JSON.stringify({ model: 'claude-sonnet-5-5', max_tokens: 9, messages, ...changes });
    return fetch(`${url}/messages`, { method: 'POST', headers: { 'anthropic-version': '2023-06-01' }, body });
  };
  for (let step = 0; step < 3; step++) {
    const { content } = await (await post()).json();
    const result = { type: 'tool_result', tool_use_id: content[1].id };
    messages.push({ role: 'assistant', content }, { role: 'user', content: [result] });
  }
  const withoutThinking = (at) => messages.with(at, { ...messages[at], content: messages[at].content.slice(1) });
  assert.equal((await post()).status, 200);
  assert.equal((await post({ messages: withoutThinking(1) })).status, 200);
  assert.equal((await post({ messages: withoutThinking(3) })).status, 400);
  assert.equal((await post({ system: 'Another.' })).status, 400);
  await close();
});

for (const [route, model] of Object.entries({
  Messages: `'${MODELS.messages}'`,
  OpenRouter: `'openrouter/anthropic/claude-sonnet-5.5'`,
  'an AI SDK object': `createAnthropic()('claude-sonnet-5-5')`,
})) {
  describe(`through ${route}`, { concurrency: 2 }, () => {
    test('a recording that goes on live sends only the new thinking', async () => {
      const tools = (price) => [answering('stock', '7'), answering('price', price)];
      const prompt = 'call stock\ncall price\ncall stock';
      const cwd = project({ 'suite.mjs': suite(model, prompt), 'tools.json': tools('12') });
      const recorded = await runIn(cwd, listed, '--cache');
      assert.deepEqual(ofAgent(recorded.requests).map(signatures), [0, 1, 2, 3], recorded.stderr);

      write(cwd, { 'tools.json': tools('13') });
      const { code, stderr, requests } = await runIn(cwd, listed, '--cache');
      assert.equal(code, 0, stderr);
      assert.deepEqual(refusals(requests), []);
      assert.deepEqual(ofAgent(requests).map(signatures), [0, 1]);
    });

    test('a changed tool list leaves out the thinking before it', async () => {
      const cwd = project({ 'suite.mjs': suite(model, 'call unlock\ncall open'), 'server.mjs': UNLOCKING });
      const { code, stderr, requests } = await runIn(cwd, 'server.mjs');
      assert.equal(code, 0, stderr);
      assert.deepEqual(refusals(requests), []);
      assert.deepEqual(ofAgent(requests).map(signatures), [0, 0, 1]);
    });
  });
}

test('leaving out the images leaves out the thinking after the first of them', async () => {
  const agent = ({ body }) => (JSON.stringify(body).split(PIXEL).length > 2 ? refuse(400, 'Too many.') : undefined);
  const prompts = ['call photo\ncall photo'];
  const { code, stderr, requests } = await ask({ suite: { model: MODELS.messages }, tools: [photo], prompts, agent });
  assert.equal(code, 0, stderr);
  assert.deepEqual(refusals(requests), []);
  assert.deepEqual(ofAgent(requests).map(signatures), [0, 1, 2, 1]);
});

test("Claude under a gateway's own name is asked again without its thinking", async () => {
  const cwd = project({ 'suite.mjs': suite(`'anthropic/smart'`, 'call unlock\ncall open'), 'server.mjs': UNLOCKING });
  const { code, stderr, requests } = await runIn(cwd, 'server.mjs');
  assert.equal(code, 0, stderr);
  assert.equal(refusals(requests).length, 1);
  assert.deepEqual(ofAgent(requests).map(signatures), [0, 1, 0, 1]);
});
