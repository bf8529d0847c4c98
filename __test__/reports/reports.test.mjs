// What each report says, from made-up saved runs.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { stripVTControlCharacters } from 'node:util';

import { bin, cli, emptyFolder, launch } from '../support/cli.mjs';
import { elements, matchesSnapshot, render, results } from '../support/reports.mjs';
import { isLinux } from '../support/requirements.mjs';
import { baseline, large, outcome, RUNS, saved, trial } from '../support/runs.mjs';

const EXIT_CODES = { green: 0, mixed: 3, stopped: 3, models: 1, regressed: 1, check: 1, audit: 1 };
// JUnit repeats the summary, which has its own snapshot.
const withoutSummary = (xml) => xml.replace(/^ {4}<system-out>[^<]*/m, '    <system-out>…');

for (const [name, run] of Object.entries(RUNS)) {
  test(`the reports of the run "${name}"`, async () => {
    const { code, stdout, stderr, md, xml } = await render(run, {
      baseline: name === 'regressed' && baseline,
      env: { COLUMNS: '100' },
    });
    assert.equal(code, EXIT_CODES[name]);
    matchesSnapshot(`${name}.txt`, stderr + stdout);
    matchesSnapshot(`${name}.md`, md);
    matchesSnapshot(`${name}.xml`, withoutSummary(xml));

    const all = elements(xml);
    const count = (element) => String(all.filter((one) => one.name === element).length);
    const { tests, failures, errors, skipped } = all[1].attributes;
    assert.equal(tests, count('testcase'));
    assert.equal(failures, count('failure'));
    assert.equal(errors, count('error'));
    assert.equal(skipped, count('skipped'));
    assert.equal(Number(failures) + Number(errors) > 0, code !== 0);
  });
}

test('a narrow window gets every word, and no line that is too long', async () => {
  const { stderr } = await render(RUNS.mixed, { env: { COLUMNS: '48' } });
  matchesSnapshot('mixed-narrow.txt', stderr);
  assert.deepEqual(
    stderr.split('\n').filter((line) => line.length > 48),
    [],
  );
});

test('colour adds nothing but colour', async () => {
  const [plain, coloured] = await Promise.all([{}, { FORCE_COLOR: '1' }].map((env) => render(RUNS.mixed, { env })));
  assert.ok(coloured.stderr.includes('\x1b[31m✗'));
  assert.ok(!plain.stderr.includes('\x1b'));
  assert.equal(stripVTControlCharacters(coloured.stderr), plain.stderr);
  assert.equal(coloured.stdout, plain.stdout);
});

test(
  'a terminal gets a table of scores, and the result last',
  { skip: !isLinux && 'needs the `script` of Linux' },
  async () => {
    const cwd = emptyFolder({ 'run.json': RUNS.green });
    const env = { NODE: process.execPath, BIN: bin, NO_COLOR: '1' };
    const { stdout } = await launch(
      'script',
      ['-qec', 'stty cols 80 rows 24; "$NODE" "$BIN" report run.json', '/dev/null'],
      { cwd, env },
    );
    matchesSnapshot('green-terminal.txt', stdout.replaceAll('\r\n', '\n'));
  },
);

test('a log is not wrapped', async () => {
  const message = `Run this: ${'mcp-eval evals.yaml --cache '.repeat(10)}`.trim();
  const { stderr } = await render(saved([outcome('long', [trial('errored', { fault: { blame: 'suite', message } })])]));
  assert.ok(stderr.includes(message));
});

test('the JSON report holds the run and the analysis, and reading it ignores the analysis', async () => {
  const first = await render(RUNS.mixed);
  const report = JSON.parse(first.json);
  assert.deepEqual(
    report.evals.map(({ name, status }) => ({ name, status })),
    RUNS.mixed.evals.map(({ name, status }) => ({ name, status })),
  );
  assert.equal(report.version, 1);
  assert.equal(report.analysis.exit, 3);
  assert.equal(report.analysis.summary.counts.failed, 4);
  const second = await render({ ...report, analysis: { exit: 0, summary: 'anything' } });
  assert.equal(second.code, 3);
  assert.equal(second.json, first.json);
  assert.equal(second.html, first.html);
  matchesSnapshot('stopped.json', (await render(RUNS.stopped)).json);
});

test('a file that is not a report of ours gets one plain message', async () => {
  const files = {
    'later.json': [{ version: 2, generator: '4.0.0', evals: {} }, /version 2 report from mcp-evals 4\.0\.0.*Upgrade/],
    'later-alike.json': [{ ...RUNS.green, version: 2 }, /version 2 report/],
    'foreign.json': [{ name: 'app', version: '1.0.0' }, /is not an mcp-evals report/],
    'list.json': [[], /is not an mcp-evals report/],
    'cut.json': [JSON.stringify(RUNS.green).slice(0, 500), /is not a whole JSON report/],
    'damaged.json': [saved([outcome('x', [], { status: 'great' })]), /is a damaged report: unknown variant `great`/],
  };
  const cwd = emptyFolder({
    'run.json': RUNS.green,
    ...Object.fromEntries(Object.entries(files).map(([name, [content]]) => [name, content])),
  });
  const cases = Object.entries(files).map(([name, [, message]]) => [[name], message]);
  for (const [args, message] of [
    ...cases,
    [['run.json', '--report', 'out.pdf'], /\.json, \.xml \(JUnit\), \.md or \.html/],
  ]) {
    const { code, stderr } = await cli(['report', ...args], { cwd });
    assert.equal(code, 2);
    assert.match(stderr, message);
    assert.equal(stderr.trim().split('\n').length, 1);
  }
});

test('a large run keeps the summary short and the files whole', async () => {
  const { stderr, stdout, md, xml } = await render(large(1500));
  assert.ok(stderr.split('\n').length < 400);
  assert.match(stderr, /the same checks failed after the same tools in: eval 10, /);
  assert.equal(results(stdout).length, 1500);
  assert.equal(md.match(/^\| [✓✗] eval \d+ /gm).length, 1500);
  assert.equal(elements(xml).filter(({ name }) => name === 'failure').length, 150);
});
