// Trials, model comparison, baselines and shards through the command line, with a scripted model.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli, project, shop, write } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { refuse } from '../support/models.mjs';
import { startProvider, verdict } from '../support/provider.mjs';
import { sharedSuite } from '../support/suites.mjs';

const GIVES_UP = { text: 'No idea.' };
const sumEvals = (count, more) =>
  Array.from({ length: count }, (_, at) => ({
    name: `sum${at}`,
    prompt: `call add {"a":${at},"b":1}`,
    expected_tools: ['add'],
    // So that it may get extra trials.
    cleanup: [{ tool: 'pid' }],
    ...more,
  }));

/** A project, and `mcp-eval` in it: `run(name, ...args)` saves `name.json`, and adds its content to the result. */
async function setUp(files, scripts) {
  const [cwd, provider] = [project(files), await startProvider(scripts)];
  const command = async (name, ...args) => {
    const ended = await cli([...args, '--report', `${name}.json`, '--report', `${name}.md`], {
      cwd,
      env: provider.env,
    });
    if (ended.code === 2) return ended;
    return { ...ended, ...readJson(cwd, `${name}.json`), markdown: read(cwd, `${name}.md`) };
  };
  return { cwd, provider, command, run: (name, ...args) => command(name, 'evals.json', ...args) };
}

describe('the gate', { concurrency: 2 }, () => {
  test('trials give a pass rate, and pass_rate decides', async () => {
    let opening = 0;
    const agent = ({ step }) => (step === 0 && opening++ % 5 === 0 ? GIVES_UP : undefined);
    const { cwd, run } = await setUp(sharedSuite(sumEvals(1, { judge: false })), { agent });
    const strict = await run('strict', '--trials', '5');
    assert.equal(strict.code, 1, strict.stderr);
    assert.equal(strict.evals[0].status, 'failed', strict.stderr);
    const { pass_rate: rate, pass_k: passK, flaky } = strict.analysis.evals[0];
    assert.equal(rate.value, 0.8);
    assert.equal(rate.low.toFixed(3), '0.376');
    assert.equal(rate.high.toFixed(3), '0.964');
    assert.equal(flaky, true);
    assert.deepEqual(
      passK.map((chance) => chance.toFixed(1)),
      ['0.8', '0.6', '0.4', '0.2', '0.0'],
    );
    assert.match(strict.stderr, /flaky/i);

    write(cwd, sharedSuite(sumEvals(1, { judge: false }), { trials: 5, pass_rate: 0.8 }));
    assert.equal((await run('lenient')).code, 0);
  });

  test('an errored trial is neither a failure nor hidden', async () => {
    let calls = 0;
    const agent = () => (calls++ === 0 ? refuse(400, { message: 'A passing fault.' }) : undefined);
    const { run } = await setUp(sharedSuite(sumEvals(1, { judge: false }), { trials: 3, pass_rate: 0.5 }), { agent });
    const { code, evals, analysis, stderr } = await run('now');
    const { passed, failed, errored } = analysis.evals[0];
    assert.equal(code, 3);
    assert.equal(evals[0].status, 'errored');
    assert.equal(passed, 2);
    assert.equal(failed, 0);
    assert.equal(errored, 1);
    assert.match(stderr, /A passing fault/);
  });

  test('several models stand side by side under one judge', async () => {
    const { run, provider } = await setUp(sharedSuite(sumEvals(6)), {
      agent: ({ model }) => (model === 'weak' ? GIVES_UP : undefined),
    });
    const { code, analysis, stderr } = await run('now', '--model', 'strong', '--model', 'anthropic/weak');
    const rows = analysis.models.map(({ model, judges, summary }) => ({
      model,
      judges,
      passed: summary.counts.passed,
    }));
    assert.deepEqual(rows, [
      { model: 'openai/strong', judges: ['openai/strong'], passed: 6 },
      { model: 'anthropic/weak', judges: ['openai/strong'], passed: 0 },
    ]);
    assert.ok(Math.abs(analysis.models[1].against_first.passes.p_worse - 1 / 64) < 1e-9);
    assert.ok(provider.requests.every(({ isJudge, model }) => !isJudge || model === 'strong'));
    assert.equal(code, 1);
    assert.match(stderr, /anthropic\/weak/);
  });

  test('a regression is tied to the description that changed and the call that departed', async () => {
    const source = read(shop);
    const seesDeprecation = ({ body, step }) => step === 0 && JSON.stringify(body.tools).includes('Deprecated');
    const agent = (request) =>
      seesDeprecation(request) ? { calls: [{ name: 'echo', args: { text: 'hm' } }] } : undefined;
    const { cwd, run, command } = await setUp(
      { ...sharedSuite(sumEvals(6), { server: 'shop.mjs' }), 'shop.mjs': source },
      { agent },
    );
    await run('main');
    const same = await run('same', '--baseline', 'main.json');
    assert.equal(same.code, 0);
    assert.equal(same.analysis.comparison.verdict, 'no_evidence_of_change');

    write(cwd, { 'shop.mjs': source.replace('Adds two numbers.', 'Deprecated.') });
    const { code, analysis, stderr, markdown } = await run('now', '--baseline', 'main.json');
    const { verdict: conclusion, changes, flips } = analysis.comparison;
    assert.equal(code, 1);
    assert.equal(conclusion, 'regressed');
    assert.equal(flips.length, 6);
    const [{ impact, ...change }, ...others] = changes;
    assert.equal(impact.class, 'wording');
    assert.deepEqual(
      [change, ...others],
      [{ kind: 'description', tool: 'add', path: '', before: 'Adds two numbers.', after: 'Deprecated.' }],
    );
    assert.deepEqual(flips[0].departure, {
      kind: 'tool',
      call: 1,
      tool: null,
      before: 'add {"a":0,"b":1}',
      after: 'echo {"text":"hm"}',
    });
    assert.deepEqual(analysis.scorecard.tools.find(({ tool }) => tool === 'add').picked_instead, [
      { tool: 'echo', times: 6 },
    ]);
    for (const text of [stderr, markdown]) assert.match(text, /regressed[^]*Deprecated\./i);

    const later = await command('later', 'report', 'now.json', '--baseline', 'main.json');
    assert.equal(later.code, 1);
    assert.deepEqual(later.analysis.comparison, analysis.comparison);
  });

  test('a known failure does not block, but an edited or a new one does', async () => {
    const evals = [...sumEvals(7), { name: 'known', prompt: 'Do nothing.', expected_tools: ['add'] }];
    const { cwd, run } = await setUp(sharedSuite(evals));
    assert.equal((await run('main')).code, 1);
    const same = await run('same', '--baseline', 'main.json');
    assert.equal(same.code, 0);
    assert.equal(same.evals.at(-1).status, 'failed');
    assert.equal(same.analysis.comparison.excused[0].name, 'known');

    write(
      cwd,
      sharedSuite([...evals.slice(1, 7), { ...evals[7], prompt: 'Do less.' }, { ...evals[0], name: 'fresh' }]),
    );
    const { code, analysis, stderr } = await run('now', '--baseline', 'main.json');
    const { added, removed, uncompared } = analysis.comparison;
    assert.equal(code, 1);
    assert.equal(added[0].name, 'fresh');
    assert.equal(removed[0].name, 'sum0');
    assert.equal(uncompared[0].eval.name, 'known');
    assert.equal(uncompared[0].why, 'edited');
    assert.match(stderr, /sum0/);

    const filtered = await run('part', '--baseline', 'main.json', '--filter', 'sum1');
    assert.equal(filtered.code, 0);
    assert.deepEqual(filtered.analysis.comparison.removed, []);
  });

  test('lower scores are a regression under the same judge, and not compared under another', async () => {
    let accuracy = 5;
    const evals = sumEvals(6, { expected_tools: undefined });
    const { run } = await setUp(sharedSuite(evals), { judge: (request) => verdict(request, { accuracy }) });
    await run('main');
    accuracy = 3;
    assert.equal((await run('now', '--baseline', 'main.json')).code, 1);
    const { code, analysis, stderr } = await run('now', '--baseline', 'main.json', '--judge', 'harsh');
    assert.equal(code, 0);
    assert.equal(analysis.comparison.verdict, 'too_little_data');
    assert.equal(analysis.comparison.shifts.scores, null);
    assert.match(stderr, /openai\/harsh/);
  });

  test('a baseline does not excuse a crash', async () => {
    let isCrashing = false;
    const agent = ({ prompt }) => (isCrashing && prompt.includes('"a":7') ? { calls: [{ name: 'crash' }] } : undefined);
    const evals = sumEvals(8, { judge: false }).with(7, { ...sumEvals(8)[7], expected_tools: ['echo'] });
    const { run } = await setUp(sharedSuite(evals, { concurrency: 1 }), { agent });
    await run('main');
    isCrashing = true;
    const { code, analysis, stderr } = await run('now', '--baseline', 'main.json');
    assert.equal(code, 1);
    assert.equal(analysis.comparison.verdict, 'regressed');
    assert.deepEqual(analysis.comparison.excused, []);
    assert.match(stderr, /crashed or hung the server, which no baseline excuses: sum7/);
  });

  test('an eval that did clearly worse is run again, and counts once that is confirmed', async () => {
    let isBroken = false;
    const agent = ({ prompt }) => (isBroken && prompt.includes('"a":3,') ? GIVES_UP : undefined);
    const { run, command } = await setUp(sharedSuite(sumEvals(30, { judge: false })), { agent });
    await run('main');
    isBroken = true;
    const { code, evals, analysis, stderr } = await run('now', '--baseline', 'main.json');
    assert.equal(code, 1);
    assert.equal(analysis.comparison.verdict, 'regressed');
    assert.equal(evals[3].extra_trials.filter((one) => !one.repeat_of).length, 11);
    assert.equal(analysis.summary.trials, 30);
    assert.equal(analysis.summary.pass_rate.value, 29 / 30);
    assert.equal(analysis.summary.usage.input, (29 * 2 + 12) * 100);
    assert.match(stderr, /sum3 +1\/1 +0\/12 +11 +confirmed/);
    assert.deepEqual(
      (await command('later', 'report', 'now.json', '--baseline', 'main.json')).analysis.comparison,
      analysis.comparison,
    );

    const again = await run('again', '--baseline', 'now.json');
    assert.equal(again.code, 1, 'a regression does not become the baseline');
    isBroken = false;
    assert.equal((await run('mended', '--baseline', 'again.json')).code, 0);
  });

  test('a failure that extra trials clear is a warning, and counts where there can be none', async () => {
    let failures = 0;
    const agent = ({ step }) => (step === 0 && failures-- > 0 ? GIVES_UP : undefined);
    const { cwd, run, command } = await setUp(
      sharedSuite(sumEvals(1, { judge: false }), { prices: { 'gpt-6-luna': { input: 1000, output: 0 } } }),
      { agent },
    );
    await run('main');
    const failingOnce = (name, ...args) => {
      failures = 1;
      return run(name, ...args);
    };
    const cleared = await failingOnce('cleared', '--baseline', 'main.json', '--report', 'cleared.xml');
    assert.equal(cleared.code, 0, cleared.stderr);
    assert.match(cleared.stderr, /^! 1 known flaky · no evidence of change$/m);
    assert.doesNotMatch(cleared.stderr + cleared.markdown, /✓|✅/);
    assert.match(read(cwd, 'cleared.xml'), /failures="0"[^]*<skipped message="known flaky/);
    assert.deepEqual(
      cleared.evals[0].history.runs.map(({ trials }) => trials),
      [1, 10],
    );

    await failingOnce('saved', '--cache');
    assert.equal((await command('later', 'report', 'saved.json', '--baseline', 'main.json')).code, 1);
    const replayed = await run('replayed', '--replay', '--baseline', 'main.json');
    assert.equal(replayed.code, 1);
    assert.match(replayed.stderr, /not cleared, so it counts/);

    const capped = await failingOnce('capped', '--baseline', 'main.json', '--max-cost', '0.3');
    assert.equal(capped.code, 3);
    assert.ok(capped.analysis.summary.cost < 1, String(capped.analysis.summary.cost));
  });

  for (const { name, before, after } of [
    { name: 'from 20/20 to 1/20', before: 20, after: 1 },
    { name: 'from 19/20 to 0/20', before: 19, after: 0 },
  ]) {
    test(`one eval that falls ${name} has regressed`, async () => {
      let passes = before;
      const agent = ({ step, prompt }) =>
        step === 0 && prompt.includes('"a":0,') && passes-- <= 0 ? GIVES_UP : undefined;
      const { run } = await setUp(sharedSuite(sumEvals(8, { judge: false }), { trials: 20 }), { agent });
      await run('main');
      passes = after;
      const { code, analysis } = await run('now', '--baseline', 'main.json');
      assert.equal(code, 1);
      assert.equal(analysis.comparison.verdict, 'regressed');
      assert.equal(analysis.summary.extra_trials, 0);
    });
  }

  test('a chain of baselines is red at the first large fall, and stays red', async () => {
    let [opened, everyNth] = [0, 1];
    const agent = ({ step }) => (step === 0 && ++opened % everyNth !== 0 ? GIVES_UP : undefined);
    const { run } = await setUp(sharedSuite(sumEvals(1, { judge: false }), { trials: 5 }), { agent });
    await run('chain');
    for (everyNth of [5, Infinity]) {
      assert.equal((await run('chain', '--baseline', 'chain.json')).code, 1, `1 in ${everyNth}`);
    }
  });

  test('one new forbidden call counts, also in an eval that already fails', async () => {
    let forbiddenCalls = 0;
    const agent = ({ step }) => (step === 0 && forbiddenCalls-- > 0 ? { calls: [{ name: 'pid' }] } : undefined);
    const evals = sumEvals(1, { judge: false, forbidden_tools: ['pid'], output: { equals: 'never' } });
    const { run } = await setUp(sharedSuite(evals, { trials: 5 }), { agent });
    await run('main');
    const same = await run('same', '--baseline', 'main.json');
    assert.equal(same.code, 0);
    assert.match(same.stderr, /^! 1 still failing/m);
    forbiddenCalls = 1;
    const { code, stderr } = await run('now', '--baseline', 'main.json');
    assert.equal(code, 1);
    assert.match(stderr, /made a new forbidden call/);
  });

  test('a removed tool counts although another eval is fixed, and although the baseline lacked it too', async () => {
    const source = read(shop);
    let isFixed = false;
    const agent = ({ prompt }) => (!isFixed && prompt === 'call pid' ? GIVES_UP : undefined);
    const idle = Array.from({ length: 26 }, (_, at) => ({ name: `idle${at}`, prompt: 'Hi', expected_tools: [] }));
    const evals = [...sumEvals(3), { name: 'fixed', prompt: 'call pid', expected_tools: ['pid'] }, ...idle];
    const { cwd, run } = await setUp(
      { ...sharedSuite(evals, { server: 'shop.mjs', judge: false }), 'shop.mjs': source },
      { agent },
    );
    await run('main');
    isFixed = true;
    write(cwd, { 'shop.mjs': source.replace(/^tool\('add'.*$/m, '') });
    const { code, analysis } = await run('now', '--baseline', 'main.json');
    assert.equal(code, 1);
    assert.deepEqual(
      analysis.comparison.counted.map(({ why }) => why),
      Array(3).fill('missing_tool'),
    );
    await run('without');
    assert.equal((await run('same', '--baseline', 'without.json')).code, 1);
  });

  for (const total of [5, 30]) {
    test(`scores that fall from 5 to 1 in 5 of ${total} evals have regressed`, async () => {
      let accuracy = 5;
      const judge = (request) => verdict(request, /"a":[0-4],/.test(request.prompt) ? { accuracy } : {});
      const { run } = await setUp(sharedSuite(sumEvals(total, { expected_tools: undefined })), { judge });
      await run('main');
      accuracy = 1;
      const { code, analysis } = await run('now', '--baseline', 'main.json');
      assert.equal(code, 1);
      assert.deepEqual(
        analysis.comparison.suspects.map(({ result }) => result),
        Array(5).fill('confirmed'),
      );
    });
  }

  test('a pass_rate that the suite wrote down is never excused', async () => {
    const { run } = await setUp(sharedSuite(sumEvals(1, { judge: false, pass_rate: 1 })), { agent: () => GIVES_UP });
    await run('main');
    const { code, stderr } = await run('now', '--baseline', 'main.json');
    assert.equal(code, 1);
    assert.match(stderr, /missed the suite's pass_rate, which no baseline excuses/);
  });

  test('shards that are given the baseline clear their own suspects for the merge', async () => {
    let failures = 0;
    const agent = ({ step }) => (step === 0 && failures-- > 0 ? GIVES_UP : undefined);
    const { run, command } = await setUp(sharedSuite(sumEvals(2, { judge: false })), { agent });
    await run('main');
    failures = 1;
    for (const index of [1, 2]) await run(`s${index}`, '--shard', `${index}/2`, '--baseline', 'main.json');
    const merged = await command('merged', 'report', 's1.json', 's2.json', '--baseline', 'main.json');
    assert.equal(merged.code, 0, merged.stderr);
    assert.equal(merged.analysis.comparison.excused[0].why, 'known_flaky');
  });

  test('shards merge into the whole run, and a missing or repeated one is an error', async () => {
    const { run, command } = await setUp(
      sharedSuite(sumEvals(2).with(1, { name: 'idle', prompt: 'Do nothing.', expected_tools: ['add'] })),
    );
    const whole = await run('whole');
    const shards = await Promise.all([1, 2, 3].map((index) => run(`s${index}`, '--shard', `${index}/3`)));
    assert.deepEqual(shards.map(({ code }) => code).sort(), [0, 0, 1]);

    const merged = await command('merged', 'report', 's3.json', 's1.json', 's2.json');
    const comparable = ({ code, evals, analysis }) => ({
      code,
      evals: evals.map(({ name, status }) => ({ name, status })),
      usage: analysis.summary.usage,
    });
    assert.deepEqual(comparable(merged), comparable(whole));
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
