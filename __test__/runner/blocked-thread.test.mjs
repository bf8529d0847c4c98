// A check that never returns blocks Node's thread, and with it Node's signal handlers.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { project, start } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, isRunning, official } from '../support/servers.mjs';
import { until } from '../support/util.mjs';

const files = {
  'server.mjs': official(`tool('a', () => text('a'));
    process.stdin.on('end', () => fs.writeFileSync('saved', ''));`),
  'evals.mjs': `import { writeFileSync } from 'node:fs';
    const check = () => (writeFileSync('blocked', String(process.pid)), /^(\\w+\\s?)+$/.test('a'.repeat(80) + '!'));
    export default { server: 'server.mjs', evals: [{ name: 'a', call: { tool: 'a' }, check }] };`,
};

for (const [second, ...args] of [['SIGINT'], ['SIGTERM'], ['SIGINT', '--watch']]) {
  test(`Ctrl-C shuts the server down, and ${second} then ends the command ${args}`, onUnix, async () => {
    const cwd = project(files);
    const running = start(['evals.mjs', ...args], { cwd });
    const pid = await until(() => read(cwd, 'blocked'));
    running.child.kill('SIGINT');
    await until(() => existsSync(join(cwd, 'saved')));
    assert.ok(isRunning(pid));
    running.child.kill(second);
    assertExit(await running, 130);
    await until(() => !isRunning(pid));
  });
}
