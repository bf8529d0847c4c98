// Our requests beside the official SDKs', on the same scripted provider. The SDKs build the structured-output formats
// and, for Chat Completions, the whole tool loop; the other two loops append each reply as the SDK returned it.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import Anthropic from '@anthropic-ai/sdk';
import { jsonSchemaOutputFormat } from '@anthropic-ai/sdk/helpers/json-schema';
import OpenAI from 'openai';
import { zodResponseFormat, zodTextFormat } from 'openai/helpers/zod';
import { z } from 'zod';

import { ask } from '../support/models.mjs';
import { KEYS, startProvider } from '../support/provider.mjs';

const prompt = 'call ping {"n":1}';
const user = { role: 'user', content: prompt };
const parameters = { type: 'object', properties: { n: { type: 'number' } } };
const ping = { name: 'ping', description: 'Pings.' };
const answer = (input) => `ping ${JSON.stringify(input)}`;

const without = (value, ...keys) =>
  JSON.parse(JSON.stringify(value, (key, field) => (keys.includes(key) ? undefined : field)));

/** Our three requests for one eval, and the two of `loop`. */
async function recordBoth(model, loop) {
  const {
    code,
    stderr,
    requests: ours,
  } = await ask({ suite: { model }, prompts: [prompt], tools: [{ ...ping, inputSchema: parameters }] });
  assert.equal(code, 0, stderr);
  const { url, requests: theirs, close } = await startProvider();
  await loop(url, ours[0]).finally(close);
  assert.equal(theirs[1].path.split('?')[0], ours[1].path);
  return { ours, theirs };
}

const openai = (baseURL) => new OpenAI({ baseURL, apiKey: KEYS.OPENAI_API_KEY });

test('Responses', async () => {
  const { ours, theirs } = await recordBoth('openai/gpt-6-luna', async (url, { model, system }) => {
    const fixed = {
      model,
      instructions: system,
      store: false,
      tools: [{ type: 'function', ...ping, parameters, strict: false }],
    };
    const { output } = await openai(url).responses.create({ ...fixed, input: [user] });
    const result = { type: 'function_call_output', call_id: output.at(-1).call_id, output: answer({ n: 1 }) };
    await openai(url).responses.create({ ...fixed, input: [user, ...output, result] });
  });
  assert.deepEqual(ours[1].body, theirs[1].body);
  assert.equal(ours[1].headers.authorization, theirs[1].headers.authorization);
  assert.deepEqual(
    without(ours[2].body.text.format, 'schema'),
    without(zodTextFormat(z.object({}), 'reply'), 'schema'),
  );
});

test('Chat Completions', async () => {
  const { ours, theirs } = await recordBoth({ name: 'gpt-4o', api: 'chat' }, (url, { model, system }) => {
    const tools = [
      { type: 'function', function: { ...ping, parameters, strict: false, parse: JSON.parse, function: answer } },
    ];
    return openai(url)
      .chat.completions.runTools({ model, messages: [{ role: 'system', content: system }, user], tools })
      .done();
  });
  // The SDK spells out defaults and nulls.
  assert.deepEqual(
    ours[1].body,
    without(theirs[1].body, 'tool_choice', 'stream', 'refusal', 'parsed', 'parsed_arguments'),
  );
  assert.deepEqual(
    without(ours[2].body.response_format, 'schema'),
    without(zodResponseFormat(z.object({}), 'reply'), 'schema'),
  );
});

test('Messages', async () => {
  const { ours, theirs } = await recordBoth('anthropic/claude-sonnet-5-5', async (url, { model, system, body }) => {
    const client = new Anthropic({ baseURL: new URL(url).origin, apiKey: KEYS.ANTHROPIC_API_KEY });
    const tools = [{ ...ping, input_schema: parameters }];
    const fixed = { model, max_tokens: body.max_tokens, system: [{ type: 'text', text: system }], tools };
    const { role, content } = await client.messages.create({ ...fixed, messages: [user] });
    const result = {
      type: 'tool_result',
      tool_use_id: content.at(-1).id,
      content: [{ type: 'text', text: answer({ n: 1 }) }],
    };
    await client.messages.create({
      ...fixed,
      messages: [user, { role, content }, { role: 'user', content: [result] }],
    });
  });
  assert.deepEqual(without(ours[1].body, 'cache_control'), theirs[1].body);
  const { format } = ours[2].body.output_config;
  assert.deepEqual(format, without(jsonSchemaOutputFormat(format.schema, { transform: false })));
});
