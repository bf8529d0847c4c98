// Servers on the official Python SDK. The first run installs it under target/; without Python 3.11 these are skipped.

import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, project, root } from './support/cli.mjs';
import { startProvider } from './support/provider.mjs';
import { assertExit, call, raw } from './support/servers.mjs';

const venv = join(root, 'target/python');
const requirements = join(root, '__test__/support/servers/requirements.txt');
const skip = spawnSync('python3', ['-c', 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))']).status !== 0;

function install() {
  const installed = join(venv, 'requirements.txt');
  if (existsSync(installed) && readFileSync(installed).equals(readFileSync(requirements))) return;
  execFileSync('python3', ['-m', 'venv', '--clear', venv]);
  execFileSync(join(venv, process.platform === 'win32' ? 'Scripts' : 'bin', 'python'), [
    '-m',
    'pip',
    'install',
    '-qr',
    requirements,
  ]);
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

test("a Python file, package, command and wrapper all run in the project's .venv", { skip }, async () => {
  install();
  const adds = (name, server) => ({ ...call('add', { a: 2, b: 3 }), name, server, output: { equals: '5' } });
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
  const provider = await startProvider();
  const outcome = await cli(['evals.json', '--report', 'run.json'], { cwd, env: provider.env });
  await provider.close();
  assertExit(outcome, 0);
  const report = JSON.parse(readFileSync(join(cwd, 'run.json'), 'utf8'));
  assert.deepEqual([report.evals.map((one) => one.status), report.findings], [Array(4).fill('passed'), []]);
});
