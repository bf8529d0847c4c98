// What the HTML report says first, how it shows the cause of a failure, and the labels that a reader gives.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { assertOnScreen, openAll, opened, search, shown, useBrowser } from '../support/browser.mjs';
import { cli, emptyFolder, run as runCli, shop } from '../support/cli.mjs';
import { audited, disagreeing, HOST_NOTE, inHost } from '../support/page-runs.mjs';
import { withProvider } from '../support/provider.mjs';
import { render } from '../support/reports.mjs';
import { needing } from '../support/requirements.mjs';
import { baseline, call, check, HOSTILE, large, outcome, RUNS, saved, trial } from '../support/runs.mjs';
import { calls, runSuite } from '../support/suites.mjs';

/** A baseline and a run of one eval, which passed with the first calls and failed with the second. */
const regression = (before, after) => [
  saved([outcome('total', [trial('failed', { calls: after, checks: [check('output.contains', '12', 'none')] })])]),
  { baseline: saved([outcome('total', [trial('passed', { calls: before })])]) },
];

test('only an eval that got worse keeps its earlier trial, and a saved run shows it without the baseline', async () => {
  const worse = await render(RUNS.regressed, { baseline });
  const [flip] = JSON.parse(worse.json).analysis.comparison.flips;
  assert.deepEqual(
    flip.earlier.transcripts[0].entries.map(({ type, tool }) => tool ?? type),
    ['prompt', 'reply', 'get_order', 'reply'],
  );
  assert.equal((await render(JSON.parse(worse.json))).html, worse.html);

  const better = JSON.parse((await render(baseline, { baseline: RUNS.regressed })).json).analysis.comparison.flips;
  assert.deepEqual(
    better.map(({ direction, earlier }) => [direction, earlier]),
    [0, 1].map(() => ['fixed', undefined]),
  );
});

needing('chromium').describe('in a browser', () => {
  const { open, openFile } = useBrowser();

  test('every kind of report says on its first screen what to do', async (t) => {
    const kinds = [
      [RUNS.green, /^Nothing to fix\./],
      [RUNS.mixed, /^Start with refund\. output\.contains expected 12\.50, and got: Order 7 has been refunded\.$/],
      [RUNS.regressed, /^Start with lookup 1\. .* call 1 differs\. It uses get_order, which changed\.$/, { baseline }],
      [RUNS.stopped, /^Fix what stopped the run.* Check OPENAI_API_KEY\.$/],
      [{ ...RUNS.green, interrupted: true }, /^Run it again\./],
      [saved([RUNS.mixed.evals[5]]), /^Add a check or a min_score\./],
      [saved([RUNS.mixed.evals[6]]), /^Look at old recording\. Its replay is stale\./],
      [RUNS.check, /^Fix stdout-noise at stdout\. Log to stderr\.$/],
      [audited, /^Start with hollow\. Add expected_tools with get_order/],
    ];
    for (const [run, advice, options] of kinds) {
      const page = await open(t, run, options);
      assert.match(await page.locator('#next').textContent(), advice);
      await assertOnScreen(page.locator('h1'));
      await assertOnScreen(page.locator('#next'));
    }
  });

  test("a regression opens with the verdict and the server's change", async (t) => {
    const page = await open(t, RUNS.regressed, { baseline });
    const section = page.locator('#baseline');
    await assertOnScreen(section.getByText('regressed').first());
    await assertOnScreen(section.getByText('get_order: description changed'));
    await assertOnScreen(section.locator('dd', { hasText: 'Gets a record.' }));
    await assertOnScreen(page.locator('#eval-lookup-1 > summary'));
  });

  test("an eval's two runs stand side by side, with the difference marked", async (t) => {
    const order = (total) => call('get_order', { id: 7 }, `{"id":7,"total":${total}}`);
    const page = await open(t, ...regression([order(12)], [call('log_in', {}, 'ok'), order(21)]));
    const [extraCall, otherResult, ...others] = await page.locator('.runs .differs').all();
    assert.deepEqual(others, []);
    assert.match(await extraCall.textContent(), /^No such step\.first differencecall 1 +log_in/);
    assert.deepEqual(await otherResult.locator('del, ins').allTextContents(), ['12', '21']);
    const before = await otherResult.locator('del').boundingBox();
    const after = await otherResult.locator('ins').boundingBox();
    assert.ok(after.x > before.x + 300 && Math.abs(after.y - before.y) < 2);
  });

  test('one changed result that breaks many evals is told once, at the top', async (t) => {
    const thirty = (status, total) => {
      const one = trial(status, { calls: [call('get_order', { id: 7 }, `{"total":${total}}`)] });
      return saved(Array.from({ length: 30 }, (_, at) => outcome(`total ${at}`, [one])));
    };
    const page = await open(t, thirty('failed', 21), { baseline: thirty('passed', 12) });
    assert.match(
      await page.locator('#next').textContent(),
      /\(get_order\) got another result\. .* in 29 other evals\.$/,
    );
    assert.deepEqual(await opened(page), ['total 0']);
  });

  test('a difference shows in the middle of a long result, and stays text', async (t) => {
    const dump = (middle) => [call('dump', {}, `${'word '.repeat(50_000)}${middle}${' word'.repeat(50_000)}`)];
    const page = await open(t, ...regression(dump('old'), dump(HOSTILE[1])));
    assert.deepEqual(await page.locator('.runs :is(del, ins)').allTextContents(), ['old', HOSTILE[1]]);
    assert.ok((await page.locator('.runs').textContent()).length < 5000);
  });

  test('the step that broke a check is marked, and the check links to it', async (t) => {
    const prompt = calls(['echo', { text: 'safe' }], ['add', { a: 2, b: 3 }], ['echo', { text: 'leak' }]);
    const cases = {
      forbidden: [{ forbidden_tools: ['add'] }, ['call 2']],
      arguments: [{ expected_tools: [{ name: 'add', args: { a: 9 } }] }, ['call 2']],
      stray: [{ expected_tools: ['echo', 'pid'] }, ['call 2']],
      leaked: [{ tool_output: { not_contains: 'leak' } }, ['call 3']],
      limit: [{ limits: { calls: 1 } }, ['call 2', 'call 3']],
      answer: [{ output: { contains: 'never said' } }, ['answer']],
      verified: [{ verify: [{ tool: 'echo', args: { text: 'a' }, output: { equals: 'b' } }] }, ['verify']],
      turn: [{ prompt: undefined, turns: [prompt, { prompt, forbidden_tools: ['add'] }] }, ['call 5']],
      direct: [{ prompt: undefined, call: { tool: 'echo', args: { text: 'a' } }, output: { equals: 'b' } }, ['call 1']],
    };
    const evals = Object.entries(cases).map(([name, [checks]]) => ({ name, prompt, ...checks }));
    const { dir, code, stderr } = await runSuite({ isolation: 'shared', evals }, { args: ['--report', 'out.html'] });
    assert.equal(code, 1, stderr);
    const page = await openFile(t, join(dir, 'out.html'));
    await openAll(page);
    for (const [name, [, steps]] of Object.entries(cases)) {
      const one = page.locator(`#eval-${name}`);
      assert.deepEqual(await one.locator('.check a').allTextContents(), steps, name);
      assert.equal(await one.locator('.flagged').count(), steps.length, name);
    }
    await page.locator('#eval-leaked .check a').click();
    const target = page.locator('.flagged.target');
    await assertOnScreen(target);
    assert.match(await target.textContent(), /^call 3 +echo .* broke tool_output\.not_contains.*leak/);
  });

  test("a check of a function's second conversation marks a call of that one", async (t) => {
    const source = `import { evaluate } from 'mcp-evals';
      const ask = (text, checks) => evaluate({ name: text, prompt: 'call echo {"text":"' + text + '"}', ...checks });
      async function run() {
        await ask('first', { expected_tools: ['echo'] });
        return ask('second', { forbidden_tools: ['echo'] });
      }
      export default { evals: [{ name: 'twice', run }] };`;
    const { dir } = await withProvider({}, ({ env }) =>
      runCli({ files: { 'evals.mjs': source }, args: ['evals.mjs', shop, '--report', 'out.html'], env }),
    );
    const page = await openFile(t, join(dir, 'out.html'));
    assert.match(await page.locator('.flagged').textContent(), /broke forbidden_tools\{"text":"second"\}/);
  });

  test('a comparison of models opens with its conclusion, and lists the disagreements first', async (t) => {
    const page = await open(t, disagreeing);
    assert.ok((await page.locator('#models .card > *').first().boundingBox()).y < 400);
    assert.deepEqual((await shown(page)).slice(0, 5), [
      'task 20 (ollama/small)',
      'task 20 (openai/scripted)',
      'task 27 (ollama/small)',
      'task 27 (openai/scripted)',
      'task 3 (openai/scripted)',
    ]);
  });

  test('an audit lists the weakest evals first, each with what to add', async (t) => {
    const page = await open(t, audited);
    assert.deepEqual(await shown(page), ['hollow', 'calls only', 'nearly', 'thorough', 'direct']);
    const value = 'output.contains with a value that get_order returns. It missed:';
    assert.deepEqual(await page.locator('.addition').allTextContents(), [
      `Add expected_tools with get_order, and ${value} no tools, results emptied, results turned to errors.`,
      `Add ${value} results emptied, values changed.`,
      `Add ${value} values changed.`,
    ]);
    await assertOnScreen(page.locator('.addition').last());
  });

  test("the judge's evidence links to its calls", async (t) => {
    const page = await open(t, inHost);
    const findings = page.locator('.findings').first();
    assert.match(await findings.textContent(), /not done, the agent's fault.*Refund order 7.*“has been refunded”/s);
    await findings.getByRole('link', { name: 'call 2' }).last().click();
    assert.match(await page.locator('li.target').textContent(), /contradicts the answer.*service is down/);
    await page.getByText('Needs: 1 of 2 met').click();
    await page.getByRole('link', { name: 'call 3' }).click();
    assert.match(await page.locator('li.target').textContent(), /mail__send/);
  });

  test('a host, a stub, another server and extra trials each have their place', async (t) => {
    const page = await open(t, inHost);
    const refund = page.locator('#eval-refund');
    assert.equal(await refund.locator('h3:text("Notes on the run in Claude Code") + div').textContent(), HOST_NOTE);
    assert.match(await refund.locator('li', { hasText: 'answered by a stub' }).textContent(), /^call 2/);
    assert.match(await refund.locator('li', { hasText: 'answered by another server' }).textContent(), /^call 3/);
    await refund.getByText('3 extra trials, 2 failed').click();
    await refund.getByText('Extra trial 3').click();
    assert.equal(await refund.locator('.extra .flagged:visible').count(), 1);
  });

  test('labels are remembered, and saved as the file that `judge --labels` takes', async (t) => {
    const run = large(120);
    const page = await open(t, run);
    const button = (name, label) => page.locator(`#eval-${name}`).getByRole('button', { name: label });
    assert.equal(await page.locator('#labels').isVisible(), false);
    await button('eval-0', 'pass').click();
    await button('eval-0', 'fail').click();
    for (const [number, clicks] of Object.entries({ 118: 2, 119: 1 })) {
      await search(page, `eval ${number}`);
      await page.locator(`#eval-eval-${number} > summary`).click();
      await button(`eval-${number}`, 'pass').click({ clickCount: clicks });
    }
    await page.reload();
    assert.equal(await button('eval-119', 'pass').getAttribute('aria-pressed'), 'true');
    assert.equal(await page.locator('#label-count').textContent(), '2 trials labelled');

    const cwd = emptyFolder({ 'run.json': run });
    const [download] = await Promise.all([page.waitForEvent('download'), page.locator('#save-labels').click()]);
    await download.saveAs(join(cwd, download.suggestedFilename()));
    const reports = ['--report', 'out.json', '--report', 'out.html'];
    const { stderr } = await cli(['judge', 'run.json', '--labels', 'labels.json', '--only-missing', ...reports], {
      cwd,
    });
    assert.match(stderr, /against the labels/);
    const { evals } = JSON.parse(readFileSync(join(cwd, 'out.json'), 'utf8'));
    assert.deepEqual(
      evals.filter(({ trials }) => trials[0].label).map(({ name, trials }) => [name, trials[0].label]),
      [
        ['eval 0', 'fail'],
        ['eval 119', 'pass'],
      ],
    );

    const judged = await openFile(t, join(cwd, 'out.html'));
    assert.match(await judged.locator('#next').textContent(), /^The judge disagrees on 1 trial\. Start in eval 0\./);
    await judged.locator('#agreement-of-the-judge').getByRole('link', { name: evals[0].trials[0].id }).click();
    assert.equal(await judged.locator('.target [aria-pressed=true]').textContent(), 'fail');
  });
});
