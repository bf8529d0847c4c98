// Overlays, first picks, the verdict `improved` and `mcp-eval improve`, with a scripted agent that goes by the wording.

import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, project, root, write } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { REPORT_ARGS, written } from '../support/reports.mjs';
import { calls, runSuite } from '../support/suites.mjs';

const GOOD = 'Tells whether a book is on loan.';
const TITLES = ['Emma', 'Ulysses', 'Dracula', 'Walden', 'Ivanhoe', 'Middlemarch'];
const loans = TITLES.map((title) => ({ name: title, prompt: `Is ${title} on loan?`, expected_tools: ['status'] }));
const shelf = { name: 'shelf', prompt: 'Where does Kim stand?', expected_tools: ['lookup'] };

const library = (evals = [...loans, shelf]) =>
  project({
    'library.ts': read(root, 'examples/library.ts'),
    'evals.json': { server: 'library.ts', judge: false, isolation: 'shared', concurrency: 4, evals },
  });

const isRewriter = (request) => request.system.startsWith('You reword');

/** It takes `status` for a loan if its description speaks of loans, and for everything if it says "always". */
function scripted(...rewrites) {
  return (request) => {
    if (isRewriter(request)) return { text: JSON.stringify({ changes: rewrites.shift() ?? [] }) };
    if (request.step > 0) return { text: request.results[0] };
    const { description } = request.body.tools.find((tool) => tool.name === 'status');
    const isPicked = /always/.test(description) || (/loan/.test(description) && /loan/.test(request.prompt));
    return { calls: [{ name: isPicked ? 'status' : 'lookup', args: { title: 'x' } }] };
  };
}

const runIn = (cwd, args, agent = scripted()) => withProvider({ agent }, ({ env }) => cli(args, { cwd, env }));
const improve = (cwd, agent, ...args) =>
  runIn(cwd, ['improve', 'evals.json', '--trials', '3', '--report', 'run.json', ...args], agent);
const describing = (text) => [{ tool: 'status', argument: '', text }];

test('improve finds and proves a planted gain, and no held-out prompt reaches the rewriter', async () => {
  const cwd = library([...loans, shelf, ...loans.map((each) => ({ ...each, name: `${each.name} again` }))]);
  const server = read(cwd, 'library.ts');
  const { code, stderr, requests } = await improve(cwd, scripted(describing(GOOD)));
  assert.equal(code, 0, stderr);
  assert.deepEqual(readJson(cwd, 'overlay.json'), { tools: { status: { description: GOOD } } });
  assert.equal(read(cwd, 'library.ts'), server);
  assert.match(stderr, /^This will make about \d+ model calls/);
  assert.match(
    stderr,
    /before +Gives information\.\s+now +Tells whether[^]*right first picks +\d+% +100%[^]*gain shown/,
  );

  const { improvement } = readJson(cwd, 'run.json');
  assert.equal(improvement.usage.input, requests.length * 100);
  const seen = JSON.stringify(requests.filter(isRewriter).map((request) => request.body));
  const [hidden, open] = [improvement.held_out, improvement.learned_from].map((names) =>
    TITLES.filter((title) => names.includes(title) || names.includes(`${title} again`)),
  );
  assert.equal(hidden.length + open.length, TITLES.length);
  assert.ok(hidden.length >= 3 && hidden.every((title) => !seen.includes(title)), seen);
  assert.ok(open.every((title) => seen.includes(`Is ${title} on loan?`)));
  assert.equal(requests.filter(isRewriter).length, 1);
  const [, whole, first, rest] = stderr.match(/about (\d+) model calls[^]*That took (\d+) model[^]*take about (\d+)/);
  assert.deepEqual([Number(whole), Number(first) + Number(rest)], [requests.length, requests.length]);
  assert.equal((await cli(['report', 'run.json', '--report', 'run.html'], { cwd })).code, 0);
});

test('a rewrite that does nothing, or that breaks another eval, is not shown and not written', async () => {
  for (const [text, why] of [
    ['Gives good information.', /neither passes nor right first picks rose/],
    ['Use this always.', /some evals regressed[^]*regressed: shelf/],
    ['', /proposed no usable change/],
  ]) {
    const cwd = library();
    const { code, stderr } = await improve(cwd, scripted(describing(text), describing(text)));
    assert.equal(code, 1, stderr);
    assert.match(stderr, why);
    assert.match(stderr, /! not shown/);
    assert.ok(!existsSync(join(cwd, 'overlay.json')));
  }
});

test('a rewrite of only punctuation, case or spacing is no change, and gets no trial', async () => {
  for (const text of ['Gives information', 'gives  INFORMATION!']) {
    const { code, stderr, requests } = await improve(library(), scripted(describing(text)));
    assert.equal(code, 1, stderr);
    assert.match(stderr, /The rewriter changed nothing/);
    assert.ok(isRewriter(requests.at(-1)));
  }
});

test('advice on the schema is in every report, and gets no trial', async () => {
  const schema_advice = [{ tool: 'status', argument: 'title', text: 'Make it an enum <b>' }];
  const agent = (request) =>
    isRewriter(request) ? { text: JSON.stringify({ changes: [], schema_advice }) } : scripted()(request);
  const cwd = library();
  const { code, stderr, requests } = await improve(cwd, agent, ...REPORT_ARGS);
  assert.equal(code, 1, stderr);
  assert.ok(isRewriter(requests.at(-1)));
  const { json, xml, md, html } = written(cwd);
  for (const text of [stderr, json, xml, md, html]) {
    assert.match(text, /wording is not the cause[^]*status\\?\.title[^]*Make it an enum/);
  }
  assert.match(html, /Read the rewriter's advice[^]*an enum &lt;b&gt;/);
});

/** It makes the calls that `plan` gives for the description of `status`, one at a time, and then answers. */
const planning = (plan, rewrite) => (request) => {
  if (isRewriter(request)) return { text: JSON.stringify({ changes: describing(rewrite) }) };
  const { description } = request.body.tools.find((tool) => tool.name === 'status');
  const next = plan(description === rewrite)[request.step];
  return next ? { calls: [next] } : { text: 'It is on loan.' };
};
const [status, lookup] = ['status', 'lookup'].map((name) => ({ name, args: { title: 'x' } }));

test('with level passes, better first picks are a gain unless calls or errors rose', async () => {
  for (const [reworded, exit, reason] of [
    [[status], 0, /right first picks rose by more than chance/],
    [[status, lookup, status], 1, /never saw, calls rose, and passes/],
    [[{ name: 'status', args: {} }, status], 1, /never saw, errors rose, and passes/],
  ]) {
    const cwd = library(loans);
    const { code, stderr } = await improve(
      cwd,
      planning((isNew) => (isNew ? reworded : [lookup, status]), GOOD),
    );
    assert.equal(code, exit, stderr);
    assert.match(readJson(cwd, 'run.json').improvement.reason, reason);
    assert.equal(existsSync(join(cwd, 'overlay.json')), exit === 0);
  }
});

test('the rewriter sees an error that the agent recovered from, and fewer errors are a gain', async () => {
  const cwd = library(loans);
  const refusal = `title === 'X' ? { ...reply('Titles are in lower case.'), isError: true } : reply(\`\${title} is on`;
  write(cwd, { 'library.ts': read(cwd, 'library.ts').replace('reply(`${title} is on', refusal) });
  const plan = (isNew) => (isNew ? [status] : [{ name: 'status', args: { title: 'X' } }, status]);
  const { code, stderr, requests } = await improve(cwd, planning(plan, 'Takes a title in lower case.'));
  assert.equal(code, 0, stderr);
  assert.match(requests.find(isRewriter).prompt, /Wrong: a call of status got an error: Titles are in lower case/);
  assert.match(stderr, /errors fell by more than chance[^]*pass rate +100% +100%[^]*errors a trial +1\.00 +0\.00/);
});

test('a gain that the first run left behind is not taken for the wording', async () => {
  let isWarm = false;
  const agent = (request) => {
    isWarm ||= isRewriter(request);
    const name = isWarm && /loan/.test(request.prompt) ? 'status' : 'lookup';
    const picks = !isRewriter(request) && request.step === 0;
    return picks ? { calls: [{ name, args: { title: 'x' } }] } : scripted(describing('Other words.'))(request);
  };
  const { code, stderr } = await improve(library(), agent);
  assert.equal(code, 1, stderr);
});

test('a text over the limit of a host is sent back, and an overlay that is there stays', async () => {
  const cwd = write(library(), { 'overlay.json': '{ "instructions": "By hand." }' });
  const { code, stderr, requests } = await improve(cwd, scripted(describing('loan '.repeat(900)), describing(GOOD)));
  assert.equal(code, 0, stderr);
  assert.match(requests.filter(isRewriter)[1].prompt, /4096 characters/);
  assert.equal(readJson(cwd, 'overlay.json').instructions, 'By hand.');
  assert.equal(readJson(cwd, 'overlay.2.json').tools.status.description, GOOD);
});

test('improve refuses a suite that can prove nothing, and obeys --max-cost', async () => {
  for (const [evals, args] of [
    [loans.slice(0, 4), []],
    [loans, ['--trials', '1']],
  ]) {
    const { code, stderr, requests } = await improve(library(evals), scripted(), ...args);
    assert.deepEqual([code, requests.length], [2, 0]);
    assert.match(stderr, /too small to prove anything/);
  }
  const cwd = library();
  write(cwd, { 'evals.json': { ...readJson(cwd, 'evals.json'), prices: { 'openai/m': { input: 1e4, output: 0 } } } });
  const { code, requests } = await improve(cwd, scripted(describing(GOOD)), '--model', 'openai/m', '--max-cost', '50');
  assert.equal(code, 3);
  assert.ok(requests.length >= 50 && requests.length < 55, `${requests.length} calls at $1`);
  assert.ok(!existsSync(join(cwd, 'overlay.json')));
});

test('an overlay changes what the agent is offered, has its own recordings, and can be `improved`', async () => {
  const overlay = {
    instructions: 'Be exact.',
    tools: { status: { description: GOOD, arguments: { title: 'In full' } } },
  };
  const cwd = write(library([loans[0], shelf]), { 'new.json': overlay });
  const args = ['evals.json', '--trials', '5'];
  assert.equal((await runIn(cwd, [...args, '--cache', '--report', 'base.json'])).code, 1);
  const reworded = [...args, '--overlay', 'new.json', '--baseline', 'base.json'];
  const { code, stderr, requests } = await runIn(cwd, [...reworded, '--cache', '--report', 'run.json']);
  assert.equal(code, 0, stderr);
  assert.match(stderr, /2 passed · improved · with an overlay/);
  assert.match(stderr, /right first picks +50% +100%/);
  assert.match(requests[0].system, /Be exact\./);
  assert.equal(requests[0].body.tools[1].parameters.properties.title.description, 'In full');
  assert.equal(readJson(cwd, 'run.json').servers[0].tools[1].description, 'Gives information.');

  assert.equal(readdirSync(join(cwd, '__recordings__/evals.json')).length, 4);
  assert.equal((await cli([...args, '--replay'], { cwd })).code, 1);
  assert.equal((await cli([...reworded, '--replay'], { cwd })).code, 0);
});

test('a slip in an overlay is named before any model is paid', async () => {
  for (const [overlay, message] of [
    [{ tools: { staus: { description: GOOD } } }, /Did you mean status\?/],
    [{ tools: { status: { arguments: { titel: 'x' } } } }, /Did you mean title\?/],
    [{ tools: { status: { descripton: GOOD } } }, /unknown field `descripton`/],
    [{}, /rewords nothing/],
  ]) {
    const cwd = write(library([loans[0]]), { 'new.json': overlay });
    const { code, stderr, requests } = await runIn(cwd, ['evals.json', '--overlay', 'new.json']);
    assert.ok(code >= 2 && requests.length === 0, stderr);
    assert.match(stderr, message);
  }
});

test('a wrong first pick is a mix-up, even where the agent recovers', async () => {
  const add = ['add', { a: 1, b: 2 }];
  const evals = [
    { name: 'recovers', prompt: calls(['pid'], add), expected_tools: ['add'] },
    { name: 'direct', prompt: calls(add, ['pid']), expected_tools: ['add'] },
  ];
  const { code, report, stderr } = await runSuite({ judge: false, evals });
  assert.equal(code, 0);
  const row = report.analysis.scorecard.tools.find((each) => each.tool === 'add');
  assert.deepEqual([row.picked_first, row.expected_first, row.picked_instead], [1, 2, [{ tool: 'pid', times: 1 }]]);
  assert.match(stderr, /50% right first picks · 2\.0 calls a trial/);
});

test('improve gives no tick beside a failure, and stops at a fault that wording cannot mend', async () => {
  const wrong = { name: 'wrong', call: { tool: 'status', args: { title: 'x' } }, output: { contains: 'Monday' } };
  const failing = await improve(library([...loans, wrong]), scripted(describing(GOOD)));
  assert.match(failing.stderr, /Failures[^]*Monday[^]*! gain shown · 1 still failing/);
  const leaks = { ...wrong, output: undefined, tool_output: { not_contains: 'Friday' } };
  const { code, stderr, requests } = await improve(library([...loans, leaks]), scripted(describing(GOOD)));
  assert.deepEqual([code, requests.some(isRewriter)], [1, false]);
  assert.match(stderr, /Fix the server first/);
});
