// What newcomers write in a suite, or bring from other tools.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { run, shop } from '../support/cli.mjs';
import { assertExit } from '../support/servers.mjs';

const HANGS = 'evals:\n  - { name: hang, call: { tool: hang } }\n';
const runSuite = (suite, ...args) => run({ files: { 'evals.yaml': suite }, args: ['evals.yaml', shop, ...args] });

async function assertRefused(running, message) {
  const outcome = await running;
  assertExit(outcome, 2);
  assert.match(outcome.stderr.replaceAll(/\s+/g, ' '), message);
}

test('a timeout may have a unit, in a suite and on the command line', async () => {
  for (const [running, limit] of [
    [runSuite(`timeout: 0.3s\n${HANGS}`), '300ms'],
    [runSuite(`timeout: 1 second\n${HANGS}`), '1s'],
    [runSuite(`timeout: 1000.0\n${HANGS}`), '1s'],
    [runSuite(`timeout: 2m\n${HANGS}`, '--timeout', '30ms'), '30ms'],
  ]) {
    const { report } = await running;
    assert.ok(report.evals[0].trials[0].fault.message.includes(`timed out after ${limit}.`), limit);
  }
});

test('a time that looks like seconds, or is no time, is refused with what to write', async () => {
  await assertRefused(runSuite(`timeout: 30.0\n${HANGS}`), /evals.yaml:1: .*looks like seconds\. Write 30s or 30ms/);
  await assertRefused(runSuite(`timeout: 120.0\n${HANGS}`), /Write 120s or 120ms/);
  await assertRefused(runSuite(HANGS, '--timeout', '60'), /Write 60s or 60ms/);
  await assertRefused(runSuite(`server: { path: a.js, shutdown: 2.5 }\n${HANGS}`), /`shutdown`.* Write 2.5s/);
  for (const time of ['soon', '0', '-5', '2d', '.nan', 'true', '99999999999999999999999s']) {
    await assertRefused(runSuite(`timeout: ${time}\n${HANGS}`), /give milliseconds from 1 to 86400000, or a time/);
  }
});

test('a command that is a list is told where its arguments go', async () => {
  await assertRefused(runSuite(`server: { command: [node, a.js] }\n${HANGS}`), /the rest as `args`/);
});

test("another tool's file is named as such", async () => {
  for (const [file, message] of [
    ['providers: [{ id: mcp }]\ntests: [{ vars: { prompt: Hi } }]', /promptfoo's format.*docs\/migrating.md/],
    ['kind: Eval\nconfig: { mcpConfigFile: a.yaml }', /mcpchecker's format.*docs\/migrating.md/],
    ['kind: Task\nsteps: { prompt: { inline: Hi } }', /mcpchecker's format/],
    ['mcpServers: { shop: { command: node } }', /lists servers, and is not a suite/],
  ]) {
    await assertRefused(runSuite(file), message);
  }
});
