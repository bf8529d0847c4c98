import assert from 'node:assert/strict';
import { test } from 'node:test';

import { startScriptedModel } from '../../examples/scripted-model.mjs';
import { cli, ledger, root, run, serverFile, shop } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { startProvider, verdict } from '../support/provider.mjs';
import { calls, runSuite } from '../support/suites.mjs';

const command = ['audit'];
const sum = calls(['add', { a: 20, b: 3 }]);
const noticed = (outcome) => outcome.mutants.map((mutant) => mutant.noticed);
const judge = (request) => verdict(request, request.prompt.includes('result of call 1">\n23\n') ? {} : { accuracy: 1 });

test('flags a hollow eval and clears a sound one', async () => {
  const evals = [
    { name: 'hollow', prompt: sum, output: { not_contains: 'sorry' }, judge: false },
    { name: 'sound', prompt: sum, output: { equals: '23' }, judge: false },
    { name: 'judged', prompt: sum, min_score: 4 },
    { name: 'direct', call: { tool: 'add', args: { a: 1, b: 1 } } },
    { name: 'restraint', prompt: 'Hello', expected_tools: [], judge: false },
  ];
  const result = await runSuite({ isolation: 'shared', evals }, { command, judge });
  assert.deepEqual(result.report.evals.map(noticed), [
    Array(4).fill('missed'),
    Array(4).fill('by_check'),
    Array(4).fill('by_judge'),
    ['not_applicable', 'missed', 'by_check', 'missed'],
    Array(4).fill('not_applicable'),
  ]);
  assert.equal(result.code, 1);
  const most = Number(/^The audit will make about \d+ model calls, and at most (\d+)/.exec(result.stderr)[1]);
  assert.ok(result.requests.length <= most);
  assert.equal((await runSuite({ evals: evals.slice(1, 3) }, { command, judge })).code, 0);
});

test('planted runs send nothing to the server, and only the trial with no agent runs the steps again', async () => {
  const steps = [{ run: 'printf s >> steps' }];
  const evals = [
    {
      name: 'writes',
      setup: steps,
      prompt: calls(['append', { mark: 'a' }]),
      verify: steps,
      cleanup: steps,
      output: { contains: 'disk=a' },
    },
  ];
  const { code, dir, report } = await runSuite({ server: ledger, evals }, { command });
  assert.equal(code, 0);
  assert.equal(read(dir, 'ledger.txt'), 'a');
  assert.equal(read(dir, 'steps'), 's'.repeat(6));
  assert.match(report.evals[0].mutants[0].trial.notes[0], /verify was skipped/);
});

test('audits the `grade` calls of a 2.x file', async () => {
  const provider = await startProvider({ judge });
  const source = `import { grade } from 'mcp-evals'; export const evals = [{ name: 'old', run: async (model) => JSON.parse(await grade(model, '${sum}')) }];`;
  const { code, report } = await run({ files: { 'e.ts': source }, args: ['audit', 'e.ts', shop], env: provider.env });
  assert.equal(code, 0);
  assert.deepEqual(noticed(report.evals[0]), Array(4).fill('by_judge'));
});

for (const args of [['examples/evals.yaml'], ['examples/evals.ts', 'examples/server.ts']]) {
  test(`${args[0]} passes, and passes the audit`, async () => {
    const { code, stderr } = await cli(['audit', ...args], { cwd: root, env: (await startScriptedModel()).env });
    assert.equal(code, 0, stderr);
  });
}

test('tries verify with no agent, and names an eval that ignores every result', async () => {
  const remembers = calls(['remember', { key: 'k', value: 'v' }]);
  const evals = [
    { name: 'verified', prompt: remembers, verify: [{ tool: 'recall', args: { key: 'k' }, output: { equals: 'v' } }] },
    { name: 'tools only', prompt: sum, expected_tools: ['add'] },
  ];
  const { code, report, stderr } = await runSuite({ judge: false, evals }, { command });
  assert.equal(code, 0, stderr);
  const lastMutant = report.evals[0].mutants.at(-1);
  assert.equal(lastMutant.mutation, 'no_agent');
  assert.equal(lastMutant.noticed, 'by_check');
  assert.deepEqual(
    report.analysis.audit.ignore_results.map(({ name }) => name),
    ['tools only'],
  );
  assert.match(stderr, /would pass whatever the results said: tools only\n+ +Add an `output` or `tool_output` check/);
  assert.doesNotMatch(stderr, /✓ tools only|^✓ \d/m);

  const idle = { name: 'idle', prompt: remembers, verify: [{ tool: 'recall', args: { key: 'k' } }] };
  assert.equal((await runSuite({ judge: false, evals: [idle] }, { command })).code, 1);
});

test("counts a fall in the scores as the judge's catch, whether or not the eval fails", async () => {
  const evals = [{ name: 'unmarked', prompt: sum, output: { not_contains: 'sorry' } }];
  const milderJudge = (request) =>
    verdict(request, request.prompt.includes('result of call 1">\n23\n') ? {} : { accuracy: 2 });
  const { code, report } = await runSuite({ evals }, { command, judge: milderJudge });
  assert.equal(report.analysis.audit.judge_catch_rate.value, 1);
  assert.equal(code, 1, 'no check and no mark would have failed');
});

/** Audits evals of a server whose tools give `results`, by name. */
function auditResults(results, evals, options) {
  const tools = Object.entries(results).map(([name, result]) => ({ name, result }));
  const suite = { server: serverFile('listed.mjs'), isolation: 'shared', evals };
  return runSuite(suite, { command, ...options, files: { 'tools.json': tools, ...options?.files } });
}
const text = (value) => ({ content: [{ type: 'text', text: value }] });

test('a fault that changes nothing does not apply, and a min_score that is there is not advised', async () => {
  const results = {
    none: { ...text('{ "items": [] }'), _meta: { page: 1 } },
    picture: { content: [{ type: 'image', mimeType: 'image/png', data: 'iVBORw0KGgoAAAANSUhEUg==' }] },
  };
  const evals = Object.keys(results).map((name) => ({ name, prompt: calls([name]), expected_tools: [name] }));
  const { report, stderr } = await auditResults(results, evals, { args: ['--min-score', '3'] });
  assert.deepEqual(report.evals.map(noticed), [
    ['by_check', 'not_applicable', 'by_check', 'not_applicable'],
    ['by_check', 'missed', 'by_check', 'not_applicable'],
  ]);
  assert.match(stderr, /would pass whatever the results said: picture\n/);
  assert.doesNotMatch(stderr, /min_score/);
  assert.match((await auditResults(results, evals)).stderr, /min_score/);
});

test('changed values look sound, and a check on any one of them notices', async () => {
  const people = ['Ada Lovelace', 'Bob Stone', 'Cy Young', 'Di Prince'].map((name, at) => ({ name, age: 70 + at * 4 }));
  const results = { team: text(JSON.stringify({ lead: 'Eve', since: '2024-03-15', people })) };
  const prompt = calls(['team']);
  const evals = [
    { name: 'calls', prompt, expected_tools: ['team'] },
    ...['Bob', 'Di Prince', 'Eve', '74', '2024-03-15'].map((contains) => ({
      name: contains,
      prompt,
      output: { contains },
    })),
    { name: 'pattern', prompt, output: { matches: '(?i)\\bstone\\b' } },
    { name: 'json', call: { tool: 'team' }, output: { json: { lead: 'Eve' } } },
    { name: 'code', prompt, check: './checks.mjs#hasCy' },
  ].map((each) => ({ ...each, judge: false }));
  const files = { 'checks.mjs': "export const hasCy = ({ answer }) => answer.includes('Cy Young');" };
  const { report } = await auditResults(results, evals, { files });
  assert.deepEqual(
    report.evals.map((outcome) => noticed(outcome)[3]),
    ['missed', ...Array(evals.length - 1).fill('by_check')],
  );
  const planted = report.evals[0].mutants[3].trial.transcripts[0].entries.at(-1).text;
  assert.deepEqual(JSON.parse(planted), {
    lead: 'Eve',
    since: '2023-02-09',
    people: [
      { name: 'Bob Stone', age: 37 },
      { name: 'Ada Lovelace', age: 35 },
      { name: 'Cy Young', age: 39 },
    ],
  });
});
