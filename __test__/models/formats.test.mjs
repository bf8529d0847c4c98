// What each wire format sends and reads, against a scripted provider that refuses what the real ones refuse.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { ask, callsOf, MODELS, photo, PIXEL, refuse } from '../support/models.mjs';

const long = `report_${'x'.repeat(58)}`;
const branch = (name) => ({ properties: { [name]: { type: 'string' } }, required: [name] });
const toolsToRepair = [
  { name: 'a.b' },
  { name: 'a_b' },
  { name: long },
  { name: 'bare', inputSchema: { type: 'object' } },
  { name: 'tags', inputSchema: { type: 'object', properties: { tags: { type: 'array' } } } },
  { name: 'either', inputSchema: { type: 'object', anyOf: [branch('id'), branch('email')] } },
];

for (const [format, model] of Object.entries(MODELS)) {
  describe(format, { concurrency: 2 }, () => {
    test('names and schemas are made acceptable, and reported under their real names', async () => {
      const prompt = ['a_b_2', 'a_b', long.slice(0, 64), 'either {"id":"7"}'].map((line) => `call ${line}`).join('\n');
      const evals = [{ name: 'awkward', prompt, expected_tools: ['a.b', 'a_b', long] }];
      const { code, stderr, report, requests, trial } = await ask({ tools: toolsToRepair, suite: { model, evals } });
      assert.equal(code, 0, stderr);
      assert.deepEqual(new Set(requests.map((request) => request.format)), new Set([format]));
      assert.deepEqual(
        callsOf(trial).map((call) => call.result.text),
        ['a.b {}', 'a_b {}', `${long} {}`, 'either {"id":"7"}'],
      );
      const found = report.findings.map((finding) => `${finding.id} ${finding.place.split(':')[0]}`);
      const repairs = ['schema-no-properties bare', 'schema-array-items tags', 'schema-root-union either'];
      for (const expected of ['tool-name a.b', `tool-name ${long}`, ...repairs])
        assert.ok(found.includes(expected), expected);
    });

    test('signatures go back, nothing unasked is sent, and cached tokens are counted', async () => {
      const usage = { input: 1000, output: 10, cached: 600 };
      const agent = ({ step }) =>
        step ? { text: 'Done.', usage } : { calls: [{ name: 'ping' }, { name: 'ping' }], usage };
      const { code, stderr, requests, trial } = await ask({ suite: { model }, agent });
      assert.equal(code, 0, stderr);
      assert.deepEqual(requests[1].results, ['ping {}', 'ping {}']);
      assert.match(JSON.stringify(requests[1].body), /scripted-signature/);
      const fields = {
        responses: ['input', 'instructions', 'model', 'store', 'tools'],
        messages: ['max_tokens', 'messages', 'model', 'system', 'tools'],
        chat: ['messages', 'model', 'tools'],
      };
      assert.deepEqual(Object.keys(requests[1].body).sort(), fields[format]);
      assert.equal(
        JSON.stringify(requests[1].body).match(/cache_control/g)?.length,
        format === 'messages' ? 3 : undefined,
      );
      assert.ok(requests[2].schema.properties.accuracy);
      assert.deepEqual(trial.usage, { input: 2000, output: 20, cache_read: 1200, cache_write: 0 });
    });

    test('an image goes as an image or not at all', async () => {
      const { code, stderr, requests } = await ask({ suite: { model }, tools: [photo], prompts: ['call photo'] });
      assert.equal(code, 0, stderr);
      assert.equal(JSON.stringify(requests[1].body).includes(PIXEL), format !== 'chat');
      assert.match(requests[1].results[0], /image\/png/);
      assert.ok(!requests[1].results[0].includes(PIXEL));
      assert.ok(!JSON.stringify(requests[2].body).includes(PIXEL));
    });

    test('empty arguments mean none; broken ones and invented tools go back to the model', async () => {
      const calls = [{ name: 'ping', args: '' }, { name: 'ping', args: '{"a":' }, { name: 'no such.tool' }];
      const agent = ({ step }) => (step ? undefined : { calls });
      const { code, stderr, requests, trial } = await ask({ suite: { model }, agent });
      assert.equal(code, 0, stderr);
      const seen = callsOf(trial).map((call) => ({ tool: call.tool, rejected: Boolean(call.rejected) }));
      assert.deepEqual(seen, [
        { tool: 'ping', rejected: false },
        { tool: 'ping', rejected: true },
        { tool: 'no such.tool', rejected: true },
      ]);
      assert.equal(requests[1].results.length, 3);
    });

    test('an empty reply ends a conversation, as no answer', async () => {
      const evals = [
        { name: 'turns', turns: [{ prompt: 'Hello.' }, { prompt: 'call ping' }], expected_tools: ['ping'] },
      ];
      const agent = ({ prompt }) => (prompt === 'Hello.' ? { text: '' } : undefined);
      const { code, stderr, trial } = await ask({ suite: { model, evals }, agent });
      assert.equal(code, 1, stderr);
      assert.equal(trial.fault.message, 'The agent did not answer: its reply was empty.');
    });
  });
}

describe('fallbacks', { concurrency: 2 }, () => {
  test('a judge that refuses json_schema is asked for plain JSON from then on', async () => {
    const { code, stderr, requests } = await ask({ suite: { model: 'gpt-4' }, prompts: ['a', 'b', 'c'], delay: 100 });
    assert.equal(code, 0, stderr);
    const verdicts = requests.filter((request) => request.isJudge);
    assert.match(verdicts[0].refusal, /json_schema/);
    assert.equal(verdicts.filter((request) => !request.schema).length, 3);
    assert.ok(verdicts.length < 6, 'the refusal was not remembered');
  });

  test('a model that refuses images gets the note in their place', async () => {
    const agent = ({ body }) =>
      JSON.stringify(body).includes(PIXEL) ? refuse(400, { message: 'No images.' }) : undefined;
    const { code, stderr, requests } = await ask({ tools: [photo], prompts: ['call photo'], agent });
    assert.equal(code, 0, stderr);
    assert.match(requests[2].results[0], /image\/png/);
  });

  test('a stand-in for OpenAI without Responses is spoken to in Chat Completions', async () => {
    const agent = ({ format }) => (format === 'responses' ? { status: 404, body: 'Not Found' } : undefined);
    const { code, stderr, requests } = await ask({ agent });
    assert.equal(code, 0, stderr);
    assert.deepEqual(
      requests.map((request) => request.format),
      ['responses', 'chat', 'chat', 'chat'],
    );
  });

  test('an odd reply is still read', async () => {
    const message = {
      content: [{ type: 'text', text: 'Cut \ud83d' }],
      tool_calls: [{ function: { name: 'ping', arguments: { a: 1 } } }],
    };
    const agent = ({ step }) =>
      step ? undefined : { status: 200, body: { choices: [{ message, finish_reason: 'new' }], error: null } };
    const { code, stderr, trial } = await ask({ suite: { model: { name: 'local', api: 'chat' } }, agent });
    assert.equal(code, 0, stderr);
    assert.equal(callsOf(trial)[0].result.text, 'ping {"a":1}');
    assert.equal(trial.transcripts[0].entries[1].text, 'Cut \ufffd');
  });

  test('too many tools are refused before any request', async () => {
    const tools = Array.from({ length: 129 }, (_, at) => ({ name: `tool_${at}` }));
    const { code, stderr, requests } = await ask({ tools, suite: { model: { name: 'gpt-6-luna', api: 'chat' } } });
    assert.equal(code, 3);
    assert.match(stderr, /too many tools for openai\/gpt-6-luna \(129 tools/);
    assert.equal(requests.length, 0);
  });
});
