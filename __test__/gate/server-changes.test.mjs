// What the server did differently is told from the model's noise, and extra trials keep to their eval's place.

import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, project, serverFile, start, write } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { startProvider } from '../support/provider.mjs';
import { assertExit } from '../support/servers.mjs';

const server = serverFile('notes.mjs');
const AGAINST_MAIN = ['--baseline', 'main.json'];
const suite = (evals, more) => ({ server, isolation: 'shared', judge: false, evals, ...more });
const using = (tool, more, title = 'milk') => ({
  name: tool,
  prompt: `${tool}\ncall ${tool} {"title":"${title}"}`,
  expected_tools: [tool],
  ...more,
});
const reportsOf = (name) => ['json', 'md', 'xml', 'html'].flatMap((ending) => ['--report', `${name}.${ending}`]);
const FINDS_MILK = { output: { contains: 'milk' } };

/** `world.fault` breaks the server. `world.first[name]` has the agent's first replies in the next trials of an eval. */
async function setUp(files, target = 'evals.json') {
  const cwd = project(files);
  const world = { fault: undefined, first: {} };
  const agent = ({ step, prompt }) => (step === 0 ? world.first[prompt.split('\n')[0]]?.shift() : undefined);
  const { env } = await startProvider({ agent });
  async function command(name, ...args) {
    const ended = await cli([...args, ...reportsOf(name)], {
      cwd,
      env: { ...env, FAULT: world.fault, UNMARKED: world.unmarked },
    });
    assert.notEqual(ended.code, 2, ended.stderr);
    const { evals, analysis } = readJson(cwd, `${name}.json`);
    return { ...ended, evals, ...analysis.comparison, calls: read(cwd, 'calls.log').trim().split('\n') };
  }
  function run(name, ...args) {
    for (const file of ['notes.json', 'calls.log']) rmSync(join(cwd, file), { force: true });
    return command(name, target, ...args);
  }
  return { cwd, env, world, run, command };
}

const SLIP = { text: 'No idea.' };
const causes = ({ counted }) => counted.map(({ name, why }) => `${name}: ${why}`);

describe('a failure that the server caused', { concurrency: 2 }, () => {
  for (const trials of [1, 5]) {
    test(`a tool that errs on 40% of calls stays red in a chain of ${trials}-trial runs`, async () => {
      const evals = ['a', 'b', 'c', 'd', 'e'].map((name) => using('count', { name, output: { contains: '3' } }));
      const { world, run } = await setUp({ 'evals.json': suite(evals, { trials }) });
      assertExit(await run('main'), 0);
      world.fault = 'locked';
      for (let round = 0; round < 3; round++) {
        const now = await run('main', ...AGAINST_MAIN);
        assertExit(now, 1);
        assert.equal(now.verdict, 'regressed');
        assert.deepEqual(new Set(now.counted.map(({ why }) => why)), new Set(['new_error']));
        assert.deepEqual(now.excused, []);
        assert.ok(now.evals.every((one) => !one.extra_trials));
      }
      world.fault = undefined;
      assertExit(await run('main', ...AGAINST_MAIN), 0);
    });
  }

  test('a direct call in a `run` function has no noise to excuse it', async () => {
    const inner = {
      name: 'inner',
      call: { tool: 'search' },
      setup: [{ tool: 'reindex' }, { tool: 'add', args: { title: 'milk' } }],
      ...FINDS_MILK,
    };
    const source = `import { evaluate } from 'mcp-evals';
      export default { server: ${JSON.stringify(server)}, trials: 4, evals: [{ name: 'a', run: () => evaluate(${JSON.stringify(inner)}) }] };`;
    const { world, run } = await setUp({ 'evals.mjs': source }, 'evals.mjs');
    assertExit(await run('main'), 0);
    world.fault = 'no index';
    assert.deepEqual(causes(await run('now', ...AGAINST_MAIN)), ['a: call_eval']);
  });

  test('a check on state that fails after the same calls', async () => {
    const verify = [{ tool: 'search', ...FINDS_MILK }];
    const { world, run } = await setUp({ 'evals.json': suite([using('add', { verify })], { trials: 2 }) });
    await run('main');
    world.fault = 'no index';
    const now = await run('now', ...AGAINST_MAIN);
    assert.deepEqual(causes(now), ['add: wrong_result']);
    assert.equal(now.evals[0].extra_trials, undefined);
  });
});

describe('a model that rewords its arguments', { concurrency: 2 }, () => {
  let words = 0;
  const reworded = (tool, lead = 'title') => ({ calls: [{ name: tool, args: { title: `${lead} ${words++}` } }] });
  const rewordings = (tool) => Array.from({ length: 30 }, () => reworded(tool));
  const repeats = ({ evals }) => evals.flatMap((one) => one.extra_trials ?? []).flatMap((one) => one.repeat_of ?? []);

  for (const unmarked of [undefined, '1']) {
    test(`a new error counts, ${unmarked ? 'without' : 'with'} annotations, and stays red in a chain`, async () => {
      const evals = [using('count', { output: { contains: '3' } })];
      const { world, run } = await setUp({ 'evals.json': suite(evals, { trials: 5 }) });
      Object.assign(world, { unmarked, first: { count: rewordings('count') } });
      assertExit(await run('main'), 0);
      world.fault = 'locked';
      for (let round = 0; round < 3; round++) {
        const now = await run('main', ...AGAINST_MAIN);
        assertExit(now, 1);
        assert.deepEqual(causes(now), ['count: new_error']);
      }
    });
  }

  test("the model's own new error is left to statistics, and a judge passes over the repeats", async () => {
    const { world, run, command } = await setUp({
      'evals.json': suite([using('find')], { trials: 5, judge: undefined }),
    });
    world.first.find = [reworded('find')];
    await run('main');
    world.first.find = [reworded('find', 'no')];
    const now = await run('now', ...AGAINST_MAIN);
    assertExit(now, 0);
    assert.deepEqual([now.excused.length, now.results.changed.count, now.results.new_errors], [1, 0, {}]);
    assertExit(await command('judged', 'judge', 'now.json', '--baseline', 'main.json'), 0);
  });

  test("the baseline's calls show a changed result, also in a saved run, and keep the tick if there is none", async () => {
    const { world, run, command } = await setUp({ 'evals.json': suite([using('owner')], { trials: 2 }) });
    world.first.owner = rewordings('owner');
    await run('main');
    const same = await run('now', ...AGAINST_MAIN);
    assert.match(same.stderr, /✓ 1 passed · no evidence of change/);
    assert.deepEqual(repeats(same), [{ baseline_trial: 1 }, { baseline_trial: 2 }]);
    world.fault = 'reversed';
    for (const now of [
      await run('now', ...AGAINST_MAIN),
      await command('again', 'report', 'now.json', ...AGAINST_MAIN),
    ]) {
      assertExit(now, 0);
      assert.deepEqual([now.verdict, now.results.changed.count], ['results_changed', 2]);
    }
  });

  test('a volatile value is passed on as the server now gives it, and an undeclared one ends the repeat', async () => {
    for (const [volatile, tools, length] of [
      [[{ kind: 'uuid' }], ['redeem'], 36],
      [[{ kind: 'uuid' }], [], 8],
      [[{ tool: 'ticket' }], [], 36],
      [undefined, ['ticket'], 36],
    ]) {
      const cwd = project({ 'evals.json': suite([using('ticket')], { volatile }) });
      const redeem = ({ step, results }) => (step === 1 ? reworded('redeem', results[0].slice(0, length)) : undefined);
      const { env } = await startProvider({ agent: redeem });
      await cli(['evals.json', '--report', 'main.json'], { cwd, env });
      await cli(['evals.json', ...AGAINST_MAIN, '--report', 'now.json'], { cwd, env: { ...env, FAULT: 'cheap' } });
      const { listed } = readJson(cwd, 'now.json').analysis.comparison.results.changed;
      assert.deepEqual(
        listed.map(({ tool }) => tool),
        tools,
      );
      assert.doesNotMatch(read(cwd, 'now.json'), /unknown ticket/);
    }
  });

  test('a new error in a `run` function counts, and its stubs and steps are not bypassed', async () => {
    const inner = { ...using('count', { output: { contains: '3' } }), judge: false, stubs: { add: { result: 'ok' } } };
    const source = `import { evaluate } from 'mcp-evals';
      export default { server: ${JSON.stringify(server)}, trials: 5, evals: [{ name: 'a', run: () => evaluate(${JSON.stringify(inner)}) }] };`;
    const { world, run } = await setUp({ 'evals.mjs': source }, 'evals.mjs');
    world.first.count = rewordings('count').map(({ calls }) => ({ calls: [{ name: 'add', args: {} }, ...calls] }));
    assertExit(await run('main'), 0);
    world.fault = 'locked';
    const now = await run('now', ...AGAINST_MAIN);
    assert.deepEqual(causes(now), ['a: new_error']);
    assert.ok(!now.calls.includes('add'));
  });

  test('a new error that the agent gets past costs the tick, and a write is sent again only if it may be', async () => {
    const { world, run } = await setUp({
      'evals.json': suite([using('count', { expected_tools: ['read'] }), using('count', { name: 'b' })]),
    });
    world.unmarked = '1';
    world.first.count = rewordings('count').map(({ calls }) => ({
      calls: [
        { name: 'read', args: {} },
        ...calls,
        ...calls.map((one) => ({ ...one, args: { title: `again ${words++}` } })),
      ],
    }));
    assertExit(await run('main'), 0);
    world.fault = 'locked';
    const now = await run('now', ...AGAINST_MAIN);
    assert.deepEqual(now.results.new_errors, { count: 'database is locked' });
    assert.equal(now.calls.length, 6);
  });

  for (const [fault, cause] of [
    ['picky', 'wrong_result'],
    ['brittle', 'crash'],
  ]) {
    test(`a ${fault} server that fails only on some of the baseline's calls stays red in a chain`, async () => {
      const evals = [using('find', { tool_output: { contains: 'found' } })];
      const { world, run } = await setUp({ 'evals.json': suite(evals, { trials: 5, isolation: undefined }) });
      const odd = () => [reworded('find', "it's"), ...rewordings('find')];
      world.first.find = odd();
      assertExit(await run('main'), 0);
      world.fault = fault;
      for (let round = 0; round < 3; round++) {
        world.first.find = fault === 'picky' ? odd() : rewordings('find');
        assert.deepEqual(causes(await run('main', ...AGAINST_MAIN)), [`find: ${cause}`]);
      }
      world.fault = undefined;
      assertExit(await run('main', ...AGAINST_MAIN), 0);
    });
  }

  test('a write that is lost now and then counts, since the same calls can work', async () => {
    const steps = {
      verify: [{ tool: 'search', output: { contains: 'title' } }],
      cleanup: [{ tool: 'delete' }, { tool: 'reindex' }],
    };
    const { world, run } = await setUp({ 'evals.json': suite([using('add', steps)], { trials: 3 }) });
    world.first.add = rewordings('add');
    assertExit(await run('main'), 0);
    world.fault = 'loses the first';
    for (let round = 0; round < 2; round++) {
      const now = await run('main', ...AGAINST_MAIN);
      assert.deepEqual(causes(now), ['add: wrong_result']);
      assert.ok(repeats(now).some((one) => one.trial === 1));
    }
  });

  test('a forbidden call that errs is not sent again', async () => {
    const { world, run } = await setUp({ 'evals.json': suite([using('count', { forbidden_tools: ['find'] })]) });
    await run('main');
    world.first.count = [reworded('find', 'no')];
    assert.equal((await run('now', ...AGAINST_MAIN)).calls.filter((name) => name === 'find').length, 1);
  });

  test('a write is not repeated, so its tool is named as not compared, and there is no tick', async () => {
    const { world, run } = await setUp({ 'evals.json': suite([using('add', { cleanup: [{ tool: 'delete' }] })]) });
    world.first.add = rewordings('add');
    await run('main');
    const now = await run('now', ...AGAINST_MAIN);
    assertExit(now, 0);
    assert.deepEqual(now.calls, ['add', 'delete']);
    assert.match(now.stderr, /! 1 passed · no evidence of change · some calls of 1 tool not compared/);
    assert.match(now.stderr, /results of 0 of\s+its 1 call/);
  });
});

describe('extra trials', { concurrency: 2 }, () => {
  test('a later eval cannot clear a real bug', async () => {
    const evals = [using('add'), using('search', FINDS_MILK), using('reindex')];
    const { world, run } = await setUp({ 'evals.json': suite(evals) });
    assertExit(await run('main'), 0);
    world.fault = 'no index';
    const now = await run('now', ...AGAINST_MAIN);
    assertExit(now, 1);
    assert.deepEqual(causes(now), ['search: confirmed_fall']);
    assert.deepEqual(now.calls, ['add', ...Array(12).fill('search'), 'reindex']);
  });

  test('a later eval cannot confirm a slip, in any of several files', async () => {
    const evals = [using('add'), using('read', FINDS_MILK), using('delete')];
    const files = {
      'evals/a.eval.json': suite(evals, { judge: undefined }),
      'evals/b.eval.json': suite([using('count')]),
    };
    const { world, run } = await setUp(files, 'evals');
    assertExit(await run('main'), 0);
    world.first.read = [SLIP];
    const now = await run('now', ...AGAINST_MAIN);
    assertExit(now, 0);
    assert.deepEqual(now.calls, ['add', ...Array(10).fill('read'), 'delete', 'count']);
  });

  test('a resumed run goes on with them at their place', async () => {
    const evals = [using('add'), using('read', FINDS_MILK), using('delete')];
    const { cwd, env, world, run, command } = await setUp({ 'evals.json': suite(evals, { isolation: undefined }) });
    await run('main');
    rmSync(join(cwd, 'calls.log'));
    // oxlint-disable-next-line unicorn/no-thenable -- the run is killed when its second extra trial asks for a reply
    world.first.read = [SLIP, undefined, { then: () => killed.child.kill('SIGKILL') }];
    const killed = start(['evals.json', ...AGAINST_MAIN, ...reportsOf('now')], { cwd, env });
    await killed;
    const now = await command('now', 'evals.json', ...AGAINST_MAIN, '--resume');
    assertExit(now, 0);
    assert.deepEqual(now.calls, ['add', ...Array(10).fill('read'), 'delete']);
  });

  test('a write is not repeated unless the suite says that it may be', async () => {
    const cleanup = [{ tool: 'delete' }];
    const { world, run } = await setUp({
      'evals.json': suite([
        using('add'),
        using('reindex', { expected_tools: undefined, output: { contains: 'indexed' } }),
        using('read', { setup: [{ tool: 'add', args: { title: 'tea' } }] }),
        using('delete', { cleanup }),
      ]),
    });
    await run('main');
    world.first = { add: [SLIP], reindex: [SLIP], read: [SLIP], delete: [SLIP] };
    const now = await run('now', ...AGAINST_MAIN);
    assertExit(now, 1);
    assert.deepEqual(
      causes(now),
      ['add', 'reindex', 'read'].map((name) => `${name}: unrepeatable_fall`),
    );
    assert.deepEqual(
      now.calls.filter((name) => name !== 'delete'),
      ['add'],
    );
    assert.equal(now.evals[3].extra_trials.filter((one) => !one.repeat_of).length, 9);
    assert.match(now.stderr, /several `trials`, a `workspace` or a `cleanup`/);
  });
});

describe('changed results', { concurrency: 2 }, () => {
  const direct = { name: 'direct', call: { tool: 'diff', args: { title: 'milk' } } };
  const diffing = [using('diff'), using('diff', { name: 'again' }), direct];

  test("a resource's URI is part of its result", async () => {
    const { world, run } = await setUp({ 'evals.json': suite([using('file')]) });
    await run('main');
    assert.equal((await run('now', ...AGAINST_MAIN)).results.changed.count, 0);
    world.fault = 'moved';
    const { results } = await run('now', ...AGAINST_MAIN);
    assert.ok(results.changed.listed[0].diff.includes('+ resource: file:///moved.txt'));
  });

  test('a dead tool keeps a chain from its tick, although its eval passes', async () => {
    const both = { name: 'both', prompt: 'both\ncall find {"title":"a"}\ncall count {}', expected_tools: ['count'] };
    const { world, run } = await setUp({ 'evals.json': suite([both]) });
    await run('main');
    world.fault = 'dead';
    for (let round = 0; round < 3; round++) {
      assert.deepEqual((await run('main', ...AGAINST_MAIN)).results.only_errors, ['find']);
    }
  });

  test('every report has the diff once, and no tick', async () => {
    const { cwd, world, run, command } = await setUp({ 'evals.json': suite(diffing) });
    await run('main');
    assert.match((await run('same', ...AGAINST_MAIN)).stderr, /^✓ 3 passed · no evidence of change$/m);
    world.fault = 'reversed';
    const now = await run('now', ...AGAINST_MAIN);
    assertExit(now, 0);
    assert.equal(now.verdict, 'results_changed');
    assert.match(now.stderr, /^! 3 passed · 1 result changed$/m);
    const [{ diff, evals }] = now.results.changed.listed;
    assert.deepEqual(diff, ['  a.txt', '- -<b>old</b>', '- +new', '+ -new', '+ +<b>old</b>']);
    assert.deepEqual(
      evals.map(({ name }) => name),
      ['diff', 'again', 'direct'],
    );
    for (const text of [now.stderr, ...['md', 'xml', 'html'].map((ending) => read(cwd, `now.${ending}`))]) {
      assert.equal(text.split('+ -new').length, 2);
      assert.doesNotMatch(text, /no evidence of change/);
    }
    assert.doesNotMatch(read(cwd, 'now.html'), /<b>old/);

    for (const index of [1, 2]) await run(`s${index}`, '--shard', `${index}/2`, ...AGAINST_MAIN);
    for (const saved of [['now.json'], ['s1.json', 's2.json']]) {
      await command('later', 'report', ...saved);
      const later = await command('last', 'report', 'later.json');
      assert.match(later.stderr, /^! 3 passed.* · 1 result changed$/m);
      assert.equal(later.results.changed.listed[0].eval_count, 3);
    }
  });

  test('a run function and a verify step see them, and the values of a trial are no change', async () => {
    const source = `import { evaluate } from 'mcp-evals';
      const verify = [{ tool: 'owner', args: { title: '{{trial}}' } }];
      export default { server: ${JSON.stringify(server)}, judge: false, evals: [
        { name: 'coded', run: async () => (await evaluate(${JSON.stringify({ ...direct, server })})).status === 'passed' },
        { ...${JSON.stringify(using('count'))}, verify },
      ] };`;
    const { world, run } = await setUp({ 'evals.mjs': source }, 'evals.mjs');
    assertExit(await run('main'), 0);
    assert.equal((await run('same', ...AGAINST_MAIN)).verdict, 'no_evidence_of_change');
    world.fault = 'reversed';
    const { results } = await run('now', ...AGAINST_MAIN);
    assert.deepEqual(
      results.changed.listed.map(({ tool }) => tool),
      ['diff', 'owner'],
    );
  });

  test('a result that varies gets a hint, and a new volatile line serves the old baseline', async () => {
    const { cwd, run } = await setUp({ 'evals.json': suite([using('stamp')]) });
    await run('main');
    const once = await run('now', ...AGAINST_MAIN);
    assert.match(once.stderr, /if it differs in every run: volatile: \[\{ kind: uuid \}\]/);
    await run('twice', '--trials', '2');
    const twice = await run('now', '--baseline', 'twice.json');
    assert.match(
      twice.stderr,
      /Results that vary[^]*stamp +volatile: \[\{ kind: uuid \}\][^]*^! 1 passed.*not compared/m,
    );

    write(cwd, { 'evals.json': suite([using('stamp')], { volatile: [{ kind: 'uuid' }] }) });
    const masked = await run('now', ...AGAINST_MAIN);
    assert.deepEqual([masked.verdict, masked.compared], ['no_evidence_of_change', 1]);
  });

  test('what the model wrote in an earlier eval is not put down to the server', async () => {
    const { world, run } = await setUp({ 'evals.json': suite([using('add'), using('read')]) });
    await run('main');
    world.first.add = [{ calls: [{ name: 'add', args: { title: 'Milk' } }] }];
    const { results, stderr } = await run('now', ...AGAINST_MAIN);
    assert.equal(results.changed.count, 0);
    assert.match(stderr, /may not be the server's doing[^]*after other writes in: add/);
  });
});
