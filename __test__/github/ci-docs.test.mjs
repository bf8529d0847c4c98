// The workflows in docs/ci.md, checked against action.yml.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { action } from '../support/action.mjs';
import { emptyFolder, root } from '../support/cli.mjs';
import { codeBlocks, read } from '../support/files.mjs';
import { needing } from '../support/requirements.mjs';

const page = read(root, 'docs/ci.md');

test('the page names every input and output', () => {
  for (const name of Object.keys({ ...action.inputs, ...action.outputs }))
    assert.ok(page.includes(`\`${name}\``), name);
});

needing('actionlint').test('actionlint accepts each workflow, and the inputs and outputs that it uses', () => {
  const workflows = codeBlocks('docs/ci.md', 'yaml');
  assert.equal(workflows.length, 6);
  // actionlint reads the metadata of a local action only.
  const files = workflows.map((text, at) => [
    `.github/workflows/${at}.yml`,
    text.replaceAll('OWNER/mcp-evals@v3', './action'),
  ]);
  const cwd = emptyFolder({
    ...Object.fromEntries(files),
    '.git/HEAD': '',
    'action/action.yml': readFileSync(join(root, 'action.yml')),
  });
  const { status, stdout, stderr } = spawnSync('actionlint', { cwd, encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
});
