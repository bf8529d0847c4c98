import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { KEYS } from './support/provider.mjs';
import { calls, runSuite, statuses } from './support/suites.mjs';

const hidden = { SHOP_TOKEN: 'tok"en\\with-quotes-1', dbPassword: 'correct-horse-battery', DB_URL: 'pg://u:p@db' };
const kept = { MAX_TOKENS: '5000', KEYBOARD: 'not-a-secret-at-all', SSH_KEY: '/home/someone/.ssh/id', SHORT_KEY: 'abc123' };

test('secrets reach no model, output, report or recording, and checks still see them', async () => {
  const secrets = { ...hidden, OPENAI_API_KEY: KEYS.OPENAI_API_KEY };
  const reads = (name) => ({ name, prompt: calls(['env', { name }]) });
  const evals = [
    ...Object.entries({ ...secrets, ...kept }).map(([name, value]) => ({ ...reads(name), tool_output: { equals: value } })),
    { ...reads('dbPassword'), name: 'leak check', tool_output: { not_contains: 'horse' } },
    { name: 'in a prompt', prompt: `Log in with ${hidden.dbPassword}`, expected_tools: [] },
    { name: 'at a cut', call: { tool: 'echo', args: { text: `${'x'.repeat(385)} ${hidden.dbPassword}` } }, output: { equals: 'no' } },
  ];
  const args = ['--cache', ...['html', 'md', 'xml'].flatMap((ending) => ['--report', `out.${ending}`])];
  const result = await runSuite({ redact: ['DB_URL'], concurrency: 4, isolation: 'shared', evals }, { args, env: { ...hidden, ...kept } });

  const failed = Object.entries(statuses(result.report)).filter(([, status]) => status !== 'passed');
  assert.deepEqual(failed, [['leak check', 'failed'], ['at a cut', 'failed']]);
  const files = readdirSync(result.dir, { recursive: true }).filter((path) => /\.(json|html|md|xml)$/.test(path) && !path.endsWith('evals.json'));
  assert.equal(files.length, 4 + evals.length - 1);
  const sent = result.requests.map((request) => JSON.stringify(request.body)).join('\n');
  const everything = [sent, result.stdout, result.stderr, ...files.map((path) => readFileSync(join(result.dir, path), 'utf8'))].join('\n');
  for (const part of ['with-quotes', 'correct-', 'pg://', KEYS.OPENAI_API_KEY]) assert.ok(!everything.includes(part), part);
  for (const value of [...Object.values(kept), '[redacted]']) assert.ok(sent.includes(value), value);
});

test('a secret that equals a word of the report leaves its structure whole, and the other secrets hidden', async () => {
  const evals = [{ name: 'reads', prompt: calls(['env', { name: 'dbPassword' }]), output: { equals: 'no' } }];
  const env = { ...hidden, WORD: 'fail', FIELD: 'text' };
  const { report } = await runSuite({ redact: ['WORD', 'FIELD'], evals }, { env });
  assert.deepEqual([statuses(report), report.evals[0].trials[0].transcripts[0].entries[2].result.text], [{ reads: 'failed' }, '[redacted]']);
});
