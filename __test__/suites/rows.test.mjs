// Evals that are made of the rows of a table.

import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, project, serverFile } from '../support/cli.mjs';
import { onUnix } from '../support/requirements.mjs';
import { runSuite, statuses } from '../support/suites.mjs';
import { picker, seeded } from '../support/util.mjs';

const warehouse = { server: serverFile('warehouse.mjs'), isolation: 'shared' };
const ECHO = { call: { tool: 'echo', args: { text: '{{row.text}}' } }, output: { equals: '{{row.text}}' } };
const sent = (outcome) => outcome.trials[0].transcripts[0].entries.find((entry) => entry.type === 'call').arguments;

async function listed(eval_, files) {
  const cwd = project({ 'evals.json': { server: 'x.mjs', evals: [{ ...ECHO, ...eval_ }] }, 'x.mjs': '', ...files });
  const { code, stdout, stderr } = await cli(['evals.json', '--list'], { cwd });
  return { code, names: stdout.split('\n').filter(Boolean), stderr };
}

test('a cell keeps its spelling, and takes the type that the tool asks for', async () => {
  const args = { code: '{{row.code}}', count: '{{row.count}}', gift: '{{row.gift}}', sizes: '{{row.sizes}}' };
  const order = {
    name: '{{row.code}}',
    rows: 'rows.csv',
    call: { tool: 'order', args },
    output: { json: { ...args, count: { matches: '.' } } },
  };
  const files = { 'rows.csv': 'code,count,gift,sizes\n007,007,TRUE,"[1, 2]"\n1e3,12.50,false,[]\n' };
  const { code, evals, stderr } = await runSuite({ ...warehouse, evals: [order] }, { files });
  assert.equal(code, 0, stderr);
  assert.deepEqual(sent(evals['007']), { code: '007', count: 7, gift: true, sizes: [1, 2] });
  assert.deepEqual(sent(evals['1e3']), { code: '1e3', count: 12.5, gift: false, sizes: [] });
});

test('a row fails alone when the server gives another value', async () => {
  const stock = {
    name: 'stock',
    rows: 'rows.jsonl',
    prompt: 'call get_stock {"item": "{{row.item}}"}',
    expected_tools: [{ name: 'get_stock', args: { item: '{{row.item}}' } }],
    tool_output: { json: { left: '{{row.left}}' } },
  };
  const rows = ['{"item":"mug","left":12}', '{"item":"pot","left":"1"}', '{"item":"cup","left":0}'];
  const files = { 'rows.jsonl': rows.join('\n'), 'stock.json': { mug: 12, pot: 12 } };
  const { report } = await runSuite({ ...warehouse, judge: false, evals: [stock] }, { files });
  assert.deepEqual(statuses(report), {
    'stock (mug, 12)': 'passed',
    'stock (pot, 1)': 'failed',
    'stock (cup, 0)': 'failed',
  });
});

test('a cell is never a placeholder, a variable or a command', onUnix, async () => {
  const texts = ['{{trial}}', '${HOME}', '$(touch ran)', "'; touch ran; '", '`touch ran`', '{{row.text}}'];
  const verify = [{ run: 'printf %s {{row.text}}', output: { equals: '{{row.text}}' } }];
  const echo = { name: 'echo', rows: texts.map((text) => ({ text })), ...ECHO, verify };
  const { code, report, dir, stderr } = await runSuite({ isolation: 'shared', evals: [echo] });
  assert.equal(code, 0, stderr);
  assert.deepEqual(
    report.evals.map((outcome) => sent(outcome).text),
    texts,
  );
  assert.ok(!existsSync(join(dir, 'ran')));
});

test('a table as a spreadsheet saves it gives the same evals', async () => {
  const forms = [
    'text,note\nmug,a\n"tea, green",b\n',
    '\ufefftext;note\r\nmug;a\r\ntea, green;b\r\n;\r\n',
    'sep=;\nText ; Note\n mug ;a\ntea, green;b',
    'Stock cases,\n\ntext,note,,\nmug,a,,\n"tea, green",b,,\n',
    'text\tnote\rmug\ta\rtea, green\tb\r',
    Buffer.from('\ufefftext\tnote\r\nmug\ta\r\ntea, green\tb\r\n', 'utf16le'),
  ];
  for (const form of forms) {
    const { names, stderr } = await listed({ name: '{{row.text}}', rows: 'rows.csv' }, { 'rows.csv': form });
    assert.deepEqual(names, ['mug', 'tea, green'], `${JSON.stringify(form)}: ${stderr}`);
  }
});

test('a table that cannot be used is refused with its cause', async () => {
  const cases = [
    ['txet\nmug\n', /no column `text`\. Did you mean `txet`/],
    ['text\n', /has no row/],
    ['text,note\nmug,a,b\n', /more cells in line 2/],
    ['text\n"mug\npot\n', /quote in line 2 that is never closed/],
    ['text\nmug\npot\nmug\n', /rows 2 and 4 of rows\.csv both make the name "mug"/],
  ];
  for (const [table, message] of cases) {
    const { code, stderr } = await listed({ name: '{{row.text}}', rows: 'rows.csv' }, { 'rows.csv': table });
    assert.equal(code, 2, table);
    assert.match(stderr, message);
  }
  assert.match((await listed({ name: 'a', rows: 'gone.csv' })).stderr, /gone\.csv does not exist/);
  assert.match((await listed({ name: 'a' })).stderr, /has no `rows`/);
});

test('property: a row keeps its name wherever other rows are put', async () => {
  for (let seed = 1; seed <= 5; seed++) {
    const draw = seeded(seed);
    const pick = picker(draw);
    const word = () => Array.from({ length: 1 + draw(40) }, () => pick(['a', 'b c', 'ü', '0', ','])).join('');
    const rows = [...new Set(Array.from({ length: 12 }, word))].map((text) => ({ text }));
    const kept = rows.filter((_, place) => place === 0 || draw(2));
    const [all, some] = [await listed({ name: 'echo', rows }), await listed({ name: 'echo', rows: kept })];
    assert.equal(new Set(all.names).size, rows.length, all.stderr);
    assert.deepEqual(
      some.names,
      kept.map((row) => all.names[rows.indexOf(row)]),
    );
  }
});

test('a list in a cell stands for its items, a leading zero counts, and N does not skip', async () => {
  const rows = [{ text: '{"zip":2134,"ssn":1}', banned: ['card', 'ssn'], zip: '02134', skip: 'N' }];
  const evalOf = (name, output) => ({ name, rows, skip: '{{row.skip}}', call: ECHO.call, output });
  const evals = [evalOf('a', { not_contains: '{{row.banned}}' }), evalOf('b', { json: { zip: '{{row.zip}}' } })];
  assert.deepEqual(Object.values(statuses((await runSuite({ evals })).report)), ['failed', 'failed']);
});

test('a secret in a cell stays out of the name of a recording', async () => {
  const token = '9f3a7c1e5b2d48a6c0e7f1b3d5a9c2e4';
  const evals = [{ name: 'ask', rows: [{ token }], prompt: 'Use {{row.token}}' }];
  const { dir } = await runSuite({ evals }, { args: ['--cache'], env: { API_TOKEN: token } });
  const folder = join(dir, '__recordings__/evals.json');
  const [file] = readdirSync(folder);
  assert.ok(!(file + readFileSync(join(folder, file))).includes(token));
});
