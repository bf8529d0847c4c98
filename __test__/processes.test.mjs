// No process outlives a run, however the run ends.

import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { node, project, start } from './support/cli.mjs';
import { startProvider } from './support/provider.mjs';
import { assertExit, call, isRunning, raw, runOn, until } from './support/servers.mjs';

// It ignores the end of stdin and SIGTERM, and so do its children. Only Linux can find one that has left the group.
const STUBBORN = `process.on('SIGTERM', () => {});
setInterval(() => {}, 1000);
const child = (detached) => spawn('sh', ['-c', 'trap "" TERM; exec sleep 300'], { stdio: 'ignore', detached }).pid;
const stray = process.platform === 'linux' && process.env.STRAY ? [child(true)] : [];
fs.appendFileSync('pids', [process.pid, child(false), ...stray, ''].join('\\n'));
serve({ fine: () => text('ok'), crash: () => process.exit(1), hang: () => (fs.writeFileSync('hanging', ''), never) });`;

const server = { path: 'server.mjs', shutdown: 50 };

const pidsIn = (dir) => readFileSync(join(dir, 'pids'), 'utf8').trim().split('\n');
const survivors = (dir) => pidsIn(dir).filter(isRunning);
const hanging = (dir) => until(() => existsSync(join(dir, 'hanging')), 'the call');
const stubborn = (files) =>
  project({ 'server.mjs': raw(STUBBORN), 'evals.json': { server, evals: [call('hang')] }, ...files });
const script = (ending) => `import { existsSync } from 'node:fs';
import { evaluate } from 'mcp-evals';
evaluate({ name: 'hang', call: { tool: 'hang' } }, { server: ${JSON.stringify(server)} });
setInterval(() => { if (existsSync('hanging')) { ${ending} } }, 20);`;

describe('processes', { skip: process.platform === 'win32', concurrency: 2 }, () => {
  test('a normal end', async () => {
    const outcome = await runOn({
      source: STUBBORN,
      server,
      evals: [call('fine', {}, { trials: 4 })],
      env: { STRAY: '1' },
    });
    assertExit(outcome, 0);
    assert.ok(pidsIn(outcome.dir).length >= 8);
    assert.deepEqual(survivors(outcome.dir), []);
  });

  test('a crash of the server', async () => {
    const outcome = await runOn({ source: STUBBORN, server, evals: [call('crash')] });
    assertExit(outcome, 1);
    assert.deepEqual(survivors(outcome.dir), []);
  });

  test('a crash of a server whose child has left the group', { skip: process.platform !== 'linux' }, async () => {
    const evals = [call('crash', {}, { setup: [{ tool: 'fine' }, { run: 'sleep 1' }] })];
    const outcome = await runOn({ source: STUBBORN, server, evals, env: { STRAY: '1' } });
    assertExit(outcome, 1);
    assert.deepEqual(survivors(outcome.dir), []);
  });

  test('an error of the provider', async () => {
    const provider = await startProvider({ agent: () => ({ status: 401 }) });
    const outcome = await runOn({
      source: STUBBORN,
      server,
      evals: [{ name: 'talk', prompt: 'Hello.' }],
      env: provider.env,
    });
    await provider.close();
    assertExit(outcome, 3);
    assert.deepEqual(survivors(outcome.dir), []);
  });

  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    test(`${signal} to the command line`, async () => {
      const cwd = stubborn();
      const { child, done } = start(['evals.json'], { cwd, env: { STRAY: '1' } });
      await hanging(cwd);
      child.kill(signal);
      assertExit(await done, 130);
      assert.deepEqual(survivors(cwd), []);
    });
  }

  for (const [kind, ending, code] of [
    ['process.exit', 'process.exit(5)', 5],
    ['an uncaught error', 'throw new Error()', 1],
  ]) {
    test(`${kind} in a script`, async () => {
      const cwd = stubborn({ 'script.mjs': script(ending) });
      assertExit(await node(['script.mjs'], { cwd, env: { STRAY: '1' } }), code);
      assert.deepEqual(survivors(cwd), []);
    });
  }

  for (const signal of ['SIGINT', 'SIGKILL']) {
    test(`${signal} to a script, which runs no exit hook`, async () => {
      const cwd = stubborn({ 'script.mjs': script(`process.kill(process.pid, '${signal}')`) });
      assert.equal((await node(['script.mjs'], { cwd })).signal, signal);
      await until(() => survivors(cwd).length === 0, 'the watchdog');
    });
  }

  test('what a step leaves in the background serves the run, and ends with it', async () => {
    const setup = [{ run: 'sleep 300 & echo $! > pids' }];
    const evals = [call('a', {}, { setup }), call('b', {}, { verify: [{ run: 'kill -0 $(cat pids)' }] })];
    const outcome = await runOn({ source: `serve({ a: () => text('a'), b: () => text('b') })`, evals });
    assertExit(outcome, 0);
    assert.deepEqual(survivors(outcome.dir), []);
  });

  test('a server has exited, and saved its state, before the next one starts', async () => {
    const source = `fs.writeFileSync('lock', '', { flag: 'wx' });
      process.stdin.on('end', () => setTimeout(() => fs.rmSync('lock'), 50));
      process.on('SIGTERM', () => {});
      serve({ a: () => text('a') });`;
    assertExit(await runOn({ source, evals: [call('a', {}, { trials: 4 })] }), 0);
  });
});
