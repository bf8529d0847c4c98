// What `mcp-eval check` advises about a host's tool search.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { publishedServer, run } from '../support/cli.mjs';
import { assertExit, runCheck } from '../support/servers.mjs';

const THINGS = ['invoice', 'customer', 'refund', 'payout', 'dispute', 'coupon', 'product', 'price', 'balance'];

const onSearch = ({ report }) => report.findings.filter((finding) => finding.id.startsWith('search-'));

async function adviceOn(things, describe) {
  const tools = things.map((thing) => ({
    name: `billing_get_${thing}`,
    description: describe(thing),
    inputSchema: { type: 'object', properties: {} },
  }));
  const outcome = await runCheck(`serve({}, { 'tools/list': () => (${JSON.stringify({ tools })}) })`);
  assertExit(outcome, 0);
  return Object.fromEntries(onSearch(outcome).map(({ id, message }) => [id, message]));
}

test('a large server gets one piece of advice of each kind, and a small one none', async () => {
  const vague = (thing) => (thing.startsWith('p') ? 'Returns the record.' : `Returns the ${thing}s.`);
  const advice = await adviceOn(THINGS, vague);
  assert.match(
    advice['search-name-words'],
    /in 3 tools: billing_get_payout \(payout\), billing_get_product \(product\),/,
  );
  assert.match(advice['search-first-line'], /There are no instructions\.$/);
  assert.deepEqual(await adviceOn(THINGS.slice(1), vague), {});
});

test('descriptions in another language are not asked for English words', async () => {
  for (const description of [
    'Devuelve el registro a partir de su id.',
    'Gibt den Eintrag an.\n\nArgs:\n  id: Die Nummer\n\nReturns:\n  Der Eintrag',
    'Haalt een of meer regels op.',
    'Henter posten for en kunde.',
    'Liste les enregistrements.',
    'Возвращает запись.',
    '指定されたidのレコードを返します。',
  ]) {
    assert.deepEqual(Object.keys(await adviceOn(THINGS, () => description)), ['search-first-line'], description);
  }
});

test('the reference servers get only advice that fits them', async () => {
  const adviceFor = async (...args) => onSearch(await run({ args: ['check', ...args] })).map((one) => one.message);
  const [filesystem, ...more] = await adviceFor(publishedServer('filesystem'), '--', '.');
  assert.match(filesystem, /There are no instructions/);
  assert.deepEqual(more, []);
  const everything = await adviceFor(publishedServer('everything'));
  assert.equal(everything.length, 1, everything.join('\n'));
  assert.match(everything[0], /That line is "# Everything Server/);
});
