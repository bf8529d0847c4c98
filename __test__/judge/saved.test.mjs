// `mcp-eval judge`.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, emptyFolder, project, run, shop } from '../support/cli.mjs';
import { copyStored, readJson } from '../support/files.mjs';
import { poorJudge, verdict, withProvider } from '../support/provider.mjs';
import { calls, runSuite, statuses } from '../support/suites.mjs';

const ADD = calls(['add', { a: 1, b: 2 }]);
const SUITE = {
  system: 'Be brief.',
  isolation: 'shared',
  evals: [
    { name: 'held', prompt: ADD, expected_result: 'Three', success_criteria: ['Is a figure'], min_score: 3 },
    { name: 'guarded', turns: [ADD, 'Thanks'], forbidden_tools: ['fail'] },
    { name: 'errors', prompt: calls(['fail']) },
    { name: 'wrong', prompt: ADD, output: { contains: '4' } },
    { name: 'direct', call: { tool: 'add', args: { a: 1, b: 2 } } },
  ],
};
const saved = await runSuite(SUITE);
const promptsOf = ({ requests }) => requests.flatMap((request) => (request.isJudge ? [request.prompt] : [])).sort();
const sameOutcome = (report) => report.evals.map((each) => [each.status, each.trials[0].checks, each.trials[0].id]);

/** Judges `report` in a folder that holds nothing else, and gives the new one as `report`. */
async function judgeAgain(report, { args = [], files, env, ...scripts } = {}) {
  const cwd = emptyFolder({ 'run.json': report, ...files });
  const result = await withProvider(scripts, (provider) =>
    cli(['judge', 'run.json', '--report', 'new.json', ...args], {
      cwd,
      env: { ...provider.env, OLLAMA_BASE_URL: provider.url, ...env },
    }),
  );
  return { ...result, cwd, report: result.code === 2 ? undefined : readJson(cwd, 'new.json') };
}

test('a run is judged again from its report alone, in all three wire formats, with the very same brief', async () => {
  for (const [args, format, label] of [
    [[], 'responses', 'openai/gpt-6-luna'],
    [['--judge', 'anthropic/other'], 'messages', 'anthropic/other'],
    [['--judge', 'ollama/local'], 'chat', 'ollama/local'],
  ]) {
    const again = await judgeAgain(saved.report, { args });
    assert.equal(again.code, 1, again.stderr);
    assert.deepEqual(
      again.requests.map((request) => request.format),
      Array(4).fill(format),
    );
    assert.deepEqual(promptsOf(again), promptsOf(saved));
    assert.deepEqual(sameOutcome(again.report), sameOutcome(saved.report));
    assert.equal(again.report.evals[0].judge, label);
    assert.deepEqual(readJson(again.cwd, 'run.json'), saved.report);
  }
});

test('new verdicts decide each eval as a run with that judge would, in both directions', async () => {
  const live = await runSuite(SUITE, { judge: poorJudge });
  const harsher = await judgeAgain(saved.report, { judge: poorJudge });
  assert.deepEqual(statuses(harsher.report), {
    held: 'failed',
    guarded: 'scored',
    errors: 'failed',
    wrong: 'failed',
    direct: 'passed',
  });
  assert.deepEqual(sameOutcome(harsher.report), sameOutcome(live.report));
  assert.deepEqual(harsher.report.analysis.summary, {
    ...live.report.analysis.summary,
    cost: harsher.report.analysis.summary.cost,
    mean_duration_ms: saved.report.analysis.summary.mean_duration_ms,
  });
  assert.ok(Math.abs(harsher.report.analysis.summary.cost - live.report.analysis.summary.cost) < 1e-12);
  assert.deepEqual(sameOutcome((await judgeAgain(live.report)).report), sameOutcome(saved.report));
});

test('--only-missing finishes a run whose judge was down, and asks for nothing else', async () => {
  const suite = {
    judge: 'anthropic/judge',
    evals: ['a', 'b'].map((name) => ({ name, prompt: `<${name}>`, min_score: 3 })),
  };
  const down = await runSuite(suite, { judge: ({ prompt }) => (prompt.includes('<b>') ? { status: 401 } : undefined) });
  assert.deepEqual([down.code, statuses(down.report)], [3, { a: 'passed', b: 'errored' }]);
  const finished = await judgeAgain(down.report, { args: ['--only-missing'] });
  assert.deepEqual([finished.code, statuses(finished.report)], [0, { a: 'passed', b: 'passed' }], finished.stderr);
  assert.equal(finished.requests.length, 1);
});

test('--only-missing says which evals need a new run, and no longer shows an error that is mended', async () => {
  const evals = ['a', 'b', 'c', 'd', 'e', 'f'].map((name) => ({ name, prompt: ADD, min_score: 3 }));
  const down = await runSuite({ judge: 'anthropic/judge', evals }, { judge: () => ({ status: 401 }) });
  const stillDown = await judgeAgain(down.report, { args: ['--only-missing'], judge: () => ({ status: 401 }) });
  assert.match(stillDown.report.stopped.message, /401/);
  const { code, stderr, report } = await judgeAgain(down.report, { args: ['--only-missing'] });
  assert.equal(code, 3, stderr);
  const skipped = report.evals.filter((each) => each.status === 'skipped').length;
  assert.ok(skipped > 0);
  assert.match(stderr, new RegExp(`${skipped} evals? \\w+ skipped when the saved run stopped, and needs? a new run`));
  assert.doesNotMatch(stderr + report.stopped.message, /401/);
});

test('a judge that fails makes the run incomplete, and loses no earlier verdict', async () => {
  const broken = await judgeAgain(saved.report, { args: ['--judge', 'anthropic/x'], judge: () => ({ text: 'No.' }) });
  assert.equal(broken.code, 3);
  const restored = await judgeAgain(broken.report, { args: ['--judge', 'gpt-6-luna', '--only-missing'] });
  assert.deepEqual(restored.requests, []);
  assert.deepEqual(sameOutcome(restored.report), sameOutcome(saved.report));
});

test('a judge with a base_url is not asked at its public address: --suite gives the settings', async () => {
  await withProvider({}, async (own) => {
    const suite = {
      server: shop,
      judge: { provider: 'openai', name: 'private', base_url: own.url, api_key: 'sk-of-the-gateway' },
      evals: [{ name: 'a', prompt: 'Hi' }],
    };
    const { report } = await runSuite(suite);
    const refused = await judgeAgain(report);
    assert.deepEqual([refused.code, refused.requests], [2, []]);
    assert.match(refused.stderr, /--suite FILE/);
    const again = await judgeAgain(report, { args: ['--suite', 'evals.json'], files: { 'evals.json': suite } });
    assert.deepEqual([again.code, again.requests.length, own.requests.length], [0, 0, 2], again.stderr);
  });
});

test("a run function's eval is judged again only where it passed the verdict on", async () => {
  const evals = `
    import { grade } from 'mcp-evals';
    const scores = async () => JSON.parse(await grade('openai/gpt-6-luna', 'Hi'));
    export default { server: ${JSON.stringify(shop)}, evals: [
      { name: 'plain', min_score: 3, run: scores },
      { name: 'own rule', run: async () => (await scores()).accuracy > 3 },
      { name: 'own scores', run: async () => ({ ...(await scores()), clarity: 4 }) },
      { name: 'twice', run: async () => (await scores(), scores()) },
    ] };`;
  const { report } = await withProvider({}, ({ env }) => run({ files: { 'e.mjs': evals }, args: ['e.mjs'], env }));
  const again = await judgeAgain(report, { judge: poorJudge });
  assert.equal(again.requests.length, 1);
  assert.deepEqual(statuses(again.report), { ...statuses(report), plain: 'failed' });
  assert.match(again.stderr, /3 evals will not be judged again, such as "own rule"/);
  assert.equal(again.report.analysis.judges[0].judged, 1);
});

// Each eval's prompt holds the lowest score that the scripted judge gives it. Its check fails where it is named bad.
const graded = ['good 5', 'good 4', 'good 3', 'good 2', 'bad 4', 'bad 2', 'bad 1'];
const scoreInPrompt = (request) => {
  const accuracy = request.model === 'lenient' ? 5 : Number(/score (\d)/.exec(request.prompt)[1]);
  return verdict(request, { accuracy });
};
const measured = await runSuite(
  {
    isolation: 'shared',
    evals: graded.map((name) => ({
      name,
      prompt: `score ${name.at(-1)}`,
      output: { contains: name.startsWith('good') ? 'No tool' : 'A tool' },
    })),
  },
  { judge: scoreInPrompt },
);
const idOf = (name) => measured.evals[name].trials[0].id;
const countsOf = (figures) => figures.thresholds.map((row) => [row.min_score, row.caught, row.false_alarms]);

test("with no labels, the judge is measured against the suite's checks at each threshold", async () => {
  const { report, stderr } = await judgeAgain(measured.report, { judge: scoreInPrompt });
  const [figures] = report.analysis.judges;
  assert.deepEqual(countsOf(figures), [
    [2, 1, 0],
    [3, 2, 1],
    [4, 2, 2],
    [5, 3, 3],
  ]);
  assert.deepEqual(
    figures.disagreements.map((one) => [one.trial, one.reference]),
    [
      [idOf('good 2'), 'pass'],
      [idOf('bad 4'), 'fail'],
    ],
  );
  assert.match(stderr, /against the suite's own checks/);
  assert.match(stderr, /^ +3 +71% +0\.42 +-0\.26 to 1\.00 +2 of 3 +1 of 4$/m);
  assert.match(stderr, /these figures say/);
});

test('labels replace the checks, several judges are compared, and a saved comparison renders again', async () => {
  const labels = { [idOf('good 5')]: 'pass', [idOf('good 2')]: 'Fail', [idOf('bad 4')]: 'pass', other: 'fail' };
  const { report, stderr, requests, cwd } = await judgeAgain(measured.report, {
    args: ['--labels', 'labels.json', '--judge', 'gpt-6-luna', '--judge', 'ollama/lenient', '--only-missing'],
    files: { 'labels.json': labels },
    judge: scoreInPrompt,
  });
  assert.deepEqual(new Set(requests.map((request) => request.model)), new Set(['lenient']));
  const [strict, lenient] = report.analysis.judges;
  assert.deepEqual([strict.thresholds[1].kappa.value, lenient.thresholds[1].kappa.value], [1, 0]);
  assert.deepEqual([strict.passed, lenient.passed, lenient.against_first.missed], [4, 7, 3]);
  assert.match(stderr, /1 label that no trial of this run has the id of/);
  assert.match(stderr, /best kappa +1\.00 at 3 +0\.00 at 2/);
  assert.match((await cli(['report', 'new.json'], { cwd })).stderr, /ollama\/lenient against the labels/);
});

test('what cannot be judged or read is refused before any model call', async () => {
  const id = idOf('good 5');
  const withLabels = (text) => ({ args: ['--labels', 'l.json'], files: { 'l.json': text } });
  const unjudged = (await runSuite({ evals: [SUITE.evals.at(-1)] })).report;
  for (const [report, options, message] of [
    [measured.report, withLabels('{ "nope": "pass" }'), /labels no trial of this run/],
    [measured.report, withLabels(`{ "${id}": "maybe" }`), /neither "pass" nor "fail"/],
    [measured.report, withLabels(`{ "${id}": "pass", "${id}": "fail" }`), /both "pass" and "fail"/],
    [measured.report, withLabels('[]'), /holds no JSON object/],
    [measured.report, { args: ['--judge', 'a', '--judge', 'openai/a'] }, /one judge twice/],
    [measured.report, { args: ['--judge', 'unpriced', '--max-cost', '1'] }, /needs the price/],
    [{ ...measured.report, servers: [] }, {}, /lacks the transcript or the tool list/],
    [{ ...measured.report, command: 'audit' }, {}, /Give the report of a run/],
    [unjudged, {}, /no conversation in it came before a judge/],
  ]) {
    const { code, stderr, requests } = await judgeAgain(report, options);
    assert.deepEqual([code, requests], [2, []], stderr);
    assert.match(stderr, message);
  }
});

test('a report from before cases were stored says so, and its verdicts can still be measured', async () => {
  const old = readJson(copyStored(project()), 'report-1.json');
  const refused = await judgeAgain(old);
  assert.equal(refused.code, 2);
  assert.match(refused.stderr, /written before reports held what the judge is asked/);
  const { report, requests } = await judgeAgain(old, { args: ['--only-missing'] });
  assert.deepEqual(requests, []);
  assert.ok(report.analysis.judges[0].judged > 0);
});
