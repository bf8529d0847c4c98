// What a `run` function returns, throws and calls, and what it cannot get away with.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli, run, shop, store } from '../support/cli.mjs';
import { SCRIPTED_RESULT } from '../support/eval-files.mjs';
import { read } from '../support/files.mjs';
import { refuse } from '../support/models.mjs';
import { withProvider } from '../support/provider.mjs';
import { assertExit } from '../support/servers.mjs';
import { byName, failedNames, statuses } from '../support/suites.mjs';

const FIVES = JSON.stringify(SCRIPTED_RESULT);
const ADD = 'call add {"a":2,"b":3}';
const evaluating = (equals) => `evaluate({ name: 'inner', prompt: '${ADD}', output: { equals: '${equals}' } })`;

/** `bodies` maps each eval's name to the body of its `run`. */
async function runFunctions(bodies, { config = '', args = [], server = shop, env, ...scripts } = {}) {
  const evals = Object.entries(bodies).map(
    ([name, body]) => `{ name: ${JSON.stringify(name)}, async run() { ${body} } }`,
  );
  const source = `import assert from 'node:assert/strict';
    import { assertPassed, evaluate, grade, runAllEvals, runEvals } from 'mcp-evals';
    export default { ${config} evals: [${evals.join(',\n')}] };`;
  const result = await withProvider(scripts, (provider) =>
    run({
      files: { 'evals.mjs': source },
      args: [...(scripts.command ?? []), 'evals.mjs', server, ...args],
      env: { ...provider.env, ...env },
    }),
  );
  return { ...result, evals: byName(result.report) };
}

describe('a run function', { concurrency: 2 }, () => {
  test('has the status that its value or its assertion says', async () => {
    const expected = {
      'return true;': 'passed',
      'return { pass: true };': 'passed',
      [`return ${FIVES};`]: 'scored',
      'return false;': 'failed',
      "return { pass: false, reason: 'Too slow.' };": 'failed',
      [`return { ...${FIVES}, passed: false };`]: 'failed',
      'return [true, false];': 'failed',
      'assert.equal(1, 2);': 'failed',
      [`return ${evaluating(5)};`]: 'passed',
      [`return ${evaluating(6)};`]: 'failed',
      [`assertPassed(await ${evaluating(5)});`]: 'passed',
      [`assertPassed(await ${evaluating(6)});`]: 'failed',
      [`await ${evaluating(6)}; return ${FIVES};`]: 'failed',
      'return;': 'errored',
      "return 'done';": 'errored',
      'return 0;': 'errored',
      'return {};': 'errored',
      'return { accuracy: 5 };': 'errored',
      [`return { ...${FIVES}, pass: 'seven'.match(/12/) };`]: 'errored',
      [`return { ...${FIVES}, error: 'It broke.' };`]: 'errored',
    };
    const bodies = Object.fromEntries(Object.keys(expected).map((body) => [body, body]));
    const { report, evals } = await runFunctions(bodies, { config: "isolation: 'shared'," });
    assert.deepEqual(statuses(report), expected);
    assert.equal(evals["return { pass: false, reason: 'Too slow.' };"].trials[0].checks[0].actual, 'Too slow.');
    assert.match(evals['return;'].trials[0].fault.message, /returned nothing.*Return true or false/);
  });

  test('gets no result from a fallback, but does from a retry', async () => {
    let refusals = 2;
    const agent = ({ prompt }) =>
      prompt.startsWith('Flaky') && refusals-- > 0 ? refuse(400, { message: 'No.' }) : undefined;
    const { report } = await runFunctions(
      {
        fallback: `await grade(undefined, 'Flaky one').catch(() => grade(undefined, 'Other')); return ${FIVES};`,
        retry: `return grade(undefined, 'Flaky two').catch(() => grade(undefined, 'Flaky two'));`,
        crash: `await grade(undefined, 'call crash').catch(() => {}); return grade(undefined, 'Other');`,
      },
      { agent },
    );
    assert.deepEqual(statuses(report), { fallback: 'errored', retry: 'scored', crash: 'failed' });
  });

  test('gets no result from the same prompt on another server', async () => {
    const onEach = (call) =>
      `for (const server of ['missing.mjs', undefined]) await ${call}.catch(() => {}); return true;`;
    const { report } = await runFunctions({
      grade: onEach(`grade(undefined, '${ADD}', server)`),
      evaluate: onEach(`evaluate({ name: 'inner', call: { tool: 'pid' } }, { server })`),
    });
    assert.deepEqual(statuses(report), { grade: 'errored', evaluate: 'errored' });
  });

  test('cannot meet criteria without a judge, or a threshold on another scale', async () => {
    const source = `import { runEvals } from 'mcp-evals';
      export default { evals: [
        { name: 'criteria', success_criteria: ['Is polite'], run: async () => Boolean(await runEvals(undefined, 'Hi')) },
        { name: 'scale', min_score: 4, run: () => ({ ...${FIVES}, accuracy: 10 }) },
      ] };`;
    const { report } = await withProvider({}, ({ env }) =>
      run({ files: { 'evals.mjs': source }, args: ['evals.mjs', shop], env }),
    );
    assert.deepEqual(statuses(report), { criteria: 'errored', scale: 'errored' });
    assert.match(byName(report).criteria.trials[0].fault.message, /`runEvals` has none/);
    assert.match(byName(report).scale.trials[0].fault.message, /scale of 1 to 5/);
  });

  test('fails where its agent gave no answer, or met only errors', async () => {
    const judge = () => ({ text: JSON.stringify({ ...SCRIPTED_RESULT, completeness: 1 }) });
    const agent = ({ prompt }) => (prompt === 'Silent' ? { text: '' } : undefined);
    const { evals } = await runFunctions(
      {
        silent: `return grade(undefined, 'Silent').catch(() => (${FIVES}));`,
        errors: `return JSON.parse(await grade(undefined, 'call fail'));`,
        undeclared: `return (await runEvals(undefined, 'call fail')).includes('closed');`,
      },
      { agent, judge },
    );
    assert.equal(evals.silent.status, 'failed');
    assert.equal(evals.silent.trials[0].fault.blame, 'agent');
    assert.deepEqual(failedNames(evals.errors), ['working_call']);
    assert.deepEqual(failedNames(evals.undeclared), ['working_call']);
  });

  test("is held to the suite's checks and steps", async () => {
    const config = `forbidden_tools: ['add'], setup: [{ run: 'printf s >> log' }],`;
    const bodies = {
      grades: `return grade(undefined, '${ADD}');`,
      evaluates: `return ${evaluating(5)};`,
      neither: 'return true;',
    };
    const { evals, dir } = await runFunctions(bodies, { config });
    assert.deepEqual(failedNames(evals.grades), ['forbidden_tools']);
    assert.ok(failedNames(evals.evaluates).includes('forbidden_tools'));
    assert.match(evals.neither.trials[0].fault.message, /steps run around each call/);
    assert.equal(read(dir, 'log'), 'ss');
  });
});

describe("the command's options hold for evaluate inside run", { concurrency: 2 }, () => {
  const nested = {
    outer: `return ${evaluating(5)};`,
    all: `return (await runAllEvals({ evals: [{ name: 'a', prompt: 'Hi' }] })).get('a');`,
  };

  test('--cache records it, and --replay calls no model', async () => {
    const missing = await runFunctions(nested, { args: ['--replay'] });
    assertExit(missing, 3);
    assert.equal(missing.requests.length, 0);
    const { dir: cwd, evals } = await runFunctions(nested, { args: ['--cache'] });
    assert.ok(evals.outer.trials[0].cost > 0);
    const replayed = await cli(['evals.mjs', shop, '--replay'], { cwd });
    assertExit(replayed, 0);
    assert.match(replayed.stderr, /2 replayed from recordings/);
  });

  test('--github keeps the token from its server', async () => {
    const body = `return evaluate({ name: 'token', call: { tool: 'env', args: { name: 'GITHUB_TOKEN' } }, output: { equals: 'unset' } });`;
    assertExit(await runFunctions({ body }, { args: ['--github'], env: { GITHUB_TOKEN: 'ghs_0123456789abcdef' } }), 0);
  });

  test('--model replaces its model, and --max-cost stops it', async () => {
    const config = 'prices: { dear: { input: 6000, output: 0 } },';
    const { report, requests } = await runFunctions(nested, { config, args: ['--model', 'dear', '--max-cost', '1'] });
    assert.deepEqual(new Set(requests.map(({ model }) => model)), new Set(['dear']));
    assert.equal(requests.length, 2);
    assert.match(report.stopped.message, /--max-cost/);
  });

  test('an audit plants its faults there, and sends them to no server', async () => {
    const body = `return evaluate({ name: 'inner', prompt: 'call get_stock {"item":"mug"}', output: { contains: '12' }, setup: [{ run: 'printf s >> log' }] });`;
    const outcome = await runFunctions({ body }, { command: ['audit'], server: store });
    assertExit(outcome, 0);
    assert.deepEqual(
      outcome.evals.body.mutants.map(({ noticed }) => noticed),
      Array(4).fill('by_check'),
    );
    assert.equal(read(outcome.dir, 'log'), 's');
  });
});

describe('an eval file cannot make a run exit 0', { concurrency: 2 }, () => {
  const failing = 'export default [{ name: "e", run: async () => false }];';
  const cases = {
    'by exiting as it loads': { files: { 'e.mjs': `process.exit(0); ${failing}` }, code: 3 },
    'by importing what exits': {
      files: { 'e.mjs': `import './cli.cjs'; ${failing}`, 'cli.cjs': 'process.exit();' },
      code: 3,
    },
    'by exiting from a timer': {
      files: {
        'e.mjs':
          'setTimeout(() => process.exit(0), 5); export default [{ name: "e", run: () => new Promise((done) => setTimeout(done, 60000)) }];',
      },
      code: 3,
    },
    'by setting the code in an exit hook': {
      files: { 'e.mjs': `process.on('exit', () => { process.exitCode = 0; }); ${failing}` },
      code: 1,
    },
    'by exiting in an exit hook': {
      files: { 'e.mjs': `process.on('exit', () => process.exit(0)); ${failing}` },
      code: 1,
    },
    'by not waiting for an assertion': {
      files: {
        'e.mjs': `export default [
          { name: 'a', run: async () => (setTimeout(() => { throw new Error('too late'); }), true) },
          { name: 'b', run: () => new Promise((done) => setTimeout(done, 50, true)) },
        ];`,
      },
      code: 3,
    },
  };
  for (const [name, { files, code }] of Object.entries(cases)) {
    test(name, async () => {
      const outcome = await run({ files, args: ['e.mjs', shop] });
      assertExit(outcome, code);
      assert.notEqual(outcome.stderr, '');
    });
  }
});
