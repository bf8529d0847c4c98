// Text from a suite, a server or a model stays text in every format. html.test.mjs covers the page.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { marked } from 'marked';

import { cli, project, shop } from '../support/cli.mjs';
import { callsOf } from '../support/models.mjs';
import { startProvider, verdict } from '../support/provider.mjs';
import { elements, render, REPORT_ARGS, results, written } from '../support/reports.mjs';
import { holding, HOSTILE } from '../support/runs.mjs';
import { picker, seeded } from '../support/util.mjs';

const HIDDEN = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\uffff]/u;
const OWN_HTML = /^(<details><summary>[\w ]+<\/summary>|<\/details>|<\/?sub>)\s*$/;

function assertInertLog(text) {
  assert.doesNotMatch(text, HIDDEN);
  assert.doesNotMatch(text, /^\s*::|##\[/m);
}

function assertInertMarkdown(md) {
  assert.doesNotMatch(md, HIDDEN);
  const tokens = marked.lexer(md);
  marked.walkTokens(tokens, (token) => {
    assert.ok(!['link', 'image', 'em', 'del', 'blockquote', 'hr', 'def', 'checkbox'].includes(token.type), token.raw);
    if (token.type === 'html') assert.match(token.raw, OWN_HTML);
    if (token.type === 'heading') assert.match(token.raw, /^(## \S+ MCP evals: |### [A-Z])/);
    if (token.type === 'list_item') assert.match(token.raw, /^- \*\*[\w ]+:\*\*/);
    if (token.type === 'table')
      assert.ok(token.rows.every((row) => row[0].text !== '' && row.length === token.header.length));
  });
  // GitHub looks for these in the rendered text, outside code.
  const prose = marked
    .parser(tokens)
    .replace(/<code[^>]*>[^<]*<\/code>/g, ' ')
    .replaceAll('&#39;', "'");
  assert.doesNotMatch(prose, /@|#\d|GH-\d|\$\D|:[a-z]+:/);
  assert.match(md, /<\/sub>\n$/);
  assert.equal(tokens.findLast(({ type }) => type !== 'space').type, 'paragraph');
}

function assertInert({ stdout, stderr, md, xml, html }) {
  [stdout, stderr].forEach(assertInertLog);
  assertInertMarkdown(md);
  assert.ok(
    elements(xml).every(({ name }) => /^(testsuites?|testcase|propert(y|ies)|failure|error|system-out)$/.test(name)),
  );
  assert.doesNotMatch(xml + html, HIDDEN);
  assert.equal(html.match(/<\/?script/g).length, 2);
}

test('hostile names, results and verdicts in a real run', async (t) => {
  const all = HOSTILE.join(' ');
  const provider = await startProvider({
    judge: (request) => verdict(request, { overall_comments: all, findings: all }),
  });
  t.after(provider.close);
  const evals = HOSTILE.map((text, at) => ({
    name: `${text} ${at}`,
    prompt: `call echo ${JSON.stringify({ text })}`,
    output: { equals: 'something else' },
  }));
  const suite = JSON.stringify({ isolation: 'shared', concurrency: 4, evals });
  const cwd = project({
    'evals.json': suite.replace(/[^ -~]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`),
  });
  const result = await cli(['evals.json', shop, ...REPORT_ARGS], {
    cwd,
    env: { ...provider.env, GITHUB_ACTIONS: 'true' },
  });
  assert.equal(result.code, 1, result.stderr);
  const reports = written(cwd);
  assertInert({ ...result, ...reports });
  assert.deepEqual(
    results(result.stdout).map(([, value]) => value.overall_comments),
    HOSTILE.map(() => all),
  );
  const calls = JSON.parse(reports.json).evals.map((one) => callsOf(one.trials[0])[0]);
  assert.deepEqual(
    calls.map((call) => call.result.text),
    HOSTILE,
  );
});

test('hostile text in every field, against a baseline, at several widths', async () => {
  const run = holding(HOSTILE);
  const passed = (one) => ({
    ...one,
    status: 'passed',
    judge: HOSTILE[7],
    trials: [{ ...one.trials.at(-1), status: 'passed', fault: null }],
  });
  const baseline = { ...holding(HOSTILE.map((text) => `${text}?`)), evals: run.evals.slice(1).map(passed) };
  baseline.servers[0].id = 'earlier';
  for (const COLUMNS of ['', '24', '37', '80']) {
    assertInert(await render(run, { baseline, env: { COLUMNS, GITHUB_ACTIONS: 'true' } }));
  }
  assertInert(await render(holding(HOSTILE, { command: 'check' }), { env: { GITHUB_ACTIONS: 'true' } }));
  assertInert(await render(holding(HOSTILE, { models: HOSTILE }), { env: { GITHUB_ACTIONS: 'true' } }));
});

test('Markdown shows a name as it was written', async () => {
  const names = HOSTILE.filter((text) => !HIDDEN.test(text) && !text.includes('\n'));
  const { md } = await render(holding(names));
  const text = (token) => token.tokens?.map(text).join('') ?? token.text;
  const rows = marked
    .lexer(md)
    .findLast(({ type }) => type === 'table')
    .rows.map(([name]) => text(name));
  assert.deepEqual(
    rows.filter((name) => name.startsWith('✗')),
    names.map((name, at) => `✗ ${name} ${at}`),
  );
});

test('outside GitHub Actions the results block escapes only what other runners obey', async () => {
  const { stdout } = await render(holding(['a::b ##vso[c]']));
  const [name, returned] = results(stdout)[2];
  assert.equal(name, 'a::b # #vso[c] 0 a::b # #vso[c]');
  assert.deepEqual(returned, { 'a::b ##vso[c]': 'a::b ##vso[c]' });
  assert.ok(stdout.includes(String.raw`"a::b \u0023#vso[c]"`));
});

test('seeded mixtures of every sign that means something to a format', async () => {
  const pieces = [
    ...'\\`*_[]()<>|~&#@$:!-+=."\' \n\ta1',
    '```',
    '    ',
    '::',
    '##[',
    '<b>',
    '<!--',
    'www.a.b',
    'http://a.b',
    '1. ',
    '\u00a0',
    '\u200d',
  ];
  const below = seeded(3);
  const pick = picker(below);
  const text = () => Array.from({ length: 1 + below(10) }, () => pick(pieces)).join('');
  for (let round = 0; round < 6; round++) {
    assertInert(
      await render(holding(Array.from({ length: 60 }, text)), {
        env: { COLUMNS: `${21 + below(60)}`, GITHUB_ACTIONS: 'true' },
      }),
    );
  }
});
