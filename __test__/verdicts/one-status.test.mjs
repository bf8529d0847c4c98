// One conversation has one status, by any way in.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';

import { cli, node, project, serverFile, store } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { poorJudge, startProvider, verdict, withProvider } from '../support/provider.mjs';
import { elements } from '../support/reports.mjs';
import { calls, failedNames, GET_STOCK, runOnStore, statuses } from '../support/suites.mjs';
import { picker, seeded } from '../support/util.mjs';

const WORKS = ['get_stock', { item: 'mug' }];
const ERRS = ['get_stock', {}];
const CONVERSATIONS = [
  calls(WORKS),
  calls(ERRS),
  calls(ERRS),
  calls(ERRS, WORKS),
  calls(['wipe']),
  'Hello.',
  'Silent.',
];
const CHECKS = [
  { output: { matches: '\\w{2}' } },
  { output: { contains: '12' } },
  { expected_tools: ['get_stock'] },
  { forbidden_tools: ['wipe'] },
  { limits: { calls: 1 } },
  { tool_output: { is_error: true } },
  { success_criteria: ['Is polite'] },
  { min_score: 3 },
  { min_score: { clarity: 4 } },
];
const agent = ({ prompt }) => (prompt.includes('Silent.') ? { text: '' } : undefined);
/** The scores stand in the prompt. The model `lenient` ignores them. */
function judge(request) {
  const [, low, clarity] = request.prompt.match(/scores (\d) (\d)/).map(Number);
  return verdict(request, request.model === 'lenient' ? {} : { accuracy: low, completeness: low, clarity });
}

test('property: a conversation gets one status as a prompt, through `grade` and when it is judged again', async () => {
  const draw = seeded(23);
  const pick = picker(draw);
  const evals = Array.from({ length: 150 }, (_, at) => ({
    name: `e${at}`,
    prompt: `${pick(CONVERSATIONS)}\nscores ${pick([1, 2, 3, 5])} ${pick([3, 5])}`,
    ...Object.assign({}, ...Array.from({ length: draw(3) }, () => pick(CHECKS))),
  }));
  const settings = { server: store, isolation: 'shared', concurrency: 8 };
  const cwd = project({
    'prompts.json': { ...settings, evals },
    'functions.mjs': `import { grade } from 'mcp-evals';
      const asFunction = ({ prompt, ...rest }) => ({ ...rest, run: (model) => grade(model, prompt) });
      export default { ...${JSON.stringify(settings)}, evals: ${JSON.stringify(evals)}.map(asFunction) };`,
  });
  const { env, close } = await startProvider({ agent, judge });
  async function statusesOf(...args) {
    const { code, stderr } = await cli([...args, '--report', 'run.json', '--report', 'run.xml'], { cwd, env });
    const found = statuses(readJson(cwd, 'run.json'));
    const failed = Object.values(found).filter((status) => status === 'failed').length;
    assert.equal(code, 1, stderr);
    assert.match(stderr, new RegExp(`^✗ ${failed} failed`, 'm'));
    assert.equal(elements(read(cwd, 'run.xml')).filter(({ name }) => name === 'failure').length, failed);
    return found;
  }

  const expected = await statusesOf('prompts.json');
  assert.deepEqual(new Set(Object.values(expected)), new Set(['passed', 'failed', 'scored']));
  assert.deepEqual(await statusesOf('functions.mjs'), expected);
  for (const suite of ['prompts.json', 'functions.mjs']) {
    assert.notDeepEqual(await statusesOf(suite, '--judge', 'lenient'), expected);
    assert.deepEqual(await statusesOf('judge', 'run.json', '--judge', 'strict'), expected);
  }
  await close();
});

const inEvalFile = (run, { fault, ...scripts } = {}) =>
  withProvider(scripts, async ({ env }) => {
    const cwd = project({
      'evals.mjs': `import { assertPassed, evaluate, grade, runEvals } from 'mcp-evals';
        const prompt = ${JSON.stringify(GET_STOCK)};
        export default { server: ${JSON.stringify(store)}, evals: [{ name: 'a', run: ${run} }] };`,
    });
    const ended = await cli(['evals.mjs', '--report', 'run.json'], { cwd, env: { ...env, FAULT: fault } });
    return { ...ended, outcome: readJson(cwd, 'run.json').evals[0] };
  });

test('`run` cannot make a pass of a dead tool, or earn a tick beside poor scores', async () => {
  const dead = await inEvalFile('async (model) => (await runEvals(model, prompt)).length > 0', { fault: 'erring' });
  assert.deepEqual([dead.code, failedNames(dead.outcome)], [1, ['working_call']]);
  const poor = await inEvalFile('async (model) => Boolean(await grade(model, prompt))', { judge: poorJudge });
  assert.equal(poor.code, 0);
  assert.match(poor.stderr, /^! 1 passed · 1 with low scores$/m);
});

test('a poor verdict that `run` does not return costs the tick', async () => {
  const judge = (request) => (request.prompt.includes('Hello.') ? poorJudge(request) : undefined);
  const { stderr } = await inEvalFile("async (model) => (await grade(model, 'Hello.'), grade(model, prompt))", {
    judge,
  });
  assert.match(stderr, /^! 1 scored · 1 with low scores$/m);
});

test('an outcome of `evaluate` that was only scored stays so', async () => {
  for (const judge of [undefined, poorJudge]) {
    assert.equal((await inEvalFile("() => evaluate({ name: 'b', prompt })", { judge })).outcome.status, 'scored');
  }
});

test("`evaluate` takes the config's models", async () => {
  const cwd = project({
    'evals.mjs': `import { evaluate } from 'mcp-evals';
    export default { server: ${JSON.stringify(store)}, model: 'openai/ours', judge: 'openai/strict',
      evals: [{ name: 'a', run: () => evaluate({ name: 'b', prompt: 'Hello.' }) }] };`,
  });
  const { requests } = await withProvider({}, ({ env }) => cli(['evals.mjs'], { cwd, env }));
  assert.deepEqual(
    requests.map(({ model }) => model),
    ['ours', 'strict'],
  );
});

test('a false claim, or a server that the judge blames for nothing but errors, costs the tick', async () => {
  const evals = [{ name: 'a', prompt: GET_STOCK, min_score: 3 }];
  const contradicted = [{ answer: '99 mugs', call: 1, result: '12' }];
  const lied = await runOnStore('', evals, {
    agent: ({ step }) => (step ? { text: 'There are 99 mugs.' } : undefined),
    judge: (request) => verdict(request, { contradicted }),
  });
  assert.match(lied.stderr, /^! 1 passed · 1 with a false claim$/m);
  const blamed = await runOnStore('erring', evals, {
    judge: (request) => verdict(request, { outcome: 'partly', cause: 'server' }),
  });
  assert.match(blamed.stderr, /^! 1 passed/m);
});

test('with no judge, a checked turn needs a call that works', async () => {
  const output = { matches: '\\w' };
  const evals = [
    { name: 'checked', turns: [calls(WORKS), { prompt: calls(ERRS), output }] },
    { name: 'last', turns: [calls(WORKS), calls(ERRS)], output },
    { name: 'after one', turns: [{ prompt: calls(ERRS), tool_output: { is_error: true } }, calls(ERRS)], output },
    { name: 'guard', turns: [calls(WORKS), { prompt: calls(ERRS), output: { not_contains: 'stack' } }] },
    { name: 'mended', turns: [calls(ERRS), calls(WORKS)], output },
    { name: 'expected', turns: [calls(WORKS), { prompt: calls(ERRS), output, tool_output: { is_error: true } }] },
  ];
  const { report } = await runOnStore('', evals, { suite: { judge: false } });
  assert.deepEqual(statuses(report), {
    checked: 'failed',
    last: 'failed',
    'after one': 'failed',
    guard: 'passed',
    mended: 'passed',
    expected: 'passed',
  });
});

test('a negated pipeline under `verify` is refused', async () => {
  const verifying = (run) => runOnStore('', [{ name: 'a', prompt: GET_STOCK, verify: [{ run }] }]);
  assert.match((await verifying('! seq 9 | grep -q 5')).stderr, /also passes where/);
  assert.doesNotMatch((await verifying("! grep -qE 'a | b' nothing")).stderr, /also passes where/);
});

test('scores that `run` makes itself stand in for a judge where every call erred', async () => {
  const scoring = (score) => `async (model) => (await runEvals(model, prompt),
    { accuracy: ${score}, completeness: 5, relevance: 5, clarity: 5, reasoning: 5 })`;
  assert.equal((await inEvalFile(scoring(5), { fault: 'erring' })).outcome.status, 'scored');
  assert.equal((await inEvalFile(scoring(1), { fault: 'erring' })).outcome.status, 'failed');
});

test('`assertPassed` throws on an eval that was only scored, if the job was not done', async () => {
  const script = `import { assertPassed, evaluate } from 'mcp-evals';
    assertPassed(await evaluate({ name: 'a', prompt: 'Hello.' }, { server: ${JSON.stringify(store)} }));`;
  const cwd = project({ 'a.mjs': script });
  const judged = (changes) =>
    withProvider({ judge: (request) => verdict(request, changes) }, ({ env }) => node(['a.mjs'], { cwd, env }));
  assert.equal((await judged({})).code, 0);
  const { code, stderr } = await judged({ outcome: 'not_done', completeness: 3 });
  assert.equal(code, 1);
  assert.match(stderr, /not done/);
});

test("`evaluate`'s own recordings hold inside an eval file", async () => {
  const suite = (option) => `import { evaluate } from 'mcp-evals';
    const item = { name: 'inner', prompt: ${JSON.stringify(GET_STOCK)}, output: { contains: '12' } };
    export default { server: ${JSON.stringify(store)}, evals: [{ name: 'a', run: () => evaluate(item, { ${option}: true }) }] };`;
  const cwd = project({ 'cache.mjs': suite('cache'), 'replay.mjs': suite('replay') });
  const ran = (file) => withProvider({}, ({ env }) => cli([file], { cwd, env }));
  const unrecorded = await ran('replay.mjs');
  assert.deepEqual([unrecorded.code, unrecorded.requests.length], [3, 0]);
  assert.equal((await ran('cache.mjs')).requests.length, 3);
  const replayed = await ran('replay.mjs');
  assert.deepEqual([replayed.code, replayed.requests.length], [0, 0]);
});

test('a verdict that contradicts itself is challenged, and then is no verdict', async () => {
  const evals = [{ name: 'a', prompt: GET_STOCK, success_criteria: ['Gives the stock'] }];
  const unmet = [{ need: 'The stock', met: false, call: null }];
  for (const changes of [{ completeness: 1 }, { needs: unmet }, { outcome: 'not_done' }]) {
    const confused = (request) => verdict(request, { outcome: 'done', criteria: [{ met: true }], ...changes });
    const { code, stderr, requests } = await runOnStore('none', evals, { judge: confused });
    assert.deepEqual([code, requests.filter((request) => request.isJudge).length], [3, 2]);
    assert.match(stderr, /contradicts\s+itself/);
  }
  const refusal = [{ ...evals[0], expected_result: 'It declines.' }];
  const declined = (request) => verdict(request, { outcome: 'done', needs: unmet });
  assert.equal((await runOnStore('none', refusal, { judge: declined })).code, 0);
});

test("an error for an argument that the tool lacks is not the agent's expected error", async () => {
  const expecting = (name, ...made) => ({ name, prompt: calls(...made), tool_output: { is_error: true } });
  const misnamed = ['get_stock', { product: 'mug' }];
  const { evals } = await runOnStore('erring', [expecting('misnamed', misnamed), expecting('mended', misnamed, WORKS)]);
  assert.deepEqual(failedNames(evals.misnamed), ['args']);
  assert.equal(evals.mended.status, 'passed');
});

test('`assertPassed` throws on an eval that passed with no tick, and says why', async () => {
  const failsToSave = `await import(${JSON.stringify(pathToFileURL(serverFile('notes.mjs')))});
    process.stdin.on('end', () => { throw new Error('cannot save'); });`;
  const item = { name: 'a', prompt: 'Hello.', output: { matches: '.' } };
  for (const [server, judge, reason] of [
    ['fails.mjs', undefined, /exited with an error[^]*cannot save/],
    [store, poorJudge, /Not ok: .*(low scores|not done)/],
  ]) {
    const script = `import { assertPassed, evaluate } from 'mcp-evals';
      assertPassed(await evaluate(${JSON.stringify(item)}, { server: ${JSON.stringify(server)} }));`;
    const cwd = project({ 'script.mjs': script, 'fails.mjs': failsToSave });
    const { code, stderr } = await node(['script.mjs'], { cwd, env: (await startProvider({ judge })).env });
    assert.equal(code, 1);
    assert.match(stderr, reason);
  }
});
