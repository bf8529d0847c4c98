// Servers on the official Python SDK. The first run installs it under target/.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';

import { cli, project, root, serverFile } from './support/cli.mjs';
import { ADDS } from './support/eval-files.mjs';
import { readJson } from './support/files.mjs';
import { withProvider } from './support/provider.mjs';
import { isWindows, needing } from './support/requirements.mjs';
import { assertExit, raw } from './support/servers.mjs';
import { statusList } from './support/suites.mjs';

const venv = join(root, 'target/python');
const requirements = serverFile('requirements.txt');

function install() {
  const installed = join(venv, 'requirements.txt');
  if (existsSync(installed) && readFileSync(installed).equals(readFileSync(requirements))) return;
  execFileSync('python3', ['-m', 'venv', '--clear', venv]);
  execFileSync(join(venv, isWindows ? 'Scripts' : 'bin', 'python'), ['-m', 'pip', 'install', '-qr', requirements]);
  copyFileSync(requirements, installed);
}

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
  install();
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
