// A server that dies while no call waits for it, against one that merely exits badly whenever it is told to.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { read } from '../support/files.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, listFindings, official, runCheck, runOn } from '../support/servers.mjs';

const COUNTS_STARTS = `fs.appendFileSync('starts', 'x');`;
const starts = ({ dir }) => read(dir, 'starts').length;
const runOnOfficial = (body, evals, more) =>
  runOn({ files: { 'server.mjs': official(COUNTS_STARTS + body) }, evals, ...more });
const exitsAfterReply = (ending, ms) =>
  `tool('a', () => (setTimeout(() => { console.error('the cache broke'); ${ending}; }, ${ms}), text('a')));`;

describe('exits', { ...onUnix, concurrency: 3 }, () => {
  for (const [ending, how] of [
    ['process.exit(0)', 'exited with code 0'],
    ['throw new Error()', 'exited with code 1'],
    [`process.kill(process.pid, 'SIGKILL')`, 'was killed by signal 9'],
  ]) {
    test(`a server that ${how} 5 ms after its reply fails the trial`, async () => {
      const outcome = await runOnOfficial(exitsAfterReply(ending, 5), [call('a')]);
      assertExit(outcome, 1);
      assert.match(
        outcome.of('a').fault.message,
        new RegExp(`${how}.* after it answered the call to a[^]*the cache broke`),
      );
    });
  }

  test('a crash after stdin has ended fails the trial', async () => {
    const outcome = await runOnOfficial(exitsAfterReply('process.exit(3)', 300), [call('a')]);
    assertExit(outcome, 1);
    assert.match(outcome.of('a').fault.message, /exited with code 3 after it answered the call to a/);
  });

  test('a death between calls is not blamed on the next one', async () => {
    const body = `fs.writeFileSync('pid', String(process.pid)); ${exitsAfterReply('process.exit(0)', 5)} tool('b', () => text('b'));`;
    const setup = [{ tool: 'a' }, { run: 'while kill -0 $(cat pid); do sleep 0.05; done' }];
    const outcome = await runOnOfficial(body, [call('b', {}, { setup })]);
    assertExit(outcome, 1);
    assert.match(
      outcome.of('b').fault.message,
      /^The server server.mjs exited with code 0 after it answered the call to a\./,
    );
  });

  test('a crash during a call is reported once, and needs no second start', async () => {
    const outcome = await runOnOfficial(`tool('a', () => process.exit(7));`, [call('a')]);
    assert.match(outcome.of('a').fault.message, /code 7 during the call to a/);
    assert.deepEqual(outcome.findings, []);
    assert.equal(starts(outcome), 1);
  });

  test('a sound server is started once for each trial', async () => {
    const outcome = await runOnOfficial(`tool('a', () => text('a'));`, [call('a', {}, { trials: 2 })]);
    assertExit(outcome, 0);
    assert.equal(starts(outcome), 2);
  });

  test('a shared server that is dead by the end of a trial fails it, and serves the next', async () => {
    const body = `fs.writeFileSync('pid', String(process.pid)); ${exitsAfterReply('process.exit(2)', 5)} tool('b', () => text('b'));`;
    const verify = [{ run: 'while kill -0 $(cat pid); do sleep 0.05; done' }];
    const { of } = await runOnOfficial(body, [call('a', {}, { verify }), call('b')], {
      suite: { isolation: 'shared' },
    });
    assert.equal(of('a').status, 'failed');
    assert.equal(of('b').status, 'passed');
  });

  const THROWS_AT_END = `process.stdin.on('end', () => { throw new Error('stdin is closed'); });`;

  test('failing whenever stdin ends is advice, which one more start settles for all trials', async () => {
    const outcome = await runOnOfficial(`tool('a', () => text('a')); ${THROWS_AT_END}`, [call('a', {}, { trials: 3 })]);
    assertExit(outcome, 0);
    assert.deepEqual(listFindings(outcome.report, 'advice'), ['unclean-exit at shutdown']);
    assert.match(outcome.report.findings[0].message, /stdin is closed/);
    assert.equal(starts(outcome), 4);
  });

  test('a habit hides no other error at shutdown', async () => {
    const body = `let error = 'habit';
      tool('a', () => ((error = 'the cache broke'), text('a')));
      process.stdin.on('end', () => { throw new Error(error); });`;
    const { of } = await runOnOfficial(body, [call('a')]);
    assert.equal(of('a').status, 'failed');
  });

  test('a silent habit hides no error in saving', async () => {
    const body = `let store = {};
      tool('a', () => ((store = { count: 1n }), text('a')));
      process.stdin.on('end', () => (JSON.stringify(store), process.exit(1)));`;
    const { of } = await runOnOfficial(body, [call('a')]);
    assert.equal(of('a').status, 'failed');
    assert.match(of('a').fault.message, /BigInt/);
  });

  test('that habit hides no crash', async () => {
    const body = `${exitsAfterReply('process.exit(1)', 5)} tool('b', () => text('b')); ${THROWS_AT_END}`;
    const { of } = await runOnOfficial(body, [call('b'), call('a')]);
    assert.equal(of('b').status, 'passed');
    assert.equal(of('a').status, 'failed');
  });

  for (const { kind, prelude, ping } of [
    {
      kind: 'fails on SIGTERM',
      prelude: `setInterval(() => {}, 1000); process.on('SIGTERM', () => process.exit(1));`,
      ping: '() => ({})',
    },
    { kind: 'exits when it is pinged', prelude: '', ping: '() => process.exit(1)' },
    { kind: 'never answers a ping', prelude: '', ping: '() => never' },
  ]) {
    test(`a server that ${kind} passes`, async () => {
      const source = `${prelude} serve({ a: () => text('a') }, { ping: ${ping} });`;
      const outcome = await runOn({ source, server: { path: 'server.mjs', shutdown: 500 }, evals: [call('a')] });
      assertExit(outcome, 0);
      assert.deepEqual(listFindings(outcome.report, 'error'), []);
    });
  }

  for (const { ms, code } of [
    { ms: 5, code: 0 },
    { ms: 300, code: 1 },
  ]) {
    test(`check reports a server that exits with ${code}, ${ms} ms after it lists its tools`, async () => {
      const outcome = await runCheck(
        `serve({}, { 'tools/list': () => (setTimeout(process.exit, ${ms}, ${code}), { tools: [] }) })`,
      );
      assertExit(outcome, 1);
      assert.deepEqual(listFindings(outcome.report, 'error'), ['crash at process']);
    });
  }

  test('check gives only advice on a server that fails whenever stdin ends', async () => {
    const outcome = await runCheck(`${THROWS_AT_END} serve({ a() {} })`);
    assertExit(outcome, 0);
    assert.ok(listFindings(outcome.report).includes('unclean-exit at shutdown'));
  });
});
