// No process outlives a run, however the run ends.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { node, project, start } from '../support/cli.mjs';
import { read, waitForFile } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { onLinux, onUnix } from '../support/requirements.mjs';
import { assertExit, call, isRunning, raw, runOn, scriptEndingMidCall } from '../support/servers.mjs';
import { until } from '../support/util.mjs';

// It ignores the end of stdin and SIGTERM, and so do its children. Only Linux can find one that has left the group.
const IGNORES_SHUTDOWN = `process.on('SIGTERM', () => {});
setInterval(() => {}, 1000);
const child = (detached) => spawn('sh', ['-c', 'trap "" TERM; exec sleep 300'], { stdio: 'ignore', detached }).pid;
const stray = process.platform === 'linux' && process.env.STRAY ? [child(true)] : [];
fs.appendFileSync('pids', [process.pid, child(false), ...stray, ''].join('\\n'));
serve({ fine: () => text('ok'), crash: () => process.exit(1), hang: () => (fs.writeFileSync('hanging', ''), never) });`;

const server = { path: 'server.mjs', shutdown: 50 };

const pidsIn = (dir) => read(dir, 'pids').trim().split('\n');
const runningPids = (dir) => pidsIn(dir).filter(isRunning);

const hangingProject = (files) =>
  project({ 'server.mjs': raw(IGNORES_SHUTDOWN), 'evals.json': { server, evals: [call('hang')] }, ...files });
const script = (ending) => scriptEndingMidCall({ server, marker: 'hanging', ending });

describe('processes', { ...onUnix, concurrency: 2 }, () => {
  test('a normal end', async () => {
    const outcome = await runOn({
      source: IGNORES_SHUTDOWN,
      server,
      evals: [call('fine', {}, { trials: 4 })],
      env: { STRAY: '1' },
    });
    assertExit(outcome, 0);
    assert.ok(pidsIn(outcome.dir).length >= 8);
    assert.deepEqual(runningPids(outcome.dir), []);
  });

  test('a crash of the server', async () => {
    const outcome = await runOn({ source: IGNORES_SHUTDOWN, server, evals: [call('crash')] });
    assertExit(outcome, 1);
    assert.deepEqual(runningPids(outcome.dir), []);
  });

  test('a crash of a server whose child has left the group', onLinux, async () => {
    const evals = [call('crash', {}, { setup: [{ tool: 'fine' }, { run: 'sleep 1' }] })];
    const outcome = await runOn({ source: IGNORES_SHUTDOWN, server, evals, env: { STRAY: '1' } });
    assertExit(outcome, 1);
    assert.deepEqual(runningPids(outcome.dir), []);
  });

  test('an error of the provider', async () => {
    const outcome = await withProvider({ agent: () => ({ status: 401 }) }, ({ env }) =>
      runOn({ source: IGNORES_SHUTDOWN, server, evals: [{ name: 'talk', prompt: 'Hello.' }], env }),
    );
    assertExit(outcome, 3);
    assert.deepEqual(runningPids(outcome.dir), []);
  });

  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    test(`${signal} to the command line`, async () => {
      const cwd = hangingProject();
      const { child, done } = start(['evals.json'], { cwd, env: { STRAY: '1' } });
      await waitForFile(cwd, 'hanging');
      child.kill(signal);
      assertExit(await done, 130);
      assert.deepEqual(runningPids(cwd), []);
    });
  }

  for (const { kind, ending, code } of [
    { kind: 'process.exit', ending: 'process.exit(5)', code: 5 },
    { kind: 'an uncaught error', ending: 'throw new Error()', code: 1 },
  ]) {
    test(`${kind} in a script`, async () => {
      const cwd = hangingProject({ 'script.mjs': script(ending) });
      assertExit(await node(['script.mjs'], { cwd, env: { STRAY: '1' } }), code);
      assert.deepEqual(runningPids(cwd), []);
    });
  }

  for (const signal of ['SIGINT', 'SIGKILL']) {
    test(`${signal} to a script, which runs no exit hook`, async () => {
      const cwd = hangingProject({ 'script.mjs': script(`process.kill(process.pid, '${signal}')`) });
      assert.equal((await node(['script.mjs'], { cwd })).signal, signal);
      await until(() => runningPids(cwd).length === 0, 'the watchdog');
    });
  }

  test('what a step leaves in the background serves the run, and ends with it', async () => {
    const setup = [{ run: 'sleep 300 & echo $! > pids' }];
    const evals = [call('a', {}, { setup }), call('b', {}, { verify: [{ run: 'kill -0 $(cat pids)' }] })];
    const outcome = await runOn({ source: `serve({ a: () => text('a'), b: () => text('b') })`, evals });
    assertExit(outcome, 0);
    assert.deepEqual(runningPids(outcome.dir), []);
  });

  test('a server has exited, and saved its state, before the next one starts', async () => {
    const source = `fs.writeFileSync('lock', '', { flag: 'wx' });
      process.stdin.on('end', () => setTimeout(() => fs.rmSync('lock'), 50));
      process.on('SIGTERM', () => {});
      serve({ a: () => text('a') });`;
    assertExit(await runOn({ source, evals: [call('a', {}, { trials: 4 })] }), 0);
  });
});
