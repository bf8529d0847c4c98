// What surrounds an eval: setup and cleanup steps, saved values, its workspace and its server.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { ledger, shop } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { refuse } from '../support/models.mjs';
import { onUnix } from '../support/requirements.mjs';
import { calls, runSuite, statuses } from '../support/suites.mjs';

test('saved values reach prompts, arguments, checks and commands, where they stay text', onUnix, async () => {
  const tricky = `it's "$(touch pwned)"; * {{trial}}`;
  const { code, stderr, dir, requests } = await runSuite({
    evals: [
      {
        name: 'saves',
        setup: [
          { tool: 'echo', args: { text: JSON.stringify({ id: 7, note: tricky }) }, save: 'order' },
          { run: 'echo 4', save: 'four' },
          { tool: 'add', args: { a: '{{order.id}}', b: '{{four}}' }, output: { equals: '11' } },
        ],
        prompt: 'Leave $(date), #{n}, ${HOME} and {{other}} alone.\ncall add {"a": {{order.id}}, "b": 1}',
        expected_tools: [{ name: 'add', args: { a: '{{order.id}}' } }],
        verify: [{ run: 'printf %s {{order.note}}', output: { equals: '{{order.note}}' } }],
      },
    ],
  });
  assert.equal(code, 0, stderr);
  assert.equal(requests[0].prompt, 'Leave $(date), #{n}, ${HOME} and {{other}} alone.\ncall add {"a": 7, "b": 1}');
  assert.ok(!existsSync(join(dir, 'pwned')));
});

test('cleanup runs after a failed setup, a crash and a provider error', async () => {
  const cleanup = (mark) => [{ tool: 'echo', args: { text: 'x' } }, { run: `printf ${mark} >> cleaned` }];
  const { report, evals, dir, code } = await runSuite(
    {
      evals: [
        {
          name: 'setup',
          setup: [{ tool: 'fail', save: 'it' }],
          prompt: 'Hi',
          cleanup: [{ run: 'printf {{it}} >> cleaned' }, ...cleanup('a')],
        },
        { name: 'crash', prompt: calls(['crash']), cleanup: cleanup('b') },
        { name: 'provider', prompt: 'refuse', cleanup: cleanup('c') },
      ],
    },
    { agent: ({ prompt }) => (prompt === 'refuse' ? refuse(400, { message: 'No.' }) : undefined) },
  );
  assert.deepEqual(statuses(report), { setup: 'errored', crash: 'failed', provider: 'errored' });
  assert.equal(code, 3);
  assert.equal(read(dir, 'cleaned'), 'abc');
  assert.deepEqual(evals.setup.trials[0].notes, ['cleanup 1: {{it}} was never saved.']);
  assert.equal(evals.crash.trials[0].notes, undefined);
});

test('each trial has its own workspace, even when the server is declared shared', onUnix, async () => {
  const { code, stderr, dir, evals } = await runSuite(
    {
      server: { path: ledger, args: ['{{workspace}}/marks'] },
      workspace: 'fixture',
      concurrency: 3,
      isolation: 'shared',
      evals: [
        {
          name: 'own files',
          trials: 3,
          setup: [{ run: 'printf b >> {{workspace}}/marks' }],
          prompt: calls(['append', { mark: 'c' }]),
          output: { equals: 'disk=abc memory=c' },
          verify: [{ run: 'echo {{workspace}}' }],
        },
      ],
    },
    { files: { 'fixture/marks': 'a' } },
  );
  assert.equal(code, 0, stderr);
  const copies = evals['own files'].trials.map((trial) => trial.transcripts[0].entries.at(-1).call.result.text);
  assert.equal(new Set(copies).size, 3);
  assert.deepEqual(copies.filter(existsSync), []);
  assert.equal(read(dir, 'fixture/marks'), 'a');
});

test("an eval's own server acts as another tenant, and outlasts a server argument", async () => {
  const asks = (tenant) => ({ call: { tool: 'env', args: { name: 'TENANT' } }, output: { equals: tenant } });
  const { code, stderr } = await runSuite(
    {
      server: { path: shop, env: { TENANT: 'replaced' } },
      evals: [
        { name: 'argument', ...asks('unset') },
        { name: 'other', server: { path: shop, env: { TENANT: 'b' } }, ...asks('b') },
      ],
    },
    { args: [shop] },
  );
  assert.equal(code, 0, stderr);
  assert.match(stderr, /replaces the suite's `server`/);
});
