// Several files in one run, monorepos, selection, and steps that run once.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, node, project, serverFile, shop, start, write } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { startProvider, withProvider } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { calls, runSuite, statuses } from '../support/suites.mjs';
import { until } from '../support/util.mjs';

const adds = (name, sum, more) => ({
  name,
  call: { tool: 'add', args: { a: 2, b: 3 } },
  output: { equals: sum },
  ...more,
});
const warehouse = read(serverFile('warehouse.mjs'));
const STOCK = { name: 'stock', call: { tool: 'get_stock', args: { item: 'mug' } } };

test('three files with 50 rows run, replay with no key, and compare after a row is inserted', onUnix, async () => {
  const items = Array.from({ length: 51 }, (_, left) => [`item${left}`, left]);
  const table = (rows) => ['item,left', ...rows.map(String)].join('\n');
  const cwd = project({
    'server.mjs': warehouse,
    'seed.json': Object.fromEntries(items),
    'evals/items.csv': table(items.slice(1)),
    'evals/checks.ts': 'export const names = ({ answer, row }: any) => answer.includes(row.item);',
    'evals/rows.yaml': `
      server: server.mjs
      isolation: shared
      before_all: [{ run: cp seed.json stock.json && echo made >> log }]
      after_all: [{ run: rm stock.json }]
      evals:
        - name: stock of {{row.item}}
          rows: items.csv
          prompt: 'call get_stock {"item": "{{row.item}}"}'
          tool_output: { json: { left: "{{row.left}}" } }
          check: ./checks.ts#names`,
    'evals/shop.json': { server: shop, evals: [adds('adds', 5)] },
    'evals/more/shop.eval.ts': `export default ${JSON.stringify({ server: shop, evals: [adds('adds', 5)] })};`,
  });
  const provider = await startProvider();
  const first = await cli(['evals', '--cache', '--report', 'base.json', '--report', 'a.xml'], {
    cwd,
    env: provider.env,
  });
  assert.equal(first.code, 0, first.stderr);
  const names = Object.keys(statuses(readJson(cwd, 'base.json')));
  assert.equal(names.length, 52);
  assert.deepEqual(
    [names[0], names[1], names[51]],
    ['evals/more/shop.eval.ts › adds', 'evals/rows.yaml › stock of item1', 'evals/shop.json › adds'],
  );
  assert.equal(read(cwd, 'a.xml').match(/<testsuite /g).length, 3);
  assert.equal(read(cwd, 'log'), 'made\n');
  assert.ok(!existsSync(join(cwd, 'stock.json')));

  const replayed = await cli(['evals', '--replay'], { cwd });
  assert.equal(replayed.code, 0, replayed.stderr);

  write(cwd, { 'evals/items.csv': table(items), 'seed.json': { ...Object.fromEntries(items), item7: 0 } });
  provider.requests.length = 0;
  const args = ['evals', '--cache', '--baseline', 'base.json', '--report', 'next.json'];
  const next = await cli(args, { cwd, env: provider.env });
  assert.equal(next.code, 1, next.stderr);
  const { counted, verdict } = readJson(cwd, 'next.json').analysis.comparison;
  assert.equal(verdict, 'regressed');
  assert.deepEqual(
    counted.map((each) => each.name),
    ['evals/rows.yaml › stock of item7'],
  );
  assert.ok(provider.requests.every((request) => /item[07]\b/.test(request.prompt)));
});

test('the last argument is a server unless it is a suite, and a lone file is the baseline of several', async () => {
  const cwd = project({
    'a.json': { server: shop, evals: [adds('adds', 5)] },
    'b.json': { server: shop, evals: [adds('adds', 6)] },
    'server.mjs': read(shop).replace('a + b', 'a * b'),
  });
  assert.equal((await cli(['a.json', '--report', 'base.json'], { cwd })).code, 0);
  const { code } = await cli(['a.json', 'b.json', 'server.mjs', '--baseline', 'base.json', '--report', 'r.json'], {
    cwd,
  });
  assert.equal(code, 1);
  const report = readJson(cwd, 'r.json');
  assert.deepEqual(statuses(report), { 'a.json › adds': 'failed', 'b.json › adds': 'passed' });
  assert.equal(report.analysis.comparison.verdict, 'regressed');
});

test('suites run from the root of a monorepo as from their own packages', async () => {
  const packageOf = (name, left) => ({
    [`packages/${name}/package.json`]: {},
    [`packages/${name}/src/server.mjs`]: warehouse,
    [`packages/${name}/stock.json`]: { mug: left },
    [`packages/${name}/test/evals.json`]: {
      server: 'src/server.mjs',
      evals: [{ ...STOCK, output: { json: { left } } }],
    },
  });
  const cwd = project({ ...packageOf('a', 1), ...packageOf('b', 2) });
  for (const args of [['packages'], ['packages/a/test/evals.json']]) {
    const { code, stderr } = await cli(args, { cwd });
    assert.equal(code, 0, stderr);
  }
  assert.equal((await cli(['test/evals.json'], { cwd: join(cwd, 'packages/b') })).code, 0);

  write(cwd, { 'src/server.mjs': warehouse });
  const unclear = await cli(['packages/a/test/evals.json'], { cwd });
  assert.equal(unclear.code, 2);
  assert.match(unclear.stderr, /src\/server\.mjs is both.*`directory/s);
  const suite = { ...readJson(cwd, 'packages/a/test/evals.json'), directory: '..' };
  write(cwd, { 'packages/a/test/evals.json': suite });
  assert.equal((await cli(['packages/a/test/evals.json'], { cwd })).code, 0);
});

test('options select evals, and one with `skip` leaves the run complete', async () => {
  const evals = [
    adds('adds', 5, { tags: 'smoke' }),
    adds('adds wrongly', 6, { tags: ['smoke', 'slow'] }),
    adds('later', 6, { skip: 'Not built yet' }),
  ];
  const cwd = project({ 'evals.json': { server: shop, evals } });
  const list = async (...args) => (await cli(['evals.json', '--list', ...args], { cwd })).stdout;
  assert.match(await list('--tag', 'slow'), /^adds wrongly\b.*\n$/);
  assert.doesNotMatch(await list('--name', 'adds'), /wrongly/);

  const green = await cli(['evals.json', '--skip-tag', 'slow'], { cwd });
  assert.equal(green.code, 0, green.stderr);
  assert.match(green.stderr, /later.*Not built yet/);
  assert.equal((await cli(['evals.json', '--report', 'run.json'], { cwd })).code, 1);
  assert.match(await list('--failed', 'run.json'), /^adds wrongly\b.*\n$/);

  write(cwd, { 'renamed.json': { server: shop, evals: [evals[0], adds('renamed', 6)] } });
  assert.equal((await cli(['renamed.json', '--failed', 'run.json', '--list'], { cwd })).stdout, 'renamed\n');

  for (const [args, message] of [
    [['--skip-tag', 'slwo'], /Did you mean "slow"/],
    [['--name', 'later'], /Every selected eval has `skip`/],
  ]) {
    const { code, stderr } = await cli(['evals.json', ...args], { cwd });
    assert.equal(code, 2);
    assert.match(stderr, message);
  }
});

test('before_all saves for every eval, and after_all runs when it fails', onUnix, async () => {
  const after_all = [{ run: 'echo done >> log' }];
  const evals = ['a', 'b'].map((name) => adds(name, '{{sum}}'));
  const sound = await runSuite(
    { before_all: [{ run: 'echo 5', save: 'sum' }], after_all, evals },
    { args: ['--name', 'b'] },
  );
  assert.equal(sound.code, 0, sound.stderr);
  assert.equal(read(sound.dir, 'log'), 'done\n');

  const broken = await runSuite({ before_all: [{ run: 'exit 4', save: 'sum' }], after_all, evals });
  assert.equal(broken.code, 3);
  assert.deepEqual(statuses(broken.report), { a: 'errored', b: 'errored' });
  assert.match(broken.stderr, /before_all/);
  assert.equal(read(broken.dir, 'log'), 'done\n');
});

test('after_all runs after Ctrl-C', onUnix, async () => {
  const hangs = { name: 'hangs', setup: [{ run: 'touch started' }], call: { tool: 'hang' } };
  const cwd = project({ 'evals.json': { server: shop, after_all: [{ run: 'touch done' }], evals: [hangs] } });
  const { child, done } = start(['evals.json'], { cwd });
  await until(() => existsSync(join(cwd, 'started')));
  child.kill('SIGINT');
  assert.equal((await done).code, 130);
  assert.ok(existsSync(join(cwd, 'done')));
});

test('--record asks the model again, for the selected eval alone', async () => {
  const evals = ['a', 'b'].map((text) => ({ name: text, prompt: calls(['echo', { text }]), expected_tools: 'echo' }));
  const cwd = project({ 'evals.json': { server: shop, judge: false, evals } });
  const runWith = (...args) => withProvider({}, ({ env }) => cli(['evals.json', ...args], { cwd, env }));
  assert.equal((await runWith('--cache')).requests.length, 4);
  assert.equal((await runWith('--record', '--name', 'a')).requests.length, 2);
  assert.equal((await runWith('--cache')).requests.length, 0);
});

test('evaluate records and replays, and gives the answer and the calls', async () => {
  const script = `import { evaluate } from 'mcp-evals';
    const options = { server: 'server.mjs', judge: false, ...JSON.parse(process.argv[2]) };
    const { status, answer, calls } = await evaluate({ name: 'a', prompt: 'call add {"a":2,"b":3}', expected_tools: 'add' }, options);
    console.log(status, answer, calls.map((call) => call.tool + '=' + call.result.text).join());`;
  const cwd = project({ 'test.mjs': script, 'server.mjs': read(shop) });
  const runWith = async (options, env) => (await node(['test.mjs', JSON.stringify(options)], { cwd, env })).stdout;
  assert.equal(await runWith({ cache: true }, (await startProvider()).env), 'passed 5 add=5\n');
  assert.equal(await runWith({ replay: true }), 'passed 5 add=5\n');
  write(cwd, { 'server.mjs': read(shop).replace('Adds two', 'Sums two') });
  assert.match(await runWith({ replay: true }), /^errored/);
  assert.match(await runWith({ replay: true, allow_stale: true }), /^passed/);
});

test('--watch follows a file of rows', onUnix, async () => {
  const cwd = project({
    'evals.json': { server: shop, evals: [adds('a', '{{row.sum}}', { rows: 'a.csv' })] },
    'a.csv': 'sum\n5',
  });
  const { child, done, output } = start(['evals.json', '--watch'], { cwd });
  const afterRun = (number) => until(() => output.stderr.match(/Watching for changes/g).length === number);
  await afterRun(1);
  write(cwd, { 'a.csv': 'sum\n6' });
  await afterRun(2);
  child.kill('SIGINT');
  assert.deepEqual((await done).stdout.match(/passed|failed/g), ['passed', 'failed']);
});
