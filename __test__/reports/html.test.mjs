// The HTML report as a whole: its keyboard, its safety and its size, and how it does without scripts or on paper.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertOnScreen, choose, openAll, PHONE, search, shown, useBrowser } from '../support/browser.mjs';
import { root } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { PIXEL } from '../support/models.mjs';
import { audited, disagreeing, inHost, longResults } from '../support/page-runs.mjs';
import { matchesSnapshot, render } from '../support/reports.mjs';
import { needing } from '../support/requirements.mjs';
import { baseline, call, holding, HOSTILE, large, outcome, RUNS, saved, trial } from '../support/runs.mjs';

test('the whole page of one failure', async () => {
  const { html } = await render(saved([RUNS.mixed.evals[1]]));
  const body = html.slice(html.indexOf('<nav'));
  matchesSnapshot('failure.html', body.replace(/(?<!\n)<(details|figure|li|aside|h3|dl|table|tr|form)\b/g, '\n$&'));
});

needing('chromium').describe('in a browser', () => {
  const { open } = useBrowser();

  test('failures come first, open, with the judge beside the calls', async (t) => {
    const page = await open(t, RUNS.mixed);
    assert.deepEqual((await shown(page)).slice(0, 5), [
      'refund',
      'find by id',
      'missing order',
      'cancelled order',
      'busiest day',
    ]);
    assert.equal(await page.getByRole('img', { name: /at 1, .* at 5/ }).count(), 5);
    const [result, findings] = await Promise.all(
      ['amount must be a number', 'No tool result shows one.'].map((text) => page.getByText(text).boundingBox()),
    );
    assert.ok(findings.x > result.x + result.width);
  });

  test('filter, search and open an eval by keyboard alone', async (t) => {
    const page = await open(t, RUNS.mixed);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press('/', 'Shift+Tab', 'ArrowRight');
    assert.deepEqual(await shown(page), ['refund', 'find by id', 'missing order', 'cancelled order']);
    await press('ArrowLeft', '/');
    await page.keyboard.type('FIRST page');
    assert.deepEqual(await shown(page), ['summary']);
    const comment = page.locator('.eval').getByText('Only the first page');
    assert.equal(await comment.isVisible(), false);
    await press('Enter', 'Tab', 'Enter');
    assert.equal(await comment.isVisible(), true);
    await page.getByRole('searchbox').fill('nothing like this');
    assert.equal(await page.getByRole('status').textContent(), 'No eval matches.');
  });

  test('filter by model and by flakiness', async (t) => {
    const page = await open(t, RUNS.models);
    await page.getByRole('combobox', { name: 'Model' }).selectOption('ollama/scripted');
    assert.deepEqual(await shown(page), ['find by id (ollama/scripted)', 'order status (ollama/scripted)']);
    await choose(page, 'flaky');
    assert.deepEqual(await shown(page), ['find by id (ollama/scripted)']);
  });

  test('light and dark follow the system, then the button, which is remembered', async (t) => {
    const page = await open(t, RUNS.green, { colorScheme: 'dark' });
    const isDark = () =>
      page.locator('body').evaluate((body) => globalThis.getComputedStyle(body).backgroundColor.match(/\d+/)[0] < 128);
    assert.equal(await isDark(), true);
    await page.getByRole('button', { name: 'Light / dark' }).press('Enter');
    assert.equal(await isDark(), false);
    await page.reload();
    assert.equal(await isDark(), false);
  });

  test('every kind of report fits a phone', async (t) => {
    for (const run of [RUNS.regressed, RUNS.check, audited, disagreeing, inHost, longResults]) {
      const page = await open(t, run, { baseline: run === RUNS.regressed ? baseline : undefined, viewport: PHONE });
      await openAll(page);
      assert.equal(await page.locator('html').evaluate((html) => html.scrollWidth), PHONE.width);
    }
  });

  test('a phone shows the failures first, and the theme button', async (t) => {
    const page = await open(t, { ...large(30), findings: RUNS.check.findings }, { viewport: PHONE });
    await assertOnScreen(page.locator('#next'));
    await assertOnScreen(page.locator('#eval-eval-0 > summary'));
    await assertOnScreen(page.locator('#theme'));
  });

  test('hostile text stays text, and the policy would stop it if it did not', async (t) => {
    // Past the first hundred, evals are built by the script.
    const page = await open(t, holding([...HOSTILE, ...HOSTILE, ...HOSTILE]));
    await page.locator('#more').click();
    assert.equal(await page.locator('noscript').count(), 0);
    await openAll(page);
    assert.equal(await page.locator('main script, a:not([href^="#"]), [onerror], [onmouseover], img').count(), 0);
    await search(page, 'pwned');
    await search(page, '');
    const results = await page.locator('.eval .result > pre').allTextContents();
    assert.deepEqual(
      HOSTILE.slice(0, 13).filter((text) => !results.includes(text)),
      [],
    );
    assert.ok(results.includes('nul\\u0000 bell\\u0007 \\uffff'));
    assert.deepEqual(page.complaints, []);

    const refusal = page.waitForEvent('console');
    await page
      .locator('body')
      .evaluate((body) =>
        body.append(Object.assign(body.ownerDocument.createElement('script'), { text: 'globalThis.pwned = 1' })),
      );
    assert.match((await refusal).text(), /Content Security Policy/);
    assert.equal(await page.evaluate(() => globalThis.pwned), undefined);
    page.complaints.length = 0;
  });

  test('2,000 evals come a page at a time, and search reaches them all', async (t) => {
    const page = await open(t, large(2000));
    assert.equal((await shown(page)).length, 100);
    await page.locator('#more').click();
    assert.equal(await page.locator('#more').textContent(), 'Show more (200 of 2000 shown)');
    await search(page, 'p1999x {"id":7,"state":"shipped"}');
    assert.deepEqual(await shown(page), ['eval 1999']);
    await page.locator('.eval:not([hidden]) > summary').click();
    assert.equal(await page.getByText('Parcel p1999x has shipped.').isVisible(), true);
  });

  test('an 8 MB result shows its two ends, and an image shows', async (t) => {
    const calls = [
      call('dump', {}, `START${'x'.repeat(8 << 20)}END`, { images: [{ mime_type: 'image/png', base64: PIXEL }] }),
    ];
    const page = await open(t, saved([outcome('dump', [trial('passed', { calls })])]));
    const text = await page.locator('.result pre').textContent();
    assert.match(text, /^STARTx+\n\[… \d+ of 8388616 bytes cut …\]\nx+END$/);
    assert.ok(text.length < 70_000);
    await page.locator('img').scrollIntoViewIfNeeded();
    assert.equal(await page.locator('img').evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);
  });

  test('a report of the first release opens, and its trials get ids to label', async (t) => {
    const run = JSON.parse(read(root, '__test__/stored/report-1.json'));
    const page = await open(t, run);
    assert.equal((await shown(page)).length, run.evals.length);
    assert.match(await page.locator('.label').first().getAttribute('data-trial'), /^[0-9a-f]{16}$/);
  });

  test('without scripts every eval is still there', async (t) => {
    const page = await open(t, large(120), { javaScriptEnabled: false });
    assert.equal(await page.locator('.eval:visible').count(), 120);
    await page.locator('#eval-eval-119 > summary').click();
    assert.equal(await page.locator('#eval-eval-119 .answer p:visible').textContent(), 'Parcel p119x has shipped.');
    assert.equal(await page.locator('button:visible').count(), 0);
  });

  test('a long table shows every row, and paper has every eval and every name', async (t) => {
    const noted = (at) => trial('passed', { notes: [`Note ${at % 2}.`] });
    const evals = Array.from({ length: 130 }, (_, at) => outcome(`eval ${at}`, [noted(at), noted(at)]));
    const page = await open(t, saved(evals));
    const scrollsWithin = (element) => element.scrollHeight > element.clientHeight;
    assert.equal(await page.locator('#trials tbody tr:visible').count(), 130);
    assert.equal(await page.locator('#trials .table').evaluate(scrollsWithin), false);
    assert.equal(await page.locator('#notes a:visible').count(), 16);

    await page.emulateMedia({ media: 'print' });
    assert.equal(await page.locator('.eval:visible').count(), 130);
    const isDrawn = (links) => links.filter((link) => link.checkVisibility()).length;
    assert.equal(await page.locator('#notes a').evaluateAll(isDrawn), 130);
  });

  test('paper keeps the filter, and has the whole of a long result', async (t) => {
    const page = await open(t, saved([...longResults.evals, ...large(20).evals]));
    await choose(page, 'passed');
    await page.locator('#eval-list-orders > summary').click();
    await page.emulateMedia({ media: 'print' });
    assert.equal(await page.locator('.eval:visible').count(), 19);
    assert.equal(await page.locator('.long').evaluate((box) => box.scrollHeight > box.clientHeight), false);
  });
});
