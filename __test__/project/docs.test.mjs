import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { startScriptedModel } from '../../examples/scripted-model.mjs';
import { cli, node, project, root, write } from '../support/cli.mjs';
import { codeBlocks, read } from '../support/files.mjs';
import { VITEST_RUN } from '../support/vitest.mjs';

const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(join(root, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const stockroom = { 'src/index.ts': read(root, 'examples/server.ts') };

for (const page of pages) {
  for (const [at, suite] of codeBlocks(page, 'yaml')
    .filter((code) => /^evals:/m.test(code))
    .entries()) {
    test(`suite ${at + 1} of ${page} is valid`, async () => {
      const { stderr } = await cli(['evals.yaml', '--filter', 'no such eval'], {
        cwd: project({ 'evals.yaml': suite }),
      });
      assert.match(stderr, /^error: No eval's name contains/);
    });
  }
}

for (const page of ['README.md', 'docs/suites.md']) {
  test(`the first suite of ${page} passes`, async () => {
    const cwd = project({ ...stockroom, 'evals.yaml': codeBlocks(page, 'yaml')[0] });
    const { code, stderr } = await cli(['evals.yaml'], { cwd, env: (await startScriptedModel()).env });
    assert.equal(code, 0, stderr);
  });
}

test('the examples of the API page run', async () => {
  const [inRunner, script, evalFile] = codeBlocks('docs/api.md', 'ts');
  const cwd = project({ ...stockroom, 'a.test.ts': inRunner, 'script.mts': script, 'evals.ts': evalFile });
  const options = { cwd, env: (await startScriptedModel()).env };
  for (const running of [
    node(VITEST_RUN, options),
    node(['--import', 'tsx', 'script.mts'], options),
    cli(['evals.ts'], options),
  ]) {
    const { code, stdout, stderr } = await running;
    assert.equal(code, 0, stdout + stderr);
  }
});

test("the tutorial's commands print what it shows", async () => {
  const page = 'docs/tutorial.md';
  const cwd = project(stockroom);
  const { env: scripted } = await startScriptedModel();
  const [check, init, firstRun, failingRun, trials, audit, comparison, ...others] = codeBlocks(page, 'sh').map(
    (command, at) => ({ command: command.trim(), shown: codeBlocks(page, 'text')[at] }),
  );
  assert.deepEqual(others, []);

  async function follow({ command, shown }, { exit = 0, env = scripted } = {}) {
    const { code, stderr } = await cli(command.replace('npx mcp-eval ', '').split(' '), { cwd, env });
    assert.equal(code, exit, `${command}\n${stderr}`);
    for (const excerpt of shown.split('\n\n')) {
      assert.ok(stderr.includes(excerpt), `${command} did not print\n${excerpt}\nin\n${stderr}`);
    }
  }

  const [suite] = codeBlocks(page, 'yaml');
  const [, sound, bug] = /change `(.+?)` to `(.+?)`/.exec(read(root, page));
  const [, assertion] = /add `(tool_output: .+?)`/.exec(read(root, page));
  const broken = { 'src/index.ts': stockroom['src/index.ts'].replace(sound, bug) };

  await follow(check, { env: {} });
  await follow(init, { env: {} });
  write(cwd, { 'evals.yaml': suite });
  await follow(firstRun);
  write(cwd, broken);
  await follow(failingRun, { exit: 1 });
  write(cwd, stockroom);
  await follow(trials);
  await follow(audit);
  write(cwd, { 'evals.yaml': `${suite}    ${assertion}\n` });
  await follow({ ...audit, shown: '8 of 8 planted faults noticed' });
  await follow(trials);
  write(cwd, broken);
  await follow(comparison, { exit: 1 });
});

test('the demo says that it is scripted, and shows a pass and a failure that come from checks', async () => {
  const { code, stdout, stderr } = await node([join(root, 'examples/demo.mjs')], {
    env: { OPENAI_API_KEY: '', ANTHROPIC_API_KEY: '' },
  });
  assert.equal(code, 0, stderr);
  assert.match(stdout, /SCRIPTED/);
  assert.match(stderr, /✓ 4 passed[^]*✗ 2 failed, 2 passed/);
  assert.match(stderr, /first difference: call 2 \(get_stock\) got another result/);
});

test('every link leads to a file, and to a heading in it', () => {
  const anchors = (path) =>
    [...read(root, path).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...read(root, page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(join(root, target)) && (!anchor || anchors(target).includes(anchor))
        ? []
        : [`${page}: ${link}`];
    }),
  );
  assert.deepEqual(broken, []);
});
