import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startScriptedModel } from '../examples/scripted-model.mjs';
import { cli, root, run, shop } from './support/cli.mjs';
import { startProvider, verdict } from './support/provider.mjs';
import { calls, runSuite } from './support/suites.mjs';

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

test('planted runs send nothing to the server and run no step', async () => {
  const steps = [{ run: 'printf s >> steps' }];
  const evals = [{ name: 'writes', setup: steps, prompt: calls(['append', { mark: 'a' }]), verify: steps, cleanup: steps, output: { contains: 'disk=a' } }];
  const { code, dir, report } = await runSuite({ server: join(root, '__test__/support/servers/ledger.mjs'), evals }, { command });
  assert.deepEqual([code, ...['ledger.txt', 'steps'].map((name) => readFileSync(join(dir, name), 'utf8'))], [0, 'a', 'sss']);
  assert.match(report.evals[0].mutants[0].trial.notes[0], /verify was skipped/);
});

test('audits the `grade` calls of a 2.x file', async () => {
  const provider = await startProvider({ judge });
  const source = `import { grade } from 'mcp-evals'; export const evals = [{ name: 'old', run: async (model) => JSON.parse(await grade(model, '${sum}')) }];`;
  const { code, report } = await run({ files: { 'e.ts': source }, args: ['audit', 'e.ts', shop], env: provider.env });
  assert.deepEqual([code, noticed(report.evals[0])], [0, Array(4).fill('by_judge')]);
});

for (const args of [['examples/evals.yaml'], ['examples/evals.ts', 'examples/server.ts']]) {
  test(`${args[0]} passes, and passes the audit`, async () => {
    const { code, stderr } = await cli(['audit', ...args], { cwd: root, env: (await startScriptedModel()).env });
    assert.equal(code, 0, stderr);
  });
}
