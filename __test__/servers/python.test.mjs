// Servers on the official Python SDK and on FastMCP.

import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';

import { cli, project } from '../support/cli.mjs';
import { ADDS } from '../support/eval-files.mjs';
import { readJson } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { installPython, venv } from '../support/python.mjs';
import { needing } from '../support/requirements.mjs';
import { assertExit, call, raw } from '../support/servers.mjs';
import { statusList } from '../support/suites.mjs';

const SERVER = `from mcp.server.mcpserver import MCPServer

server = MCPServer("sums")

@server.tool()
def add(a: int, b: int) -> int:
    """Adds a and b."""
    return a + b

def main():
    server.run()

if __name__ == "__main__":
    main()
`;

needing('python').test("a Python file, package, command and wrapper all run in the project's .venv", async () => {
  await installPython();
  const adds = (name, server) => ({ ...ADDS, name, server });
  const cwd = project({
    'pyproject.toml': '[project]\nname = "sums"\n\n[project.scripts]\nsums-mcp = "sums.server:main"\n',
    'src/sums/__init__.py': '',
    'src/sums/server.py': SERVER,
    'wrapper.mts': raw(`spawn('python', ['src/sums/server.py'] as string[], { stdio: 'inherit' });`),
    'evals.json': {
      concurrency: 2,
      evals: [
        { name: 'file', server: 'src/sums/server.py', prompt: 'call add {"a":2,"b":3}', output: { equals: '5' } },
        adds('package', '.'),
        adds('command', { command: 'python', args: ['src/sums/server.py'], protocol: '2026-07-28' }),
        adds('wrapper', 'wrapper.mts'),
      ],
    },
  });
  symlinkSync(venv, join(cwd, '.venv'), 'junction');
  const outcome = await withProvider({}, ({ env }) => cli(['evals.json', '--report', 'run.json'], { cwd, env }));
  assertExit(outcome, 0);
  const report = readJson(cwd, 'run.json');
  assert.deepEqual(statusList(report), Array(4).fill('passed'));
  assert.deepEqual(report.findings, []);
});

const OFFLINE = { FASTMCP_CHECK_FOR_UPDATES: 'off', UV_OFFLINE: '1', UV_NO_CACHE: '1' };
const FREE_PORT = 'http://127.0.0.1:{{port}}/mcp';
const ADD_TOOL = '\n@mcp.tool()\ndef add(a: int, b: int) -> int:\n    return total(a, b)\n';
const ON_FASTMCP = 'from fastmcp import FastMCP\nmcp = FastMCP("shop")\n';
const ON_SDK = 'from mcp.server.mcpserver import MCPServer\nmcp = MCPServer("shop")\n';
const RUNS = '\nif __name__ == "__main__":\n    mcp.run()\n';
const TOTAL = 'def total(a, b):\n    return a + b\n';

/** Runs one eval on each of `servers`, which maps names to servers, and gives each eval's first trial by name. */
async function runInVenv(files, servers, evalOf = () => ADDS) {
  await installPython();
  const evals = Object.entries(servers).map(([name, server]) => ({ ...evalOf(name), name, server }));
  const cwd = project({ ...files, 'evals.json': { concurrency: 2, evals } });
  symlinkSync(venv, join(cwd, '.venv'), 'junction');
  const outcome = await cli(['evals.json', '--report', 'run.json'], { cwd, env: OFFLINE });
  const report = readJson(cwd, 'run.json');
  return { ...outcome, report, trials: Object.fromEntries(report.evals.map((one) => [one.name, one.trials[0]])) };
}

needing('python').test("a FastMCP package runs by its file's path, on stdio and on HTTP", async () => {
  const server = `${ON_FASTMCP}from .prices import total\n${ADD_TOOL}`;
  const outcome = await runInVenv(
    {
      'src/shop/__init__.py': '',
      'src/shop/prices.py': TOTAL,
      // It would hide a standard module if its folder came first on the import path.
      'src/shop/logging.py': 'raise ImportError("not the standard one")',
      'src/shop/server.py': server + RUNS,
      'src/shop/no_run.py': server,
      'src/shop/on_http.py': `${server}\nif __name__ == "__main__":
    import sys
    mcp.run(transport="http", port=int(sys.argv[1]))\n`,
    },
    {
      stdio: 'src/shop/server.py',
      'stdio, no run()': 'src/shop/no_run.py',
      'HTTP in place of its stdio': { path: 'src/shop/server.py', url: FREE_PORT },
      'HTTP, no run()': { path: 'src/shop/no_run.py', url: 'http://127.0.0.1:{{port}}/other' },
      'HTTP by its own run()': { path: 'src/shop/on_http.py', args: ['{{port}}'], url: FREE_PORT },
      'HTTP, newest protocol': { path: 'src/shop/server.py', url: FREE_PORT, protocol: '2026-07-28' },
    },
  );
  assertExit(outcome, 0);
  assert.deepEqual(statusList(outcome.report), Array(6).fill('passed'));
  assert.deepEqual(outcome.report.findings, []);
});

needing('python').test('an empty list from a Python tool meets `json: []`, and no other list does', async () => {
  const tool = `\n@mcp.tool()\ndef ids(count: int) -> list[int]:\n    return list(range(count))\n${RUNS}`;
  const outcome = await runInVenv(
    { 'fast.py': ON_FASTMCP + tool, 'sdk.py': ON_SDK + tool },
    { 0: 'fast.py', 1: 'fast.py', '00': 'sdk.py', '01': 'sdk.py' },
    (name) => ({ call: { tool: 'ids', args: { count: Number(name) } }, output: { json: [] } }),
  );
  assert.deepEqual(statusList(outcome.report), ['passed', 'failed', 'passed', 'failed']);
});

needing('python').test('a file on the official SDK runs however it imports its neighbours', async () => {
  const outcome = await runInVenv(
    {
      'src/shop/__init__.py': '',
      'src/shop/prices.py': TOTAL,
      'src/shop/absolute.py': `${ON_SDK}from shop.prices import total\n${ADD_TOOL}${RUNS}`,
      'src/shop/sibling.py': `${ON_SDK}from prices import total\n${ADD_TOOL}${RUNS}`,
      'src/shop/circular.py': `${ON_SDK}import shop.tools\n`,
      'src/shop/tools.py': `from shop.circular import mcp\nfrom shop.prices import total\n${ADD_TOOL}`,
      'src/shop/api/deep.py': `${ON_SDK}from ..prices import total\n${ADD_TOOL}${RUNS}`,
      'app/mcp/__init__.py': '',
      'app/mcp/tools.py': `${ON_SDK}${TOTAL}${ADD_TOOL}`,
      'shop.server.py': `${ON_SDK}${TOTAL}${ADD_TOOL}`.replaceAll(/^(@?)mcp\b/gm, '$1sums'),
      'indirect.py': `${ON_SDK}${TOTAL}${ADD_TOOL}\nstart = mcp.run\nstart()\n`,
    },
    {
      absolute: 'src/shop/absolute.py',
      sibling: 'src/shop/sibling.py',
      'tools that import their server': 'src/shop/circular.py',
      'no __init__.py': 'src/shop/api/deep.py',
      'in a folder named like the SDK': 'app/mcp/tools.py',
      'other names': 'shop.server.py',
      'started on import': 'indirect.py',
      HTTP: { path: 'src/shop/absolute.py', url: 'http://127.0.0.1:{{port}}/other' },
    },
  );
  assertExit(outcome, 0);
  assert.deepEqual(outcome.report.findings, []);
});

needing('python').test("a package folder that is not told its port is pointed to its server's file", async () => {
  const cwd = project({
    'shop/pyproject.toml': '[project.scripts]\nshop = "shop.server:main"',
    'evals.json': { server: { path: 'shop', url: FREE_PORT }, evals: [ADDS] },
  });
  const outcome = await cli(['evals.json'], { cwd });
  assertExit(outcome, 2);
  assert.match(outcome.stderr.replaceAll(/\s+/g, ' '), /Or give the file that holds its FastMCP/);
});

needing('python').test('a #! line for uv is followed', async () => {
  const tool = '\n@mcp.tool()\ndef runner() -> str:\n    import os\n    return os.environ.get("UV", "none")\n';
  const header = '#!/usr/bin/env -S uv run --no-project\n';
  const outcome = await runInVenv(
    { 'runs.py': header + ON_SDK + tool + RUNS, 'no_run.py': header + ON_SDK + tool },
    { runs: 'runs.py', 'no run()': 'no_run.py' },
    () => call('runner', {}, { output: { matches: 'uv(\\.exe)?$' } }),
  );
  assertExit(outcome, 0);
});

needing('python').test('a Python file that gives no server is told why', async () => {
  const outcome = await runInVenv(
    {
      'package.json': { main: 'index.js' },
      'none.py': TOTAL,
      'two.py': ON_SDK.replace('mcp = ', 'one = ') + 'two = MCPServer("other")\n',
      'broken.py': 'import not_installed\n',
    },
    { none: 'none.py', 'none on HTTP': { path: 'none.py', url: FREE_PORT }, two: 'two.py', broken: 'broken.py' },
  );
  assertExit(outcome, 3);
  const { trials } = outcome;
  assert.match(trials.none.fault.message, /starts no MCP server on stdio\. Name the file that runs the server/);
  assert.match(trials['none on HTTP'].fault.message, /has no FastMCP or MCPServer object/);
  assert.match(trials.two.fault.message, /several servers: one, two/);
  assert.match(trials.broken.fault.message, /No module named 'not_installed'/);
});
