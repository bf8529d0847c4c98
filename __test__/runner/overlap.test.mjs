// With no options, the evals of a read-only server overlap, and still give the results of a serial run.

import assert from 'node:assert/strict';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { cli, project, serverFile, shop } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { calls, runSuite, statusList } from '../support/suites.mjs';
import { listenOnLoopback, seeded } from '../support/util.mjs';

const server = serverFile('reader.mjs');
const look = (at) => ['look', { at }];
const answers = (report) => report.evals.map(({ trials }) => trials[0].transcripts[0].entries.at(-1).text);

async function freePort() {
  const listener = createServer();
  const port = await listenOnLoopback(listener);
  listener.close();
  return String(port);
}

/** A slow agent, and the most conversations that it has had under way after their first call. */
function slowAgent(delay, script) {
  const watched = { most: 0 };
  let waiting = 0;
  watched.agent = async (request) => {
    if (request.step > 0) watched.most = Math.max(watched.most, ++waiting);
    await sleep(delay());
    if (request.step > 0) waiting--;
    return script?.(request);
  };
  return watched;
}

for (const [seed, KIND] of [
  'memory',
  'port',
  'lock',
  'upstream',
  'lock at the first call',
  'lock that is waited for',
].entries()) {
  test(`property: overlapping gives the results of a serial run (${KIND})`, async () => {
    const random = seeded(seed + 1);
    const marks = Array.from({ length: 6 }, (_, at) => Array.from({ length: random(4) }, (__, call) => `${at}${call}`));
    const evals = marks.map((own, at) => ({ name: `e${at}`, prompt: `Go\n${calls(...own.map(look))}` }));
    const serial = marks.map((own) => own.map((_, at) => `seen ${own.slice(0, at + 1).join('')}`).join('\n'));
    const watched = slowAgent(() => 500 + random(400));
    const env = { KIND, PORT: await freePort() };
    const { code, stderr, report, requests } = await runSuite({ server, evals }, { env, agent: watched.agent });
    assert.equal(code, 0, stderr);
    assert.deepEqual(
      answers(report),
      serial.map((text) => text || 'No tool was needed.'),
    );
    assert.equal(requests.length, marks.flat().length + 2 * marks.length);
    if (['memory', 'upstream'].includes(KIND)) assert.ok(watched.most > 1);
  });
}

test('a trial keeps its process, with the ids and the times that it holds', async () => {
  const { agent } = slowAgent(
    () => 1000,
    ({ step, results }) =>
      [{ calls: [{ name: 'open' }] }, { calls: [{ name: 'next', args: { cursor: results[0] } }] }][step] ?? {
        text: results[1],
      },
  );
  const evals = ['a', 'b'].map((name) => ({ name, prompt: name, output: { equals: 'page 2' } }));
  const { code, stderr, report, requests } = await runSuite({ server, judge: false, evals }, { agent });
  assert.equal(code, 0, stderr);
  assert.equal(requests.length, 6);
  assert.equal(report.analysis.summary.usage.input, requests.length * 100);
});

test('an agent that makes a bad call gets no second chance, and is not paid for twice', async () => {
  const evals = ['a', 'b', 'c'].map((name) => ({
    name,
    prompt: calls(['next', { cursor: name }]),
    expected_tools: ['next'],
  }));
  const { report, requests } = await runSuite({ server, judge: false, evals }, { agent: slowAgent(() => 800).agent });
  assert.deepEqual(statusList(report), ['failed', 'failed', 'failed']);
  assert.equal(requests.length, 6);
  assert.equal(report.analysis.summary.usage.input, 600);
});

test('a crash that only the first call meets is not taken for a lock', async () => {
  const evals = ['a', 'b', 'c'].map((name) => ({ name, prompt: calls(look(name)), expected_tools: ['look'] }));
  const options = { agent: slowAgent(() => 800).agent, env: { KIND: 'cold' } };
  const { report } = await runSuite({ server, judge: false, evals }, options);
  assert.deepEqual(statusList(report).toSorted(), ['failed', 'passed', 'passed']);
});

test('a server that dies after a call fails that eval alone', async () => {
  const evals = [look('a'), ['fuse'], look('b')].map((call, at) => ({
    name: `e${at}`,
    prompt: calls(call),
    expected_tools: [call[0]],
  }));
  const { report } = await runSuite({ server, judge: false, evals }, { agent: slowAgent(() => 1000).agent });
  assert.deepEqual(statusList(report), ['passed', 'failed', 'passed']);
});

test('--concurrency 1, a shell step and a tool that may write each keep the order', async () => {
  const evals = ['a', 'b'].map((name) => ({ name, prompt: calls(look(name)), expected_tools: ['look'] }));
  const onShop = evals.map(({ name }) => ({ name, prompt: calls(['pid']), expected_tools: ['pid'] }));
  const cases = [
    [{ server, evals }, ['--concurrency', '1']],
    [{ server, evals, setup: [{ run: 'echo' }] }, []],
    [{ server: shop, evals: onShop }, []],
  ];
  const check = async ([suite, args]) => {
    const watched = slowAgent(() => 1000);
    const { code, stderr } = await runSuite({ judge: false, ...suite }, { args, agent: watched.agent });
    assert.deepEqual([code, watched.most], [0, 1], stderr);
  };
  await Promise.all(cases.map(check));
});

test('init writes `concurrency` only where it is safe, and otherwise says why', async () => {
  for (const [file, KIND, line] of [
    [server, 'memory', /^concurrency: 4$/m],
    [server, 'lock', /^# No `concurrency`, since the server cannot run twice at once\.$/m],
    [server, 'upstream', /^# No `concurrency`, since look lacks `openWorldHint: false`/m],
    [shop, '', /^# No `concurrency`, since add is not marked read-only/m],
  ]) {
    const cwd = project();
    assert.equal((await cli(['init', file], { cwd, env: { KIND } })).code, 0);
    assert.match(read(cwd, 'evals.yaml'), line);
  }
});
