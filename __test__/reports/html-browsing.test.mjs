// Finding one's way in the HTML report: its address, links, filters and search, and long results.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertOnScreen, choose, LAPTOP, opened, search, shown, useBrowser } from '../support/browser.mjs';
import { disagreeing, longResults, ORDERS } from '../support/page-runs.mjs';
import { needing } from '../support/requirements.mjs';
import { baseline, large, outcome, RUNS, saved, trial } from '../support/runs.mjs';

const marked = (page) => page.evaluate(() => [...globalThis.CSS.highlights.get('match')].map(String));
const counts = (page) => page.locator('#filters label').allTextContents();

needing('chromium').describe('in a browser', () => {
  const { open } = useBrowser();

  test('the address holds the filters, the search and the open evals', async (t) => {
    const page = await open(t, disagreeing);
    await choose(page, 'failed');
    await page.getByRole('combobox', { name: 'Model' }).selectOption('ollama/small');
    await search(page, '"no such order"');
    await page.locator('#eval-task-27-ollama-small > summary').click();
    const view = async () => [await shown(page), await opened(page), await page.getByRole('searchbox').inputValue()];
    const expected = [
      [20, 27, 3].map((number) => `task ${number} (ollama/small)`),
      ['task 27 (ollama/small)'],
      '"no such order"',
    ];
    assert.deepEqual(await view(), expected);
    await page.reload();
    assert.deepEqual(await view(), expected);
    await assertOnScreen(page.locator('#eval-task-27-ollama-small > summary'));
  });

  test('an address opens an eval far down the list, and one that fits nothing shows the whole list', async (t) => {
    const page = await open(t, large(300), { hash: '#eval-eval-299' });
    await assertOnScreen(page.getByText('Parcel p299x has shipped.'));
    await page.goto(page.url().replace(/#.*/, '#eval-gone%?status=lost&length=1&open='));
    await page.locator('#eval-eval-299').waitFor({ state: 'hidden' });
    assert.equal((await shown(page)).length, 100);
  });

  test("every eval's name in a section links to it, past any filter, and Back returns", async (t) => {
    for (const [run, options] of [[RUNS.mixed], [RUNS.regressed, { baseline }], [RUNS.audit], [RUNS.models]]) {
      const page = await open(t, run, options);
      const names = run.evals.map(({ name }) => name);
      const unlinked = await page.locator('.card').evaluateAll((cards, names) => {
        const texts = cards
          .flatMap((card) => [card, ...card.querySelectorAll('*')])
          .flatMap((one) => [...one.childNodes]);
        const isName = (text) => names.includes(text.replace(/^ in | \(.*\)$/g, '').trim());
        const bare = texts.filter(
          (node) => node.nodeName === '#text' && !node.parentElement.closest('a, code, .listing'),
        );
        return bare.map((node) => node.data).filter(isName);
      }, names);
      assert.deepEqual(unlinked, []);
      assert.ok((await page.locator('.card a').count()) > 0);
    }

    const page = await open(t, RUNS.mixed);
    await choose(page, 'passed');
    await page.locator('#trials').getByRole('link', { name: 'find by id' }).click();
    await assertOnScreen(page.locator('#eval-find-by-id[open] > summary'));
    await page.goBack();
    await page.locator('#eval-find-by-id').waitFor({ state: 'hidden' });
    assert.deepEqual(await shown(page), ['old recording', 'order status']);
  });

  test('evals whose names give the same address get one each, and a tool is no eval', async (t) => {
    const names = ['注文', '返金', 'a b', 'a-b', 'delete_order'];
    const page = await open(t, saved(names.map((name) => outcome(name, [trial('passed'), trial('passed')]))));
    for (const name of names) {
      const address = await page.locator('#trials').getByRole('link', { name, exact: true }).getAttribute('href');
      assert.equal(await page.locator(`${address} .name b`).textContent(), name);
    }
    assert.match(await page.locator('#tools').textContent(), /delete_order/);
    assert.equal(await page.locator('#tools a').count(), 0);
  });

  test('search finds one of 2,000 evals by its name or by a phrase, and marks and counts the matches', async (t) => {
    const page = await open(t, large(2000));
    await search(page, 'eval 120');
    assert.deepEqual(await shown(page), ['eval 120']);
    assert.deepEqual(await marked(page), ['eval', '120', '120']);
    assert.equal(await page.locator('#count').textContent(), '3 matches in 1 eval');
    assert.equal(await page.locator('#eval-eval-120 .matches').textContent(), '3 matches');

    await search(page, '"IS order 1990"');
    assert.deepEqual(await shown(page), ['eval 1990']);
    assert.deepEqual(await marked(page), ['is order 1990']);

    for (const query of ['"order is 1990"', 'tokens', 'Instructions', 'accuracy', '(', '\\', '"', '[^']) {
      await search(page, `${query} p5x`);
      assert.deepEqual(await shown(page), query === '"' ? ['eval 5'] : [], query);
    }
  });

  test('an eval that is sought by its name comes first, and opens at the match', async (t) => {
    const twice = [trial('passed'), trial('passed', { answer: 'It was sent by courier.' })];
    const page = await open(t, saved([outcome('first', twice), outcome('courier', [trial('passed')])]));
    await search(page, 'courier');
    assert.deepEqual(await shown(page), ['courier', 'first']);
    await page.locator('#eval-first > summary').click();
    assert.equal(await page.getByText('sent by courier').isVisible(), true);
    await search(page, '');
    assert.deepEqual(await shown(page), ['first', 'courier']);
  });

  test('the counts follow the search and the other filters', async (t) => {
    const page = await open(t, disagreeing);
    assert.deepEqual(await counts(page), ['all 60', 'failed 4', 'models disagree 4', 'passed 56']);
    await page.getByRole('combobox', { name: 'Model' }).selectOption('ollama/small');
    await choose(page, 'failed');
    assert.deepEqual(await counts(page), ['all 30', 'failed 3', 'models disagree 2', 'passed 27']);
    await search(page, '"task 20"');
    assert.deepEqual(await counts(page), ['all 1', 'failed 1', 'models disagree 1', 'passed 0']);
  });

  test('a result that is JSON text is indented, folds, and fills the screen', async (t) => {
    const page = await open(t, longResults);
    const json = page.locator('.json');
    assert.deepEqual(JSON.parse(await json.textContent()), ORDERS);
    assert.match(await json.innerText(), /^\{\n {2}"orders": \[\n {4}\{\n {6}"id": 0,\n/);
    await json.locator('summary').nth(2).click();
    assert.equal(await json.getByText('"Customer 0"').isVisible(), false);
    assert.equal(await json.getByText('"Customer 1"').isVisible(), true);

    const box = page.locator('.box', { has: json });
    await box.getByRole('button', { name: 'Full screen' }).click();
    assert.deepEqual(await box.boundingBox(), { x: 0, y: 0, ...LAPTOP });
    await page.keyboard.press('Escape');
    await box.getByRole('button', { name: 'Full screen' }).waitFor();
    assert.ok((await box.boundingBox()).height < LAPTOP.height / 2);
  });

  test('an image enlarges, and has one size', async (t) => {
    const page = await open(t, longResults);
    const step = await page.locator('li', { has: page.locator('img') }).innerText();
    assert.deepEqual(step.match(/\d+ K?B\b/g), ['1 KB']);
    await page.locator('img').click();
    assert.ok((await page.locator('img').boundingBox()).height > 0.9 * LAPTOP.height);
    await page.getByRole('button', { name: 'Close' }).click();
    await page.locator('[popover]').waitFor({ state: 'detached' });
  });

  test('each score tile stands under its name', async (t) => {
    const page = await open(t, RUNS.green);
    for (const [name, score] of Object.entries({ accuracy: 5, completeness: 5, clarity: 4, reasoning: 5 })) {
      const title = await page.locator('.tile-names').getByText(name).boundingBox();
      const tile = await page
        .getByRole('img', { name: `${name} ${score}` })
        .first()
        .boundingBox();
      assert.ok(Math.abs(title.x - tile.x) < 2, name);
    }
  });

  test('a long list folds', async (t) => {
    const findings = Array.from({ length: 9 }, (_, at) => ({ ...RUNS.check.findings[0], id: `flaw-${at}` }));
    const page = await open(t, { ...RUNS.check, findings });
    const flaws = page.locator('#what-will-break-clients li:visible');
    assert.equal(await flaws.count(), 3);
    await page.getByText('6 more').click();
    assert.equal(await flaws.count(), 9);
  });
});
