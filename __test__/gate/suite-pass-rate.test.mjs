// `suite_pass_rate`, through the command line and in each report.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, node, project, run, shop, write } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { startProvider } from '../support/provider.mjs';
import { assertExit } from '../support/servers.mjs';
import { calls, runSuite } from '../support/suites.mjs';

/** An eval for each letter, which passes for `p` and fails for `f`. */
const evalsOf = (letters, tags = []) =>
  Array.from(letters, (letter, at) => ({
    name: `${tags.join('+')}e${at}`,
    tags,
    call: { tool: 'add', args: { a: at, b: 1 } },
    output: { equals: String(letter === 'p' ? at + 1 : -1) },
  }));
const suiteOf = (rate, evals) => ({ server: shop, isolation: 'shared', suite_pass_rate: rate, evals });
const REPORTS = ['json', 'md', 'xml', 'html'].flatMap((ending) => ['--report', `run.${ending}`]);

test('every report gives the rate, and the stored run comes to the same exit code', async () => {
  for (const [letters, exit, mark, line] of [
    ['pppp', 0, '✓', 'suite_pass_rate met: 100% (4 of 4), needs 75%'],
    ['pppf', 0, '!', 'suite_pass_rate met: 75% (3 of 4), needs 75%'],
    ['ppf', 1, '✗', 'suite_pass_rate missed: 66.6% (2 of 3), needs 75%'],
  ]) {
    const cwd = project({ 'evals.json': suiteOf(0.75, evalsOf(letters)) });
    const outcome = await cli(['evals.json', ...REPORTS], { cwd });
    assertExit(outcome, exit);
    const headline = outcome.stderr.split('\n').findLast((each) => each.includes(line));
    assert.ok(headline.startsWith(mark), outcome.stderr);
    for (const file of ['run.md', 'run.xml', 'run.html']) {
      assert.ok(read(cwd, file).replaceAll('\\', '').includes(line), file);
    }
    assert.equal(read(cwd, 'run.xml').includes('<failure'), exit === 1);
    assertExit(await cli(['report', 'run.json'], { cwd }), exit);
  }
});

test('by tag: other evals must pass, and a filter leaves the rate to the selected ones', async () => {
  const evals = [...evalsOf('pf', ['hard']), ...evalsOf('p', ['smoke']), ...evalsOf('f', ['other'])];
  const cwd = project({ 'evals.json': suiteOf({ smoke: 1, hard: 0.5 }, evals) });
  const whole = await cli(['evals.json'], { cwd });
  assertExit(whole, 1);
  assert.match(whole.stderr, /\(hard\) met: 50% .*\(smoke\) met: 100% .* 1 failure that no rate allows/);
  assertExit(await cli(['evals.json', '--skip-tag', 'other'], { cwd }), 0);
  assertExit(await cli(['evals.json', '--tag', 'smoke'], { cwd }), 0);
  assertExit(await cli(['evals.json', '--name', 'harde1'], { cwd }), 1);
});

test('a forbidden call fails the run at any rate', async () => {
  const prompt = calls(['add', { a: 1, b: 2 }]);
  const evals = [...evalsOf('ppp'), { name: 'forbidden', prompt, forbidden_tools: ['add'] }];
  const outcome = await runSuite({ ...suiteOf(0.5, evals), judge: false });
  assertExit(outcome, 1);
  assert.match(outcome.stderr, /A rate allows no hard failure/);
});

test('each file has its own rate', async () => {
  const cwd = project({ 'a.json': suiteOf(0.5, evalsOf('pppf')), 'b.json': suiteOf(0.5, evalsOf('pff')) });
  const outcome = await cli(['a.json', 'b.json'], { cwd });
  assertExit(outcome, 1);
  assert.match(outcome.stderr, /b\.json\) missed: 33\.3% .*a\.json\) met: 75%/);
});

test('the merge of shards decides for the suite, with a baseline too', async () => {
  const cwd = project({ 'evals.json': suiteOf(0.75, evalsOf('pppf')) });
  assertExit(await cli(['evals.json', '--report', 'base.json'], { cwd }), 0);
  for (const baseline of [[], ['--baseline', 'base.json']]) {
    const shard = (index) =>
      cli(['evals.json', '--shard', `${index}/2`, '--report', `${index}.json`, ...baseline], { cwd });
    assertExit(await shard(1), 0);
    assertExit(await shard(2), 1);
    assertExit(await cli(['report', '1.json', '2.json'], { cwd }), 0);
    assertExit(await cli(['report', '1.json', '2.json', ...baseline], { cwd }), 0);
  }
});

test('a regression fails a run that meets its rate, also when it is read back', async () => {
  const suite = { ...suiteOf(0.5, evalsOf('pppp')), server: 'server.mjs' };
  const cwd = project({ 'evals.json': suite, 'server.mjs': read(shop) });
  assertExit(await cli(['evals.json', '--report', 'base.json'], { cwd }), 0);
  write(cwd, { 'server.mjs': read(shop).replace('a + b', 'a === 3 ? 0 : a + b') });
  assertExit(await cli(['evals.json'], { cwd }), 0);
  assertExit(await cli(['evals.json', '--baseline', 'base.json', '--report', 'run.json'], { cwd }), 1);
  assertExit(await cli(['report', 'run.json'], { cwd }), 1);
});

test('each scripted model has its own rate, which `judge` keeps', async () => {
  const asks = (name, equals) => ({ name, prompt: calls(['add', { a: 1, b: 2 }]), output: { equals } });
  const cwd = project({ 'evals.json': suiteOf(0.6, [asks('right', '3'), asks('wrong', '4'), ...evalsOf('p')]) });
  const { env } = await startProvider();
  const models = ['--model', 'openai/one', '--model', 'openai/two'];
  for (const args of [
    ['evals.json', ...models, '--report', 'run.json'],
    ['judge', 'run.json'],
  ]) {
    const outcome = await cli(args, { cwd, env });
    assertExit(outcome, 0);
    assert.match(outcome.stderr, /\(openai\/one\) met: 66\.6% \(2 of 3\).*\(openai\/two\) met: 66\.6%/);
  }
});

test('a rate that cannot work is refused with its line, and a row may give the tag', async () => {
  const withRate = (rate) => `server: ${JSON.stringify(shop)}
evals:
  - { name: adds, rows: [{ level: hard }], tags: "{{row.level}}", call: { tool: add, args: { a: 1, b: 2 } } }
suite_pass_rate: ${rate}`;
  for (const [rate, exit, message] of [
    ['{ hard: 0.5 }', 0, /\(hard\) met/],
    ['0', 2, /evals\.yaml:4: a `suite_pass_rate` of 0 passes whatever happens/],
    ['\n  hard: 0', 2, /evals\.yaml:5: a `suite_pass_rate` of 0/],
    ['\n  hard: 1\n  hrad: 1', 2, /evals\.yaml:6: .* the tag `hrad`\. Did you mean `hard`\?/],
    ['90', 2, /evals\.yaml:4: `suite_pass_rate` takes a number from 0 to 1/],
    ['{}', 2, /evals\.yaml:4: `suite_pass_rate` is empty/],
  ]) {
    const outcome = await run({ files: { 'evals.yaml': withRate(rate) }, args: ['evals.yaml'] });
    assertExit(outcome, exit);
    assert.match(outcome.stderr, message);
  }
});

test('runAllEvals keeps each failure, and warns of a missed rate', async () => {
  const script = `import { runAllEvals } from 'mcp-evals';
    const results = await runAllEvals(${JSON.stringify(suiteOf(0.75, evalsOf('pf')))});
    console.log(results.get('e1').status);`;
  const { stdout, stderr } = await node(['script.mjs'], { cwd: project({ 'script.mjs': script }) });
  assert.equal(stdout.trim(), 'failed');
  assert.match(stderr, /warning: suite_pass_rate missed: 50% \(1 of 2\), needs 75%/);
});
