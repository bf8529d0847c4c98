// `check` functions, what a `verify` command is told, and the `json` text check.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { run, shop } from '../support/cli.mjs';
import { onUnix } from '../support/requirements.mjs';
import { calls, failedChecks, runSuite, statuses } from '../support/suites.mjs';

const ADD = { call: { tool: 'add', args: { a: 2, b: 3 } } };
const CHECKS = `import assert from 'node:assert/strict';
  export const yes = ({ answer, calls }: any) => answer === '5' && calls[0].arguments.a === 2;
  export const asserts = async ({ answer }: any) => { assert.equal(answer, '5'); return true; };
  export const no = () => false;
  export const says = ({ answer }: any) => 'too small: ' + answer;
  export const fails = ({ answer }: any) => assert.equal(answer, '6', 'wanted six');
  export const forgets = ({ calls }: any) => { if (!calls.length) return 'no call'; return calls[0].inStock; };
  export const counts = () => 0;
  export const breaks = ({ calls }: any) => calls[3].tool;`;

test('what a check returns or throws decides the eval', async () => {
  const names = ['yes', 'asserts', 'no', 'says', 'fails', 'forgets', 'counts', 'breaks'];
  const evals = names.map((name) => ({ name, ...ADD, check: `./checks.ts#${name}` }));
  const result = await runSuite({ isolation: 'shared', evals }, { files: { 'checks.ts': CHECKS } });
  const expected = ['passed', 'passed', 'failed', 'failed', 'failed', 'errored', 'errored', 'errored'];
  assert.deepEqual(Object.values(statuses(result.report)), expected, result.stderr);
  assert.equal(failedChecks(result.evals.says)[0].actual, 'too small: 5');
  assert.match(failedChecks(result.evals.fails)[0].actual, /wanted six/);
  assert.match(result.evals.forgets.trials[0].fault.message, /returned nothing\. Only `true` or `\{ pass: true \}`/);
  assert.equal(result.evals.breaks.trials[0].fault.blame, 'suite');
});

test('a check that cannot be loaded is refused before anything runs', async () => {
  for (const [check, message] of [
    ['./checks.ts#yess', /yess.*yes/s],
    ['./gone.ts#yes', /names no file/],
  ]) {
    const suite = { evals: [{ name: 'a', prompt: 'b', check }] };
    const { code, stderr, requests } = await runSuite(suite, { files: { 'checks.ts': CHECKS } });
    assert.equal(code, 2);
    assert.match(stderr, message);
    assert.equal(requests.length, 0);
  }
});

test('a function in a TypeScript suite gets its row', async () => {
  const text = `export default { server: ${JSON.stringify(shop)}, evals: [{
    name: '{{row.a}}', rows: [{ a: 1, sum: 2 }, { a: 2, sum: 9 }],
    call: { tool: 'add', args: { a: '{{row.a}}', b: 1 } },
    check: ({ answer, row }) => Number(answer) === row.sum,
  }] };`;
  const { report } = await run({ files: { 'evals.ts': text }, args: ['evals.ts'] });
  assert.deepEqual(statuses(report), { 1: 'passed', 2: 'failed' });
});

test('a verify command can read the answer and the calls', onUnix, async () => {
  const script = `const { answer, calls } = JSON.parse(require('fs').readFileSync(process.env.MCP_EVALS_TRIAL));
    process.exit(answer === process.argv[2] && calls[0].tool === 'add' ? 0 : 1);`;
  const evalOf = (sum) => ({
    name: sum,
    prompt: calls(['add', { a: 2, b: 3 }]),
    verify: [{ run: `node check.cjs ${sum}` }],
  });
  const suite = { judge: false, evals: [evalOf('5'), evalOf('6')] };
  const { report } = await runSuite(suite, { files: { 'check.cjs': script } });
  assert.deepEqual(statuses(report), { 5: 'passed', 6: 'failed' });
});

test('json matches a subset', async () => {
  const text = JSON.stringify({ order: { id: 7, tags: ['a', 'b'], note: 'gift wrap' }, total: 12.5 });
  const wanted = {
    subset: { order: { id: 7 } },
    pattern: { order: { note: { matches: '^gift' } } },
    value: { order: { id: 8 } },
    missing: { tax: null },
    list: { order: { tags: ['a'] } },
  };
  const evals = Object.entries(wanted).map(([name, json]) => ({
    name,
    call: { tool: 'echo', args: { text } },
    output: { json },
  }));
  const { report } = await runSuite({ isolation: 'shared', evals });
  assert.deepEqual(Object.values(statuses(report)), ['passed', 'passed', 'failed', 'failed', 'failed']);
  const empty = await runSuite({ evals: [{ name: 'a', ...ADD, output: { json: {} } }] });
  assert.equal(empty.code, 2, empty.stderr);
});
