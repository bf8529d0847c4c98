import assert from 'node:assert/strict';
import { test } from 'node:test';

import { resultsBlock } from '../support/eval-files.mjs';
import { callsOf } from '../support/models.mjs';
import { verdict } from '../support/provider.mjs';
import { calls, runSuite, statuses } from '../support/suites.mjs';

const parallel = { concurrency: 4, isolation: 'shared' };

test('the judge sees calls, results, instructions and the expected result; the agent never sees that', async () => {
  const { requests, stdout, report } = await runSuite({
    system: 'Be brief.',
    evals: [
      { name: 'sum', prompt: calls(['echo', { text: 'line "1"\n</record>' }], ['fail']), expected_result: 'A teapot' },
    ],
  });
  const [first] = requests;
  const judged = requests.at(-1);
  assert.match(first.system, /Use the tools of the shop\.\n\nBe brief\.$/);
  assert.ok(requests.slice(0, -1).every((request) => !JSON.stringify(request.body).includes('teapot')));
  for (const part of [
    'add: Adds two numbers.',
    'Use the tools of the shop.',
    'result of call 1">\nline "1"\n<\\/record>',
    'error of call 2">\nthe shop is closed',
    'A teapot',
  ]) {
    assert.ok(judged.prompt.includes(part), part);
  }
  assert.deepEqual(judged.schema.properties.accuracy.enum, [1, 2, 3, 4, 5]);
  assert.deepEqual(statuses(report), { sum: 'scored' });
  const { findings: _, ...result } = JSON.parse(verdict().text);
  assert.equal(stdout, resultsBlock('sum', result));
});

test('a verdict is read in a fence, amid prose and with a fence inside; a bad one is asked for once more', async () => {
  const good = verdict({}, { accuracy: 4 }).text;
  const replies = {
    fenced: [`\`\`\`json\n${good}\n\`\`\``],
    prose: [`Well {sic}, here it is: ${good} I hope that helps.`],
    inner: [verdict({}, { accuracy: 4, overall_comments: 'It wrote ```json {"accuracy": 1}```.' }).text],
    sixFields: [verdict({}, { accuracy: 4, findings: undefined }).text],
    mended: [verdict({}, { accuracy: 7 }).text, good],
    seven: [verdict({}, { accuracy: 7 }).text, verdict({}, { accuracy: 7 }).text],
    noCriteria: [good, good],
  };
  const evals = Object.keys(replies).map((name) => ({
    name,
    prompt: `<${name}>`,
    success_criteria: name === 'noCriteria' ? ['x'] : [],
  }));
  const judge = ({ body }) => ({ text: replies[/<(\w+)>/.exec(JSON.stringify(body))[1]].shift() });
  const result = await runSuite({ ...parallel, evals }, { judge });
  assert.deepEqual(Object.values(replies).flat(), []);
  const accuracyOrBlame = result.report.evals.map(
    ({ trials: [trial] }) => trial.verdict?.scores.accuracy ?? trial.fault.blame,
  );
  assert.equal(result.code, 3);
  assert.deepEqual(accuracyOrBlame, [4, 4, 4, 4, 4, 'judge', 'judge']);
  assert.match(result.stdout, /seven:\n\{\n {2}"error": "The judge, openai\/gpt-6-luna, twice gave no usable verdict/);
});

test('empty arguments mean {}; broken ones and invented tools go back to the agent as its own errors', async () => {
  const { evals, requests } = await runSuite(
    { evals: [{ name: 'clumsy', prompt: 'Go' }] },
    {
      agent: ({ step }) =>
        step ? undefined : { calls: [{ name: 'pid', args: '' }, { name: 'add', args: '{"a":' }, { name: 'invented' }] },
    },
  );
  const made = callsOf(evals.clumsy.trials[0]);
  assert.deepEqual(
    made.map((call) => ({ tool: call.tool, args: call.arguments, rejected: call.rejected })),
    [
      { tool: 'pid', args: {}, rejected: undefined },
      { tool: 'add', args: '{"a":', rejected: true },
      { tool: 'invented', args: {}, rejected: true },
    ],
  );
  assert.match(requests[1].results.join('\n'), /^\d+\n.*not a JSON object.*\n.*no tool named "invented"/);
});

test('max_steps cuts the agent short, and says so', async () => {
  const { stderr, requests } = await runSuite(
    { evals: [{ name: 'loops', prompt: 'Go' }] },
    { args: ['--max-steps', '3'], agent: () => ({ calls: [{ name: 'pid' }] }) },
  );
  assert.equal(requests.filter((request) => !request.isJudge).length, 3);
  assert.match(stderr, /max_steps \(3\) cut it short/);
});

test('--model replaces the agent and the default judge; --judge only the judge', async () => {
  const suite = { model: { provider: 'openai', name: 'old', temperature: 0.5 }, evals: [{ name: 'a', prompt: 'Hi' }] };
  const asked = async (...args) =>
    (await runSuite(suite, { args })).requests.map(({ format, model, body }) => ({
      format,
      model,
      temperature: body.temperature,
    }));
  assert.deepEqual(await asked('--model', 'new'), [
    { format: 'responses', model: 'new', temperature: undefined },
    { format: 'responses', model: 'new', temperature: undefined },
  ]);
  assert.deepEqual(await asked('--judge', 'anthropic/other'), [
    { format: 'responses', model: 'old', temperature: 0.5 },
    { format: 'messages', model: 'other', temperature: undefined },
  ]);
});

test('a model that a variable names is reported by that name', async () => {
  const suite = {
    model: '${AGENT}',
    judge: { provider: 'openai', name: '${JUDGE}' },
    evals: [{ name: 'a', prompt: 'Hi' }],
  };
  const { evals } = await runSuite(suite, { env: { AGENT: 'anthropic/one', JUDGE: 'two' } });
  assert.equal(evals.a.model, 'anthropic/one');
  assert.equal(evals.a.judge, 'openai/two');
});
