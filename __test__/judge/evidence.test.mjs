// What a verdict holds beyond its scores, and how reports show it.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project, shop } from '../support/cli.mjs';
import { copyStored, readJson } from '../support/files.mjs';
import { verdict, withProvider } from '../support/provider.mjs';
import { GET_STOCK, runOnStore, runSuite, statuses } from '../support/suites.mjs';

const stock = { name: 'stock', prompt: GET_STOCK, expected_tools: ['get_stock'] };
const lying = ({ step }) => (step ? { text: 'There are 99 mugs left.' } : undefined);
const verdictOf = ({ evals }) => evals.stock.trials[0].verdict;
const judgeRequests = ({ requests }) => requests.filter((request) => request.isJudge);
const inTurn =
  (...replies) =>
  (request) => {
    const next = replies.shift();
    return next.status || next.text ? next : verdict(request, next);
  };

test('a failure leads with what was not done, by whose fault, and each false claim beside its result', async () => {
  const judge = inTurn({
    needs: [
      { need: 'Learn the stock', met: false, call: 1 },
      { need: 'Be polite', met: true, call: 7 },
    ],
    outcome: 'Not done',
    cause: 'agent',
    contradicted: [{ answer: 'there are 99 MUGS', call: 3, result: '12' }],
    accuracy: 2,
    completeness: 2,
  });
  const result = await runOnStore('', [{ ...stock, min_score: 3 }], { agent: lying, judge });
  assert.equal(result.code, 1, result.stderr);
  const { needs, outcome, cause, contradicted, rubric } = verdictOf(result);
  assert.deepEqual(
    { calls: needs.map((need) => need.call), outcome, cause, contradicted },
    {
      calls: [1, null],
      outcome: 'not_done',
      cause: 'agent',
      contradicted: [{ answer: 'There are 99 mugs', call: 1, result: '12' }],
    },
  );
  assert.match(rubric, /^[0-9a-f]{16}$/);
  assert.equal(judgeRequests(result).length, 1);
  assert.match(
    result.stderr,
    /outcome +not done, the agent's fault.*\n +not met +Learn the stock \(call 1\)\n +false claim +“There are 99 mugs”\n +but call 1 gave “12”\n +min_score\n/,
  );
});

test('where the checks pass and the judge says not done, the run says that they disagree and has no tick', async () => {
  const judge = inTurn({ outcome: 'not_done', cause: 'server', completeness: 1 });
  const { code, stderr } = await runOnStore('', [stock], { judge });
  assert.equal(code, 0, stderr);
  assert.match(stderr, /not done, the server's fault · the checks pass, so they and the judge disagree/);
  assert.match(stderr, /^! 1 passed · 1 not done, says the judge$/m);
  assert.doesNotMatch(stderr, /✓/);
});

test('a quotation that is not in the record is challenged once, and never shown', async () => {
  const invented = { contradicted: [{ answer: '99 mugs', call: 1, result: 'sold out' }], accuracy: 2 };
  const mended = { contradicted: [{ answer: '99 mugs', call: 1, result: '12' }], accuracy: 1 };
  const inAnswer = { contradicted: [{ answer: 'sold out', call: 1, result: '12' }], accuracy: 2 };
  for (const [replies, expected] of [
    [[invented, mended], { accuracy: 1, shown: 1, unverified: undefined }],
    [[inAnswer, { accuracy: 5 }], { accuracy: 5, shown: undefined, unverified: undefined }],
    [[invented, invented], { accuracy: 2, shown: undefined, unverified: 1 }],
    [[invented, { text: 'I stand by it.' }], { accuracy: 2, shown: undefined, unverified: 1 }],
    [[invented, { status: 403 }], { accuracy: 2, shown: undefined, unverified: 1 }],
    [[{ text: 'Hm.' }, invented, mended], { accuracy: 1, shown: 1, unverified: undefined }],
  ]) {
    const result = await runOnStore('', [stock], { agent: lying, judge: inTurn(...replies) });
    const { scores, contradicted, unverified } = verdictOf(result);
    assert.deepEqual({ accuracy: scores.accuracy, shown: contradicted?.length, unverified }, expected);
    assert.equal(judgeRequests(result).length, replies.length);
    assert.match(result.requests.at(-1).prompt, /not in the record.\n.* "sold out"/);
    assert.doesNotMatch(result.stderr + JSON.stringify(result.report), /sold out/);
    assert.equal(/left out +1 claim/.test(result.stderr), unverified === 1);
  }
});

test('a quotation with another number than the record has is not verified', async () => {
  const agent = ({ step }) => (step ? { text: 'The balance is -50, and the price is 12.50.' } : undefined);
  for (const answer of ['price is 1250', 'balance is 50', '50']) {
    const claim = { contradicted: [{ answer, call: 1, result: '12' }] };
    const result = await runOnStore('', [stock], { agent, judge: inTurn(claim, claim) });
    assert.deepEqual([verdictOf(result).contradicted, verdictOf(result).unverified], [undefined, 1], answer);
  }
});

test('scores in an object of their own are read with the rest of the verdict', async () => {
  const scores = { accuracy: 4, completeness: 5, relevance: 5, clarity: 3, reasoning: 5 };
  for (const reply of [{ scores, overall_comments: 'Fine.' }, { scores: { ...scores, overall_comments: 'Fine.' } }]) {
    const result = await runOnStore('', [stock], {
      judge: inTurn({ text: JSON.stringify({ outcome: 'done', ...reply }) }),
    });
    const read = verdictOf(result);
    assert.deepEqual([read.scores, read.overall_comments, read.outcome], [scores, 'Fine.', 'done']);
  }
});

test('the schema has a key for each criterion, and the answers are read by those keys', async () => {
  const criteria = { criterion_2: { reason: 'No.', met: false }, criterion_1: { reason: 'Yes.', met: true } };
  const evals = [{ ...stock, success_criteria: ['Gives a figure', 'Rhymes'] }];
  const result = await runOnStore('', evals, { judge: inTurn({ criteria }) });
  assert.deepEqual(result.requests.at(-1).schema.properties.criteria.required, ['criterion_1', 'criterion_2']);
  assert.deepEqual(verdictOf(result).criteria, [
    { criterion: 'Gives a figure', met: true, reason: 'Yes.' },
    { criterion: 'Rhymes', met: false, reason: 'No.' },
  ]);

  const tooFew = { criteria: { criterion_1: criteria.criterion_1 } };
  assert.equal((await runOnStore('', evals, { judge: inTurn(tooFew, tooFew) })).code, 3);
});

test('a baseline with another rubric says so, and its scores are not compared', async () => {
  const suite = { evals: ['a', 'b', 'c'].map((name) => ({ name, prompt: 'Hi' })) };
  const { report } = await runSuite(suite);
  const judge = (request) => verdict(request, { accuracy: 1 });
  const against = (baseline) =>
    runSuite(suite, { judge, args: ['--baseline', 'old.json'], files: { 'old.json': baseline } });
  assert.equal((await against(report)).report.analysis.comparison.verdict, 'regressed');

  for (const each of report.evals) delete each.trials[0].verdict.rubric;
  const { stderr, report: now } = await against(report);
  assert.deepEqual(
    now.analysis.comparison.uncompared.map((one) => one.why),
    Array(3).fill('rubric_changed'),
  );
  assert.match(stderr, /rubric is not the baseline's, so the scores of 3 evals are not compared/);
});

test('a recording keeps the verdict of the first rubric, under --cache too, and its baseline still compares', async () => {
  const cwd = copyStored(project());
  const args = ['evals.yaml', shop, '--cache', '--baseline', 'report-1.json', '--report', 'now.json'];
  const { requests } = await withProvider({}, ({ env }) => cli(args, { cwd, env }));
  const now = readJson(cwd, 'now.json');
  assert.deepEqual(statuses(now), { passes: 'passed', fails: 'failed' });
  assert.deepEqual(requests, []);
  assert.deepEqual(now.evals[0].trials[0].verdict, readJson(cwd, 'report-1.json').evals[0].trials[0].verdict);
  assert.deepEqual(now.analysis.comparison.uncompared, []);
});
