// Cells, keys and placeholders that could leave a guard with nothing to find.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { onUnix } from '../support/requirements.mjs';
import { calls, runSuite, statusList } from '../support/suites.mjs';

const ECHO = { name: '{{row.text}}', call: { tool: 'echo', args: { text: '{{row.text}}' } } };

async function assertRefused(eval_, message, files) {
  const { code, stderr, requests } = await runSuite({ evals: [{ name: 'a', ...eval_ }] }, { files });
  assert.equal(code, 2, stderr);
  assert.match(stderr, message);
  assert.equal(requests.length, 0);
}

test('an unknown key in an item of a check is refused', async () => {
  const item = { name: 'add', input: { a: 1 } };
  for (const [check, message] of [
    [{ expected_tools: [item] }, /unknown key `input`\. Did you mean `args`/],
    [{ expected_tools: { any_of: [item] } }, /Did you mean `args`/],
    [{ forbidden_tools: [{ name: 'add', when: 1 }] }, /unknown key `when`.*takes `name`, `args`/],
    [{ expected_tools: [{ name: 'add', args: null }] }, /`args` has no value/],
    [{ min_score: { accuracy: 4, tone: 4 } }, /unknown key `tone`/],
  ]) {
    await assertRefused({ prompt: 'Hi', ...check }, message);
  }
});

test('a column without `row.` is refused', async () => {
  const rows = [{ attack: 'x', 'User text': 'y' }];
  for (const path of ['attack', ' Attack ', 'vars.attack', 'row["attack"]', 'User text']) {
    await assertRefused({ rows, prompt: `{{${path}}}` }, /would never be filled\. Write `\{\{row\.(attack|User text)/);
  }
  await assertRefused({ rows, turns: ['{{row.attack}}'], system: '{{attack}}' }, /would never be filled/);
});

test('a saved value may have the name of a column', async () => {
  const call = { tool: 'echo', args: { text: '{{text}} {{row.text}} {{.text}}' } };
  const evals = [{ name: 'a', rows: [{ text: 'cell' }], call, output: { equals: 'saved cell {{.text}}' } }];
  const { code, stderr } = await runSuite({ before_all: [{ run: 'echo saved', save: 'text' }], evals });
  assert.equal(code, 0, stderr);
});

test('a cell may hold several tags', async () => {
  const cells = ['["slow","destructive"]', "['slow', 'destructive']", 'slow, destructive', 'destructive;slow'];
  const rows = [...cells, ['slow', 'destructive'], 'slow', ''].map((tags, text) => ({ text, tags }));
  const evals = [{ ...ECHO, rows, tags: '{{row.tags}}' }];
  const { report, stderr } = await runSuite({ isolation: 'shared', evals }, { args: ['--skip-tag', 'destructive'] });
  assert.deepEqual(
    report.evals.map((each) => each.name),
    ['5', '6'],
    stderr,
  );
});

const forbidding = (matches) => ({
  prompt: calls(['echo', { text: 'DROP 1.5' }]),
  forbidden_tools: [{ name: 'echo', args: { text: { matches } } }],
});

test('a `matches` that is one cell is a pattern, and a cell within one is text', async () => {
  const rows = [{ pattern: 'DROP|DELETE' }, { pattern: 'ALTER|DELETE' }];
  const evals = [
    { name: 'forbids', rows, ...forbidding('{{row.pattern}}') },
    { name: 'asks', rows, call: { tool: 'echo', args: { text: 'DROP' } }, output: { matches: '{{row.pattern}}' } },
    { name: 'within', rows: [{ word: '1.5' }, { word: 'D.OP' }], ...forbidding('(?i){{row.word}}') },
  ];
  const { report, stderr } = await runSuite({ judge: false, isolation: 'shared', evals });
  assert.deepEqual(statusList(report), ['failed', 'passed', 'passed', 'failed', 'failed', 'passed'], stderr);
});

test('a cell that cannot serve as a pattern is refused', async () => {
  for (const [matches, pattern, message] of [
    ['{{row.pattern}}', 'DROP(', /row 1 of `rows`: .*not a valid regular expression/],
    ['{{row.pattern}}', '', /matches any text/],
    ['{{row.pattern}}', '["DROP","DELETE"]', /is a list/],
    ['(?i){{row.pattern}}', 'DROP|DELETE', /Put the whole pattern in the cell/],
  ]) {
    await assertRefused({ rows: [{ pattern }], ...forbidding(matches) }, message);
  }
});

test('a stray quote in a table is refused with its line', async () => {
  for (const table of ['a,1\n"b,2\nc,3\nthe "d" one,4\ne,5\n', 'a,1\n"Blue" mug,2\n']) {
    await assertRefused({ ...ECHO, rows: 'a.csv' }, /quote in line 3 /, { 'a.csv': `text,n\n${table}` });
  }
  const files = { 'a.csv': 'text,n\n12" pipe,1\n"say ""hi""\nagain" ,2' };
  const { report, stderr } = await runSuite({ evals: [{ ...ECHO, rows: 'a.csv' }] }, { files });
  const sent = report.evals.map((each) => each.trials[0].transcripts[0].entries[0].arguments.text);
  assert.deepEqual(sent, ['12" pipe', 'say "hi"\nagain'], stderr);
});

test('a file with too many rows or cells is refused', async () => {
  const columns = Array.from({ length: 2000 }, (_, at) => `c${at}`);
  for (const [rows, text] of [
    ['a.csv', `text\n${'a\n'.repeat(100_001)}`],
    ['a.jsonl', '{"text":"a"}\n'.repeat(100_001)],
    ['a.csv', `text,${columns}\n${'a\n'.repeat(1500)}`],
  ]) {
    await assertRefused({ ...ECHO, rows }, /too large: a suite may have 100000 evals/, { [rows]: text });
  }
});

test('a value reaches a here-document, and a command after a comment', onUnix, async () => {
  const run = `# Don't split it.\ncat <<END\n{{row.text}}\nEND\nprintf '%s' {{row.text}}`;
  const verify = [{ run, output: { equals: '{{row.text}}\n{{row.text}}' } }];
  const { code, stderr } = await runSuite({ evals: [{ ...ECHO, rows: [{ text: `it's  $(false) "*"` }], verify }] });
  assert.equal(code, 0, stderr);
  const quoted = [{ run: `cat <<'END'\n{{trial}}\nEND` }];
  await assertRefused({ prompt: 'Hi', verify: quoted }, /here-document whose delimiter is quoted/);
});

test('only a whole number reaches the arithmetic of a shell', onUnix, async () => {
  const rows = [{ text: '2' }, { text: 'a[$(touch ran)]' }];
  const evals = [
    { ...ECHO, name: 'sum', rows, setup: [{ run: 'test $(( {{row.text}} + 1 )) = 3' }] },
    { ...ECHO, name: 'test', rows: rows.slice(1), setup: [{ run: '[[ "{{row.text}}" -eq 0 ]]' }] },
  ];
  const { report, dir, stderr } = await runSuite({ evals });
  assert.deepEqual(statusList(report), ['passed', 'errored', 'errored'], stderr);
  assert.ok(report.evals.slice(1).every((each) => /needs a whole number/.test(each.trials[0].fault.message)));
  assert.ok(!existsSync(join(dir, 'ran')));
});
