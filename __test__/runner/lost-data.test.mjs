// A run never destroys a user's file, and finds out before any cost that it cannot save its own.

import assert from 'node:assert/strict';
import { chmodSync, existsSync, lstatSync, mkdirSync, readdirSync, statSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, emptyFolder, project, root, shop, write } from '../support/cli.mjs';
import { copyStored, read, readJson } from '../support/files.mjs';
import { startProvider } from '../support/provider.mjs';
import { reportArgs } from '../support/reports.mjs';
import { onLinux, onUnix } from '../support/requirements.mjs';
import { assertExit, raw } from '../support/servers.mjs';

const adds = { server: shop, evals: [{ name: 'adds', call: { tool: 'add', args: { a: 1, b: 2 } } }] };
const asks = { server: shop, evals: [{ name: 'asks', prompt: 'call add {"a":1,"b":2}', expected_tools: ['add'] }] };

describe('a report', () => {
  const others = {
    'mcp.json': JSON.stringify({ mcpServers: { shop: { command: 'node', args: [shop] } } }),
    'package.json': '{ "version": 1, "generator": "mine" }',
    'README.md': '# Shop\n\n## ✅ MCP evals: 2 passed\n',
    'pom.xml': '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="jest"></testsuites>\n',
    'index.html': '<!doctype html>\n<title>mcp-evals</title>\n',
  };
  for (const [name, content] of Object.entries(others)) {
    test(`does not replace ${name}`, async () => {
      const cwd = project({ ...others, 'evals.json': { ...adds, server: 'mcp.json' } });
      for (const command of [
        ['evals.json'],
        ['check', shop],
        ['report', join(root, '__test__/stored/report-1.json')],
      ]) {
        const outcome = await cli([...command, '--report', name], { cwd });
        assertExit(outcome, 2);
        assert.match(outcome.stderr, /would replace a file that is not an mcp-evals report/);
        assert.equal(read(cwd, name), content);
      }
    });
  }

  test('replaces an empty file and a report of each format and command, and keeps its mode', onUnix, async () => {
    const names = ['out.json', 'out.xml', 'out.md', 'out.html'];
    const cwd = project({ 'evals.json': adds, ...Object.fromEntries(names.map((name) => [name, ''])) });
    for (const name of names) chmodSync(join(cwd, name), 0o600);
    for (const command of [['evals.json'], ['check', shop], ['evals.json']]) {
      assertExit(await cli([...command, ...reportArgs(names)], { cwd }), 0);
    }
    for (const name of names) {
      assert.match(read(cwd, name), /adds/, name);
      assert.equal(statSync(join(cwd, name)).mode & 0o777, 0o600, name);
    }
  });

  test('replaces the reports of an earlier release, also with their keys sorted', async () => {
    const cwd = copyStored(project({ 'evals.json': adds }), 'reports-1');
    const fields = Object.entries(readJson(cwd, 'old.json'));
    write(cwd, { 'sorted.json': Object.fromEntries(fields.toSorted(([a], [b]) => a.localeCompare(b))) });
    assertExit(
      await cli(['evals.json', ...reportArgs(['old.json', 'old.xml', 'old.md', 'old.html', 'sorted.json'])], { cwd }),
      0,
    );
  });

  test('is written through a symbolic link, but not onto what is no report', onUnix, async () => {
    const cwd = project({ 'evals.json': adds, 'runs/old.md': '', 'notes.txt': 'mine' });
    const links = { 'old.md': 'runs/old.md', 'new.md': 'runs/new.md', 'notes.md': 'notes.txt', 'loop.md': 'loop.md' };
    for (const [name, destination] of Object.entries(links)) symlinkSync(destination, join(cwd, name));
    assertExit(await cli(['evals.json', ...reportArgs(['old.md', 'new.md'])], { cwd }), 0);
    for (const name of ['notes.md', 'loop.md']) assertExit(await cli(['evals.json', '--report', name], { cwd }), 2);
    for (const name of Object.keys(links)) assert.ok(lstatSync(join(cwd, name)).isSymbolicLink(), name);
    for (const name of ['old.md', 'new.md']) assert.match(read(cwd, 'runs', name), /1 passed/);
    assert.equal(read(cwd, 'notes.txt'), 'mine');
  });

  test('that is never written leaves no folder behind', async () => {
    const cwd = project();
    assertExit(await cli(['missing.yaml', '--report', 'deep/down/out.json'], { cwd }), 2);
    assert.deepEqual(readdirSync(cwd), []);
  });
});

const isRoot = process.getuid?.() === 0;

const withReadOnlyFolder = isRoot ? onLinux : onUnix;

describe('a read-only folder is found before any model call', withReadOnlyFolder, () => {
  // Modes do not bind root, but not even root can make a file in /proc.
  const readOnly = isRoot ? '/proc' : emptyFolder();
  if (!isRoot) chmodSync(readOnly, 0o555);

  for (const { what, args, message } of [
    {
      what: 'for a report',
      args: ['evals.json', '--report', 'locked/runs/out.json'],
      message: /out\.json cannot be written: .* Make its folder writable/,
    },
    {
      what: 'for recordings',
      args: ['evals.json', '--cache'],
      message: /--cache cannot write recordings to .* use --replay/,
    },
    { what: 'for init', args: ['init', shop], message: /Cannot write evals\.yaml: .* Run init in a writable folder/ },
  ]) {
    test(what, async () => {
      const provider = await startProvider();
      const dir = project({ 'evals.json': asks });
      for (const name of ['locked', '__recordings__']) symlinkSync(readOnly, join(dir, name));
      const outcome = await cli(args, { cwd: args[0] === 'init' ? readOnly : dir, env: provider.env });
      assertExit(outcome, 2);
      assert.match(outcome.stderr, message);
      assert.equal(provider.requests.length, 0);
    });
  }
});

describe("a workspace's symbolic links", onUnix, () => {
  const server = raw(`
    const at = (path) => process.argv[2] + '/' + path;
    serve({
      append: ({ path }) => (fs.appendFileSync(at(path), '+'), text(fs.readFileSync(at(path), 'utf8'))),
      where: ({ path }) => text(fs.realpathSync(at(path))),
    });`);
  const suite = (evals) => ({ server: { path: 'server.mjs', args: ['{{workspace}}'] }, workspace: 'fixture', evals });
  const appends = (path, equals) => ({
    name: path,
    trials: 2,
    call: { tool: 'append', args: { path } },
    output: { equals },
  });

  function withLinks(links, evals) {
    const cwd = project({
      'server.mjs': server,
      'evals.json': suite(evals),
      'fixture/own': 'own',
      'data/db': 'db',
      'far/file': 'far',
    });
    for (const [name, destination] of Object.entries(links)) symlinkSync(destination, join(cwd, name));
    return cwd;
  }

  test('lead to copies, so that no trial changes an original', async () => {
    const links = {
      'fixture/file': '../data/db',
      'fixture/folder': '../data',
      'fixture/up': '..',
      'fixture/loop': 'loop',
      'fixture/dangling': '../data/new',
      'data/onward': '../far/file',
      'data/back': '../fixture/own',
      'data/itself': '.',
    };
    const cwd = withLinks(links, [
      appends('file', 'db+'),
      appends('folder/itself/db', 'db+'),
      appends('folder/onward', 'far+'),
      appends('folder/back', 'own+'),
      appends('up/fixture/own', 'own+'),
      appends('dangling', '+'),
      appends('absolute', '+'),
    ]);
    symlinkSync(join(cwd, 'fixture/later'), join(cwd, 'fixture/absolute'));
    const temporary = emptyFolder();
    assertExit(await cli(['evals.json'], { cwd, env: { TMPDIR: temporary } }), 0);
    for (const [path, content] of Object.entries({ 'data/db': 'db', 'far/file': 'far', 'fixture/own': 'own' })) {
      assert.equal(read(cwd, path), content);
    }
    for (const path of ['data/new', 'fixture/later']) assert.ok(!existsSync(join(cwd, path)), path);
    assert.deepEqual(
      readdirSync(temporary).filter((name) => name.endsWith('-linked')),
      [],
    );
  });

  test('still lead outside the workspace, at a path that replays', async () => {
    const where = {
      name: 'where',
      prompt: 'call where {"path":"file"}',
      tool_output: { not_contains: '{{workspace}}/', contains: '/data/db' },
    };
    const cwd = withLinks({ 'fixture/file': '../data/db' }, [where]);
    const provider = await startProvider();
    assertExit(await cli(['evals.json', '--cache'], { cwd, env: provider.env }), 0);
    assertExit(await cli(['evals.json', '--replay'], { cwd }), 0);
  });

  test("keep a virtual environment's interpreter", async () => {
    const where = {
      name: 'where',
      call: { tool: 'where', args: { path: '.venv/bin/python' } },
      output: { not_contains: '{{workspace}}' },
    };
    const cwd = withLinks({ 'fixture/.venv': '../venv' }, [where, appends('.venv/pyvenv.cfg', 'home+')]);
    write(cwd, { 'venv/pyvenv.cfg': 'home' });
    mkdirSync(join(cwd, 'venv/bin'));
    symlinkSync(join(cwd, 'far/file'), join(cwd, 'venv/bin/python'));
    assertExit(await cli(['evals.json'], { cwd }), 0);
    assert.equal(read(cwd, 'venv/pyvenv.cfg'), 'home');
  });

  test('are refused when they lead to too much', async () => {
    const cwd = withLinks({ 'fixture/node_modules': '../data' }, [appends('own', 'own+')]);
    truncateSync(join(cwd, 'data/db'), 3 * 1024 ** 3);
    const outcome = await cli(['evals.json'], { cwd });
    assertExit(outcome, 3);
    assert.match(
      outcome.stderr.replaceAll(/\s+/g, ' '),
      /node_modules, its links lead to over .* make the link in a `setup` step/,
    );
  });
});
