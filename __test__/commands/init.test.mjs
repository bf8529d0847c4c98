// mcp-eval init, with a scripted model and with none.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, test } from 'node:test';

import { cli, project, publishedServer, write } from '../support/cli.mjs';
import { readIfPresent, readJson } from '../support/files.mjs';
import { listed, refuse } from '../support/models.mjs';
import { startProvider } from '../support/provider.mjs';
import { statuses } from '../support/suites.mjs';

const readOnly = { readOnlyHint: true };
const task = (name, prompt, ...expected_tools) => ({ name, prompt, expected_tools, expected_result: 'It is done.' });
const drafts = (...evals) => ({ text: `Here they are:\n\`\`\`json\n${JSON.stringify({ evals })}\n\`\`\`` });

/** Runs init, with a model if `drafter` scripts one. `runDraft` runs what it wrote and gives each eval's status. */
async function init(args, { files, drafter, env } = {}) {
  const provider = await startProvider({
    agent: (request) => (request.system.startsWith('You draft') ? drafter(request) : undefined),
  });
  const options = { cwd: project(files), env: { ...(drafter && provider.env), ...env } };
  const result = await cli(['init', ...args], options);

  const runDraft = async (more) => {
    const { stderr } = await cli(['evals.yaml', '--report', 'run.json'], {
      ...options,
      env: { ...options.env, ...more },
    });
    assert.ok(readIfPresent(options.cwd, 'run.json'), stderr);
    return statuses(readJson(options.cwd, 'run.json'));
  };
  return {
    ...result,
    dir: options.cwd,
    yaml: readIfPresent(options.cwd, 'evals.yaml'),
    requests: provider.requests,
    runDraft,
  };
}

describe('published servers', { concurrency: 2 }, () => {
  test('server-everything runs as drafted', async () => {
    const drafter = () =>
      drafts(
        task('sum', 'call get-sum {"a":2,"b":3}', 'get-sum'),
        task('sum', 'call get-sum {"a":1,"b":1}\ncall echo {"message":"2"}', 'get-sum', 'echo'),
        task(
          'slow',
          'call trigger-long-running-operation {"duration":0.1,"steps":1}',
          'trigger-long-running-operation',
        ),
        task('no_tool', 'What is MCP?'),
        task('invented', 'call fly', 'fly'),
        task('logging', 'call toggle-simulated-logging', 'toggle-simulated-logging'),
      );
    const { code, stderr, yaml, dir, requests, runDraft } = await init([publishedServer('everything')], { drafter });
    assert.equal(code, 0, stderr);
    assert.match(stderr, /mcp-eval evals\.yaml/);
    assert.match(requests[0].prompt, /Tool: get-sum \(read-only\)/);
    const link = yaml.match(/^# yaml-language-server: \$schema=(.+)/)[1];
    assert.ok(existsSync(resolve(dir, link)), link);
    assert.match(yaml, /toggle-simulated-logging is not marked read-only.*\n {2}# - name: logging/);
    const drafted = await runDraft();
    assert.deepEqual(Object.keys(drafted).slice(0, 4), ['sum', 'sum_2', 'slow', 'no_tool']);
    assert.ok('get-tiny-image works' in drafted, 'a tool that the model left out gets an outline');
    assert.deepEqual(new Set(Object.values(drafted)), new Set(['passed']));
  });

  const filesystem = ['--', 'node', join(publishedServer('filesystem'), 'dist/index.js'), 'data'];
  const files = { 'data/note.txt': 'hello' };
  const drafter = () =>
    drafts(
      task('folders', 'call list_allowed_directories', 'list_allowed_directories'),
      task('save', 'call write_file {"path":"new.txt","content":"x"}', 'write_file'),
    );

  test('server-filesystem runs as drafted, and writes nothing', async () => {
    const { dir, runDraft } = await init(filesystem, { files, drafter });
    assert.deepEqual(await runDraft(), { folders: 'passed' });
    assert.ok(!existsSync(join(dir, 'data/new.txt')));
  });

  test('--allow-writes turns those evals on, and --model is recorded', async () => {
    const args = ['--allow-writes', '--model', 'anthropic/claude-sonnet-5-5', ...filesystem];
    const { dir, yaml, runDraft } = await init(args, { files, drafter });
    assert.match(yaml, /^model: anthropic\/claude-sonnet-5-5$/m);
    assert.deepEqual(await runDraft(), { folders: 'passed', save: 'passed' });
    assert.ok(existsSync(join(dir, 'data/new.txt')));
  });

  test('with no key, what needs no guess runs, and the rest can be turned on', async () => {
    const { code, stderr, yaml, dir, runDraft } = await init(filesystem, { files });
    assert.equal(code, 0, stderr);
    assert.match(stderr, /OPENAI_API_KEY/);
    assert.deepEqual(await runDraft(), { 'list_allowed_directories works': 'passed' });
    const turnedOn = yaml.replace(/# (- name: read_text_file works\n {2})# (.*)""/, '$1$2note.txt');
    write(dir, { 'evals.yaml': turnedOn });
    assert.equal((await runDraft())['read_text_file works'], 'passed');
  });
});

describe('care', { concurrency: 2 }, () => {
  const files = { 'tools.json': [{ name: 'ping', annotations: readOnly }] };

  test('a file is never overwritten', async () => {
    const { code, stderr, yaml, requests } = await init([listed], {
      files: { ...files, 'evals.yaml': 'mine' },
      drafter: drafts,
    });
    assert.equal(code, 2);
    assert.equal(yaml, 'mine');
    assert.equal(requests.length, 0);
    assert.match(stderr, /evals\.yaml already exists/);
  });

  test('no secret is written, or sent to the model', async () => {
    const [known, typed] = ['known-secret-value', 'typed-secret-value'];
    const tools = [
      { name: 'ping', description: `Uses ${known} and ${typed}.`, annotations: readOnly },
      { name: 'pong', description: known },
    ];
    const options = {
      files: { 'tools.json': tools },
      env: { SHOP_TOKEN: known },
      drafter: () => drafts(task('ping', 'call ping', 'ping')),
    };
    const { stderr, yaml, requests, runDraft } = await init(['--', 'node', listed, known, '--api-key', typed], options);
    assert.doesNotMatch(yaml + stderr + JSON.stringify(requests), /secret-value/);
    assert.match(stderr, /MCP_SERVER_SECRET/);
    assert.deepEqual(await runDraft({ MCP_SERVER_SECRET: typed }), { ping: 'passed' });
  });

  test('a short password, a token in a path and a bare token are not written either', async () => {
    const secrets = ['hunter', 'a8f3k2m9x7q1b5', 'c4d7e2f9a1b8c3d6e5f0a9b2'];
    const given = [
      '--password',
      secrets[0],
      `https://shop.example/s/${secrets[1]}/mcp`,
      secrets[2],
      'postgres://app:pw@db/shop',
    ];
    const env = { DATABASE_URL: given.at(-1) };
    const { yaml, stderr } = await init(['--', 'node', listed, ...given], { files, env });
    for (const secret of [...secrets, ':pw@']) assert.ok(!(yaml + stderr).includes(secret), secret);
    assert.match(stderr, /Set MCP_SERVER_SECRET and MCP_SERVER_SECRET_2 and MCP_SERVER_SECRET_3 in/);
    assert.match(yaml, /\$\{DATABASE_URL\}/);
  });

  test("a server's text cannot leave its comment", async () => {
    const planted = 'x\n  - name: planted\r\u2028\u0000\u001b[2J';
    const tools = [{ name: 'ping', description: planted, annotations: readOnly }, { name: planted }];
    const { runDraft } = await init([listed], { files: { 'tools.json': tools } });
    assert.deepEqual(await runDraft(), { 'ping works': 'passed' });
  });

  test('many tools are drafted in batches', async () => {
    const tools = Array.from({ length: 45 }, (_, at) => ({ name: `tool_${at}`, annotations: readOnly }));
    const drafter = ({ prompt }) =>
      drafts(...[...prompt.matchAll(/^Tool: (\S+)/gm)].map(([, name]) => task(name, 'Do it.', name)));
    const { yaml, requests } = await init([listed], { files: { 'tools.json': tools }, drafter });
    assert.equal(requests.length, 3);
    assert.equal(yaml.match(/^ {2}- name: tool_\d+$/gm).length, 45);
  });

  test('a model with no usable task is asked twice, and the outline is written', async () => {
    const { code, stderr, requests, runDraft } = await init([listed], { files, drafter: () => ({ text: 'No.' }) });
    assert.equal(code, 0);
    assert.equal(requests.length, 2);
    assert.match(stderr, /no usable task/);
    assert.deepEqual(await runDraft(), { 'ping works': 'passed' });
  });

  for (const { what, args, options, exitCode, message } of [
    {
      what: 'a wrong key',
      args: [listed],
      options: { files, drafter: () => refuse(401, {}) },
      exitCode: 3,
      message: /refused the key/,
    },
    {
      what: '--model with no key',
      args: [listed, '--model', 'groq/any'],
      options: { files },
      exitCode: 2,
      message: /GROQ_API_KEY/,
    },
    {
      what: 'a server that does not start',
      args: ['dead.mjs'],
      options: { files: { 'dead.mjs': 'console.error("no config"); process.exit(4)' } },
      exitCode: 3,
      message: /no config/,
    },
    {
      what: 'a server with no tools',
      args: [listed],
      options: { files: { 'tools.json': [] } },
      exitCode: 3,
      message: /no tools/,
    },
  ]) {
    test(`${what} leaves no file`, async () => {
      const { code, stderr, yaml } = await init(args, options);
      assert.match(stderr, message);
      assert.equal(code, exitCode);
      assert.equal(yaml, undefined);
    });
  }
});
