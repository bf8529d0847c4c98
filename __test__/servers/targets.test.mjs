// The ways to name a server, and what each kind inherits.

import assert from 'node:assert/strict';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, project, shop } from '../support/cli.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, raw, runOn } from '../support/servers.mjs';

const REPORTER = raw(
  `serve({ facts: () => text(JSON.stringify({ args: process.argv.slice(2), cwd: process.cwd(), key: 'OPENAI_API_KEY' in process.env, mode: process.env.MODE })) })`,
);
const env = { OPENAI_API_KEY: 'sk-scripted-openai-key', WANTED: 'fast' };
const factsFrom = (name, server) => ({ ...call('facts'), name, server });
const factsOf = (outcome, name) => JSON.parse(outcome.of(name).result.text);

test('files, packages, commands and mcp.json entries start, and only files and packages get model keys', async () => {
  const evals = [
    factsFrom('file', 'reporter.mjs'),
    factsFrom('no extension', { path: 'reporter', args: ['a b'] }),
    factsFrom('bin', 'by-bin'),
    factsFrom('main', 'by-main'),
    factsFrom('command', {
      command: 'node',
      args: ['../reporter.mjs', '${WANTED}'],
      cwd: 'by-bin',
      env: { MODE: '${WANTED}' },
    }),
    factsFrom('named key', { command: 'node', args: ['reporter.mjs'], env: { OPENAI_API_KEY: '${OPENAI_API_KEY}' } }),
    factsFrom('configured', 'mcp.json#shop'),
  ];
  const files = {
    'reporter.mjs': REPORTER,
    'by-bin/package.json': { main: 'missing.js', bin: { seed: 'missing.js', 'shop-mcp': '../reporter.mjs' } },
    'by-main/package.json': { main: '../reporter.mjs' },
    'mcp.json': `{ "mcpServers": { "other": { "command": "missing" }, // as editors allow
      "shop": { "command": "node", "args": ["\${workspaceFolder}/reporter.mjs", 3], "env": { "MODE": 1 }, } } }`,
  };
  const outcome = await runOn({ server: shop, evals, files, env });
  assertExit(outcome, 0);
  const cwd = outcome.dir;
  assert.deepEqual(Object.fromEntries(evals.map(({ name }) => [name, factsOf(outcome, name)])), {
    file: { args: [], cwd, key: true },
    'no extension': { args: ['a b'], cwd, key: true },
    bin: { args: [], cwd, key: true },
    main: { args: [], cwd, key: true },
    command: { args: ['fast'], cwd: join(cwd, 'by-bin'), key: false, mode: 'fast' },
    'named key': { args: [], cwd, key: true },
    configured: { args: ['3'], cwd, key: false, mode: '1' },
  });
});

test('a TypeScript server runs as the entry point, with its arguments after --', async () => {
  const source = raw(`import { fileURLToPath } from 'node:url';
    enum Greeting { Hello = 'hello' }
    if (process.argv[1] === fileURLToPath(import.meta.url)) serve({ greet: () => text(Greeting.Hello + ' ' + process.argv[2]) });`);
  const files = { 'package.json': { type: 'module' }, 'src/index.ts': source };
  const evals = [call('greet', {}, { output: { equals: 'hello you' } })];
  assertExit(await runOn({ evals, files, args: ['src/index.ts', '--', 'you'] }), 0);
});

test("a command is found in the project's node_modules/.bin", onUnix, async () => {
  const cwd = project({
    'reporter.mjs': REPORTER,
    'node_modules/.bin/shop-mcp': '#!/bin/sh\nexec node reporter.mjs\n',
    'evals.json': { evals: [call('facts')] },
  });
  chmodSync(join(cwd, 'node_modules/.bin/shop-mcp'), 0o755);
  assertExit(await cli(['evals.json', '--', 'shop-mcp'], { cwd }), 0);
});

test('a launcher may leave once it has started the real server', async () => {
  const source = `spawn(process.execPath, ['reporter.mjs'], { stdio: 'inherit' }).unref()`;
  assertExit(await runOn({ source, files: { 'reporter.mjs': REPORTER }, evals: [call('facts')] }), 0);
});

test("a module that starts no server is told so, with the package's entry point", async () => {
  const files = { 'package.json': { bin: './dist/cli.js' }, 'src/tools.ts': 'export const tools: string[] = [];' };
  const outcome = await runOn({ server: 'src/tools.ts', files, evals: [call('a')] });
  assertExit(outcome, 3);
  assert.match(
    outcome.of('a').fault.message,
    /src\/tools.ts exited with code 0 .* starts no MCP server on stdio\. Try dist\/cli.js,/,
  );
});

test('a server that cannot be found, or is set up wrongly, gets one plain message', async () => {
  const files = {
    'notes.txt': 'hello',
    'empty/.keep': '',
    'unbuilt/package.json': { bin: 'dist/index.js' },
    'mcp.json': { mcpServers: { a: { command: 'node' }, b: { args: [] } } },
    'broken.json': '{\n"mcpServers": ',
  };
  for (const [server, message] of [
    ['missing.ts', /missing.ts does not exist/],
    ['node server.js', /A command goes after --/],
    ['notes.txt', /not a JavaScript, TypeScript, Python or executable file/],
    ['empty', /has no package.json/],
    ['unbuilt', /dist\/index.js, which does not exist\. Build the package/],
    ['mcp.json#c', /has no server named c\. .* a, b\./],
    ['mcp.json', /has several servers/],
    ['mcp.json#b', /needs either a `command` or a `url`/],
    ['broken.json#a', /not valid JSON.*line 2/],
    ['ws://127.0.0.1:2', /not a valid http/],
    [{ command: 'no-such-program' }, /`no-such-program` was not found/],
    [{ command: 'node', args: ['${NOT_SET}'] }, /NOT_SET is not set/],
    [{ command: 'node', cwd: 'nowhere' }, /is not a folder/],
    [{ command: 'node', protocol: '2020-01-01' }, /2020-01-01 is not known/],
    [{ command: 'node', headers: { a: 'b' } }, /`headers`/],
  ]) {
    const outcome = await runOn({ server, files, evals: [call('a')] });
    assertExit(outcome, 2);
    assert.match(outcome.stderr.replaceAll(/\s+/g, ' '), message);
  }
});

test('a #! line for another runtime is followed, and named where that is not installed', onUnix, async () => {
  const cwd = project({
    'server.ts': `#!/usr/bin/env -S /home/author/bin/bun run --silent\n${REPORTER}`,
    'node_modules/.bin/bun': '#!/bin/sh\nMODE="$*" exec node reporter.mjs\n',
    'reporter.mjs': REPORTER,
    'evals.json': { evals: [call('facts', {}, { output: { matches: '"mode":"run --silent /.*/server.ts --fast"' } })] },
  });
  chmodSync(join(cwd, 'node_modules/.bin/bun'), 0o755);
  assertExit(await cli(['evals.json', 'server.ts', '--', '--fast'], { cwd }), 0);

  const files = { 'plain.mjs': `#!/usr/bin/env bun\n${REPORTER}`, 'own.mjs': '#!/usr/bin/env bun\nBun.serve({});' };
  const evals = [factsFrom('plain', 'plain.mjs'), factsFrom('own', 'own.mjs')];
  const { of } = await runOn({ evals, files, env: { PATH: cwd } });
  assert.equal(of('plain').status, 'passed');
  assert.match(of('own').fault.message, /names bun, which was not found[^]*Bun is not defined/);
});
