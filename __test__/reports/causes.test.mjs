// One change in a server that breaks many evals is told once.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project, shop, write } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { startProvider } from '../support/provider.mjs';
import { calls, runSuite } from '../support/suites.mjs';

test('a regression of 30 evals fits a screen or two, and leads with its cause', async () => {
  const evals = Array.from({ length: 29 }, (_, a) => ({
    name: `adds to ${a}`,
    prompt: calls(['add', { a, b: 100 }]),
    output: { equals: String(a + 100) },
  }));
  evals.push({ name: 'direct', call: { tool: 'add', args: { a: 1, b: 2 } }, output: { equals: '3' } });
  const suite = { server: 'server.mjs', isolation: 'shared', evals };
  const cwd = project({ 'evals.json': suite, 'server.mjs': read(shop) });
  const env = { ...(await startProvider()).env, COLUMNS: '120' };
  assert.equal((await cli(['evals.json', '--report', 'base.json'], { cwd, env })).code, 0);
  write(cwd, { 'server.mjs': read(shop).replace('a + b', 'a - b').replace('Adds two', 'Combines two') });
  const { code, stderr } = await cli(['evals.json', '--baseline', 'base.json', '--report', 'run.md'], { cwd, env });
  assert.equal(code, 1);

  const comment = read(cwd, 'run.md');
  const unfolded = comment.split('<details>')[0];
  assert.ok(stderr.split('\n').length <= 140, stderr);
  assert.ok(unfolded.trimEnd().split('\n').length <= 30, unfolded);
  for (const text of [stderr.slice(stderr.indexOf('\nBaseline')), unfolded]) {
    assert.match(text, /regressed[^]*add: description changed[^]*29 more in the same way[^]*got another result/);
    assert.ok(evals.every((each) => text.replace(/\s+/g, ' ').includes(each.name)));
  }
  assert.doesNotMatch(unfolded, /p [<=]|Tokens|Cost/);
  assert.ok(stderr.indexOf('description changed') < stderr.search(/p [<=]|[Tt]okens/));
  assert.match(stderr, /These figures leave out 1 direct call/);
});

test('failures at one tool with other errors are not told as one', async () => {
  const evals = Array.from({ length: 6 }, (_, a) => ({ name: `e${a}`, call: { tool: 'add', args: { a, b: 1 } } }));
  const cwd = project({ 'evals.json': { server: 'server.mjs', isolation: 'shared', evals }, 'server.mjs': read(shop) });
  await cli(['evals.json', '--report', 'base.json'], { cwd });
  const failing = "({ ...text(a === 5 ? 'database corrupt' : `unknown item ${a}`), isError: true })";
  write(cwd, { 'server.mjs': read(shop).replace('text(a + b)', failing) });
  const { stderr } = await cli(['evals.json', '--baseline', 'base.json'], { cwd });
  for (const section of stderr.split('\nBaseline')) assert.match(section, /unknown item 0[^]*database corrupt/);
  assert.doesNotMatch(stderr.slice(stderr.indexOf('\nBaseline')), /unknown item 3/);
});

test('evals that fail one check on different arguments each show their own', async () => {
  for (const length of [4, 12]) {
    const evals = Array.from({ length }, (_, at) => ({
      name: `e${at}`,
      prompt: calls(['add', { a: 700 + at, b: 1 }]),
      expected_tools: [{ name: 'add', args: { a: 900 + at } }],
    }));
    const { stderr, dir } = await runSuite(
      { judge: false, isolation: 'shared', evals },
      { args: ['--report', 'run.md'] },
    );
    for (const text of [stderr, read(dir, 'run.md')]) {
      for (const at of evals.keys()) assert.match(text, new RegExp(`${900 + at}[^]*${700 + at}`));
    }
  }
});

test('evals whose scripted agent changed its arguments in different ways are not told as one', async () => {
  const evals = ['1', '2'].map((a) => ({
    name: `e${a}`,
    prompt: calls(['add', { a: +a, b: 0 }]),
    output: { equals: a },
  }));
  const cwd = project({ 'evals.json': { server: shop, judge: false, evals } });
  await cli(['evals.json', '--report', 'base.json'], { cwd, env: (await startProvider()).env });
  const agent = ({ prompt, step }) =>
    step === 0 ? { calls: [{ name: 'add', args: { a: prompt.includes('"a":1') ? 71 : 72, b: 0 } }] } : undefined;
  const { stderr } = await cli(['evals.json', '--baseline', 'base.json'], {
    cwd,
    env: (await startProvider({ agent })).env,
  });
  assert.match(stderr.slice(stderr.indexOf('\nBaseline')), /"a":71[^]*"a":72/);
});
