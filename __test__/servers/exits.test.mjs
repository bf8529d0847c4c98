// A server that dies while no call waits for it, against one that merely exits badly whenever it is told to.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { read } from '../support/files.mjs';
import { onLinux, onUnix } from '../support/requirements.mjs';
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

  test('a crash during a call is reported once', async () => {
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

  test('a bad exit after both pings is a finding with its stderr, and causes no further start', async () => {
    const body = `let store;
      tool('a', () => text((store ??= fs.readFileSync('db', 'utf8'))));
      process.stdin.on('end', () => (fs.writeFileSync('db', store ?? ''), console.error('bye'), process.exit(4)));`;
    const files = { 'server.mjs': official(COUNTS_STARTS + body), db: 'orders' };
    const outcome = await runOn({ files, evals: [call('a', {}, { trials: 3 })] });
    assertExit(outcome, 0);
    assert.deepEqual(listFindings(outcome.report, 'advice'), ['unclean-exit at shutdown']);
    assert.match(outcome.report.findings[0].message, /exited with code 4[^]*bye/);
    assert.equal(starts(outcome), 3);
    assert.equal(read(outcome.dir, 'db'), 'orders');
  });

  for (const [kind, ping] of [
    ['exits when it is pinged', '() => process.exit(0)'],
    ['exits at the second ping', '() => (++pings === 2 ? process.exit(1) : {})'],
    ['answers no ping and then fails', '() => never'],
  ]) {
    test(`a server that ${kind} has crashed`, async () => {
      const source = `let pings = 0; ${THROWS_AT_END} serve({ a: () => text('a') }, { ping: ${ping} });`;
      const outcome = await runOn({ source, evals: [call('a')] });
      assertExit(outcome, 1);
      assert.match(outcome.of('a').fault.message, /after it answered the call to a, and before it answered two pings/);
    });
  }

  test('failing whenever stdin ends hides no crash', async () => {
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
    { kind: 'never answers a ping', prelude: '', ping: '() => never' },
  ]) {
    test(`a server that ${kind} passes`, async () => {
      const source = `${prelude} serve({ a: () => text('a') }, { ping: ${ping} });`;
      const outcome = await runOn({ source, server: { path: 'server.mjs', shutdown: 500 }, evals: [call('a')] });
      assertExit(outcome, 0);
      assert.deepEqual(listFindings(outcome.report, 'error'), []);
      assert.equal(outcome.findings.includes('unclean-exit at shutdown'), kind === 'fails on SIGTERM');
    });
  }

  test('a launcher hides no failure on SIGTERM', onLinux, async () => {
    const source = `setInterval(() => {}, 1000); process.on('SIGTERM', () => process.exit(1)); serve({ a: () => text('a') });`;
    const server = { command: 'sh', args: ['-c', 'node server.mjs && echo ended'], shutdown: 500 };
    const outcome = await runOn({ source, server, evals: [call('a')] });
    assert.ok(outcome.findings.includes('unclean-exit at shutdown'));
  });

  test('a helper that shares its stdio lives until the server has saved', onLinux, async () => {
    const files = { 'helper.cjs': `process.on('message', () => process.send('saved'));` };
    const source = `const helper = (await import('node:child_process')).fork('helper.cjs');
      helper.on('exit', () => process.exit(1)).on('message', () => process.exit(0));
      process.once('SIGTERM', () => helper.send('save')); serve({ a: () => text('a') });`;
    const server = { command: 'sh', args: ['-c', 'node server.mjs && true'], shutdown: 2000 };
    const outcome = await runOn({ source, files, server, evals: [call('a')] });
    assert.deepEqual(
      outcome.findings.filter((finding) => finding.endsWith('shutdown')),
      ['slow-exit at shutdown'],
    );
  });

  test('check reports a server that exits right after it lists its tools', async () => {
    const outcome = await runCheck(`serve({}, { 'tools/list': () => (setTimeout(process.exit, 5), { tools: [] }) })`);
    assertExit(outcome, 1);
    assert.deepEqual(listFindings(outcome.report, 'error'), ['crash at process']);
  });

  test('check gives only advice on a server that fails whenever stdin ends', async () => {
    const outcome = await runCheck(`${COUNTS_STARTS} ${THROWS_AT_END} serve({ a() {} })`);
    assertExit(outcome, 0);
    assert.equal(starts(outcome), 1);
    assert.ok(listFindings(outcome.report).includes('unclean-exit at shutdown'));
  });
});
