// The HTML report in headless Chromium. Set CHROMIUM to its path if it is not on PATH.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { pathToFileURL } from 'node:url';

import { PIXEL } from './support/models.mjs';
import { matchesSnapshot, render } from './support/reports.mjs';
import { findChromium, needing } from './support/requirements.mjs';
import { baseline, call, holding, HOSTILE, large, outcome, RUNS, saved, trial } from './support/runs.mjs';

test('the whole page of one failure', async () => {
  const { html } = await render(saved([RUNS.mixed.evals[1]]));
  const body = html.slice(html.indexOf('<nav'), html.indexOf('<script>'));
  matchesSnapshot('failure.html', body.replace(/(?<!\n)<(details|figure|li|aside|h3|dl|table|tr|form)\b/g, '\n$&'));
});

needing('chromium').describe('in a browser', () => {
  let browser;
  before(async () => {
    const { chromium } = await import('playwright-core');
    browser = await chromium.launch({
      executablePath: findChromium(),
      args: ['--disable-background-networking', '--disable-component-update'],
    });
  });
  after(() => browser?.close());

  /** The test fails if the page logs anything, breaks its own policy or asks for another address. */
  async function open(t, run, { baseline, ...options } = {}) {
    const url = pathToFileURL((await render(run, { baseline })).path).href;
    const page = await browser.newPage({ offline: true, ...options });
    page.setDefaultTimeout(120_000);
    const complaints = [];
    page
      .on('console', (message) => complaints.push(message.text()))
      .on('pageerror', (error) => complaints.push(error.message));
    page.on(
      'request',
      (request) => request.url() === url || request.url().startsWith('data:') || complaints.push(request.url()),
    );
    t.after(async () => {
      await page.close();
      assert.deepEqual(complaints, []);
    });
    await page.goto(url);
    return Object.assign(page, { complaints });
  }

  const shown = (page) => page.locator('.eval:not([hidden]) .name b').allTextContents();
  const openAll = (page) => page.locator('details').evaluateAll((all) => all.forEach((one) => (one.open = true)));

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
    assert.deepEqual(await shown(page), ['order status', 'old recording']);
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
    await page.getByLabel('Model').selectOption('ollama/scripted');
    assert.deepEqual(await shown(page), ['find by id (ollama/scripted)', 'order status (ollama/scripted)']);
    await page.locator('label', { hasText: 'flaky' }).click();
    assert.deepEqual(await shown(page), ['find by id (ollama/scripted)']);
  });

  test('light and dark follow the system, then the button', async (t) => {
    const page = await open(t, RUNS.green, { colorScheme: 'dark' });
    const isDark = () =>
      page.locator('body').evaluate((body) => globalThis.getComputedStyle(body).backgroundColor.match(/\d+/)[0] < 128);
    assert.equal(await isDark(), true);
    await page.getByRole('button', { name: 'Light / dark' }).press('Enter');
    assert.equal(await isDark(), false);
  });

  test('a run, a check and an audit fit a phone', async (t) => {
    for (const run of [RUNS.regressed, RUNS.check, RUNS.audit]) {
      const page = await open(t, run, { baseline, viewport: { width: 360, height: 700 } });
      await openAll(page);
      assert.equal(await page.locator('html').evaluate((html) => html.scrollWidth), 360);
    }
  });

  test('hostile text stays text, and the policy would stop it if it did not', async (t) => {
    // Past the first hundred, evals are built by the script.
    const page = await open(t, holding([...HOSTILE, ...HOSTILE, ...HOSTILE]));
    await page.locator('#more').click();
    assert.equal(await page.locator('noscript').count(), 0);
    await openAll(page);
    assert.equal(await page.locator('main script, main a, [onerror], [onmouseover], img').count(), 0);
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
    assert.equal(await page.locator('#count').textContent(), 'Showing 200 of 2000');
    await page.locator('[type=search]').fill('p1999x "state":"shipped"');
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

  test('without scripts every eval is still there', async (t) => {
    const page = await open(t, large(120), { javaScriptEnabled: false });
    assert.equal(await page.locator('.eval:visible').count(), 120);
  });
});
