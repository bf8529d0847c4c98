// Changed wording is never called harmless, and a comparison says where no eval could tell.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project, serverFile, write } from '../support/cli.mjs';
import { readJson } from '../support/files.mjs';
import { startProvider } from '../support/provider.mjs';
import { assertExit } from '../support/servers.mjs';

const listed = serverFile('listed.mjs');
const tools = (read, remove) => ({
  'tools.json': [
    { name: 'read', description: read },
    { name: 'remove', description: remove },
  ],
});

for (const check of [{ expected_tools: ['read'] }, { output: { contains: 'read' } }]) {
  test(`two swapped descriptions, under ${Object.keys(check)}`, async () => {
    const evals = [
      { name: 'reads', prompt: 'Show the note.', ...check },
      { name: 'direct', call: { tool: 'remove' } },
    ];
    const suite = { server: listed, isolation: 'shared', judge: false, trials: 3, evals };
    const cwd = project({ 'evals.json': suite, ...tools('Shows', 'Deletes') });
    const byDescription = () => readJson(cwd, 'tools.json').find((tool) => tool.description === 'Shows');
    const { env } = await startProvider({
      agent: ({ step }) => (step === 0 ? { calls: [{ name: byDescription().name }] } : undefined),
    });
    const run = (...args) => cli(args, { cwd, env });
    assertExit(await run('evals.json', '--report', 'main.json'), 0);

    write(cwd, tools('Deletes', 'Shows'));
    const swapped = await run('evals.json', '--baseline', 'main.json');
    assertExit(swapped, 1);
    assert.match(swapped.stderr, /read: description changed +Wording changed\n/);
    assert.match(swapped.stderr, /remove: description changed +Wording changed, and no eval covers it\n/);
    assert.doesNotMatch(swapped.stderr, /harmless/);

    const part = await run('evals.json', '--baseline', 'main.json', '--filter', 'direct');
    assert.match(part.stderr, /Wording changed/);
    assert.doesNotMatch(part.stderr, /no eval covers it/);

    const checked = await run('check', listed, '--baseline', 'main.json');
    assertExit(checked, 0);
    assert.match(checked.stderr, / · 2 wording changes\n/);
    assert.doesNotMatch(checked.stderr, /harmless|no eval covers it/);
  });
}
