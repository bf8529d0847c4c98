// Trials, model comparison, baselines and shards through the command line, with a scripted model.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, project, shop, write } from './support/cli.mjs';
import { startProvider, verdict } from './support/provider.mjs';

const GIVES_UP = { text: 'No idea.' };
const adding = (count, more) =>
  Array.from({ length: count }, (_, at) => ({ name: `sum${at}`, prompt: `call add {"a":${at},"b":1}`, expected_tools: ['add'], ...more }));
const suite = (evals, more) => ({ 'evals.json': { server: shop, isolation: 'shared', concurrency: 4, evals, ...more } });

/** A project, and `mcp-eval` in it: `run(name, ...args)` saves `name.json`, and adds its content to the result. */
async function setUp(files, scripts) {
  const [cwd, provider] = [project(files), await startProvider(scripts)];
  const command = async (name, ...args) => {
    const ended = await cli([...args, '--report', `${name}.json`, '--report', `${name}.md`], { cwd, env: provider.env });
    const read = (ending) => (ended.code === 2 ? '{}' : readFileSync(join(cwd, name + ending), 'utf8'));
    return { ...ended, ...JSON.parse(read('.json')), markdown: read('.md') };
  };
  return { cwd, provider, command, run: (name, ...args) => command(name, 'evals.json', ...args) };
}

describe('the gate', { concurrency: 2 }, () => {
  test('trials give a pass rate, and pass_rate decides', async () => {
    let opening = 0;
    const agent = ({ step }) => (step === 0 && opening++ % 5 === 0 ? GIVES_UP : undefined);
    const { cwd, run } = await setUp(suite(adding(1, { judge: false })), { agent });
    const strict = await run('strict', '--trials', '5');
    assert.deepEqual([strict.code, strict.evals[0].status], [1, 'failed'], strict.stderr);
    const { pass_rate: rate, pass_k: passK, flaky } = strict.analysis.evals[0];
    assert.deepEqual([rate.value, rate.low.toFixed(3), rate.high.toFixed(3), flaky], [0.8, '0.376', '0.964', true]);
    assert.deepEqual(passK.map((chance) => chance.toFixed(1)), ['0.8', '0.6', '0.4', '0.2', '0.0']);
    assert.match(strict.stderr, /flaky/i);

    write(cwd, suite(adding(1, { judge: false }), { trials: 5, pass_rate: 0.8 }));
    assert.equal((await run('lenient')).code, 0);
  });

  test('an errored trial is neither a failure nor hidden', async () => {
    let calls = 0;
    const agent = () => (calls++ === 0 ? { status: 400, body: { error: { message: 'A passing fault.' } } } : undefined);
    const { run } = await setUp(suite(adding(1, { judge: false }), { trials: 3, pass_rate: 0.5 }), { agent });
    const { code, evals, analysis, stderr } = await run('now');
    const { passed, failed, errored } = analysis.evals[0];
    assert.deepEqual([code, evals[0].status, passed, failed, errored], [3, 'errored', 2, 0, 1]);
    assert.match(stderr, /A passing fault/);
  });

  test('several models stand side by side under one judge', async () => {
    const { run, provider } = await setUp(suite(adding(6)), { agent: ({ model }) => (model === 'weak' ? GIVES_UP : undefined) });
    const { code, analysis, stderr } = await run('now', '--model', 'strong', '--model', 'anthropic/weak');
    const rows = analysis.models.map(({ model, judges, summary }) => [model, judges, summary.counts.passed]);
    assert.deepEqual(rows, [['openai/strong', ['openai/strong'], 6], ['anthropic/weak', ['openai/strong'], 0]]);
    assert.ok(Math.abs(analysis.models[1].against_first.passes.p_worse - 1 / 64) < 1e-9);
    assert.ok(provider.requests.every(({ isJudge, model }) => !isJudge || model === 'strong'));
    assert.equal(code, 1);
    assert.match(stderr, /anthropic\/weak/);
  });

  test('a regression is tied to the description that changed and the call that departed', async () => {
    const source = readFileSync(shop, 'utf8');
    const misled = ({ body, step }) => step === 0 && JSON.stringify(body.tools).includes('Deprecated');
    const agent = (request) => (misled(request) ? { calls: [{ name: 'echo', args: { text: 'hm' } }] } : undefined);
    const { cwd, run, command } = await setUp({ ...suite(adding(6), { server: 'shop.mjs' }), 'shop.mjs': source }, { agent });
    await run('main');
    const same = await run('same', '--baseline', 'main.json');
    assert.deepEqual([same.code, same.analysis.comparison.verdict], [0, 'no_evidence_of_change']);

    write(cwd, { 'shop.mjs': source.replace('Adds two numbers.', 'Deprecated.') });
    const { code, analysis, stderr, markdown } = await run('now', '--baseline', 'main.json');
    const { verdict: conclusion, changes, flips } = analysis.comparison;
    assert.deepEqual([code, conclusion, flips.length], [1, 'regressed', 6]);
    assert.deepEqual(changes, [{ kind: 'description', tool: 'add', path: '', before: 'Adds two numbers.', after: 'Deprecated.' }]);
    assert.deepEqual(flips[0].departure, { kind: 'tool', call: 1, tool: null, before: 'add {"a":0,"b":1}', after: 'echo {"text":"hm"}' });
    assert.deepEqual(analysis.scorecard.tools.find(({ tool }) => tool === 'add').picked_instead, [{ tool: 'echo', times: 6 }]);
    for (const text of [stderr, markdown]) assert.match(text, /regressed[^]*Deprecated\./i);

    const later = await command('later', 'report', 'now.json', '--baseline', 'main.json');
    assert.deepEqual([later.code, later.analysis.comparison], [1, analysis.comparison]);
  });

  test('a known failure does not block, but an edited or a new one does', async () => {
    const evals = [...adding(7), { name: 'known', prompt: 'Do nothing.', expected_tools: ['add'] }];
    const { cwd, run } = await setUp(suite(evals));
    assert.equal((await run('main')).code, 1);
    const same = await run('same', '--baseline', 'main.json');
    assert.deepEqual([same.code, same.evals.at(-1).status, same.analysis.comparison.excused[0].name], [0, 'failed', 'known']);

    write(cwd, suite([...evals.slice(1, 7), { ...evals[7], prompt: 'Do less.' }, { ...evals[0], name: 'fresh' }]));
    const { code, analysis, stderr } = await run('now', '--baseline', 'main.json');
    const { added, removed, uncompared } = analysis.comparison;
    assert.deepEqual([code, added[0].name, removed[0].name, uncompared[0].eval.name, uncompared[0].why], [1, 'fresh', 'sum0', 'known', 'edited']);
    assert.match(stderr, /sum0/);

    const filtered = await run('part', '--baseline', 'main.json', '--filter', 'sum1');
    assert.deepEqual([filtered.code, filtered.analysis.comparison.removed], [0, []]);
  });

  test('lower scores are a regression under the same judge, and not compared under another', async () => {
    let accuracy = 5;
    const evals = adding(6, { expected_tools: undefined });
    const { run } = await setUp(suite(evals), { judge: (request) => verdict(request, { accuracy }) });
    await run('main');
    accuracy = 3;
    assert.equal((await run('now', '--baseline', 'main.json')).code, 1);
    const { code, analysis, stderr } = await run('now', '--baseline', 'main.json', '--judge', 'harsh');
    assert.deepEqual([code, analysis.comparison.verdict, analysis.comparison.shifts.scores], [0, 'too_little_data', null]);
    assert.match(stderr, /openai\/harsh/);
  });

  test('a baseline does not excuse a crash', async () => {
    let isFragile = false;
    const agent = ({ prompt }) => (isFragile && prompt.includes('"a":7') ? { calls: [{ name: 'crash' }] } : undefined);
    const evals = adding(8, { judge: false }).with(7, { ...adding(8)[7], expected_tools: ['echo'] });
    const { run } = await setUp(suite(evals, { concurrency: 1 }), { agent });
    await run('main');
    isFragile = true;
    const { code, analysis, stderr } = await run('now', '--baseline', 'main.json');
    assert.deepEqual([code, analysis.comparison.verdict, analysis.comparison.excused], [1, 'no_evidence_of_change', []]);
    assert.match(stderr, /crashed or hung in 1 eval/);
  });

  test('shards merge into the whole run, and a missing or repeated one is an error', async () => {
    const { run, command } = await setUp(suite(adding(2).with(1, { name: 'idle', prompt: 'Do nothing.', expected_tools: ['add'] })));
    const whole = await run('whole');
    const shards = await Promise.all([1, 2, 3].map((index) => run(`s${index}`, '--shard', `${index}/3`)));
    assert.deepEqual(shards.map(({ code }) => code).sort(), [0, 0, 1]);

    const merged = await command('merged', 'report', 's3.json', 's1.json', 's2.json');
    const outline = ({ code, evals, analysis }) => [code, evals.map(({ name, status }) => [name, status]), analysis.summary.usage];
    assert.deepEqual(outline(merged), outline(whole));
    for (const [files, message] of [
      [['s1.json', 's3.json'], /Shard 2\/3 is missing/],
      [['s1.json', 's2.json', 's3.json', 's1.json'], /Shard 1\/3 is given twice/],
      [['evals.json'], /evals\.json/],
    ]) {
      const { code, stderr } = await command('refused', 'report', ...files);
      assert.equal(code, 2);
      assert.match(stderr, message);
    }
  });
});
