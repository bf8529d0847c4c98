// A server keeps its data however it is ended, and is named when it outstays its time.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { node, project, run, start, write } from '../support/cli.mjs';
import { readIfPresent, waitForFile } from '../support/files.mjs';
import { onUnix } from '../support/requirements.mjs';
import {
  assertExit,
  call,
  isRunning,
  listFindings,
  official,
  raw,
  runOn,
  scriptEndingMidCall,
} from '../support/servers.mjs';
import { until } from '../support/util.mjs';

/** Empties the file first and logs on the way, as real servers do, so that a kill or a closed pipe leaves it empty. */
const save = (ms) => `() => {
  fs.writeFileSync('db', '');
  setTimeout(() => { fs.writeSync(1, '\\n'); fs.writeFileSync('db', 'saved'); process.exit(0); }, ${ms});
}`;
const savesAtEnd = (ms) => `process.stdin.on('end', ${save(ms)});`;
const KEEPS_RUNNING = 'setInterval(() => {}, 1000);';
const SERVES = `serve({ a: () => text('a'), hang: () => (fs.writeFileSync('ready', String(process.pid)), never) });`;

const finding = ({ report }, id) => report.findings.find((one) => one.id === id);

describe('shutdown', { ...onUnix, concurrency: 4 }, () => {
  test('a server that takes 500 ms to save has that time in every trial', async () => {
    const source = official(`if (fs.readFileSync('db', 'utf8') !== 'saved') process.exit(1);
      tool('a', () => text('a')); ${savesAtEnd(500)}`);
    const outcome = await runOn({
      files: { 'server.mjs': source, db: 'saved' },
      evals: [call('a', {}, { trials: 4 })],
    });
    assertExit(outcome, 0);
    assert.equal(readIfPresent(outcome.dir, 'db'), 'saved');
    assert.deepEqual(outcome.findings, []);
  });

  test('a server that saves on SIGTERM has time for it, and check names it', async () => {
    const files = {
      'server.mjs': official(`tool('a', () => text('a')); ${KEEPS_RUNNING} process.once('SIGTERM', ${save(500)});`),
    };
    const outcome = await run({ files, args: ['check', 'server.mjs'] });
    assertExit(outcome, 0);
    assert.equal(readIfPresent(outcome.dir, 'db'), 'saved');
    assert.match(finding(outcome, 'slow-exit').message, /^The server still ran 2s after stdin ended/);
  });

  test('`shutdown` gives more time, also to an entry of mcp.json', async () => {
    const files = { 'mcp.json': { mcpServers: { slow: { command: 'node', args: ['server.mjs'] } } } };
    const server = { path: 'mcp.json#slow', shutdown: 30_000 };
    const outcome = await runOn({ source: savesAtEnd(2300) + SERVES, server, files, evals: [call('a')] });
    assertExit(outcome, 0);
    assert.equal(readIfPresent(outcome.dir, 'db'), 'saved');
  });

  test('a kill is shown in a run', async () => {
    const source = `${KEEPS_RUNNING} process.on('SIGTERM', () => {}); ${SERVES}`;
    const outcome = await runOn({ source, server: { path: 'server.mjs', shutdown: 50 }, evals: [call('a')] });
    assertExit(outcome, 0);
    assert.deepEqual(listFindings(outcome.report, 'error'), ['killed at shutdown']);
    assert.match(outcome.stderr, /was killed/);
  });

  test('`shutdown` is refused on a URL', async () => {
    const url = 'http://127.0.0.1:2/mcp';
    for (const server of [{ url }, { path: 'mcp.json' }]) {
      const files = { 'mcp.json': { mcpServers: { far: { url } } } };
      const outcome = await runOn({ server: { ...server, shutdown: 50 }, files, evals: [call('a')] });
      assertExit(outcome, 2);
      assert.match(outcome.stderr, /`shutdown` has no effect/);
    }
  });

  for (const [kind, server] of Object.entries({
    'waits for it': { command: 'sh', args: ['-c', 'node server.mjs; true'] },
    'leaves at once': { command: 'sh', args: ['-c', 'exec 3<&0; node server.mjs <&3 &'] },
    'leaves when stdin ends': 'launcher.mjs',
  })) {
    test(`a server saves behind a launcher that ${kind}`, async () => {
      const launcher =
        raw(`const child = spawn(process.execPath, ['server.mjs'], { stdio: ['pipe', 'inherit', 'inherit'] });
        process.stdin.on('end', () => process.exit(0)).pipe(child.stdin);`);
      const outcome = await runOn({
        source: savesAtEnd(400) + SERVES,
        server,
        files: { 'launcher.mjs': launcher },
        evals: [call('a')],
      });
      assertExit(outcome, 0);
      assert.equal(readIfPresent(outcome.dir, 'db'), 'saved');
    });
  }

  test('Ctrl-C during start-up lets the server save', async () => {
    const cwd = project({
      'server.mjs': raw(`${savesAtEnd(400)} process.stdin.resume(); fs.writeFileSync('ready', '');`),
    });
    const { child, done } = start(['check', 'server.mjs'], { cwd });
    await waitForFile(cwd, 'ready');
    child.kill('SIGINT');
    assertExit(await done, 130);
    assert.equal(readIfPresent(cwd, 'db'), 'saved');
  });

  for (const moment of ['during a call', 'during start-up']) {
    test(`a second Ctrl-C ${moment} ends the command at once, and the server saves after it`, async () => {
      const source = `process.stdin.on('end', () => fs.writeFileSync('ending', String(process.pid)));
        const log = () => process.platform === 'linux' && fs.writeSync(2, 'saving');
        setInterval(() => fs.existsSync('go') && (log(), fs.writeFileSync('db', 'saved'), process.exit(0)), 20);
        ${moment === 'during a call' ? SERVES : `process.stdin.resume(); fs.writeFileSync('ready', '');`}`;
      const suite = { server: { path: 'server.mjs', shutdown: 60_000 }, evals: [call('hang')] };
      const cwd = project({ 'server.mjs': raw(source), 'evals.json': suite });
      const { child, done } = start(['evals.json'], { cwd });
      await waitForFile(cwd, 'ready');
      child.kill('SIGINT');
      await until(() => readIfPresent(cwd, 'ending'), 'the end of stdin');
      child.kill('SIGINT');
      assertExit(await done, 130);
      assert.ok(isRunning(readIfPresent(cwd, 'ending')));
      await sleep(400);
      write(cwd, { go: '' });
      await waitForFile(cwd, 'db');
    });
  }

  test('the watchdog sends no second SIGTERM, and kills in the end', async () => {
    const source = `${KEEPS_RUNNING} process.on('SIGTERM', () => fs.appendFileSync('signals', 'x')); ${SERVES}`;
    const suite = { server: { path: 'server.mjs', shutdown: 1000 }, evals: [call('hang')] };
    const cwd = project({ 'server.mjs': raw(source), 'evals.json': suite });
    const { child, done } = start(['evals.json'], { cwd });
    await until(() => readIfPresent(cwd, 'ready'), 'the call');
    child.kill('SIGINT');
    await waitForFile(cwd, 'signals');
    child.kill('SIGINT');
    await done;
    await until(() => !isRunning(readIfPresent(cwd, 'ready')), 'the watchdog');
    assert.equal(readIfPresent(cwd, 'signals'), 'x');
  });

  const script = (ending) => scriptEndingMidCall({ server: 'server.mjs', marker: 'ready', ending });

  test('a script that exits waits for its server to save', async () => {
    const cwd = project({ 'server.mjs': raw(savesAtEnd(500) + SERVES), 'script.mjs': script('process.exit(5)') });
    assertExit(await node(['script.mjs'], { cwd }), 5);
    assert.equal(readIfPresent(cwd, 'db'), 'saved');
  });

  test('the server of a script that is killed still saves', async () => {
    const source = `process.stdin.on('end', () => setTimeout(() => fs.writeFileSync('db', 'saved'), 500)); ${SERVES}`;
    const cwd = project({ 'server.mjs': raw(source), 'script.mjs': script(`process.kill(process.pid, 'SIGKILL')`) });
    await node(['script.mjs'], { cwd });
    await waitForFile(cwd, 'db');
  });

  const SAVING_STEP = `trap 'sleep 0.4; echo saved > db; exit' TERM; touch ready; while :; do sleep 0.1; done`;

  test('a step that times out saves before the next one runs', async () => {
    const evals = [call('a', {}, { setup: [{ run: SAVING_STEP }], cleanup: [{ run: 'cp db seen' }] })];
    const outcome = await runOn({ source: SERVES, evals, args: ['--timeout', '500'] });
    assertExit(outcome, 3);
    assert.equal(readIfPresent(outcome.dir, 'seen'), 'saved\n');
  });

  test('what a step left in the background saves before the run ends', async () => {
    const setup = [{ run: `(${SAVING_STEP}) & until [ -e ready ]; do sleep 0.05; done` }];
    const outcome = await runOn({ source: SERVES, evals: [call('a', {}, { setup })] });
    assertExit(outcome, 0);
    assert.equal(readIfPresent(outcome.dir, 'db'), 'saved\n');
  });
});
