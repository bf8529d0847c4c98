// Right first picks in every report, and the confusion matrix.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { openAll, opened, PHONE, useBrowser } from '../support/browser.mjs';
import { evalsOf, pick, picking, picksAmong, runOf, wrongArguments } from '../support/picks.mjs';
import { render } from '../support/reports.mjs';
import { needing } from '../support/requirements.mjs';
import { HOSTILE, outcome, saved } from '../support/runs.mjs';
import { calls, runSuite } from '../support/suites.mjs';

const PICKS = [
  pick('get', 'search'),
  pick('search'),
  wrongArguments('get'),
  pick('get', 'search'),
  pick('get'),
  pick('refund', ''),
  pick(''),
  pick('', 'get'),
];
const numbered = (length) => Array.from({ length }, (_, at) => `tool_${at}`);
const confusionIn = (report) => JSON.parse(report.json).analysis.scorecard.confusion;

const twoModels = saved(
  [...evalsOf([pick('get')], { model: 'openai/a' }), ...evalsOf([pick('get', 'search')], { model: 'openai/b' })],
  { models: ['openai/a', 'openai/b'] },
);
const withoutPicked = runOf(
  [pick('get'), pick('get', 'search'), pick('search')].map((one) => ({ ...one, picked: undefined })),
);

test('the headline is what the rows add up to, however many trials each eval has', async () => {
  const evals = [
    { name: 'right', prompt: calls(['add', { a: 1, b: 2 }]), expected_tools: ['add'] },
    { name: 'wrong', prompt: calls(['pid']), expected_tools: ['add'], trials: 3 },
    { name: 'none', prompt: 'Hello.', expected_tools: [] },
  ];
  const { report, stderr } = await runSuite({ judge: false, evals });
  assert.match(stderr, /40% right first picks[^]*add +1 +1\/4[^]*\(no tool\) +1\/1/);
  assert.equal(report.analysis.summary.first_picks, 0.4);
  assert.deepEqual(report.analysis.scorecard.confusion[0].mistakes, [
    { expected: 'add', picked: 'pid', times: 3, example: 1 },
  ]);
});

test('a baseline counts picks as the headline does', async () => {
  const twoTurns = (second) =>
    outcome(
      'turns',
      [0, 1].map(() => picking(pick('get'), second)),
    );
  const [before, now] = [pick('get', ''), pick('get')].map((second) =>
    saved([twoTurns(second), ...evalsOf([pick('get')])]),
  );
  assert.match((await render(before)).stderr, /60% right first picks/);
  assert.match((await render(now, { baseline: before })).stderr, /right first picks +60% +100%/);
});

test('each tool has its precision and recall, and the worst pair leads', async () => {
  const [{ picks, right, tools, mistakes }] = confusionIn(await render(runOf(PICKS)));
  assert.deepEqual([right, picks], [3, 8]);
  assert.deepEqual(tools, [
    { tool: 'get', expected: 4, right: 1, wrong_arguments: 1, picked: 3, precision: 2 / 3, recall: 0.5 },
    { tool: 'search', expected: 1, right: 1, picked: 3, precision: 1 / 3, recall: 1 },
    { tool: '', expected: 2, right: 1, picked: 2, precision: 0.5, recall: 0.5 },
    { tool: 'refund', expected: 1, right: 0, picked: 0, precision: null, recall: 0 },
  ]);
  assert.deepEqual(
    mistakes.map(({ expected, picked, times }) => `${expected}>${picked} ${times}`),
    ['get>search 2', 'refund> 1', '>get 1', 'get>get 1'],
  );
});

test('models are kept apart, and a report that names no picks has no precision', async () => {
  assert.deepEqual(
    confusionIn(await render(twoModels)).map(({ model, right }) => [model, right]),
    [
      ['openai/a', 1],
      ['openai/b', 0],
    ],
  );
  const [{ tools, mistakes }] = confusionIn(await render(withoutPicked));
  assert.deepEqual(
    tools.map(({ recall, precision, picked }) => [recall, precision, picked]),
    [
      [0.5, null, null],
      [1, null, null],
    ],
  );
  assert.equal(mistakes[0].picked, null);
});

needing('chromium').describe('in a browser', () => {
  const { open } = useBrowser();
  const cellsOf = (page) =>
    page.locator('.matrix tr').evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

  test('the matrix has no tool on both sides and wrong arguments apart, and a pair links to its eval', async (t) => {
    const page = await open(t, runOf(PICKS));
    assert.deepEqual(await cellsOf(page), [
      ['', 'get', 'search', 'refund', '(no tool)', '(wrong arguments)'],
      ['get', '1', '2', '', '', '1'],
      ['search', '', '1', '', '', ''],
      ['refund', '', '', '', '1', ''],
      ['(no tool)', '1', '', '', '1', ''],
    ]);
    await page.locator('#tool-choice').getByRole('link', { name: 'request 5' }).click();
    await page.locator('#eval-request-5[open]').waitFor();
    assert.ok((await opened(page)).includes('request 5'));
  });

  test('at 100 tools the matrix fits a laptop, and still adds up to every pick', async (t) => {
    const picks = picksAmong(numbered(100));
    const page = await open(t, runOf(picks));
    const [, ...rows] = await cellsOf(page);
    assert.deepEqual([rows.length, rows[0][0], rows.at(-1)[0]], [26, 'tool_15', '(other tools)']);
    const sum = (cells) => cells.reduce((total, cell) => total + Number(cell), 0);
    assert.equal(sum(rows.flatMap((row) => row.slice(1))), picks.length);
    assert.equal(sum(rows.map((row, at) => row[at + 1])), picks.filter((one) => one.is_right).length);
    assert.ok(await page.locator('.matrix').evaluate((box) => box.scrollWidth <= box.clientWidth));
  });

  test('hostile names stay text, and do not widen a narrow page', async (t) => {
    const page = await open(t, runOf(picksAmong([...HOSTILE, 'x'.repeat(5000)])), { viewport: PHONE });
    await openAll(page);
    assert.equal(await page.locator('#tool-choice :is(img, script, svg, iframe)').count(), 0);
    assert.ok(await page.locator('html').evaluate((all) => all.scrollWidth <= all.clientWidth));
  });

  test('each model has its matrix, and an old report says what it lacks', async (t) => {
    assert.equal(await (await open(t, twoModels)).locator('.matrix').count(), 2);
    const page = await open(t, withoutPicked);
    assert.equal((await cellsOf(page))[0].at(-1), '(not recorded)');
    assert.equal(await page.getByRole('columnheader', { name: 'precision' }).count(), 0);
  });
});
