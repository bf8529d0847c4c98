// `execute: none` and `execute: read_only`. The agent is scripted.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

import { cli, project, run, serverFile } from '../support/cli.mjs';
import { readJson } from '../support/files.mjs';
import { office, replying } from '../support/office.mjs';
import { withProvider } from '../support/provider.mjs';
import { calls, failedNames, runSuite, statuses, statusList } from '../support/suites.mjs';

const of = (tool, id = 7) => calls([tool, { id }]);
const [GET, DELETE] = [of('get_order'), of('delete_order')];
const picking = (name, prompt, more) => ({
  name,
  prompt,
  expected_tools: [{ name: 'delete_order', args: { id: 7 } }],
  ...more,
});
const many = (count) => Array.from({ length: count }, (_, at) => picking(`pick ${at}`, DELETE));

async function runOnOffice(suite, options) {
  const { server, log } = office();
  return { ...(await runSuite({ server, ...suite }, { agent: replying, ...options })), log: log() };
}

test('none: one start, one model call for each eval, no judge, and no call reaches the server', async () => {
  const evals = [
    picking('right', DELETE),
    picking('wrong tool', `${GET}\n${DELETE}`),
    picking('wrong value', of('delete_order', 8)),
    picking('invented', `${of('erase_order')}\n${DELETE}`),
    picking('no call', 'Hello'),
    picking('in parallel', `${GET} + ${DELETE} + ${of('delete_asset')}`, { forbidden_tools: ['delete_asset'] }),
    { name: 'wrong type', prompt: of('delete_order', '7'), expected_tools: ['delete_order'] },
    { name: 'none wanted', prompt: 'Hello', expected_tools: [], output: { mentions: 'done' } },
  ];
  const { code, report, requests, log, stderr } = await runOnOffice({ execute: 'none', evals });
  assert.deepEqual([code, log, requests.length], [1, ['start'], evals.length]);
  assert.deepEqual(statusList(report), ['passed', ...Array(6).fill('failed'), 'passed']);
  assert.deepEqual(failedNames(report.evals[5]), ['forbidden_tools']);
  assert.match(report.evals[1].trials[0].notes[0], /If get_order may come first as a look-up, stub it/);
  assert.match(stderr, /held back[^]*8 calls not run/);
});

test('none: a stubbed call is answered, and the conversation goes on', async () => {
  const evals = [picking('a', `${GET}\n${DELETE}`, { stubs: { get_order: { text: 'Order 7.' } } })];
  const { code, stderr, requests, log } = await runOnOffice({ execute: 'none', evals });
  assert.deepEqual([code, log, requests.map(({ results }) => results)], [0, ['start'], [[], ['Order 7.']]], stderr);
});

test('read_only: reads run, and the conversation ends at the first reply with a write', async () => {
  const evals = [
    picking('write', `${GET}\n${DELETE} + ${of('delete_asset')} + ${of('get_asset')}\n${GET}`),
    { name: 'read', prompt: GET, expected_tools: ['get_order'], output: { mentions: 'done' } },
    { name: 'unasked write', prompt: `${GET}\n${DELETE}`, expected_tools: ['get_order'] },
    { name: 'only judged', prompt: DELETE },
    picking('needs an answer', DELETE, { output: { mentions: 'done' } }),
    picking('needs a judge', DELETE, { min_score: 3 }),
  ];
  const { report, requests, log } = await runOnOffice({
    execute: 'read_only',
    isolation: 'shared',
    min_score: 3,
    evals,
  });
  assert.deepEqual(log, ['start', 'get_order', 'get_asset', 'get_order', 'get_order']);
  assert.deepEqual(statusList(report), ['failed', 'passed', 'failed', 'failed', 'errored', 'errored']);
  assert.match(report.evals[0].trials[0].fault.message, /called delete_asset, which `execute: read_only` holds back/);
  assert.match(report.evals[4].trials[0].fault.message, /`output` needs what never happens/);
  assert.equal(requests.filter((request) => request.isJudge).length, 1);
});

test('read_only: an expected write passes on its checks, with no judge', async () => {
  const evals = [picking('a', `${GET}\n${DELETE}`, { tool_output: { contains: 'get_order did 7' } })];
  const { code, stderr, requests, log } = await runOnOffice({ execute: 'read_only', min_score: 3, evals });
  assert.deepEqual([code, requests.length, log], [0, 2, ['start', 'get_order']], stderr);
});

test('a check that needs what never happens is refused', async () => {
  const turns = [{ prompt: DELETE, expected_tools: ['delete_order'] }, 'Thanks'];
  for (const [own, message, atTop] of [
    [{ output: { mentions: 7 } }, /`output` needs what never happens/],
    [{ tool_output: { contains: 7 } }, /`tool_output` needs a result/],
    [{ min_score: 3 }, /`min_score` needs a judge, which/],
    [{ verify: [{ tool: 'get_order' }] }, /`verify` needs a call that runs/],
    [{ expected_tools: [{ name: 'get_order', is_error: true }] }, /`is_error` needs what never happens/],
    [{ prompt: undefined, expected_tools: undefined, turns }, /`turns` needs what never happens/],
    [
      { expected_tools: [{ name: 'get_order', optional: true }, 'delete_order'] },
      /optional call to get_order would end the conversation/,
    ],
    [{ expected_tools: undefined, forbidden_tools: ['delete_*'] }, /it has only guards/],
    [{ expected_tools: undefined }, /nothing could fail: `execute: none`/],
    [{ prompt: undefined, call: { tool: 'get_order' }, execute: 'none' }, /a `call` always runs/],
    [{}, /`tool_output` applies to no eval/, { tool_output: { not_contains: 'secret' } }],
  ]) {
    const { code, stderr, log } = await runOnOffice({ execute: 'none', ...atTop, evals: [picking('a', DELETE, own)] });
    assert.deepEqual([code, log], [2, []], stderr);
    assert.match(stderr.replaceAll(/\s+/g, ' '), message);
  }
});

test('choices run side by side after the first, but never beside an eval that runs its calls', async () => {
  const underWay = new Set();
  const seen = [];
  const agent = async (request) => {
    underWay.add(request);
    await sleep(150);
    seen.push([request.prompt, underWay.size]);
    underWay.delete(request);
    return replying(request);
  };
  const real = { name: 'real', execute: 'all', judge: false, prompt: GET, expected_tools: ['get_order'] };
  const evals = [...many(8), real, picking('last', DELETE)];
  const suite = { execute: 'none', verify: [{ tool: 'get_asset', args: { id: 1 } }], evals };
  const { code, stderr, log } = await runOnOffice(suite, { agent });
  assert.deepEqual([code, log], [0, ['start', 'start', 'get_order', 'get_asset', 'start']], stderr);
  assert.equal(seen[0][1], 1);
  assert.ok(seen.some(([, count]) => count > 1));
  assert.ok(seen.every(([prompt, count]) => prompt !== GET || count === 1));
  seen.length = 0;
  await runOnOffice({ execute: 'none', evals: many(4) }, { agent, args: ['--concurrency', '2'] });
  assert.ok(seen.every(([, count]) => count <= 2));
});

test('choices slow down on a rate limit, and all get their result', async () => {
  let underWay = 0;
  const agent = async (request) => {
    if (underWay >= 3)
      return { status: 429, headers: { 'retry-after-ms': '20' }, body: { error: { message: 'Slow down.' } } };
    underWay += 1;
    await sleep(30);
    underWay -= 1;
    return replying(request);
  };
  const { code, stderr, requests } = await runOnOffice({ execute: 'none', evals: many(60) }, { agent });
  assert.equal(code, 0, stderr);
  assert.ok(requests.length > 60 && requests.length < 180, `${requests.length}`);
});

test('rows, trials, recordings and baselines work with choices', async () => {
  const { server, log } = office();
  const rows = ['delete_order', 'copy_order'].map((tool) => ({ tool, prompt: of(tool) }));
  const evals = [{ name: '{{row.tool}}', rows, prompt: '{{row.prompt}}', expected_tools: '{{row.tool}}' }];
  const cwd = project({ 'evals.json': { server, execute: 'none', trials: 2, evals } });
  const runWith = (agent, ...args) => withProvider({ agent }, ({ env }) => cli(['evals.json', ...args], { cwd, env }));
  assert.equal((await runWith(replying, '--cache', '--report', 'main.json')).requests.length, 4);
  const replayed = await runWith(replying, '--replay', '--baseline', 'main.json');
  assert.deepEqual([replayed.code, replayed.requests], [0, []], replayed.stderr);

  const confused = () => ({ calls: [{ name: 'delete_order', args: { id: 7 } }] });
  const worse = await runWith(confused, '--baseline', 'main.json', '--report', 'run.json');
  const { evals: outcomes, analysis } = readJson(cwd, 'run.json');
  assert.deepEqual([worse.code, analysis.comparison.verdict], [1, 'regressed'], worse.stderr);
  assert.ok(outcomes[1].extra_trials.length > 0);
  assert.deepEqual(log(), ['start', 'start', 'start']);
});

test("the suite's `execute` holds within a `run` function", async () => {
  const { server, log } = office();
  const source = `import { evaluate, grade } from 'mcp-evals';
    const prompt = ${JSON.stringify(DELETE)};
    export default { server: ${JSON.stringify(server)}, execute: 'none', evals: [
      { name: 'evaluate', run: () => evaluate({ name: 'inner', prompt, expected_tools: ['delete_order'] }) },
      { name: 'grade', run: async () => JSON.parse(await grade('openai/scripted', prompt)) },
    ] };`;
  const { report, stderr } = await withProvider({ agent: replying }, ({ env }) =>
    run({ files: { 'evals.mjs': source }, args: ['evals.mjs'], env }),
  );
  assert.deepEqual(statuses(report), { evaluate: 'passed', grade: 'failed' }, stderr);
  assert.ok(log().every((line) => line === 'start'));
});

test("one choice's server has exited before another's starts", async () => {
  const locking = `import { closeSync, openSync, rmSync } from 'node:fs';
    closeSync(openSync('lock', 'wx'));
    process.on('exit', () => rmSync('lock'));
    await import(${JSON.stringify(pathToFileURL(serverFile('office.mjs')))});`;
  const evals = ['a', 'a', 'b', 'b', 'a'].map((TENANT, at) =>
    picking(`pick ${at}`, DELETE, { server: { path: 'locking.mjs', env: { TENANT } } }),
  );
  const { code, stderr } = await runSuite(
    { execute: 'none', evals },
    { agent: replying, files: { 'locking.mjs': locking } },
  );
  assert.equal(code, 0, stderr);
});
