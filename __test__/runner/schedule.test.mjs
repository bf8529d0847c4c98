import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { ledger, project, run, shop, start } from '../support/cli.mjs';
import { read, readJson, waitForFile } from '../support/files.mjs';
import { refuse } from '../support/models.mjs';
import { startProvider } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { calls, runSuite, statuses, statusList } from '../support/suites.mjs';
import { seeded, until } from '../support/util.mjs';

const resultsOf = (outcome) =>
  outcome.trials.flatMap((trial) =>
    trial.transcripts.flatMap(({ entries }) =>
      entries.filter((entry) => entry.type === 'call').map((call) => call.result.text),
    ),
  );

/** A suite of every kind of eval, and what each call gives when they run strictly one at a time. */
function randomSuite(random) {
  let disk = '';
  let marks = 0;
  const conversation = (expected) => {
    let memory = '';
    return calls(
      ...Array.from({ length: 1 + random(2) }, () => {
        const mark = random(3) ? String.fromCharCode(97 + (marks++ % 26)) : '';
        [disk, memory] = [disk + mark, memory + mark];
        expected.push(`disk=${disk} memory=${memory}`);
        return mark ? ['append', { mark }] : ['read'];
      }),
    );
  };
  const kinds = [
    (expected) => `prompt: ${JSON.stringify(conversation(expected))}`,
    (expected) => (expected.push(`disk=${disk} memory=`, `disk=${disk} memory=`), `trials: 2, call: { tool: 'read' }`),
    (expected) => (
      (disk += '!'),
      `setup: [{ run: 'printf ! >> ledger.txt' }], prompt: ${JSON.stringify(conversation(expected))}`
    ),
    (expected) => {
      disk += '?';
      const prompts = JSON.stringify([conversation(expected), conversation(expected)]);
      return `run: async (model) => { appendFileSync('ledger.txt', '?'); return JSON.parse((await Promise.all(${prompts}.map((prompt) => grade(model, prompt))))[0]); }`;
    },
  ];
  const expected = Array.from({ length: 5 }, () => []);
  const evals = expected.map((results, at) => `{ name: 'eval ${at}', ${kinds[random(kinds.length)](results)} }`);
  const source = `import { appendFileSync } from 'node:fs';\nimport { grade } from 'mcp-evals';\nexport const evals = [${evals.join(',\n')}];`;
  return { source, expected };
}

for (const seed of [1, 2, 3, 4]) {
  test(`the default schedule gives the results of a serial one (seed ${seed})`, async () => {
    const random = seeded(seed);
    const { source, expected } = randomSuite(random);
    const randomDelay = () => sleep(random(120));
    const provider = await startProvider({ agent: randomDelay, judge: randomDelay });
    const { code, stderr, report } = await run({
      files: { 'evals.mjs': source },
      args: ['evals.mjs', ledger],
      env: provider.env,
    });
    assert.equal(code, 0, stderr);
    assert.deepEqual(report.evals.map(resultsOf), expected);
  });
}

test('judging and opening calls overlap with the eval that has the server', async () => {
  const seen = new Set();
  const agent = async ({ prompt, step }) => {
    seen.add(`${prompt[0]}${step}`);
    if (prompt[0] === 'a' && step === 1) await until(() => seen.has('b0'));
  };
  const judge = () => until(() => seen.has('b1')).then(() => undefined);
  const evals = ['a', 'b'].map((name) => ({ name, prompt: `${name}\ncall pid {}` }));
  const { code, stderr, requests, report } = await runSuite({ evals }, { agent, judge });
  assert.equal(code, 0, stderr);
  assert.equal(requests.length, 6, stderr);
  assert.equal(new Set(report.evals.flatMap(resultsOf)).size, 2);
});

test('an opening call that assumed other tools is asked again', async () => {
  const evals = ['a', 'b', 'c'].map((mark) => ({
    name: mark,
    prompt: `Hi ${mark}`,
    verify: [{ tool: 'append', args: { mark } }],
    judge: false,
  }));
  const agent = ({ body }) => ({ text: body.tools.find((tool) => tool.name === 'read').description });
  const { report, requests } = await runSuite({ server: ledger, evals }, { agent, env: { SHOW_MARKS: '1' } });
  assert.ok(requests.length > evals.length);
  assert.equal(report.analysis.summary.usage.input, requests.length * 100);
  const answers = report.evals.map(({ trials }) => trials[0].transcripts[0].entries[1].text);
  assert.deepEqual(answers, ['Reads the marks.', 'Reads the marks.a', 'Reads the marks.ab']);
});

test('concurrency runs that many at once, and a shared server serves them all', async () => {
  let [active, most] = [0, 0];
  const agent = async () => {
    most = Math.max(most, ++active);
    await until(() => most >= 3);
    active--;
  };
  const evals = Array.from({ length: 9 }, (_, at) => ({ name: `e${at}`, prompt: 'call pid {}' }));
  const { report } = await runSuite({ evals }, { agent, args: ['--concurrency', '3', '--isolation', 'shared'] });
  assert.equal(most, 3);
  assert.equal(new Set(report.evals.flatMap(resultsOf)).size, 1);
});

test('a shared server that dies or hangs is started again for the evals that remain', async () => {
  const evals = ['pid', 'crash', 'pid', 'hang', 'pid'].map((tool, at) => ({ name: `${tool}${at}`, call: { tool } }));
  const { code, report } = await runSuite({ isolation: 'shared', timeout: 3000, evals });
  assert.equal(code, 1);
  assert.deepEqual(statusList(report), ['passed', 'failed', 'passed', 'failed', 'passed']);
  assert.equal(new Set([0, 2, 4].map((at) => resultsOf(report.evals[at])[0])).size, 3);
});

test('a wrong key stops the evals that need that model, and no others', async () => {
  const evals = [
    ...Array.from({ length: 12 }, (_, at) => ({ name: `e${at}`, prompt: 'Hi' })),
    { name: 'direct', call: { tool: 'pid' } },
  ];
  const agent = () => refuse(401, { message: 'Incorrect API key.' });
  const result = await runSuite({ evals }, { agent });
  assert.equal(result.code, 3);
  assert.match(result.report.stopped.message, /Incorrect API key/);
  assert.equal(result.evals.e11.status, 'skipped');
  assert.equal(result.evals.direct.status, 'passed');
  assert.ok(result.requests.length <= 2);
});

test('--max-cost stops a run, and refuses to start without a price', async () => {
  const suite = {
    model: 'openai/unlisted',
    isolation: 'shared',
    judge: false,
    evals: ['a', 'b', 'c'].map((name) => ({ name, prompt: 'Hi', expected_tools: [] })),
  };
  const refused = await runSuite(suite, { args: ['--max-cost', '1'] });
  assert.equal(refused.code, 2);
  assert.equal(refused.requests.length, 0);
  assert.match(refused.stderr, /needs the price of openai\/unlisted/);
  const stopped = await runSuite(
    { ...suite, prices: { unlisted: { input: 6000, output: 0 } } },
    { args: ['--max-cost', '1'] },
  );
  assert.equal(stopped.code, 3);
  assert.deepEqual(statuses(stopped.report), { a: 'passed', b: 'passed', c: 'skipped' });
  assert.match(stopped.stderr, /reached its --max-cost of \$1/);
});

test('an interrupted run cleans up and writes what finished', onUnix, async () => {
  const evals = [
    { name: 'done', call: { tool: 'pid' } },
    {
      name: 'stuck',
      setup: [{ run: 'echo > began' }],
      call: { tool: 'hang' },
      cleanup: [{ run: 'printf yes > cleaned' }],
    },
    { name: 'never', call: { tool: 'pid' }, cleanup: [{ run: 'printf no > cleaned' }] },
  ];
  const cwd = project({ 'evals.json': { evals } });
  const { child, done } = start(['evals.json', shop, '--report', 'run.json'], { cwd });
  await waitForFile(cwd, 'began');
  child.kill('SIGINT');
  assert.equal((await done).code, 130);
  const report = readJson(cwd, 'run.json');
  assert.equal(report.interrupted, true);
  assert.deepEqual(statuses(report), { done: 'passed', stuck: 'skipped', never: 'skipped' });
  assert.equal(read(cwd, 'cleaned'), 'yes');
});

test('a `run` function can neither hang the run nor turn an outage into scores', async () => {
  const provider = await startProvider({ agent: () => refuse(400, { message: 'Outage.' }) });
  const source = `
    import { grade } from 'mcp-evals';
    const ones = { accuracy: 1, completeness: 1, relevance: 1, clarity: 1, reasoning: 1, overall_comments: 'Own.' };
    export const evals = [
      { name: 'hangs', run: () => new Promise(() => {}) },
      { name: 'throws', run: () => { throw new Error('Mine.'); } },
      { name: 'hides', run: (model) => grade(model, 'Hi').catch(() => ones) },
      { name: 'own', run: () => ones },
      { name: 'marked', min_score: 2, run: () => ones },
    ];`;
  const { code, report, stdout } = await run({
    files: { 'e.mjs': source },
    args: ['e.mjs', shop, '--timeout', '200'],
    env: provider.env,
  });
  assert.equal(code, 3);
  assert.deepEqual(statuses(report), {
    hangs: 'errored',
    throws: 'errored',
    hides: 'errored',
    own: 'scored',
    marked: 'failed',
  });
  assert.match(stdout, /throws:\n\{\n {2}"error": "Mine\."\n\}/);
});

test('a server that cannot run twice at once gets the way out under `concurrency`', async () => {
  const evals = [{ name: 'locked out', call: { tool: 'read' } }];
  const { code, stderr } = await runSuite(
    { server: ledger, concurrency: 2, evals },
    { files: { 'ledger.txt.lock': '' } },
  );
  assert.equal(code, 3);
  assert.match(stderr, /EEXIST[^]*If it cannot run twice at once/);
});
