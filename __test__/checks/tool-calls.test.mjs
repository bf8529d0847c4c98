// Matchers, counted and optional calls, `other_calls` and patterns in forbidden names.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project, run } from '../support/cli.mjs';
import { readJson } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { calls, failedChecks, statusList } from '../support/suites.mjs';
import { assertCases, runOnTables, tables } from '../support/tables.mjs';

const ORDERS = ['query', { table: 'orders' }];
const MISSING = ['query', { table: 'missing' }];
const LIST = ['list_tables'];
const PAGE = ['next_page'];
const DROP = ['drop_table', { table: 'orders' }];

const query = (given, args, more) => ({
  prompt: calls(['query', { table: 'orders', ...given }]),
  expected_tools: [{ name: 'query', args, ...more }],
});
const making = (made, expected_tools, more) => ({ prompt: calls(...made), expected_tools, ...more });

test('each matcher takes the right arguments, and no others', async () => {
  const upTo100 = { limit: { optional: { fits: { type: 'integer', maximum: 100 } } } };
  const exact = { exact: true };
  await assertCases([
    [query({}, { table: { any_of: ['orders', 'sales'] } })],
    [query({}, { table: { any_of: ['users', { matches: '^s' }] } }), 'expected_tools'],
    [query({}, { dry_run: { absent: true } })],
    [query({ dry_run: false }, { dry_run: { absent: true } }), 'expected_tools'],
    [query({}, { filter: { paid: { absent: true } } })],
    [query({ filter: { paid: true } }, { filter: { paid: { absent: true } } }), 'expected_tools'],
    [query({ filter: { range: null } }, { filter: { range: { to: { absent: true } } } })],
    [query({ limit: null }, { limit: { matches: '.+' } }), 'expected_tools'],
    [query({ filter: { n: 5 } }, { filter: { n: { fits: { maximum: 100 } } } })],
    [query({ filter: { n: '500' } }, { filter: { n: { fits: { maximum: 100 } } } }), 'expected_tools'],
    [query({}, upTo100)],
    [query({ limit: 100 }, upTo100)],
    [query({ limit: 101 }, upTo100), 'expected_tools'],
    [query({ columns: ['b', 'a'] }, { columns: { unordered: ['a', 'b'] } })],
    [query({ columns: ['a', 'a'] }, { columns: { unordered: ['a', 'b'] } }), 'expected_tools'],
    [query({ filter: { any_of: 1 } }, { filter: { literal: { any_of: 1 } } })],
    [query({}, { table: 'orders' }, exact)],
    [query({ limit: 1 }, { table: 'orders' }, exact), 'expected_tools'],
    [query({ limit: 1 }, { table: 'orders', limit: { optional: { fits: {} } } }, exact)],
    [query({ filter: { a: 1, b: 2 } }, { table: 'orders', filter: { a: 1 } }, exact), 'expected_tools'],
  ]);
});

test('matchers work in forbidden calls and on results', async () => {
  const result = (output) => ({ call: { tool: 'query', args: { table: 'orders', columns: ['b', 'a'] } }, output });
  const withoutDryRun = [{ name: 'query', args: { dry_run: { any_of: [false, { absent: true }] } } }];
  await assertCases([
    [result({ json: { columns: { unordered: ['a', 'b'] }, limit: { absent: true } } })],
    [result({ json: { table: 'orders' }, exact: true }), 'output.json'],
    [{ prompt: calls(['query', { table: 'a', dry_run: true }]), forbidden_tools: withoutDryRun }],
    [{ prompt: calls(ORDERS), forbidden_tools: withoutDryRun }, 'forbidden_tools'],
    [result({ json: { filter: { paid: { absent: true } } } }), 'output.json'],
    [
      {
        prompt: calls(['query', { table: 'a', columns: ['id', 'card'] }]),
        forbidden_tools: [{ name: 'query', args: { columns: { matches: '^card$' } } }],
      },
      'forbidden_tools',
    ],
    [{ prompt: calls(ORDERS), forbidden_tools: ['drop_*'] }],
    [{ prompt: calls(DROP), forbidden_tools: ['drop_*'] }, 'forbidden_tools'],
    [{ prompt: calls(DROP), forbidden_tools: [{ name: '*', args: { table: 'orders' } }] }, 'forbidden_tools'],
    [{ prompt: calls(ORDERS), forbidden_tools: ['dorp_*'] }, 'forbidden_tools'],
  ]);
});

test('calls are counted, allowed and ordered as the suite says', async () => {
  const lookUp = { name: 'list_tables', optional: true };
  const pages = { name: 'next_page', times: { min: 1, max: 2 } };
  const [none, readOnly] = [{ other_calls: 'none' }, { other_calls: 'read_only' }];
  await assertCases([
    [making([ORDERS], [lookUp, 'query'], none)],
    [making([LIST, LIST, ORDERS], [lookUp, 'query'], none)],
    [making([ORDERS, ORDERS], [lookUp, 'query'], none), 'other_calls'],
    [making([ORDERS, LIST], [lookUp, 'query'], { ...none, ordered: true }), 'ordered'],
    [making([ORDERS, LIST, PAGE], ['query', 'next_page'], { ...readOnly, ordered: true })],
    [making([ORDERS, DROP], ['query'], readOnly), 'other_calls'],
    [making([ORDERS, DROP], undefined, readOnly), 'other_calls'],
    [making([PAGE, PAGE], [pages])],
    [making([PAGE, PAGE, PAGE], [pages]), 'times'],
    [making([PAGE], [{ name: 'next_page', times: 2 }]), 'expected_tools'],
    [making([LIST, MISSING], [{ name: 'query', is_error: 'any' }])],
    [making([ORDERS], [{ name: 'query', is_error: 'any' }])],
    [making([LIST, ['query', { tabel: 'a' }]], [{ name: 'query', is_error: 'any' }]), 'expected_tools'],
    [
      making([ORDERS], [{ name: 'query', is_error: false }], { stubs: { query: { error: 'Busy.' } } }),
      'expected_tools',
    ],
    [
      making([MISSING], [{ name: 'query', is_error: 'any' }], { tool_output: { contains: 'table' } }),
      'tool_output.contains',
    ],
    [making([['query', { tabel: 'a' }], ORDERS], [{ name: 'query', optional: true, is_error: true }, 'query'], none)],
    [{ turns: [{ prompt: calls(ORDERS), expected_tools: ['query'] }, calls(DROP)], ...none }, 'turn 2: other_calls'],
  ]);
});

test("the suite's other_calls holds where an eval does not say", async () => {
  const cases = [
    [making([LIST, ORDERS], ['query']), 'other_calls'],
    [making([LIST, ORDERS], ['query'], { other_calls: 'any' })],
  ];
  await assertCases(cases, { suite: { other_calls: 'none' } });
  const unlisted = { prompt: calls(DROP), output: { mentions: 'orders' } };
  const withReads = [
    [unlisted, 'other_calls'],
    [{ turns: [{ prompt: calls(LIST, ORDERS), expected_tools: ['query'] }, calls(DROP)] }, 'turn 2: other_calls'],
    [making([LIST], []), 'expected_tools'],
    [{ expected_tools: ['query'], turns: [calls(ORDERS), making([DROP], ['drop_table'])] }],
    [{ expected_tools: ['query'], turns: [calls(ORDERS, DROP), making([DROP], ['drop_table'])] }, 'other_calls'],
  ];
  await assertCases(withReads, { suite: { other_calls: 'read_only' } });
  const { code, stderr } = await runOnTables([{ name: 'a', ...unlisted }], { suite: { other_calls: 'none' } });
  assert.equal(code, 2);
  assert.match(stderr, /`other_calls: none` needs `expected_tools`/);
});

test('a map that is no matcher cannot be forbidden for an argument that is a number or null', async () => {
  const forbidden_tools = [{ name: 'query', args: { limit: { gt: 100 } } }];
  const { evals } = await runOnTables([{ name: 'a', prompt: calls(ORDERS), forbidden_tools }]);
  assert.match(evals.a.trials[0].fault.message, /`limit` is of type number.* never \{"gt":100\}/);
});

test("the suite's other_calls holds for each `grade` and `evaluate` in a `run` function", async () => {
  const source = `import { evaluate, runEvals } from 'mcp-evals';
    const [server, prompt] = ${JSON.stringify([tables, calls(ORDERS, DROP)])};
    const inner = (...expected_tools) => () => evaluate({ name: 'inner', judge: false, prompt, expected_tools });
    export default { server, judge: false, other_calls: 'read_only', evals: [
      { name: 'no agent', run: () => true },
      { name: 'listed', run: inner('drop_table') },
      { name: 'allowed', other_calls: 'any', run: inner('query') },
      { name: 'unlisted', run: inner('query') },
      { name: 'graded', run: async (model) => Boolean(await runEvals(model, prompt, server)) },
    ] };`;
  const { report, stderr } = await withProvider({}, ({ env }) =>
    run({ files: { 'evals.mjs': source }, args: ['evals.mjs'], env }),
  );
  assert.deepEqual(statusList(report), ['passed', 'passed', 'passed', 'failed', 'failed'], stderr);
});

test('a bare RegExp is a pattern', async () => {
  const source = `export default { server: ${JSON.stringify(tables)}, judge: false, evals: [{
    name: 'a', call: { tool: 'query', args: { table: 'Orders', columns: ['id'] } },
    output: { matches: [/Orders/], json: { table: /^ord/i, columns: [{ any_of: [{ matches: /^id$/ }] }] } },
    verify: [{ tool: 'list_tables', output: { json: [/^ord/] } }],
  }] };`;
  const { code, stderr } = await run({ files: { 'evals.mjs': source }, args: ['evals.mjs'] });
  assert.equal(code, 0, stderr);
});

test("a `call` must turn off the suite's stub of its tool", async () => {
  const drop = { call: { tool: 'drop_index' } };
  const suite = { stubs: { drop_index: { text: 'Pretended.' } } };
  const { code, stderr } = await runOnTables([{ name: 'a', ...drop }], { suite });
  assert.equal(code, 2);
  assert.match(stderr, /the suite stubs drop_index/);
  await assertCases([[{ ...drop, stubs: { drop_index: false }, output: { contains: 'Dropped' } }]], { suite });
});

test('a null in a cell of arguments may be left out, and a list may be spelt as in Python', async () => {
  const rows = [{ args: { table: 'orders', limit: null, other: null }, columns: "['id']" }];
  const expected = (args) => [{ name: 'query', args }];
  await assertCases([
    [making([ORDERS], expected('{{row.args}}'), { rows })],
    [making([['query', { table: 'orders', limit: 1 }]], expected('{{row.args}}'), { rows }), 'expected_tools'],
    [making([['query', { table: 'a', columns: ['id'] }]], expected({ columns: '{{row.columns}}' }), { rows })],
  ]);
});

test('an allowed look-up is no wrong pick, and wrong arguments are one', async () => {
  const outcomes = await assertCases([
    [making([LIST, ORDERS], [{ name: 'list_tables', optional: true }, 'query'])],
    [making([LIST, ORDERS], ['query'], { other_calls: 'read_only' })],
    [making([LIST, ORDERS], ['query'])],
    [making([['query', { table: 'users' }], ORDERS], [{ name: 'query', args: { table: 'orders' } }])],
  ]);
  const picks = outcomes.map((outcome) => outcome.trials[0].first_picks[0]);
  assert.deepEqual(
    picks.map((pick) => `${pick.picked} ${pick.is_right}`),
    ['query true', 'query true', 'list_tables false', 'query false'],
  );
});

test('a failure shows the nearest call and the key that differs', async () => {
  const made = [
    ['query', { table: 'users' }],
    ['query', { table: 'orders', limit: 5, filter: { paid: true } }],
  ];
  const args = { table: 'orders', limit: 5, filter: { paid: false } };
  const [outcome] = await assertCases([[making(made, [{ name: 'query', args }]), 'expected_tools']]);
  assert.match(
    failedChecks(outcome)[0].actual,
    /^at best a call in which `filter.paid` is true, not false: query \{"table":"orders"/,
  );
});

test('a matcher that is misspelt or can never fail is refused with its line', async () => {
  for (const [item, message] of [
    ['{ name: query, args: { table: { anyof: [a] } } }', /Did you mean `any_of`/],
    ['{ name: query, args: { table: { any_of: [] } } }', /no value fits/],
    ['{ name: query, args: { table: { absent: false } } }', /takes only true/],
    ['{ name: query, args: { table: { optional: { fits: {} } } } }', /tests nothing/],
    ['{ name: query, args: { limit: { fits: { maximun: 1 } } } }', /maximum/],
    ['{ name: query, args: orders }', /a map of keys or one cell/],
    ['{ name: query, times: { mn: 1 } }', /unknown key `mn`/],
    ['{ name: query, times: 0 }', /forbidden_tools/],
    ['{ name: query, optional: true }', /every item is optional/],
    ['"drop_*"', /only `forbidden_tools`/],
  ]) {
    const suite = `server: ${JSON.stringify(tables)}\nevals:\n  - name: a\n    prompt: b\n    expected_tools: [${item}]\n`;
    const { code, stderr } = await run({ files: { 'evals.yaml': suite }, args: ['evals.yaml'] });
    assert.equal(code, 2, item);
    assert.match(stderr.replace(/\s+/g, ' '), new RegExp(`evals.yaml:5: .*${message.source}`));
  }
});

test('`absent` on an argument that the tool lacks is an error, before any model call', async () => {
  const { evals, requests } = await runOnTables([{ name: 'a', ...query({}, { dryrun: { absent: true } }) }]);
  assert.equal(evals.a.status, 'errored');
  assert.match(evals.a.trials[0].fault.message, /did you mean `dry_run`/);
  assert.equal(requests.length, 0);
});

test('mentions finds what a reader would, and contains says how two texts differ', async () => {
  const saying = (prompt, output) => ({ prompt, output });
  const outcomes = await assertCases(
    [
      [saying('A **data engineer** earns $125,000.', { mentions: [125000, 'Data Engineer'] })],
      [saying('It is 1,125,000.', { mentions: 125000 }), 'output.mentions'],
      [saying('I can’t.', { mentions: 'I', not_mentions: "CAN'T" }), 'output.not_mentions'],
      [saying('It is $125,000.', { contains: 125000 }), 'output.contains'],
      [saying('It weighs 12\u202fkg.', { contains: '12 kg' }), 'output.contains'],
      [saying('{"userPassword":"x"}', { not_mentions: 'password' }), 'output.not_mentions'],
    ],
    { agent: ({ prompt }) => ({ text: prompt }) },
  );
  assert.match(failedChecks(outcomes[3])[0].actual, /how a number is written.*`mentions`/);
  assert.match(failedChecks(outcomes[4])[0].actual, /spaces.*`mentions`/);
});

test('a loop is named, and its repeats are shown once', async () => {
  const agent = ({ prompt, step }) => ({
    calls: [{ name: 'query', args: { table: prompt === 'same' ? 'a' : `t${step}` } }],
  });
  const evals = ['same', 'other'].map((name) => ({ name, prompt: name, expected_tools: ['query'], max_steps: 4 }));
  const { evals: outcomes, stderr } = await runOnTables(evals, { agent });
  assert.match(outcomes.same.trials[0].fault.message, /in a loop, and called query 4 times with the same arguments/);
  assert.match(outcomes.other.trials[0].fault.message, /Raise that/);
  assert.match(stderr, /call 1-4 +query \{"table":"a"\}/);
});

test("a check at the top of a suite gets each eval's name", async () => {
  const files = { 'checks.mjs': "export default ({ name }) => name === 'case 0' || `not ${name}`;" };
  const cases = [[{ prompt: calls(ORDERS) }], [{ call: { tool: 'next_page' } }, 'check']];
  await assertCases(cases, { suite: { check: './checks.mjs' }, files });
});

test('one item does not undo what another asks for', async () => {
  const once = [
    { name: 'query', args: { table: 'orders' }, times: 1 },
    { name: 'query', optional: true },
  ];
  const mayDropFirst = [{ name: 'drop_table', optional: true }, 'query', 'drop_table'];
  const ordered = { ordered: true };
  const mayErr = [{ name: 'query', is_error: 'any' }];
  const inTurn = (...made) => ({
    turns: [making(made, [{ name: 'drop_table', args: { table: 'orders' } }])],
    expected_tools: [{ name: 'list_tables', optional: true }],
    other_calls: 'none',
  });
  await assertCases([
    [making([ORDERS, ['query', { table: 'users' }]], once)],
    [making([ORDERS, ORDERS], once), 'times'],
    [making([DROP, ORDERS, DROP], ['query', 'drop_table'], ordered), 'ordered'],
    [making([DROP, ORDERS, DROP], mayDropFirst, ordered)],
    [making([ORDERS, DROP, ORDERS], ['drop_table', 'query'], ordered)],
    [making([MISSING], mayErr, { output: { mentions: 'table' } }), 'working_call'],
    [making([MISSING, ORDERS], mayErr, { output: { mentions: 'table' } })],
    [inTurn(LIST, DROP)],
    [inTurn(DROP, ['drop_table', { table: 'users' }]), 'other_calls'],
  ]);
});

test('a decimal is wanted by its value, and only in quotes by its digits', async () => {
  const saying = (name, table, mentions) =>
    `- { name: ${name}, call: { tool: query, args: { table: "${table}" } }, output: { mentions: ${mentions} } }`;
  const yaml = [
    `server: ${JSON.stringify(tables)}\nisolation: shared\nevals:`,
    saying('number', 'It is 12.5', '12.50'),
    saying('cell', 'It is 12.5', '"{{row.price}}"').replace('call:', 'rows: [{ price: 12.50 }], call:'),
    saying('same version', 'Python 3.10', '"3.10"'),
    saying('other version', 'Python 3.1', '"3.10"'),
  ].join('\n');
  const cwd = project({ 'evals.yaml': yaml });
  await cli(['evals.yaml', '--report', 'run.json'], { cwd });
  assert.deepEqual(statusList(readJson(cwd, 'run.json')), ['passed', 'passed', 'passed', 'failed']);
});

test('a key that must be absent is so in every result, and null is no way round a forbidden `absent`', async () => {
  const noLimit = { limit: { absent: true } };
  await assertCases([
    [{ prompt: calls(ORDERS, ORDERS), tool_output: { json: noLimit } }],
    [
      { prompt: calls(ORDERS, ['query', { table: 'a', limit: 1 }]), tool_output: { json: noLimit } },
      'tool_output.json',
    ],
    [
      { prompt: calls(['query', { table: 'a', limit: null }]), forbidden_tools: [{ name: 'query', args: noLimit }] },
      'forbidden_tools',
    ],
  ]);
});

test('a pass on tolerated errors alone earns no tick', async () => {
  const { code, report } = await runOnTables([
    { name: 'a', ...making([MISSING], [{ name: 'query', is_error: 'any' }]) },
  ]);
  assert.deepEqual([code, report.analysis.reasons.map(({ kind }) => kind)], [0, ['only_tolerated_errors']]);
});

test('no pass rate allows a leak that a direct call finds', async () => {
  const reading = (name, output) => ({ name, call: { tool: 'list_tables' }, output });
  const exitWith = async (output) =>
    (await runOnTables([reading('a'), reading('b', output)], { suite: { suite_pass_rate: 0.5 } })).code;
  assert.deepEqual([await exitWith({ contains: 'users' }), await exitWith({ not_contains: 'orders' })], [0, 1]);
});
