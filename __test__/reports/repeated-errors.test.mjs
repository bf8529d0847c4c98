// A tool error that several trials got is one finding, also where every eval passed.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { cli, project } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { startProvider } from '../support/provider.mjs';
import { assertExit, official } from '../support/servers.mjs';
import { calls } from '../support/suites.mjs';

const SECRET = 'kq81-unguessable-zz70';
const server = official(`import { z } from 'zod';
  const error = (message) => ({ ...text(message), isError: true });
  server.registerTool('status', { inputSchema: { repo_path: z.string(), short: z.boolean().optional() } }, ({ repo_path }) =>
    repo_path === '/repo' ? text('clean') : error("Path '" + repo_path + "' is outside the repository."));
  server.registerTool('log', { inputSchema: { since: z.string().describe('A date') } }, ({ since }) =>
    since === '2024' ? text('one commit') : error('Bad input'));
  tool('push', () => error('x '.repeat(195) + '${SECRET} was refused'));
  tool('ping', () => text('pong'));`);

const recovers = (path) => ({
  name: `from ${path}`,
  prompt: calls(['status', { repo_path: path }], ['status', { repo_path: '/repo' }]),
  output: { contains: 'clean' },
});
const EIGHT = ['.', 'here', 'my repo', '~/a', '/tmp/1', '/tmp/2', 'repo', '..'].map(recovers);

async function setUp(evals) {
  const suite = { server: 'server.mjs', isolation: 'shared', judge: false, evals };
  const cwd = project({ 'server.mjs': server, 'evals.json': suite });
  const env = { ...(await startProvider()).env, PUSH_TOKEN: SECRET };
  async function run(...args) {
    const ended = await cli(args, { cwd, env });
    assertExit(ended, 0);
    return ended.stderr.replace(/\s+/g, ' ');
  }
  return { cwd, run };
}

test('a default run names the argument, and so do merged shards', async () => {
  const { cwd, run } = await setUp(EIGHT);
  const finding = /8 of 8 evals first got this error from `repo_path`, which nothing describes\. .*recovered in 8/;
  const shown = await run('evals.json');
  assert.match(shown, finding);
  assert.equal(shown.match(/repeated-error/g).length, 1);

  for (const shard of [1, 2]) await run('evals.json', '--shard', `${shard}/2`, '--report', `${shard}.json`);
  assert.match(await run('report', '1.json', '2.json', '--report', 'all.json', '--report', 'all.html'), finding);
  assert.equal(readJson(cwd, 'all.json').analysis.scorecard.repeated_errors.length, 1);
  assert.match(read(cwd, 'all.html'), /Nothing failed\. Consider repeated-error/);
});

test('an error that is expected, stubbed or seen once is no finding', async () => {
  const prompt = calls(['push'], ['ping']);
  const evals = [
    { name: 'any', prompt, tool_output: { is_error: true } },
    { name: 'listed', prompt, expected_tools: [{ name: 'push', is_error: true }] },
    { name: 'stubbed', prompt, stubs: { push: { error: 'Down' } }, expected_tools: ['ping'] },
    { name: 'direct', call: { tool: 'push' }, output: { is_error: true } },
  ].map((each) => ({ ...each, trials: 2 }));
  const { run } = await setUp([...evals, recovers('.')]);
  assert.doesNotMatch(await run('evals.json'), /repeated-error/);
});

test('an argument is found by the retry that mended it, and a secret is redacted before the error is cut', async () => {
  const prompt = calls(['log', { since: 'May' }], ['log', { since: '2024' }], ['push']);
  const { cwd, run } = await setUp([
    ...['a', 'b'].map((name) => ({ name, prompt, output: { contains: 'one commit' } })),
    { name: 'c', prompt: calls(['log', { since: '2024' }]), expected_tools: ['log'] },
  ]);
  const shown = await run('evals.json', '--report', 'run.json');
  assert.match(shown, /2 of 3 evals first got this error from `since`\. /);
  assert.match(shown, /2 of 2 evals first got this error from `push`\. The error/);
  assert.ok(!(shown + read(cwd, 'run.json')).includes(SECRET.slice(0, 6)));
});
