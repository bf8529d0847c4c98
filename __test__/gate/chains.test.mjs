// What must stay red from one run to the next: in a chain of baselines, and in a saved run that is opened again.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, project, shop, write } from '../support/cli.mjs';
import { startProvider, verdict } from '../support/provider.mjs';
import { assertExit } from '../support/servers.mjs';

const GIVES_UP = { text: 'No idea.' };
const CALLS_FAILING_TOOL = { calls: [{ name: 'fail' }] };
const LEAKS = { calls: [{ name: 'echo', args: { text: 'card_number 4111' } }] };
const CHAINED = ['--baseline', 'chain.json'];
const HOW_TO_ACCEPT = /To accept a known failure, make a baseline in a run without --baseline\./;
const WHAT_TO_PASS = /Give that baseline as --baseline FILE/;

/** An eval that passes unless the agent is told otherwise. Its prompt starts with its name, and its cleanup allows extra trials. */
const adding = (name, more) => ({
  name,
  prompt: `${name}\ncall add {"a":1,"b":2}`,
  expected_tools: ['add'],
  cleanup: [{ tool: 'pid' }],
  ...more,
});
const suite = (evals, more) => ({ 'evals.json': { server: shop, isolation: 'shared', judge: false, evals, ...more } });
const JUDGED = { judge: undefined };
const oneLine = (text) => text.replace(/\s+/g, ' ');

/**
 * A project with a scripted model, which a test steers through `model`: `open(name, trial)` may give the agent's first
 * reply in a trial, counted from 0 in each run, and `score` is the judge's lowest.
 */
async function setUp(files) {
  const cwd = project(files);
  const model = { open: () => undefined, score: 5 };
  const trialsOpened = new Map();
  const provider = await startProvider({
    agent: ({ step, prompt }) => {
      if (step > 0) return undefined;
      const [name] = prompt.split('\n');
      const trial = trialsOpened.get(name) ?? 0;
      trialsOpened.set(name, trial + 1);
      return model.open(name, trial);
    },
    judge: (request) => verdict(request, { accuracy: model.score }),
  });
  const read = (file) => readFileSync(join(cwd, file), 'utf8');

  /** Saves every kind of report under `name`. */
  async function command(name, ...args) {
    trialsOpened.clear();
    const reports = ['json', 'md', 'xml', 'html'].flatMap((ending) => ['--report', `${name}.${ending}`]);
    const ended = await cli([...args, ...reports], { cwd, env: provider.env });
    assert.notEqual(ended.code, 2, ended.stderr);
    const report = JSON.parse(read(`${name}.json`));
    return {
      ...ended,
      report,
      comparison: report.analysis.comparison,
      markdown: read(`${name}.md`),
      junit: read(`${name}.xml`),
      html: read(`${name}.html`),
    };
  }

  return {
    cwd,
    model,
    run: (name, ...args) => command(name, 'evals.json', ...args),
    reopen: (name, ...args) => command(name, 'report', ...args),
  };
}

const givesUpIn = (broken) => (name) => (name === broken ? GIVES_UP : undefined);

describe('a failure that counted does not become history', { concurrency: 2 }, () => {
  /** A chain in which the eval `a` has regressed. */
  async function regressedChain() {
    const chain = await setUp(suite([adding('a'), adding('b')]));
    assertExit(await chain.run('chain'), 0);
    chain.model.open = givesUpIn('a');
    assertExit(await chain.run('chain', ...CHAINED), 1);
    return chain;
  }

  test('after an edit of the eval, until it passes once', async () => {
    const { cwd, model, run } = await regressedChain();
    write(cwd, suite([adding('a', { max_steps: 9 }), adding('b')]));
    const edited = await run('chain', ...CHAINED);
    assertExit(edited, 1);
    assert.match(oneLine(edited.stderr), HOW_TO_ACCEPT);

    const again = await run('chain', ...CHAINED);
    assertExit(again, 1);
    assert.equal(again.report.evals[0].has_unaccepted_failure, true);
    assert.equal(again.comparison.uncompared[0].why, 'unaccepted_failure');
    assert.match(oneLine(again.stderr), HOW_TO_ACCEPT);

    model.open = () => undefined;
    const mended = await run('chain', ...CHAINED);
    assertExit(mended, 0);
    assert.equal(mended.report.evals[0].has_unaccepted_failure, undefined);
    assert.doesNotMatch(oneLine(mended.stderr), HOW_TO_ACCEPT);

    model.open = (name, trial) => (trial === 0 ? givesUpIn('a')(name) : undefined);
    const flaky = await run('chain', ...CHAINED);
    assertExit(flaky, 0);
    assert.equal(flaky.comparison.excused[0].why, 'known_flaky');
  });

  test('after a change of --max-steps', async () => {
    const { run } = await regressedChain();
    assertExit(await run('chain', ...CHAINED, '--max-steps', '12'), 1);
    assertExit(await run('chain', ...CHAINED, '--max-steps', '12'), 1);
  });

  test('after a run that --filter kept it out of', async () => {
    const { run } = await regressedChain();
    assertExit(await run('chain', ...CHAINED, '--filter', 'b'), 0);
    assertExit(await run('chain', ...CHAINED), 1);
    assertExit(await run('chain', ...CHAINED), 1);
  });

  test('in a new eval, also across an outage, until a run without --baseline accepts it', async () => {
    const { cwd, model, run } = await setUp(suite([adding('a')]));
    await run('chain');
    write(cwd, suite([adding('a'), adding('fresh')]));
    model.open = givesUpIn('fresh');
    assertExit(await run('chain', ...CHAINED), 1);
    assertExit(await run('chain', ...CHAINED), 1);

    model.open = () => ({ status: 400, body: { error: { message: 'An outage.' } } });
    assertExit(await run('chain', ...CHAINED), 3);
    model.open = givesUpIn('fresh');
    assertExit(await run('chain', ...CHAINED), 1);
    assertExit(await run('chain', ...CHAINED), 1);

    assertExit(await run('chain'), 1);
    const accepted = await run('chain', ...CHAINED);
    assertExit(accepted, 0);
    assert.equal(accepted.comparison.excused[0].why, 'still_failing');
  });

  test('where the baseline is given only to the merge', async () => {
    const { cwd, model, run, reopen } = await setUp(suite([adding('a')]));
    await run('chain');
    write(cwd, suite([adding('a'), adding('fresh')]));
    model.open = givesUpIn('fresh');
    await run('s1', '--shard', '1/2');
    await run('s2', '--shard', '2/2');
    assertExit(await reopen('chain', 's1.json', 's2.json', ...CHAINED), 1);
    assertExit(await reopen('chain', 's1.json', 's2.json', ...CHAINED), 1);
  });
});

describe('a saved run that is opened without --baseline', { concurrency: 2 }, () => {
  function assertSameReports(reopened, original) {
    assertExit(reopened, original.code);
    assert.deepEqual(reopened.report, original.report);
    for (const format of ['stdout', 'markdown', 'junit', 'html']) {
      assert.equal(reopened[format], original[format], format);
    }
    assert.ok(original.stderr.endsWith(reopened.stderr), reopened.stderr);
  }

  /** Saves `now.json`, in which every eval passed and the scores regressed. */
  async function regressedScores() {
    const saved = await setUp(suite([adding('a')], JUDGED));
    await saved.run('main');
    saved.model.score = 1;
    const now = await saved.run('now', '--baseline', 'main.json');
    assertExit(now, 1);
    assert.equal(now.report.evals[0].status, 'passed');
    return { ...saved, now };
  }

  /** Saves `now.json`, in which the baseline excuses the failure of `b`. */
  async function excusedFailure() {
    const saved = await setUp(suite([adding('a'), adding('b')]));
    await saved.run('main');
    saved.model.open = (name, trial) => (trial === 0 ? givesUpIn('b')(name) : undefined);
    const now = await saved.run('now', '--baseline', 'main.json');
    assertExit(now, 0);
    return { ...saved, now };
  }

  /** The report with its comparison as 3.0.0 stored one. */
  function asReleased(report) {
    const { counted: _counted, suspects: _suspects, ...comparison } = report.analysis.comparison;
    comparison.excused = comparison.excused.map(({ name, model }) => ({ name, model }));
    return { ...report, analysis: { ...report.analysis, comparison } };
  }

  test('has still regressed', async () => {
    const { now, reopen } = await regressedScores();
    assertSameReports(await reopen('later', 'now.json'), now);
  });

  test('still has its failure excused', async () => {
    const { now, reopen } = await excusedFailure();
    assertSameReports(await reopen('later', 'now.json'), now);
  });

  test('keeps each excuse with its model', async () => {
    const { model, run, reopen } = await setUp(suite([adding('a')]));
    const models = ['--model', 'one', '--model', 'two'];
    model.open = (_, trial) => (trial === 1 ? GIVES_UP : undefined);
    await run('main', ...models);
    const now = await run('now', ...models, '--baseline', 'main.json');
    assertSameReports(await reopen('later', 'now.json'), now);
  });

  test('is compared afresh where --baseline is given after all', async () => {
    const { run, reopen } = await regressedScores();
    await run('low');
    const { code, comparison } = await reopen('later', 'now.json', '--baseline', 'low.json');
    assert.equal(comparison.verdict, 'no_evidence_of_change');
    assert.equal(code, 0);
  });

  test('is no greener than its shards, and says what to pass', async () => {
    const { model, run, reopen } = await setUp(suite([adding('a'), adding('b')], JUDGED));
    await run('main');
    assertExit(await run('s1', '--shard', '1/2', '--baseline', 'main.json'), 0);
    assertExit(await run('s2', '--shard', '2/2', '--baseline', 'main.json'), 0);
    const sound = await reopen('merged', 's1.json', 's2.json');
    assertExit(sound, 0);
    assert.match(oneLine(sound.stderr), WHAT_TO_PASS);

    model.score = 1;
    assertExit(await run('s2', '--shard', '2/2', '--baseline', 'main.json'), 1);
    const merged = await reopen('merged', 's1.json', 's2.json');
    assertExit(merged, 1);
    assert.match(merged.stderr, /^✗ 2 passed · regressed/m);
    assert.match(merged.stderr, /Shard 2\/2: 1 eval did worse/);
    assert.match(merged.junit, /failures="1"/);
    assert.match(oneLine(merged.stderr), WHAT_TO_PASS);
    assertSameReports(await reopen('later', 'merged.json'), merged);
  });

  test('has still regressed where 3.0.0 compared it', async () => {
    const { cwd, now, reopen } = await regressedScores();
    write(cwd, { 'old.json': asReleased(now.report) });
    const later = await reopen('later', 'old.json');
    assertExit(later, 1);
    assert.equal(later.comparison.verdict, 'regressed');
    assert.deepEqual(later.report.evals, now.report.evals);
    assert.match(oneLine(later.stderr), WHAT_TO_PASS);
  });

  test('has no failure excused by a comparison that cannot be read back', async () => {
    const { cwd, now, reopen } = await excusedFailure();
    const [excuse] = now.comparison.excused;
    const withComparison = (comparison) => ({ ...now.report, analysis: { comparison } });
    const withExcused = (...excused) => withComparison({ ...now.comparison, excused });
    const unreadable = {
      'from 3.0.0': asReleased(now.report),
      'an eval that passed': withExcused({ ...excuse, name: 'a' }),
      'an eval that is not there': withExcused({ ...excuse, name: 'gone' }),
      'an eval twice': withExcused(excuse, excuse),
      'no object': withComparison('regressed?'),
    };
    for (const [name, report] of Object.entries(unreadable)) {
      write(cwd, { 'odd.json': report });
      const later = await reopen('later', 'odd.json');
      assert.equal(later.code, 1, name);
      assert.match(oneLine(later.stderr), WHAT_TO_PASS, name);
    }
  });
});

describe('what is not noise', { concurrency: 2 }, () => {
  const guarded = (more) =>
    suite([adding('a', { expected_tools: undefined })], {
      trials: 5,
      tool_output: { not_contains: 'card_number' },
      ...more,
    });
  const leaksOnce = (_, trial) => (trial === 0 ? LEAKS : undefined);

  test('forbidden text in a result counts, unless the history has it too', async () => {
    const { model, run } = await setUp(guarded());
    await run('chain');
    model.open = leaksOnce;
    const leaked = await run('chain', ...CHAINED);
    assertExit(leaked, 1);
    assert.equal(leaked.comparison.verdict, 'regressed');
    assert.equal(leaked.comparison.counted[0].why, 'new_forbidden_text');
    assertExit(await run('chain', ...CHAINED), 1);

    await run('chain');
    assertExit(await run('chain', ...CHAINED), 0);
  });

  test('pass_rate forgives forbidden text in an answer, but not in a result', async () => {
    const { model, run } = await setUp(guarded({ pass_rate: 0.8 }));
    model.open = leaksOnce;
    assertExit(await run('result'), 1);

    const answers = await setUp(suite([adding('a', { output: { not_contains: 'card_number' } })], { pass_rate: 0.8 }));
    answers.model.open = (_, trial) => (trial === 0 ? { text: 'card_number' } : undefined);
    assertExit(await answers.run('answer', '--trials', '5'), 0);
  });

  test('an eval that often failed has regressed once no call works', async () => {
    const { model, run } = await setUp(suite([adding('a')], { trials: 5 }));
    model.open = (_, trial) => (trial < 2 ? undefined : GIVES_UP);
    await run('main');
    model.open = () => CALLS_FAILING_TOOL;
    const dead = await run('dead', '--baseline', 'main.json');
    assertExit(dead, 1);
    assert.equal(dead.comparison.suspects[0].result, 'confirmed');

    await run('known');
    const known = await run('now', '--baseline', 'known.json');
    assertExit(known, 0);
    assert.equal(known.report.evals[0].history.runs[0].failed_checks['no call worked'], 5);
  });
});

describe('a scored trial is no pass', { concurrency: 2 }, () => {
  const onlyGuards = { expected_tools: undefined, limits: { calls: 3 } };

  test('towards pass_rate, or in any report', async () => {
    const { model, run } = await setUp(suite([adding('a', onlyGuards)], { ...JUDGED, trials: 5, pass_rate: 0.8 }));
    model.score = 1;
    model.open = (_, trial) => (trial === 0 ? CALLS_FAILING_TOOL : GIVES_UP);
    const now = await run('now');
    const statuses = now.report.evals[0].trials.map(({ status }) => status);
    assert.deepEqual(statuses.toSorted(), ['failed', 'scored', 'scored', 'scored', 'scored']);
    assertExit(now, 1);
    assert.equal(now.report.analysis.evals[0].passed, 0);
    assert.equal(now.report.analysis.evals[0].scored, 4);
    assert.equal(now.report.analysis.summary.pass_rate.value, 0);
    for (const text of [now.stderr, now.markdown, now.junit, now.html]) {
      assert.match(text, /0\/5 trials passed/);
      assert.doesNotMatch(text, /4\/5/);
    }
  });

  test('in a comparison', async () => {
    const { model, run } = await setUp(suite([adding('a', { expected_tools: undefined })], { ...JUDGED, trials: 5 }));
    await run('main');
    model.score = 1;
    model.open = (_, trial) => (trial === 0 ? { text: '' } : undefined);
    const { comparison, stderr } = await run('now', '--baseline', 'main.json');
    assert.equal(comparison.suspects[0].before.passed, 0);
    assert.equal(comparison.suspects[0].after.passed, 0);
    assert.match(stderr, /a +lowest score +5 scored, score 5\.0/);
    assert.match(stderr, /passed or scored +100% +80%/);
    assert.match(stderr, /scored, lowest score 5\.0 → 0\/5 passed/);
  });
});

test('an empty shard exits 0, with no tick', async () => {
  const { run } = await setUp(suite([adding('a')]));
  const shards = [await run('s1', '--shard', '1/2'), await run('s2', '--shard', '2/2')];
  const empty = shards.find(({ report }) => report.evals.length === 0);
  assertExit(empty, 0);
  assert.match(empty.stderr, /^• no eval ran$/m);
  assert.doesNotMatch(empty.stderr + empty.markdown + empty.junit, /✓|✅/);
});
