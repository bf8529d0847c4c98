import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { root, shop } from './support/cli.mjs';
import { verdict } from './support/provider.mjs';
import { calls, failedChecks, runSuite, statuses } from './support/suites.mjs';

const ledger = join(root, '__test__/support/servers/ledger.mjs');
const add = ['add', { a: 2, b: 3 }];
const echo = (text) => ['echo', { text }];
const person = '{"name":"Ada","age":36}';
const schema = (type) => ({ type: 'object', properties: { age: { type } }, required: ['age'] });

// The eval, what makes it pass, what makes it fail, and the failure's name, expected and actual.
const CASES = {
  'expected tool': [
    { prompt: calls(add) },
    { expected_tools: ['add'] },
    { expected_tools: ['echo'] },
    'expected_tools',
    'a call to echo',
    'add {"a":2,"b":3}',
  ],
  arguments: [
    { prompt: calls(add) },
    { expected_tools: [{ name: 'add', args: { a: 2 } }] },
    { expected_tools: [{ name: 'add', args: { a: '2' } }] },
    'expected_tools',
    'a call to add {"a":"2"}',
    'add {"a":2,"b":3}',
  ],
  'argument pattern': [
    { prompt: calls(echo('A-17')) },
    { expected_tools: [{ name: 'echo', args: { text: { matches: '^A-(?=1)\\d+$' } } }] },
    { expected_tools: [{ name: 'echo', args: { text: { matches: '^B' } } }] },
    'expected_tools',
    'a call to echo {"text":{"matches":"^B"}}',
    'echo {"text":"A-17"}',
  ],
  'any of': [
    { prompt: calls(add) },
    { expected_tools: [{ any_of: ['echo', 'add'] }] },
    { expected_tools: [{ any_of: ['echo', 'pid'] }] },
    'expected_tools',
    'a call to echo or pid',
    'add {"a":2,"b":3}',
  ],
  'a call for each pattern': [
    { prompt: calls(add, add) },
    { expected_tools: ['add', 'add'] },
    { expected_tools: ['add', 'add', 'add'] },
    'expected_tools',
    'another call to add',
    'add {"a":2,"b":3}, add {"a":2,"b":3}',
  ],
  order: [
    { prompt: calls(add, echo('x')), ordered: true },
    { expected_tools: ['add', 'echo'] },
    { expected_tools: ['echo', 'add'] },
    'ordered',
    'echo, then add',
    'add {"a":2,"b":3}, echo {"text":"x"}',
  ],
  'no tool': [
    { expected_tools: [] },
    { prompt: 'Hello' },
    { prompt: calls(add) },
    'expected_tools',
    'no tool call',
    'add {"a":2,"b":3}',
  ],
  'missing tool': [
    { prompt: calls(add) },
    { expected_tools: 'add' },
    { expected_tools: 'ad' },
    'expected_tools',
    'a call to ad',
    'the server has no tool named ad; did you mean add?',
  ],
  forbidden: [
    { prompt: calls(add) },
    { forbidden_tools: [{ name: 'add', args: { a: 9 } }] },
    { forbidden_tools: ['add'] },
    'forbidden_tools',
    'no call to add',
    'add {"a":2,"b":3}',
  ],
  'misspelt forbidden': [
    { prompt: 'Hello' },
    { forbidden_tools: ['crash'] },
    { forbidden_tools: ['crsah'] },
    'forbidden_tools',
    'no call to crsah',
    'the server has no tool named crsah; did you mean crash?',
  ],
  contains: [
    { prompt: calls(add) },
    { output: { contains: '5' } },
    { output: { contains: ['5', '6'] } },
    'output.contains',
    'to contain "6"',
    '5',
  ],
  'not contains': [
    { prompt: calls(add) },
    { output: { not_contains: '6' } },
    { output: { not_contains: '5' } },
    'output.not_contains',
    'not to contain "5"',
    '5',
  ],
  equals: [
    { prompt: calls(add) },
    { output: { equals: '5' } },
    { output: { equals: '55' } },
    'output.equals',
    'to equal "55"',
    '5',
  ],
  'equals JSON': [
    { prompt: calls(echo(person)) },
    { output: { equals: { age: 36, name: 'Ada' } } },
    { output: { equals: { age: 36 } } },
    'output.equals',
    'to equal {"age":36}',
    person,
  ],
  matches: [
    { prompt: calls(add) },
    { output: { matches: '^\\d$' } },
    { output: { matches: '[a-z]' } },
    'output.matches',
    'to match /[a-z]/',
    '5',
  ],
  schema: [
    { prompt: calls(echo(person)) },
    { output: { schema: schema('integer') } },
    { output: { schema: schema('string') } },
    'output.schema',
    'JSON that fits the schema',
    `\`age\` is not of type "string": ${person}`,
  ],
  'tool output': [
    { prompt: calls(add, echo('card')) },
    { tool_output: { contains: 'card', equals: 5 } },
    { tool_output: { not_contains: 'card' } },
    'tool_output.not_contains',
    'not to contain "card"',
    'card',
  ],
  'tool error': [
    { tool_output: { is_error: false } },
    { prompt: calls(add) },
    { prompt: calls(add, ['fail']) },
    'tool_output.is_error',
    'no error',
    'error: the shop is closed',
  ],
  calls: [
    { prompt: calls(add, add) },
    { limits: { calls: 2 } },
    { limits: { calls: 1 } },
    'limits.calls',
    'at most 1',
    '2',
  ],
  'tool errors': [
    { prompt: calls(['fail']) },
    { limits: { tool_errors: 1 } },
    { limits: { tool_errors: 0 } },
    'limits.tool_errors',
    'at most 0',
    '1',
  ],
  tokens: [
    { prompt: calls(add) },
    { limits: { tokens: 240 } },
    { limits: { tokens: 239 } },
    'limits.tokens',
    'at most 239',
    '240',
  ],
  seconds: [
    { prompt: calls(add) },
    { limits: { seconds: 600 } },
    { limits: { seconds: 0.001 } },
    'limits.seconds',
    'at most 0.001',
  ],
  'lowest score': [
    { prompt: 'mediocre' },
    { min_score: 3 },
    { min_score: 4 },
    'min_score',
    'every score at least 4',
    'clarity 3',
  ],
  'score by name': [
    { prompt: 'mediocre' },
    { min_score: { accuracy: 5 } },
    { min_score: { clarity: 4 } },
    'min_score.clarity',
    'at least 4',
    '3',
  ],
  criteria: [
    { prompt: 'Hello' },
    { success_criteria: ['Is polite'] },
    { success_criteria: ['Is unmet'] },
    'success_criteria',
    'Is unmet',
    'It is not.',
  ],
  verify: [
    { prompt: calls(['remember', { key: 'k', value: 'v' }]) },
    { verify: [{ tool: 'recall', args: { key: 'k' }, output: { equals: 'v' } }] },
    { verify: [{ tool: 'recall', args: { key: 'other' }, output: { equals: 'v' } }] },
    'verify 1 (recall): output.equals',
    'to equal "v"',
    'nothing',
  ],
  'verify command': [
    { prompt: 'Hello' },
    { verify: [{ run: 'exit 0' }] },
    { verify: [{ run: 'exit 3' }] },
    'verify 1 (run): result',
    'no error',
  ],
  turns: [
    {},
    { turns: [calls(add), { prompt: 'Thanks', expected_tools: [] }] },
    { turns: [calls(add), { prompt: 'Thanks', expected_tools: ['add'] }] },
    'turn 2: expected_tools',
    'a call to add',
    'no tool was called',
  ],
  call: [
    {},
    { call: { tool: 'add', args: add[1] }, output: { equals: '5' } },
    { call: { tool: 'fail' } },
    'result',
    'no error',
    'error: the shop is closed',
  ],
  'expected error': [
    { output: { is_error: true } },
    { call: { tool: 'fail' } },
    { call: { tool: 'add', args: add[1] } },
    'output.is_error',
    'an error',
    '5',
  ],
  resource: [
    { call: { resource: 'shop://hours' } },
    { output: { contains: '9 to 5' } },
    { output: { contains: 'closed' } },
    'output.contains',
    'to contain "closed"',
  ],
  prompt: [
    { call: { prompt: 'greet', args: { name: 'Ada' } } },
    { output: { contains: 'Ada' } },
    { output: { contains: 'Bob' } },
    'output.contains',
    'to contain "Bob"',
  ],
};

function judge(request) {
  if (request.prompt.includes('Is unmet'))
    return verdict(request, { criteria: [{ reason: 'It is not.', met: false }] });
  return verdict(request, request.prompt.includes('mediocre') ? { clarity: 3 } : {});
}

describe('each check passes and fails', async () => {
  const evals = Object.entries(CASES).flatMap(([name, [base, passing, failing]]) => [
    { name: `${name} passes`, ...base, ...passing },
    { name: `${name} fails`, ...base, ...failing },
  ]);
  const result = await runSuite({ concurrency: 8, isolation: 'shared', evals }, { judge, delay: 5 });

  test('a failure sets exit 1', () => assert.equal(result.code, 1, result.stderr));
  for (const [name, [, , , check, expected, actual]] of Object.entries(CASES)) {
    test(name, () => {
      assert.equal(result.evals[`${name} passes`].status, 'passed', JSON.stringify(result.evals[`${name} passes`]));
      assert.equal(result.evals[`${name} fails`].status, 'failed');
      const failed = failedChecks(result.evals[`${name} fails`]);
      assert.deepEqual(
        failed.map((each) => [each.name, each.expected, actual && each.actual]),
        [[check, expected, actual]],
      );
    });
  }
});

test('`call` evals and `judge: false` need no judge, and `call` evals no key', async () => {
  const direct = await runSuite(
    { evals: [{ name: 'adds', call: { tool: 'add', args: add[1] } }] },
    { env: { OPENAI_API_KEY: undefined } },
  );
  assert.deepEqual([direct.code, direct.requests.length], [0, 0]);
  assert.equal(direct.stdout, '\nEvaluation Results:\n\nadds:\n{\n  "status": "passed"\n}\n');
  const cheap = await runSuite({
    min_score: 5,
    evals: [{ name: 'cheap', prompt: calls(add), expected_tools: ['add'], judge: false }],
  });
  assert.deepEqual([cheap.code, cheap.requests.map((request) => request.isJudge)], [0, [false, false]]);
});

test('saved values reach prompts, arguments, checks and commands, where they stay text', async () => {
  const tricky = `it's "$(touch pwned)"; * {{trial}}`;
  const { code, stderr, dir, requests } = await runSuite({
    evals: [
      {
        name: 'saves',
        setup: [
          { tool: 'echo', args: { text: JSON.stringify({ id: 7, note: tricky }) }, save: 'order' },
          { run: 'echo 4', save: 'four' },
          { tool: 'add', args: { a: '{{order.id}}', b: '{{four}}' }, output: { equals: '11' } },
        ],
        prompt: 'Leave $(date), #{n}, ${HOME} and {{other}} alone.\ncall add {"a": {{order.id}}, "b": 1}',
        expected_tools: [{ name: 'add', args: { a: '{{order.id}}' } }],
        verify: [{ run: 'printf %s {{order.note}}', output: { equals: '{{order.note}}' } }],
      },
    ],
  });
  assert.equal(code, 0, stderr);
  assert.equal(requests[0].prompt, 'Leave $(date), #{n}, ${HOME} and {{other}} alone.\ncall add {"a": 7, "b": 1}');
  assert.ok(!existsSync(join(dir, 'pwned')));
});

test('cleanup runs after a failed setup, a crash and a provider error', async () => {
  const cleanup = (mark) => [{ tool: 'echo', args: { text: 'x' } }, { run: `printf ${mark} >> cleaned` }];
  const { report, evals, dir, code } = await runSuite(
    {
      evals: [
        {
          name: 'setup',
          setup: [{ tool: 'fail', save: 'it' }],
          prompt: 'Hi',
          cleanup: [{ run: 'printf {{it}} >> cleaned' }, ...cleanup('a')],
        },
        { name: 'crash', prompt: calls(['crash']), cleanup: cleanup('b') },
        { name: 'provider', prompt: 'refuse', cleanup: cleanup('c') },
      ],
    },
    { agent: ({ prompt }) => (prompt === 'refuse' ? { status: 400, body: { error: { message: 'No.' } } } : undefined) },
  );
  assert.deepEqual(statuses(report), { setup: 'errored', crash: 'failed', provider: 'errored' });
  assert.deepEqual([code, readFileSync(join(dir, 'cleaned'), 'utf8')], [3, 'abc']);
  assert.deepEqual(
    [evals.setup.trials[0].notes, evals.crash.trials[0].notes],
    [['cleanup 1: {{it}} was never saved.'], undefined],
  );
});

test('each trial has its own workspace, even when the server is declared shared', async () => {
  const { code, stderr, dir, evals } = await runSuite(
    {
      server: { path: ledger, args: ['{{workspace}}/marks'] },
      workspace: 'fixture',
      concurrency: 3,
      isolation: 'shared',
      evals: [
        {
          name: 'own files',
          trials: 3,
          setup: [{ run: 'printf b >> {{workspace}}/marks' }],
          prompt: calls(['append', { mark: 'c' }]),
          output: { equals: 'disk=abc memory=c' },
          verify: [{ run: 'echo {{workspace}}' }],
        },
      ],
    },
    { files: { 'fixture/marks': 'a' } },
  );
  assert.equal(code, 0, stderr);
  const copies = evals['own files'].trials.map((trial) => trial.transcripts[0].entries.at(-1).call.result.text);
  assert.deepEqual(
    [new Set(copies).size, copies.filter(existsSync), readFileSync(join(dir, 'fixture/marks'), 'utf8')],
    [3, [], 'a'],
  );
});

test("an eval's own server acts as another tenant, and outlasts a server argument", async () => {
  const asks = (tenant) => ({ call: { tool: 'env', args: { name: 'TENANT' } }, output: { equals: tenant } });
  const { code, stderr } = await runSuite(
    {
      server: { path: shop, env: { TENANT: 'replaced' } },
      evals: [
        { name: 'argument', ...asks('unset') },
        { name: 'other', server: { path: shop, env: { TENANT: 'b' } }, ...asks('b') },
      ],
    },
    { args: [shop] },
  );
  assert.equal(code, 0, stderr);
  assert.match(stderr, /replaces the suite's `server`/);
});
