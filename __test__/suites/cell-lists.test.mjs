// Rows whose cells hold tools, arguments and lists of checks.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { calls, statusList } from '../support/suites.mjs';
import { runOnTables } from '../support/tables.mjs';

const ORDERS = calls(['query', { table: 'orders' }]);
const BOTH = calls(['list_tables'], ['query', { table: 'orders' }]);
const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;

/** Each row is a prompt, the cell `cell` and the status that it must get. It runs them from a CSV file. */
async function assertRows(keys, rows, options) {
  const csv = ['id,prompt,cell', ...rows.map(([prompt, cell], at) => [at, quoted(prompt), quoted(cell)].join())].join(
    '\n',
  );
  const evals = [{ name: '{{row.id}}', rows: 'rows.csv', prompt: '{{row.prompt}}', ...keys }];
  const { report, stderr } = await runOnTables(evals, { files: { 'rows.csv': csv }, ...options });
  assert.deepEqual(
    report && statusList(report),
    rows.map((row) => row[2]),
    stderr,
  );
}

async function assertRefused(keys, cell, message, options) {
  const { code, stderr } = await runOnTables([{ name: 'a', rows: [{ cell }], prompt: ORDERS, ...keys }], options);
  assert.equal(code, 2, stderr);
  assert.match(stderr.replace(/\s+/g, ' '), message);
}

test('a cell gives the expected tools, in the shapes that data sets have', async () => {
  const openAi = { id: 'c', type: 'function', function: { name: 'query', arguments: '{"table":"orders"}' } };
  await assertRows({ expected_tools: '{{row.cell}}' }, [
    [ORDERS, 'query', 'passed'],
    [BOTH, 'list_tables; query', 'passed'],
    [ORDERS, 'list_tables;query', 'failed'],
    [ORDERS, "['list_tables', 'query']", 'failed'],
    [BOTH, '[list_tables, query]', 'passed'],
    ['Hello', '', 'passed'],
    ['Hello', '[]', 'passed'],
    [ORDERS, '', 'failed'],
    [ORDERS, JSON.stringify([openAi]), 'passed'],
    [ORDERS, "[{'tool': 'query', 'parameters': {'table': 'users'}}]", 'failed'],
    [ORDERS, '{"name": "query", "args": {"table": {"any_of": ["orders"]}}, "exact": true}', 'passed'],
  ]);
});

test('a cell gives forbidden tools, and the arguments of a call', async () => {
  await assertRows({ forbidden_tools: '{{row.cell}}', output: { mentions: 'orders' } }, [
    [ORDERS, '', 'passed'],
    [ORDERS, 'drop_*|next_page', 'passed'],
    [ORDERS, '["drop_*", "query"]', 'failed'],
  ]);
  const braces = calls(['query', { table: '{{trial}}' }]);
  await assertRows({ expected_tools: [{ name: 'query', args: '{{row.cell}}' }] }, [
    [ORDERS, '{"table": "orders"}', 'passed'],
    [ORDERS, "{'table': 'orders', 'dry_run': True}", 'failed'],
    [ORDERS, '', 'passed'],
    [braces, '{"table": "{{trial}}"}', 'passed'],
  ]);
  await assertRows(
    { prompt: undefined, call: { tool: 'query', args: '{{row.cell}}' }, output: { json: { limit: 2 } } },
    [
      ['', '{"table": "a", "limit": 2}', 'passed'],
      ['', '{"table": "a"}', 'failed'],
    ],
  );
  const columns = calls(['query', { table: 'a', columns: ['b', 'a'] }]);
  await assertRows({ expected_tools: [{ name: 'query', args: { columns: { unordered: '{{row.cell}}' } } }] }, [
    [columns, '["a", "b"]', 'passed'],
    [columns, '["a"]', 'failed'],
    [columns, 'a', 'errored'],
  ]);
});

test('a list in a cell is a check for each item, and an empty cell is none', async () => {
  await assertRows({ expected_tools: ['query'], tool_output: { not_contains: '{{row.cell}}' } }, [
    [ORDERS, '["password","orders"]', 'failed'],
    [ORDERS, "['password', 'orders']", 'failed'],
    [ORDERS, '["password","token"]', 'passed'],
    [ORDERS, '', 'passed'],
    [ORDERS, '[]', 'passed'],
  ]);
  await assertRows({ output: { matches: '{{row.cell}}' } }, [
    [ORDERS, '["^\\\\{", "ord"]', 'passed'],
    [ORDERS, '["ord", "xyz"]', 'failed'],
    [ORDERS, '[o,x]', 'passed'],
  ]);
});

test('a cell that cannot be read as it was meant is refused with its row', async () => {
  const guard = { expected_tools: ['query'], output: { not_contains: '{{row.cell}}' } };
  await assertRefused(guard, '[“password”, “token”]', /row 1 of `rows`: the cell `cell` .* looks like a list/);
  await assertRefused({ output: { mentions: '{{row.cell}}' } }, '', /row 1 .* nothing could fail/);
  await assertRefused({ expected_tools: '{{row.cell}}' }, [{ name: 'query', kwargs: {} }], /unknown key `kwargs`/);
  await assertRefused({ expected_tools: '{{row.cell}}' }, [{ name: 'query', args: { a: { anyof: [1] } } }], /`any_of`/);
  await assertRefused({ expected_tools: { name: 'query', args: '{{row.cell}}' } }, 'table=a', /in place of arguments/);
  const suite = { tool_output: { not_contains: '{{row.cell}}' } };
  await assertRefused({}, '["a", "b"]', /Move its check from the top of the suite/, { suite });
});

test('a cell takes the type of its argument, or is named', async () => {
  const rows = [
    { limit: '１２．５', got: 12.5 },
    { limit: null, got: null },
    { limit: 'n/a', got: 0 },
    { limit: 'Total', got: 0 },
  ];
  const call = { tool: 'query', args: { table: 'a', limit: '{{row.limit}}' } };
  const { report, stderr } = await runOnTables([{ name: 'a', rows, call, output: { json: { limit: '{{row.got}}' } } }]);
  assert.deepEqual(statusList(report), ['passed', 'passed', 'errored', 'errored'], stderr);
  assert.match(report.evals[2].trials[0].fault.message, /The cell \{\{row.limit\}\} is "n\/a"/);
  assert.match(stderr.replace(/\s+/g, ' '), /row 4 of `rows` looks like a row of totals/);
});

test('rows may be YAML, or lists within a map', async () => {
  const files = {
    'cases.json': {
      name: 'set',
      tools: [{ name: 'query' }],
      testCases: [{ name: 'one', prompt: ORDERS, tool: 'query' }],
    },
    'by-tool.json': { query: [ORDERS], next_page: ['Hello'] },
    'cases.yaml': `- name: 1.50\n  prompt: '${ORDERS}'\n  tool: [query]\n`,
  };
  const keys = { name: '{{row.name}}', prompt: '{{row.prompt}}', expected_tools: '{{row.tool}}' };
  const byTool = { name: '{{row.key}}', rows: 'by-tool.json', prompt: '{{row.value}}', expected_tools: '{{row.key}}' };
  const { report } = await runOnTables([{ ...keys, rows: 'cases.json' }, { ...keys, rows: 'cases.yaml' }, byTool], {
    files,
  });
  assert.deepEqual(
    report.evals.map((each) => `${each.name} ${each.status}`),
    ['one passed', '1.50 passed', 'query passed', 'next_page failed'],
  );
  const { stderr } = await runOnTables([{ ...keys, rows: 'by-tool.json' }], { files });
  assert.match(stderr.replace(/\s+/g, ' '), /is one map, of query, next_page.*\{\{row.key\}\}/);
});

test("a number in quotes within a cell of arguments takes the schema's type", async () => {
  const prompt = calls(['query', { table: '007', limit: 10, dry_run: true }]);
  await assertRows({ expected_tools: [{ name: 'query', args: '{{row.cell}}' }] }, [
    [prompt, '{"table": "007", "limit": "10", "dry_run": "true"}', 'passed'],
    [prompt, '{"limit": {"any_of": ["5", "10"]}}', 'passed'],
    [prompt, '{"limit": "11"}', 'failed'],
    [prompt, '{"table": "7"}', 'failed'],
  ]);
  await assertRows({ expected_tools: '{{row.cell}}' }, [
    [prompt, '{"name": "query", "args": {"limit": "10"}}', 'passed'],
  ]);
});

test('a misspelt key in one row is refused, and one that is left out is empty', async () => {
  const withRow = (row) =>
    runOnTables([
      {
        name: '{{row.id}}',
        rows: [
          { id: 1, banned: ['count'] },
          { id: 2, ...row },
        ],
        prompt: ORDERS,
        expected_tools: ['query'],
        forbidden_tools: '{{row.banned}}',
      },
    ]);
  assert.equal((await withRow({ note: 'a' })).code, 0);
  assert.match((await withRow({ baned: ['query'] })).stderr, /row 2 of `rows`: it has `baned` and no `banned`/);
});
