// Stubs that answer by argument, in sequence and from a function.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project, run, write } from '../support/cli.mjs';
import { readJson } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { calls } from '../support/suites.mjs';
import { assertCases, runOnTables, tables } from '../support/tables.mjs';

const table = (name) => ['query', { table: name }];
const COUNT = ['count', { table: 'a' }];
const callsOf = (outcome) => outcome.trials[0].transcripts[0].entries.filter((entry) => entry.type === 'call');
const textsOf = (outcome) => callsOf(outcome).map((call) => call.result.text);

test('the first `when` that fits answers, and its answers come in turn over all turns', async () => {
  const when = { table: { any_of: ['a', 'b'] } };
  const query = [{ when, error: 'busy' }, { when, result: 'ab' }, { text: 'first' }, { text: 'later' }];
  const turns = [calls(table('a'), table('c')), 'again'];
  const agent = ({ prompt, step }) => {
    if (prompt.endsWith('again'))
      return step < 4 ? { calls: [{ name: 'query', args: { table: 'bcac'[step] } }] } : { text: 'Done.' };
  };
  const { evals } = await runOnTables([{ name: 'a', stubs: { query }, turns, expected_tools: ['query'], trials: 2 }], {
    agent,
  });
  for (const trial of evals.a.trials) {
    assert.deepEqual(textsOf({ trials: [trial] }), ['busy', 'first', 'ab', 'later', 'ab', 'later']);
  }
});

test('a call that breaks the schema, or that no `when` fits, is rejected and never reaches the server', async () => {
  const asking = (args) => ({
    stubs: { query: { when: { table: 'a' }, exact: true, result: 'stubbed' } },
    prompt: calls(['list_tables'], ['query', args]),
    expected_tools: ['query'],
  });
  const outcomes = await assertCases([
    [asking({ table: 'a' })],
    [asking({ table: 7 }), 'expected_tools'],
    [asking({ table: 'a', limit: 1 }), 'expected_tools'],
  ]);
  assert.match(textsOf(outcomes[1])[1], /^Invalid arguments for query/);
  assert.match(textsOf(outcomes[2])[1], /no answer for these arguments/);
});

test('a tool with an outputSchema takes text alone, and structured content that fits', async () => {
  const stubs = {
    text: { text: 'three' },
    result: { result: 'three' },
    both: { text: 'three', structured: { rows: 3 } },
    wrong: { structured: { rows: 'x' } },
  };
  const { evals } = await runOnTables(
    Object.entries(stubs).map(([name, count]) => ({
      name,
      stubs: { count },
      prompt: calls(COUNT),
      output: { mentions: 'three' },
    })),
  );
  assert.deepEqual(
    Object.values(evals).map((each) => each.status),
    ['passed', 'passed', 'passed', 'errored'],
  );
  assert.deepEqual(callsOf(evals.both)[0].result.structured, { rows: 3 });
});

test('a `when` that no call could fit is an error', async () => {
  const stubs = { query: [{ when: { tabel: 'a' }, error: 'No.' }, { result: 'Yes.' }] };
  const { evals } = await runOnTables([{ name: 'a', stubs, prompt: calls(table('a')), expected_tools: ['query'] }]);
  assert.match(evals.a.trials[0].fault.message, /No call could fit its `when`.*`table`/);
});

test("the suite's stub serves each eval, unless that has its own or turns it off", async () => {
  const saying = (equals, stubs) => [{ stubs, prompt: calls(table('a')), output: { equals } }];
  await assertCases(
    [saying('suite'), saying('own', { query: { result: 'own' } }), saying('{"table":"a"}', { query: false })],
    { suite: { stubs: { query: { result: 'suite' } } } },
  );
});

test('a function answers, and one that throws or returns no answer is an error', async () => {
  const files = {
    'mocks.mjs': `export const echo = async ({ tool, args, count, name }) => count > 1 ? { error: 'Enough.' } : [tool, args.table, name].join();
export const throws = () => { throw new Error('Broken.'); };
export const data = () => ({ rows: 3 });
export const nothing = () => {};`,
  };
  const prompt = calls(table('a'), table('b'));
  const names = ['echo', 'throws', 'data', 'nothing'];
  const { evals } = await runOnTables(
    names.map((name) => ({ name, stubs: { query: `./mocks.mjs#${name}` }, prompt, expected_tools: ['query'] })),
    { files },
  );
  assert.deepEqual(textsOf(evals.echo), ['query,a,echo', 'Enough.']);
  assert.deepEqual(
    names.map((name) => evals[name].status),
    ['passed', 'errored', 'errored', 'errored'],
  );
  assert.match(evals.throws.trials[0].fault.message, /The stub of query .* It threw: Broken/);
  assert.match(evals.data.trials[0].fault.message, /It returned \{"rows":3\}\. Return text/);
});

test('in JavaScript, a stub and a check are functions, also at the top of the suite', async () => {
  const suite = `import { grade } from 'mcp-evals';
const prompt = ${JSON.stringify(calls(table('a')))};
export default {
  server: ${JSON.stringify(tables)},
  stubs: { query: ({ name }) => 'stub for ' + name },
  check: ({ answer, name }) => answer === 'stub for ' + name || answer,
  evals: [
    { name: 'plain', prompt },
    { name: 'own', prompt, stubs: { query: () => 'another' } },
    { name: 'code', run: async () => JSON.parse(await grade(undefined, prompt)) },
  ],
};`;
  const { report, stderr } = await withProvider({}, ({ env }) =>
    run({ files: { 'evals.mjs': suite }, args: ['evals.mjs'], env }),
  );
  assert.deepEqual(
    report.evals.map((each) => each.status),
    ['passed', 'failed', 'passed'],
    stderr,
  );
});

test('a guard on results that saw only stubs makes no pass', async () => {
  const guarded = {
    prompt: calls(['list_tables']),
    stubs: { list_tables: { text: 'secret' } },
    tool_output: { not_contains: 'secret' },
  };
  const { code, report } = await runOnTables([
    { name: 'alone', ...guarded },
    { name: 'more', ...guarded, expected_tools: ['list_tables'] },
  ]);
  const [alone, more] = report.evals.map((outcome) => outcome.trials[0]);
  assert.deepEqual([code, alone.status, more.status], [3, 'errored', 'passed']);
  assert.match(alone.fault.message, /no call reached the server under test/);
  assert.deepEqual(
    more.checks.map((check) => check.name),
    ['expected_tools'],
  );
});

test('a stub that has changed since a recording is blamed on the suite', async () => {
  const suite = (text) => ({
    server: tables,
    judge: false,
    evals: [
      { name: 'a', prompt: calls(['list_tables']), stubs: { list_tables: { text } }, expected_tools: ['list_tables'] },
    ],
  });
  const cwd = project({ 'evals.json': suite('one') });
  await withProvider({}, ({ env }) => cli(['evals.json', '--cache'], { cwd, env }));
  write(cwd, { 'evals.json': suite('two') });
  await cli(['evals.json', '--replay', '--report', 'run.json'], { cwd });
  const { blame, message } = readJson(cwd, 'run.json').evals[0].trials[0].fault;
  assert.deepEqual([blame, /list_tables has changed/.test(message)], ['suite', true]);
});
