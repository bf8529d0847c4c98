// The journal, and `--resume`.

import assert from 'node:assert/strict';
import { appendFileSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, node, project, shop, start, write } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { startProvider, withProvider } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { official } from '../support/servers.mjs';
import { calls } from '../support/suites.mjs';
import { seeded } from '../support/util.mjs';

const SECRET = 'tok-9f8e7d6c5b4a39281706';
const ARGS = ['evals.mjs', '--report', 'run.json'];
const prompted = Array.from({ length: 12 }, (_, a) => ({
  name: `e${a}`,
  prompt: calls(['add', { a, b: 1 }], ['env', { name: 'SHOP_TOKEN' }]),
  output: { contains: String(a % 5 ? a + 1 : 'wrong') },
}));
const SUITE = `import { grade } from 'mcp-evals';
  const own = { name: 'own', run: async (model) => JSON.parse(await grade(model, 'call echo {"text":"hi"}')) };
  export default { server: 'server.mjs', isolation: 'shared', concurrency: 3, trials: 2, evals: [own, ...${JSON.stringify(prompted)}] };`;

/** Starts a run, and gives it `signal` at the model's request number `at`. */
async function stoppedAt(at, signal = 'SIGKILL', args = ARGS) {
  const server = read(shop).replace("'Adds two", "(process.env.DESCRIPTION ?? 'Adds') + ' two");
  const cwd = project({ 'evals.mjs': SUITE, 'server.mjs': server });
  const stop = () => void (provider.requests.length === at && running.child.kill(signal));
  const provider = await startProvider({ agent: stop, judge: stop });
  const env = { ...provider.env, SHOP_TOKEN: SECRET, XDG_STATE_HOME: join(cwd, 'state') };
  const running = start(args, { cwd, env });
  const ending = await running.done;
  const journals = () =>
    readdirSync(join(cwd, 'state/mcp-evals/journals')).map((name) => join(cwd, 'state/mcp-evals/journals', name));
  return {
    ...ending,
    cwd,
    provider,
    journals,
    resume: (more) => cli([...args, '--resume'], { cwd, env: { ...env, ...more } }),
  };
}

const withoutTimes = (cwd) =>
  JSON.parse(read(cwd, 'run.json'), (key, value) => (/_ms$|^started_at$/.test(key) ? undefined : value));

/** The shared server is killed with the run, which a resumed run says. */
function withoutUnseenExit(cwd) {
  const report = withoutTimes(cwd);
  report.findings = report.findings.filter(({ id }) => id !== 'unseen-exit');
  report.analysis.reasons = report.analysis.reasons.filter(({ kind }) => kind !== 'unseen_exit');
  return report;
}

test(
  'property: a run that is killed and resumed gives the same report, and repeats only what was under way',
  onUnix,
  async () => {
    const whole = await stoppedAt(-1);
    assert.equal(whole.code, 1, whole.stderr);
    assert.deepEqual(whole.journals(), []);
    const needed = whole.provider.requests.length;
    const random = seeded(7);
    for (let round = 0; round < 6; round++) {
      const killed = await stoppedAt(1 + random(needed));
      assert.equal(killed.signal, 'SIGKILL');
      const [journal] = killed.journals();
      assert.equal(statSync(journal).mode & 0o077, 0);
      assert.ok(!read(journal).includes(SECRET));
      appendFileSync(journal, '{"trial":{"key":[');
      const { code, stderr } = await killed.resume();
      assert.equal(code, 1, stderr);
      assert.deepEqual(withoutUnseenExit(killed.cwd), withoutTimes(whole.cwd));
      if (!stderr.includes('after 0 finished')) assert.match(stderr, /exit was not seen/);
      // Three trials at once, of four requests each.
      assert.ok(killed.provider.requests.length <= needed + 3 * 4);
      assert.deepEqual(killed.journals(), []);
    }
  },
);

test('a resumed run compares with its baseline, although its first part has replaced that file', onUnix, async () => {
  const evals = ['a', 'b'].map((name) => ({ name, prompt: `${name}\ncall get`, expected_tools: ['get'] }));
  const server = official(`tool('get', () => text(process.env.SAID))`);
  const cwd = project({
    'server.mjs': server,
    'evals.json': { server: 'server.mjs', isolation: 'shared', concurrency: 1, judge: false, evals },
  });
  let isDown = false;
  const agent = ({ prompt }) => (isDown && prompt.startsWith('b') ? { status: 400 } : undefined);
  await withProvider({ agent }, async ({ env }) => {
    const runWith = (SAID, ...args) =>
      cli(['evals.json', '--report', 'main.json', ...args], { cwd, env: { ...env, SAID } });
    await runWith('right');
    isDown = true;
    assert.equal((await runWith('wrong', '--baseline', 'main.json')).code, 3);
    isDown = false;
    const { stderr } = await runWith('wrong', '--baseline', 'main.json', '--resume');
    // The first part saw its server's exit, so that is no reason.
    assert.match(stderr, /! 2 passed · 1 result changed\n/);
  });
});

test('--resume goes on after Ctrl-C, with whole recordings', onUnix, async () => {
  const stopped = await stoppedAt(40, 'SIGINT', [...ARGS, '--cache']);
  assert.equal(stopped.code, 130);
  assert.match(stopped.stderr, /add --resume/);
  assert.match((await stopped.resume()).stderr, /Going on after \d+ finished trials/);
  assert.equal(readJson(stopped.cwd, 'run.json').interrupted, false);
  const replayed = await cli([...ARGS, '--replay'], { cwd: stopped.cwd, env: { SHOP_TOKEN: SECRET } });
  assert.equal(replayed.code, 1, replayed.stderr);
});

test('--resume refuses another suite or other tools, and loses nothing by that', onUnix, async () => {
  const { cwd, resume, provider } = await stoppedAt(40);
  const made = provider.requests.length;
  const otherTools = await resume({ DESCRIPTION: 'Sums' });
  assert.equal(otherTools.code, 2);
  assert.match(otherTools.stderr, /tools have changed/);
  const original = read(cwd, 'evals.mjs');
  write(cwd, { 'evals.mjs': SUITE.replace('"hi"', '"ho"') });
  const otherSuite = await resume();
  assert.equal(otherSuite.code, 2);
  assert.match(otherSuite.stderr, /The suite, a variable that it uses, or mcp-evals has changed/);
  write(cwd, { 'evals.mjs': original });
  assert.ok(provider.requests.length <= made + 2);
  assert.equal((await resume()).code, 1);
  assert.match((await resume()).stderr, /no unfinished run/);
});

test('a report that is too large to hold is read, compared and written again whole', async () => {
  const text = 'x'.repeat(1_000_000);
  const cwd = project({
    'evals.json': {
      server: shop,
      isolation: 'shared',
      trials: 20,
      evals: [{ name: 'a', call: { tool: 'echo', args: { text } } }],
    },
  });
  assert.equal((await cli(['evals.json', '--report', 'run.json'], { cwd })).code, 0);
  assert.ok(statSync(join(cwd, 'run.json')).size > 34_000_000);
  const { code, stderr } = await cli(['report', 'run.json', '--baseline', 'run.json', '--report', 'again.json'], {
    cwd,
  });
  assert.equal(code, 0, stderr);
  assert.deepEqual(readJson(cwd, 'again.json').evals[0].trials, readJson(cwd, 'run.json').evals[0].trials);
});

test('the API lets go of `run` functions, checks and model objects', async () => {
  const script = `import { setTimeout } from 'node:timers/promises';
    import { evaluate } from 'mcp-evals';
    async function once() {
      const [run, check] = [() => true, () => true];
      const model = { specificationVersion: 'v2', provider: 'a', modelId: 'b', doGenerate() {} };
      const options = { server: ${JSON.stringify(shop)}, model };
      const outcomes = [await evaluate({ name: 'a', run }, options), await evaluate({ name: 'b', call: { tool: 'pid' }, check }, options)];
      console.log(outcomes.map((outcome) => outcome.status).join());
      return [run, check, model].map((value) => new WeakRef(value));
    }
    const references = await once();
    await setTimeout(10);
    gc();
    console.log(references.filter((reference) => reference.deref()).length);`;
  const { stdout, stderr } = await node(['--expose-gc', 'test.mjs'], { cwd: project({ 'test.mjs': script }) });
  assert.equal(stdout, 'passed,passed\n0\n', stderr);
});

test('a journal outlives a run that finishes nothing, and state that is gone is not passed over', onUnix, async () => {
  const evals = ['a', 'b'].map((name) => ({ name, prompt: `${name}\ncall pid {}`, expected_tools: ['pid'] }));
  const server = { path: shop, env: { REGION: '${REGION}' } };
  const cwd = project({ 'evals.json': { server, judge: false, before_all: [{ run: 'mkdir db' }], evals } });
  const agent = ({ prompt, step }) =>
    void (prompt[0] === 'b' && step === 1 && killed.child.exitCode === null && killed.child.kill('SIGKILL'));
  const env = { ...(await startProvider({ agent })).env, REGION: 'eu' };
  const killed = start(['evals.json'], { cwd, env });
  await killed.done;
  const again = (args, more) => cli(['evals.json', ...args], { cwd, env: { ...env, ...more } });

  assert.equal((await again([])).code, 3);
  assert.match((await again(['--resume'])).stderr, /If the evals are independent, add --concurrency 1/);
  const resume = ['--resume', '--concurrency', '1'];
  assert.match((await again(resume, { REGION: 'us' })).stderr, /a variable that it uses/);
  assert.equal((await again(resume)).code, 3);
  rmSync(join(cwd, 'db'), { recursive: true });
  const { code, stderr } = await again(resume);
  assert.equal(code, 0, stderr);
  assert.match(stderr, /Going on after 1 finished trial/);
});
