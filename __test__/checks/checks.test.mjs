// Each check of an eval, once passing and once failing.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { resultsBlock } from '../support/eval-files.mjs';
import { verdict } from '../support/provider.mjs';
import { calls, failedChecks, runSuite } from '../support/suites.mjs';

const add = ['add', { a: 2, b: 3 }];
const echo = (text) => ['echo', { text }];
const person = '{"name":"Ada","age":36}';
const schema = (type) => ({ type: 'object', properties: { age: { type } }, required: ['age'] });

// `base` is the eval, and `passing` or `failing` completes it. `check`, `expected` and `actual` are what the failure
// says; `actual` is compared only where it is given.
const CASES = {
  'expected tool': {
    base: { prompt: calls(add) },
    passing: { expected_tools: ['add'] },
    failing: { expected_tools: ['echo'] },
    check: 'expected_tools',
    expected: 'a call to echo',
    actual: 'add {"a":2,"b":3}',
  },
  arguments: {
    base: { prompt: calls(add) },
    passing: { expected_tools: [{ name: 'add', args: { a: 2 } }] },
    failing: { expected_tools: [{ name: 'add', args: { a: '2' } }] },
    check: 'expected_tools',
    expected: 'a call to add {"a":"2"}',
    actual: 'a call in which `a` is 2, not "2": add {"a":2,"b":3}',
  },
  'argument pattern': {
    base: { prompt: calls(echo('A-17')) },
    passing: { expected_tools: [{ name: 'echo', args: { text: { matches: '^A-(?=1)\\d+$' } } }] },
    failing: { expected_tools: [{ name: 'echo', args: { text: { matches: '^B' } } }] },
    check: 'expected_tools',
    expected: 'a call to echo {"text":{"matches":"^B"}}',
    actual: 'a call in which `text` is "A-17", which does not match /^B/: echo {"text":"A-17"}',
  },
  'any of': {
    base: { prompt: calls(add) },
    passing: { expected_tools: [{ any_of: ['echo', 'add'] }] },
    failing: { expected_tools: [{ any_of: ['echo', 'pid'] }] },
    check: 'expected_tools',
    expected: 'a call to echo or pid',
    actual: 'add {"a":2,"b":3}',
  },
  'a call for each pattern': {
    base: { prompt: calls(add, add) },
    passing: { expected_tools: ['add', 'add'] },
    failing: { expected_tools: ['add', 'add', 'add'] },
    check: 'expected_tools',
    expected: 'another call to add',
    actual: 'add {"a":2,"b":3}, add {"a":2,"b":3}',
  },
  order: {
    base: { prompt: calls(add, echo('x')), ordered: true },
    passing: { expected_tools: ['add', 'echo'] },
    failing: { expected_tools: ['echo', 'add'] },
    check: 'ordered',
    expected: 'echo, then add',
    actual: 'add {"a":2,"b":3}, echo {"text":"x"}',
  },
  'no tool': {
    base: { expected_tools: [] },
    passing: { prompt: 'Hello' },
    failing: { prompt: calls(add) },
    check: 'expected_tools',
    expected: 'no tool call',
    actual: 'add {"a":2,"b":3}',
  },
  'missing tool': {
    base: { prompt: calls(add) },
    passing: { expected_tools: 'add' },
    failing: { expected_tools: 'ad' },
    check: 'expected_tools',
    expected: 'a call to ad',
    actual: 'the server has no tool named ad; did you mean add?',
  },
  forbidden: {
    base: { prompt: calls(add) },
    passing: { forbidden_tools: [{ name: 'add', args: { a: 9 } }] },
    failing: { forbidden_tools: ['add'] },
    check: 'forbidden_tools',
    expected: 'no call to add',
    actual: 'add {"a":2,"b":3}',
  },
  'misspelt forbidden': {
    base: { prompt: 'Hello' },
    passing: { forbidden_tools: ['crash'] },
    failing: { forbidden_tools: ['crsah'] },
    check: 'forbidden_tools',
    expected: 'no call to crsah',
    actual: 'the server has no tool named crsah; did you mean crash?',
  },
  contains: {
    base: { prompt: calls(add) },
    passing: { output: { contains: '5' } },
    failing: { output: { contains: ['5', '6'] } },
    check: 'output.contains',
    expected: 'to contain "6"',
    actual: '5',
  },
  'not contains': {
    base: { prompt: calls(add) },
    passing: { output: { not_contains: '6' } },
    failing: { output: { not_contains: '5' } },
    check: 'output.not_contains',
    expected: 'not to contain "5"',
    actual: '5',
  },
  equals: {
    base: { prompt: calls(add) },
    passing: { output: { equals: '5' } },
    failing: { output: { equals: '55' } },
    check: 'output.equals',
    expected: 'to equal "55"',
    actual: '5',
  },
  'equals JSON': {
    base: { prompt: calls(echo(person)) },
    passing: { output: { equals: { age: 36, name: 'Ada' } } },
    failing: { output: { equals: { age: 36 } } },
    check: 'output.equals',
    expected: 'to equal {"age":36}',
    actual: person,
  },
  matches: {
    base: { prompt: calls(add) },
    passing: { output: { matches: '^\\d$' } },
    failing: { output: { matches: '[a-z]' } },
    check: 'output.matches',
    expected: 'to match /[a-z]/',
    actual: '5',
  },
  schema: {
    base: { prompt: calls(echo(person)) },
    passing: { output: { schema: schema('integer') } },
    failing: { output: { schema: schema('string') } },
    check: 'output.schema',
    expected: 'JSON that fits the schema',
    actual: `\`age\` is not of type "string": ${person}`,
  },
  'tool output': {
    base: { prompt: calls(add, echo('card')) },
    passing: { tool_output: { contains: 'card', equals: 5 } },
    failing: { tool_output: { not_contains: 'card' } },
    check: 'tool_output.not_contains',
    expected: 'not to contain "card"',
    actual: 'card',
  },
  'tool error': {
    base: { tool_output: { is_error: false } },
    passing: { prompt: calls(add) },
    failing: { prompt: calls(add, ['fail']) },
    check: 'tool_output.is_error',
    expected: 'no error',
    actual: 'error: the shop is closed',
  },
  calls: {
    base: { prompt: calls(add, add) },
    passing: { limits: { calls: 2 } },
    failing: { limits: { calls: 1 } },
    check: 'limits.calls',
    expected: 'at most 1',
    actual: '2',
  },
  'tool errors': {
    base: { prompt: calls(['fail'], ['pid']) },
    passing: { limits: { tool_errors: 1 } },
    failing: { limits: { tool_errors: 0 } },
    check: 'limits.tool_errors',
    expected: 'at most 0',
    actual: '1',
  },
  tokens: {
    base: { prompt: calls(add) },
    passing: { limits: { tokens: 240 } },
    failing: { limits: { tokens: 239 } },
    check: 'limits.tokens',
    expected: 'at most 239',
    actual: '240',
  },
  seconds: {
    base: { prompt: calls(add) },
    passing: { limits: { seconds: 600 } },
    failing: { limits: { seconds: 0.001 } },
    check: 'limits.seconds',
    expected: 'at most 0.001',
  },
  'lowest score': {
    base: { prompt: 'mediocre' },
    passing: { min_score: 3 },
    failing: { min_score: 4 },
    check: 'min_score',
    expected: 'every score at least 4',
    actual: 'clarity 3',
  },
  'score by name': {
    base: { prompt: 'mediocre' },
    passing: { min_score: { accuracy: 5 } },
    failing: { min_score: { clarity: 4 } },
    check: 'min_score.clarity',
    expected: 'at least 4',
    actual: '3',
  },
  criteria: {
    base: { prompt: 'Hello' },
    passing: { success_criteria: ['Is polite'] },
    failing: { success_criteria: ['Is unmet'] },
    check: 'success_criteria',
    expected: 'Is unmet',
    actual: 'It is not.',
  },
  verify: {
    base: { prompt: calls(['remember', { key: 'k', value: 'v' }]) },
    passing: { verify: [{ tool: 'recall', args: { key: 'k' }, output: { equals: 'v' } }] },
    failing: { verify: [{ tool: 'recall', args: { key: 'other' }, output: { equals: 'v' } }] },
    check: 'verify 1 (recall): output.equals',
    expected: 'to equal "v"',
    actual: 'nothing',
  },
  'verify command': {
    base: { prompt: 'Hello' },
    passing: { verify: [{ run: 'exit 0' }] },
    failing: { verify: [{ run: 'exit 3' }] },
    check: 'verify 1 (run): result',
    expected: 'no error',
  },
  turns: {
    base: {},
    passing: { turns: [calls(add), { prompt: 'Thanks', expected_tools: [] }] },
    failing: { turns: [calls(add), { prompt: 'Thanks', expected_tools: ['add'] }] },
    check: 'turn 2: expected_tools',
    expected: 'a call to add',
    actual: 'no tool was called',
  },
  call: {
    base: {},
    passing: { call: { tool: 'add', args: add[1] }, output: { equals: '5' } },
    failing: { call: { tool: 'fail' } },
    check: 'result',
    expected: 'no error',
    actual: 'error: the shop is closed',
  },
  'expected error': {
    base: { output: { is_error: true } },
    passing: { call: { tool: 'fail' } },
    failing: { call: { tool: 'add', args: add[1] } },
    check: 'output.is_error',
    expected: 'an error',
    actual: '5',
  },
  resource: {
    base: { call: { resource: 'shop://hours' } },
    passing: { output: { contains: '9 to 5' } },
    failing: { output: { contains: 'closed' } },
    check: 'output.contains',
    expected: 'to contain "closed"',
  },
  prompt: {
    base: { call: { prompt: 'greet', args: { name: 'Ada' } } },
    passing: { output: { contains: 'Ada' } },
    failing: { output: { contains: 'Bob' } },
    check: 'output.contains',
    expected: 'to contain "Bob"',
  },
};

function judge(request) {
  if (request.prompt.includes('Is unmet'))
    return verdict(request, { criteria: [{ reason: 'It is not.', met: false }] });
  return verdict(request, request.prompt.includes('mediocre') ? { clarity: 3 } : {});
}

describe('each check passes and fails', async () => {
  const evals = Object.entries(CASES).flatMap(([name, { base, passing, failing }]) => [
    { name: `${name} passes`, ...base, ...passing },
    { name: `${name} fails`, ...base, ...failing },
  ]);
  const result = await runSuite({ concurrency: 8, isolation: 'shared', evals }, { judge, delay: 5 });

  test('a failure sets exit 1', () => assert.equal(result.code, 1, result.stderr));
  for (const [name, { check, expected, actual }] of Object.entries(CASES)) {
    test(name, () => {
      assert.equal(result.evals[`${name} passes`].status, 'passed', JSON.stringify(result.evals[`${name} passes`]));
      assert.equal(result.evals[`${name} fails`].status, 'failed');
      const failed = failedChecks(result.evals[`${name} fails`]);
      assert.deepEqual(
        failed.map((each) => each.name),
        [check],
      );
      assert.equal(failed[0].expected, expected);
      if (actual) assert.equal(failed[0].actual, actual);
    });
  }
});

test('`call` evals and `judge: false` need no judge, and `call` evals no key', async () => {
  const direct = await runSuite(
    { evals: [{ name: 'adds', call: { tool: 'add', args: add[1] } }] },
    { env: { OPENAI_API_KEY: undefined } },
  );
  assert.equal(direct.code, 0);
  assert.equal(direct.requests.length, 0);
  assert.equal(direct.stdout, resultsBlock('adds', { status: 'passed' }));
  const cheap = await runSuite({
    min_score: 5,
    evals: [{ name: 'cheap', prompt: calls(add), expected_tools: ['add'], judge: false }],
  });
  assert.equal(cheap.code, 0);
  assert.deepEqual(
    cheap.requests.map((request) => request.isJudge),
    [false, false],
  );
});
