// What single providers refuse or answer in a way of their own.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli } from '../support/cli.mjs';
import { ask, callsOf, listed, MODELS, on } from '../support/models.mjs';
import * as errors from '../support/provider-errors.mjs';
import { defaultAgent } from '../support/provider.mjs';
import { statusList } from '../support/suites.mjs';

const once = (reply) => {
  const replies = [reply];
  return () => replies.shift();
};
const toolWith = (inputSchema) => [{ name: 'list', inputSchema: { type: 'object', ...inputSchema } }];
const findings = (report) => report.findings.map(({ severity, id, place }) => `${severity} ${id} ${place}`);

describe('argument names', { concurrency: 2 }, () => {
  const number = { type: 'integer' };
  const tools = toolWith({ properties: { $top: number, _top: number, 'filter[id]': number }, required: ['$top'] });
  const prompts = ['call list {"_top_2":1,"_top":2,"filter_id_":3}'];
  const source = `
    import { createAnthropic } from 'ai-sdk-anthropic-3';
    export default { model: createAnthropic()('claude-sonnet-5-5'), evals: [{ name: 'a', prompt: '${prompts[0]}' }] };`;

  for (const [route, options] of Object.entries({
    Messages: { suite: { model: MODELS.messages } },
    OpenRouter: on('openrouter', 'anthropic/claude-sonnet-5.5'),
    'an AI SDK object': { source },
  })) {
    test(`are changed for Claude and mapped back, through ${route}`, async () => {
      const { code, stderr, trial, requests } = await ask({ tools, prompts, ...options });
      assert.equal(code, 0, stderr);
      assert.deepEqual(Object.keys(callsOf(trial)[0].arguments), ['$top', '_top', 'filter[id]']);
      assert.match(JSON.stringify(requests[0].body.tools), /Stands for \$top.*"required":\["_top_2"\]/);
      assert.match(JSON.stringify(requests[1].body.messages[route === 'OpenRouter' ? 2 : 1]), /_top_2/);
    });
  }

  test('stay as they are for other models', async () => {
    const { code, stderr, requests } = await ask({ tools, prompts: ['call list {"$top":1}'] });
    assert.equal(code, 0, stderr);
    assert.deepEqual(requests[0].body.tools[0].parameters, tools[0].inputSchema);
  });

  test("are an error in check, also in a union's branch", async () => {
    const { dir, report } = await ask({ tools: toolWith({ anyOf: [{ properties: { $top: number } }] }) });
    assert.ok(findings(report).includes('error property-name list: inputSchema.properties.$top'));
    const { code, stderr } = await cli(['check', listed], { cwd: dir });
    assert.equal(code, 1);
    assert.match(stderr, /property-name/);
  });
});

test('patterns that providers refuse are left out, and reported', async () => {
  const text = (pattern) => ({ type: 'string', pattern });
  const properties = {
    email: text('^(?!\\.)\\S+@\\S+$'),
    names: { type: 'object', propertyNames: text('^\\p{L}+$') },
    pattern: text('^[(?=]+$'),
  };
  const { code, stderr, report, requests } = await ask({ tools: toolWith({ properties }), prompts: ['call list'] });
  assert.equal(code, 0, stderr);
  assert.deepEqual(requests[0].body.tools[0].parameters.properties, {
    email: { type: 'string' },
    names: { type: 'object', propertyNames: { type: 'string' } },
    pattern: properties.pattern,
  });
  assert.deepEqual(findings(report), [
    'error pattern-unicode-property list: inputSchema.properties.names.propertyNames.pattern',
    'advice host-drops-constraint list',
    'advice pattern-look-around list: inputSchema.properties.email.pattern',
  ]);
});

for (const [format, model] of Object.entries(MODELS)) {
  test(`repeated call ids are made unique on ${format}`, async () => {
    const call = (n) => ({ id: 'same', name: 'ping', args: { n } });
    const steps = [{ calls: [call(1), call(2)] }, { calls: [call(3)] }];
    const { code, stderr, requests } = await ask({ suite: { model }, agent: () => steps.shift() });
    assert.equal(code, 0, stderr);
    assert.deepEqual(requests[2].results, ['ping {"n":1}', 'ping {"n":2}', 'ping {"n":3}']);
  });
}

describe('errors', { concurrency: 2 }, () => {
  const inBody = { status: 200, body: { status: 'failed', error: { code: 'bio_policy', message: 'Stopped.' } } };
  for (const [what, reply] of Object.entries({ 'a 403': errors.misalignment(), 'a failed response': inBody })) {
    test(`a safety check ends one eval with ${what}, and is not asked again`, async () => {
      const agent = ({ prompt }) => (prompt === 'risky' ? reply : undefined);
      const { code, report, requests, trial } = await ask({ prompts: ['risky', 'fine'], agent });
      assert.equal(code, 3);
      assert.deepEqual(statusList(report), ['errored', 'scored']);
      assert.match(trial.fault.message, /^A safety check stopped this conversation/);
      assert.equal(requests.filter(({ prompt }) => prompt === 'risky').length, 1);
    });
  }

  test("OpenRouter's 402 with a wait is waited out", async () => {
    const { code, stderr } = await ask({ ...on('openrouter'), agent: once(errors.creditInFlight(0)) });
    assert.equal(code, 0, stderr);
  });

  test('the error behind OpenRouter is shown', async () => {
    const { trial } = await ask({ ...on('openrouter'), agent: () => errors.upstreamError(400, 'Too long.') });
    assert.match(trial.fault.message, /Provider returned error; Upstream said: Too long/);
  });

  test("the wait in Gemini's error is used", async () => {
    const options = { suite: { model: MODELS.chat }, args: ['--verbose'] };
    const { code, stderr } = await ask({ ...options, agent: once(errors.geminiQuota(1)) });
    assert.equal(code, 0, stderr);
    assert.match(stderr, /retry in 1\d{3} ms: rate limit/);
  });

  test("Gemini's daily quota stops the run", async () => {
    const { report, requests } = await ask({
      suite: { model: MODELS.chat },
      agent: () => errors.geminiQuota(1, 'Day'),
    });
    assert.match(report.stopped.message, /has used up its daily quota/);
    assert.equal(requests.length, 1);
  });
});

describe("a tool call that the provider refuses is the agent's failure", { concurrency: 2 }, () => {
  test('on Groq, with the reason and the call, also under --max-cost and on replay', async () => {
    const reply = errors.toolUseFailed('<function=ping>{"filter": 1}</function>', '/filter: expected a string');
    const { env } = on('groq');
    const evals = [
      { name: 'bad', prompt: 'bad', limits: { tokens: 500 } },
      { name: 'fine', prompt: 'call ping' },
    ];
    const suite = { model: 'groq/openai/gpt-oss-20b', evals };
    const agent = ({ prompt }) => (prompt === 'bad' ? reply : undefined);
    const { code, stderr, dir, report, trial } = await ask({ suite, env, agent, args: ['--max-cost', '1', '--cache'] });
    assert.equal(code, 1, stderr);
    assert.deepEqual(statusList(report), ['failed', 'scored']);
    assert.equal(trial.fault.blame, 'agent');
    assert.match(trial.fault.message, /it wrote a malformed tool call: HTTP 400: \/filter: expected a string/);
    const [{ tool, arguments: args, rejected }] = callsOf(trial);
    assert.deepEqual({ tool, args, rejected }, { tool: 'ping', args: { filter: 1 }, rejected: true });

    const replayed = await cli(['evals.json', listed, '--replay'], { cwd: dir });
    assert.equal(replayed.code, 1, replayed.stderr);
    assert.match(replayed.stdout, /malformed tool call/);
  });

  test('on Ollama', async () => {
    const { code, trial, requests } = await ask({ ...on('ollama'), agent: () => errors.unparsedToolCall('{"a"]') });
    assert.equal(code, 1);
    assert.equal(trial.fault.blame, 'agent');
    assert.equal(requests.length, 1);
  });
});

describe("Ollama's context", { concurrency: 2 }, () => {
  const words = (count) => 'one blue mug, '.repeat(count / 3);
  const reading = (count) => [{ name: 'ping', result: { content: [{ type: 'text', text: words(count) }] } }];
  const agent = (request) => (request.step ? { text: 'Done.' } : defaultAgent(request));
  const options = { ...on('ollama'), contextLength: 4096, agent };

  test("a cut in the agent's prompt is an error", async () => {
    const { code, trial } = await ask({ ...options, tools: reading(4500) });
    assert.equal(code, 3);
    assert.match(trial.fault.message, /read only 2050 tokens.*OLLAMA_CONTEXT_LENGTH/);
  });

  test("a cut in the judge's prompt gives no score", async () => {
    const { code, trial } = await ask({ ...options, suite: { judge: 'ollama/model' }, tools: reading(4500) });
    assert.equal(code, 3);
    assert.match(trial.fault.message, /Ollama cut the prompt/);
    assert.equal(trial.verdict, undefined);
  });

  test('a count that only looks too low is no error', async () => {
    const byBytes = ({ body }) => ({ text: 'Done.', usage: { input: 1024 + (JSON.stringify(body).length >> 4) } });
    const counting = (request) => (request.step ? byBytes(request) : defaultAgent(request));
    const { code, stderr, requests } = await ask({ ...on('ollama'), agent: counting, tools: reading(4500) });
    assert.equal(code, 0, stderr);
    assert.ok(requests.some(({ prompt }) => prompt.startsWith('Please read all of this.')));
  });

  test('a prompt that fits is no error', async () => {
    const { code, stderr } = await ask({ ...options, tools: reading(1500) });
    assert.equal(code, 0, stderr);
  });
});

describe('Azure', { concurrency: 2 }, () => {
  test('gets Responses, since Chat Completions takes no tools for GPT-6', async () => {
    const agent = ({ format }) => (format === 'chat' ? errors.toolsNeedResponses() : undefined);
    const { code, stderr } = await ask({ ...on('azure'), args: ['--model', 'azure/gpt-6-luna'], agent });
    assert.equal(code, 0, stderr);
  });

  test('gets Chat Completions for a deployment that has nothing else', async () => {
    const agent = ({ format }) => (format === 'responses' ? errors.deploymentWithoutResponses() : undefined);
    const { code, stderr, requests } = await ask({ ...on('azure', 'DeepSeek-R1'), agent });
    assert.equal(code, 0, stderr);
    assert.deepEqual(
      requests.map(({ format }) => format),
      ['responses', 'chat', 'chat', 'chat'],
    );
  });
});

describe('references in a schema', { concurrency: 2 }, () => {
  const to = (name) => ({ $ref: `#/$defs/${name}` });
  const sentBy = async (provider, schema) => {
    const { code, stderr, requests } = await ask({ ...on(provider), tools: toolWith(schema), prompts: ['call list'] });
    assert.equal(code, 0, stderr);
    return requests[0].body.tools[0].function.parameters;
  };

  test('are inlined for Ollama alone, with what stands beside them', async () => {
    const color = { type: 'string', enum: ['red', 'blue'] };
    const schema = {
      $defs: { color, node: { type: 'object', properties: { color: to('color'), next: to('node') } } },
      properties: {
        front: { ...to('color'), description: 'In front.' },
        back: { allOf: [to('color')], description: 'Behind.' },
        same: { $ref: '#/properties/front' },
        tree: { anyOf: [to('node'), { type: 'null' }] },
      },
    };
    const front = { ...color, description: 'In front.' };
    const node = { type: 'object', properties: { color, next: { type: 'object' } } };
    assert.deepEqual(await sentBy('ollama', schema), {
      type: 'object',
      properties: {
        front,
        back: { ...color, description: 'Behind.' },
        same: front,
        tree: { anyOf: [node, { type: 'null' }] },
      },
    });
    assert.deepEqual(await sentBy('groq', schema), { type: 'object', ...schema });
  });

  test('that multiply are cut, at one depth for all arguments', async () => {
    const tenOf = (schema) => Object.fromEntries([...'abcdefghij'].map((name) => [name, schema]));
    const levels = Array.from({ length: 12 }, (_, at) => [
      `d${at}`,
      { type: 'object', properties: tenOf(to(`d${at + 1}`)) },
    ]);
    const $defs = { ...Object.fromEntries(levels), d12: { type: 'string' } };
    const { properties } = await sentBy('ollama', { $defs, properties: tenOf(to('d0')) });
    assert.ok(JSON.stringify(properties).length < 64_000);
    assert.deepEqual(properties.j, properties.a);
    assert.equal(properties.j.properties.j.type, 'object');
  });
});

describe("Gemini's reply with no message", { concurrency: 2 }, () => {
  for (const [reason, message] of Object.entries({
    'content_filter: PROHIBITED_CONTENT': /its reply was refused or filtered/,
    length: /it reached a token limit/,
  })) {
    test(`and the reason ${reason} fails the eval, with no retry`, async () => {
      const { trial, requests } = await ask({
        suite: { model: MODELS.chat },
        agent: () => errors.withoutMessage(reason),
      });
      assert.match(trial.fault.message, message);
      assert.deepEqual([trial.status, requests.length], ['failed', 1]);
    });
  }

  test('and a malformed call is not taken for a filtered one', async () => {
    const agent = once(errors.withoutMessage('function_call_filter: MALFORMED_FUNCTION_CALL'));
    const { code, stderr } = await ask({ suite: { model: MODELS.chat }, agent });
    assert.equal(code, 0, stderr);
  });
});

describe("OpenRouter's 404 for a request that no provider may serve", { concurrency: 2 }, () => {
  test('gets the request again with no schema', async () => {
    const judge = ({ schema }) => (schema ? errors.noEndpoints() : undefined);
    const { code, stderr, trial } = await ask({ ...on('openrouter'), judge });
    assert.equal(code, 0, stderr);
    assert.equal(trial.verdict.scores.accuracy, 5);
  });

  test('otherwise stops the run, and does not blame the base URL', async () => {
    const { report } = await ask({ ...on('openrouter'), agent: errors.noEndpoints });
    assert.match(report.stopped.message, /^No provider may serve openrouter\/model .* privacy settings/);
  });
});

test('tools on Chat Completions say `strict: false`, until a server refuses the field', async () => {
  const strictOf = ({ body }) => body.tools?.[0].function.strict;
  const agent = (request) => (strictOf(request) === undefined ? undefined : errors.unknownStrict());
  const { code, stderr, requests } = await ask({ ...on('openrouter'), agent });
  assert.equal(code, 0, stderr);
  assert.deepEqual(requests.map(strictOf), [false, undefined, undefined, undefined]);
});
