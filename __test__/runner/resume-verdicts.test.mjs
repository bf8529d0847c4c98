// What `--resume` and `judge` keep of work that was paid for.

import assert from 'node:assert/strict';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { cli, ledger, project, start, write } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { startProvider } from '../support/provider.mjs';
import { elements } from '../support/reports.mjs';
import { onUnix } from '../support/requirements.mjs';
import { calls, statusList } from '../support/suites.mjs';
import { until } from '../support/util.mjs';

const WRONG_KEY = { status: 401, body: { error: { message: 'Incorrect API key provided.' } } };
const appending = (mark) => JSON.stringify(calls(['append', { mark }]));
const FORMS = {
  prompt: `{ name: 'a', prompt: ${appending('a')}, min_score: 3 }`,
  grade: `{ name: 'a', run: (model) => grade(model, ${appending('a')}), min_score: 3 }`,
  evaluate: `{ name: 'a', run: () => evaluate({ name: 'inner', prompt: ${appending('a')}, min_score: 3 }) }`,
};
const projectOf = (...evals) =>
  project({
    'server.mjs': read(ledger),
    'evals.mjs': `import { evaluate, grade } from 'mcp-evals';
      export default { server: 'server.mjs', evals: [${evals}] };`,
  });
const ARGS = ['evals.mjs', '--report', 'run.json'];

for (const [form, item] of Object.entries(FORMS)) {
  for (const stop of ['SIGINT', 'SIGKILL', 'a dead judge']) {
    test(`--resume asks only the judge for a ${form} that ${stop} left with no verdict`, onUnix, async () => {
      const cwd = projectOf(item);
      const judge = () => (stop.startsWith('SIG') ? (first.child.kill(stop), new Promise(() => {})) : WRONG_KEY);
      const first = start([...ARGS, '--cache'], { cwd, env: (await startProvider({ judge })).env });
      assert.notEqual((await first.done).code, 0);

      const { env, requests } = await startProvider();
      const { code, stderr } = await cli([...ARGS, '--cache', '--resume'], { cwd, env });
      assert.equal(code, 0, stderr);
      assert.deepEqual(
        requests.map((request) => request.isJudge),
        [true],
      );
      assert.equal(read(cwd, 'ledger.txt'), 'a');
      const { servers, evals } = readJson(cwd, 'run.json');
      assert.deepEqual([servers.length, evals[0].status, evals[0].trials[0].usage.input], [1, 'passed', 200]);
      rmSync(join(cwd, 'ledger.txt'));
      assert.equal((await cli(['evals.mjs', '--replay'], { cwd })).code, 0);
    });
  }
}

test('the journal stays after an error in mid-run, and after a report that could not be written', async () => {
  const cwd = projectOf(FORMS.prompt, `{ name: 'b', prompt: ${appending('b')}, min_score: 3 }`);
  const args = ['evals.mjs', '--report', 'run.xml', '--report', 'out/run.json'];
  mkdirSync(join(cwd, 'out'));
  const rejected = { status: 400, body: { error: { message: 'Try later.' } } };
  const faulty = await startProvider({ agent: ({ prompt }) => (prompt.includes('"b"') ? rejected : undefined) });
  const first = await cli(args, { cwd, env: faulty.env });
  assert.equal(first.code, 3);
  assert.match(first.stderr, /add --resume/);

  function blockReport() {
    rmSync(join(cwd, 'out'), { recursive: true });
    write(cwd, { out: '' });
  }
  const second = await cli([...args, '--resume'], { cwd, env: (await startProvider({ judge: blockReport })).env });
  assert.equal(second.code, 3);
  assert.match(second.stderr, /^! incomplete · 2 passed · 1 report not written/m);
  assert.equal(elements(read(cwd, 'run.xml')).filter(({ name }) => name === 'error').length, 1);

  rmSync(join(cwd, 'out'));
  const { env, requests } = await startProvider();
  assert.equal((await cli([...args, '--resume'], { cwd, env })).code, 0);
  assert.deepEqual([requests.length, read(cwd, 'ledger.txt')], [0, 'ab']);
});

test("--resume is refused once the server's code has changed", async () => {
  const cwd = projectOf(FORMS.prompt);
  write(cwd, { 'server.mjs': `import './lib/rules.mjs'; ${read(ledger)}`, 'lib/rules.mjs': '' });
  await cli(ARGS, { cwd, env: (await startProvider({ judge: () => WRONG_KEY })).env });
  write(cwd, { 'lib/rules.mjs': '// edited' });
  const { code, stderr } = await cli([...ARGS, '--resume'], { cwd, env: (await startProvider()).env });
  assert.equal(code, 2);
  assert.match(stderr, /rules\.mjs has changed since the run began/);
});

test('judging a report in place with a wrong key loses no verdict', async () => {
  const cwd = projectOf(FORMS.prompt);
  await cli(ARGS, { cwd, env: (await startProvider()).env });
  const [before] = readJson(cwd, 'run.json').evals;
  const { env } = await startProvider({ judge: () => WRONG_KEY });
  for (const judge of [[], ['--judge', 'another']]) {
    assert.equal((await cli(['judge', 'run.json', '--report', 'run.json', ...judge], { cwd, env })).code, 3);
    const [after] = readJson(cwd, 'run.json').evals;
    assert.deepEqual([after.judge, after.status], [before.judge, 'passed']);
    assert.deepEqual(after.trials[0].verdict, before.trials[0].verdict);
  }
  const mended = await cli(['judge', 'run.json', '--only-missing', '--report', 'run.json'], { cwd, env });
  assert.equal(mended.code, 0, mended.stderr);
  assert.deepEqual(statusList(readJson(cwd, 'run.json')), ['passed']);
});

test('--resume is refused after an edit or another build during the run, but not for what the run wrote', async () => {
  for (const [file, text, exit] of [
    ['lib/rules.mjs', '// edited', 2],
    ['dist/rules.mjs', '// built anew', 2],
    ['dist/rules.mjs', '// built', 0],
    ['generated/client.mjs', '// written by a tool', 0],
  ]) {
    const cwd = project({
      'server.mjs': read(ledger),
      'lib/rules.mjs': '',
      'build.cjs': `fs = require('fs'); fs.mkdirSync('dist', { recursive: true }); fs.writeFileSync('dist/rules.mjs', '// built');`,
      'evals.mjs': `export default { server: 'server.mjs', before_all: [{ run: 'node build.cjs' }], evals: [${FORMS.prompt}] };`,
    });
    const judge = () => (write(cwd, { [file]: text }), WRONG_KEY);
    await cli(ARGS, { cwd, env: (await startProvider({ judge })).env });
    const { code, stderr } = await cli([...ARGS, '--resume'], { cwd, env: (await startProvider()).env });
    assert.equal(code, exit, stderr);
  }
});

for (const when of ['cleanup', 'shutdown']) {
  test(`--resume repeats no write after a kill during ${when}`, onUnix, async () => {
    const cleanup = [{ run: 'test -e waiting || { touch waiting; sleep 5; }; echo {{name}} > cleaned' }];
    const steps = when === 'cleanup' ? { setup: [{ run: 'echo mine', save: 'name' }], cleanup } : {};
    const slowExit = `process.stdin.on('end', () => (writeFileSync('waiting', ''), setTimeout(() => {}, 1000)));`;
    const cwd = project({
      'server.mjs': read(ledger) + (when === 'shutdown' ? slowExit : ''),
      'evals.json': {
        server: 'server.mjs',
        evals: [{ name: 'a', call: { tool: 'append', args: { mark: 'a' } }, ...steps }],
      },
    });
    const args = ['evals.json', '--report', 'run.json'];
    const first = start(args, { cwd });
    await until(() => existsSync(join(cwd, 'waiting')));
    first.child.kill('SIGKILL');
    await first.done;
    await until(() => !existsSync(join(cwd, 'ledger.txt.lock')));
    const { code, stderr } = await cli([...args, '--resume'], { cwd });
    assert.equal(code, 0, stderr);
    assert.equal(read(cwd, 'ledger.txt'), 'a');
    assert.match(stderr, /! 1 passed · the server's exit was not seen/);
    if (when === 'cleanup') assert.equal(read(cwd, 'cleaned'), 'mine\n');
  });
}

test('a resumed cleanup is not run with a mark in place of a secret', onUnix, async () => {
  const setup = [{ run: 'echo $SHOP_TOKEN', save: 'token' }];
  const cleanup = [{ run: 'test -e waiting || { touch waiting; sleep 5; }; echo {{token}} > revoked' }];
  const evals = [{ name: 'a', call: { tool: 'read' }, setup, cleanup }];
  const cwd = project({ 'evals.json': { server: ledger, evals }, '.env': 'SHOP_TOKEN=k3y-9f8e7d6c5b4a' });
  const first = start(['evals.json'], { cwd });
  await until(() => existsSync(join(cwd, 'waiting')));
  first.child.kill('SIGKILL');
  await first.done;
  const { stderr } = await cli(['evals.json', '--resume'], { cwd });
  assert.match(stderr, /cleanup was not run: step 1 needs a secret/);
  assert.ok(!existsSync(join(cwd, 'revoked')));
});

test('--resume is refused after a change of settings, but not of data that the run wrote', async () => {
  const cwd = projectOf(FORMS.prompt);
  write(cwd, { 'config.json': { limit: 1 }, 'data.json': [] });
  // Files that are newer than this count as the run's own.
  await sleep(2100);
  const judge = () => (write(cwd, { 'data.json': [1] }), WRONG_KEY);
  await cli(ARGS, { cwd, env: (await startProvider({ judge })).env });
  write(cwd, { 'data.json': [2] });
  assert.equal((await cli([...ARGS, '--resume'], { cwd, env: (await startProvider({ judge })).env })).code, 3);
  write(cwd, { 'config.json': { limit: 2 } });
  assert.match(
    (await cli([...ARGS, '--resume'], { cwd, env: (await startProvider()).env })).stderr,
    /config\.json has changed/,
  );
});

test('--resume is refused after a change in .env, unless only a secret has changed', async () => {
  const cwd = projectOf(FORMS.prompt);
  const { env } = await startProvider({ judge: () => WRONG_KEY });
  write(cwd, { '.env': 'REGION=eu\nSHOP_TOKEN=k3y-9f8e7d6c5b4a' });
  await cli(ARGS, { cwd, env });
  write(cwd, { '.env': 'REGION=eu\nSHOP_TOKEN=k3y-0a1b2c3d4e5f\nOTHER_API_KEY=k3y-5e4d3c2b1a09' });
  assert.equal((await cli([...ARGS, '--resume'], { cwd, env })).code, 3);
  write(cwd, { '.env': 'REGION=us' });
  assert.equal((await cli([...ARGS, '--resume'], { cwd, env })).code, 2);
});
