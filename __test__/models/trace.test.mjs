// What --verbose shows of model calls, and what counts as reasoning in a reply.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ask, MODELS, photo, refuse } from '../support/models.mjs';
import { KEYS } from '../support/provider.mjs';
import { statuses } from '../support/suites.mjs';

const args = ['--verbose'];
const tools = [{ name: 'ping', result: { content: [{ type: 'text', text: 'pong' }] } }];

/** The lines of the topic `model`, without what differs between runs. */
function traced(stderr) {
  const lines = [...stderr.matchAll(/^\[\d+\.\d{3}\] model: (.*)$/gm)].map((match) => match[1]);
  return lines.map((line) => line.replace(/\d+ ms/, 'N ms').replace(/127\.0\.0\.1:\d+/, 'HOST'));
}

const retries = (stderr) => traced(stderr).filter((line) => /^#\d+ retry/.test(line));

const evalFile = `
  import { grade } from 'mcp-evals';
  import { openai } from '@ai-sdk/openai';
  const model = openai('gpt-6-luna');
  const run = async () => JSON.parse(await grade(model, 'call ping'));
  export default { model, evals: [{ name: 'object', description: '', run }] };`;

describe('requests and replies', { concurrency: 2 }, () => {
  const paths = { responses: 'responses', messages: 'messages', chat: 'chat/completions' };
  for (const [format, model] of Object.entries(MODELS)) {
    test(`a tool loop and its verdict, in the ${format} format`, async () => {
      const { code, stderr } = await ask({ args, tools, suite: { model } });
      assert.equal(code, 0, stderr);
      const request = `request to ${model} at http://HOST/v1/${paths[format]}`;
      const reply = 'reply: HTTP 200, N ms, 100 tokens in, 20 out, finish done';
      const lines = traced(stderr).map((line) => line.replace(/; reasoning: .*/, ''));
      assert.deepEqual(lines.slice(0, 4), [
        `#1 ${request}: 1 message, 1 tool; user: call ping`,
        `#1 ${reply}; call: ping {}`,
        `#2 ${request}: 3 messages, 1 tool; result of ping: pong`,
        `#2 ${reply}; text: pong`,
      ]);
      assert.ok(lines[4].startsWith(`#3 ${request}: 1 message, 0 tools; user: `), lines[4]);
      assert.ok(lines[5].startsWith(`#3 ${reply}; text: {"findings"`), lines[5]);
      assert.equal(lines.length, 6);
    });
  }

  test('calls through an AI SDK object', async () => {
    const faults = [refuse(429, { message: 'Slow down.' }, { 'retry-after-ms': '1' })];
    const { code, stderr } = await ask({ args, tools, source: evalFile, agent: () => faults.shift() });
    assert.equal(code, 0, stderr);
    const request =
      '#1 request to openai/gpt-6-luna through an AI SDK object (openai.responses, v3): ' +
      '1 message, 1 tool; user: call ping';
    assert.deepEqual(traced(stderr).slice(0, 5), [
      request,
      '#1 failure: HTTP 429, N ms, rate limit; Slow down.',
      '#1 retry in N ms: rate limit',
      request,
      '#1 reply: N ms, 100 tokens in, 20 out, finish done; call: ping {}',
    ]);
    assert.ok(!stderr.includes(KEYS.OPENAI_API_KEY));
  });

  test('the number pairs a reply with its request when calls overlap', async () => {
    const prompts = ['first', 'second', 'third'];
    const waiting = [];
    const agent = ({ prompt }) =>
      new Promise((resolve) => {
        waiting.unshift(() => resolve({ text: prompt }));
        if (waiting.length === prompts.length) waiting.forEach((answer) => answer());
      });
    const { code, stderr } = await ask({ args, prompts, agent, suite: { concurrency: 3, isolation: 'shared' } });
    assert.equal(code, 0, stderr);
    const numberOf = (pattern) => Number(stderr.match(new RegExp(`model: #(\\d+) ${pattern}`))[1]);
    const asked = prompts.map((prompt) => numberOf(`request .*; user: ${prompt}\n`));
    const answered = prompts.map((prompt) => numberOf(`reply: .*; text: ${prompt}\\b`));
    assert.deepEqual(answered, asked);
    assert.equal(new Set(asked).size, 3);
  });

  test('a long reply that was cut off is one short line', async () => {
    const { stderr } = await ask({ args, agent: () => ({ text: 'word\n'.repeat(5000), stop: 'length' }) });
    const [, reply] = traced(stderr);
    assert.match(reply, /finish length; text: word word .*…$/);
    assert.ok(reply.length < 2100);
  });
});

describe('failures and retries', { concurrency: 2 }, () => {
  test('each has its reason, and a retry its wait', async () => {
    const faults = [
      refuse(503, { message: 'Busy.' }, { 'retry-after-ms': '40' }),
      { status: 200, body: 'half' },
      refuse(400, { message: 'Too long.' }),
    ];
    const { code, stderr } = await ask({ args, agent: () => faults.shift() });
    assert.equal(code, 3, stderr);
    assert.deepEqual(
      traced(stderr).filter((line) => !line.startsWith('#1 request to')),
      [
        '#1 failure: HTTP 503, N ms, temporary error; Busy.',
        '#1 retry in N ms: temporary error',
        '#1 failure: N ms, temporary error; the reply is not JSON: half',
        '#1 retry in N ms: temporary error',
        '#1 failure: HTTP 400, N ms, request refused; Too long.',
      ],
    );
    assert.match(stderr, /retry in 4\d ms/);
  });

  test('a timeout', async () => {
    const env = { MCP_EVALS_MODEL_TIMEOUT: '200' };
    const { stderr } = await ask({ args, env, agent: () => new Promise(() => {}) });
    assert.deepEqual(traced(stderr).slice(1, 3), ['#1 failure: N ms, timed out', '#1 retry in N ms: timed out']);
  });

  test('a request that is changed says how', async () => {
    const agent = ({ format, body }) => {
      if (format === 'responses' && JSON.stringify(body).includes('input_image')) return refuse(400, 'No images.');
      return undefined;
    };
    const judge = ({ schema }) => (schema ? refuse(400, 'No schemas.') : undefined);
    const simpler = await ask({ args, agent, judge, tools: [photo], prompts: ['call photo'] });
    assert.deepEqual(retries(simpler.stderr), [
      '#2 retry now, without images: request refused',
      '#3 retry now, without the reply schema: request refused',
    ]);

    const chatOnly = ({ format }) => (format === 'responses' ? { status: 404, body: 'Not Found' } : undefined);
    const moved = await ask({ args, agent: chatOnly });
    assert.deepEqual(retries(moved.stderr), ['#1 retry now, at the next path: no such path']);
    assert.match(traced(moved.stderr)[3], /^#1 request .* at http:\/\/HOST\/v1\/chat\/completions:/);
  });
});

describe('what stays out', { concurrency: 2 }, () => {
  test('the key, even where the provider repeats it, and any header', async () => {
    const key = KEYS.OPENAI_API_KEY;
    const headers = { 'x-request-id': 'header-value', 'retry-after-ms': '1' };
    const replies = [
      refuse(500, { message: `Lost ${key}` }, headers),
      { calls: [{ name: 'ping', args: { key } }] },
      // The second key lies across the end of the line.
      { text: `${key} ${'x'.repeat(1890)} ${key}` },
    ];
    const { stdout, stderr, requests } = await ask({ args, agent: () => replies.shift() });
    assert.equal(requests[0].headers.authorization, `Bearer ${key}`);
    assert.match(stderr, /failure: HTTP 500.*Lost \[redacted:OPENAI_API_KEY\]/);
    assert.match(stderr, /call: ping \{"key":"\[redacted:OPENAI_API_KEY\]"\}/);
    assert.doesNotMatch(stdout + stderr, /sk-scr|Bearer|header-value/);
  });

  test("a URL's query and userinfo", async () => {
    const suite = (url) => ({ model: { name: 'm', base_url: `${url.replace('//', '//ann:pw@')}?tenant=blue` } });
    const { code, stderr, requests } = await ask({ args, suite });
    assert.equal(code, 0, stderr);
    assert.match(requests[0].path, /\?tenant=blue$/);
    assert.match(traced(stderr)[0], / at http:\/\/HOST\/v1\/chat\/completions: /);
    assert.doesNotMatch(traced(stderr).join('\n'), /ann:|tenant/);
  });

  test('stdout is the same with the flag, and nothing is traced without it', async () => {
    const quiet = await ask();
    const verbose = await ask({ args });
    assert.match(quiet.stdout, /Evaluation Results/);
    assert.equal(verbose.stdout, quiet.stdout);
    assert.deepEqual(traced(quiet.stderr), []);
    assert.equal(traced(verbose.stderr).length, 6);
  });
});

describe('a closing reasoning tag with no opening one', { concurrency: 2 }, () => {
  const evals = [
    { name: 'contains', prompt: 'How many?', judge: false, output: { contains: '12' } },
    { name: 'not_contains', prompt: 'How many?', judge: false, output: { not_contains: '12' } },
  ];
  const kept = { contains: 'passed', not_contains: 'failed' };
  const removed = { contains: 'failed', not_contains: 'passed' };
  for (const [what, text, expected] of [
    ['is part of the answer within a line', 'There are 12. It ends with `</think>` as asked.', kept],
    ['is part of the answer in a code fence', 'There are 12:\n```\n</think>\n```\nDone.', kept],
    ['is part of the answer in a quoted pair', 'It holds `<think>12</think>` as text.', kept],
    ['ends reasoning on a line of its own', 'Maybe 12? No.\n</think>\n\nThere are 7.', removed],
  ]) {
    test(what, async () => {
      const { report, stderr } = await ask({ suite: { evals }, agent: () => ({ text }) });
      assert.deepEqual(statuses(report), expected, stderr);
    });
  }
});
