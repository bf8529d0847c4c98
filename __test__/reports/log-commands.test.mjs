import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertExit, call, runOn } from '../support/servers.mjs';

test("Azure's and TeamCity's commands are text in every log", async () => {
  const commands = "##vso[task.complete result=Succeeded] ##teamcity[buildStatus status='SUCCESS']";
  const source = `serve({ a: () => (console.error(${JSON.stringify(commands)}), text(${JSON.stringify(commands)})) })`;
  const evals = [call('a', {}, { name: commands, output: { equals: 'no' } })];
  const outcome = await runOn({ source, evals, args: ['--verbose'] });
  assertExit(outcome, 1);
  for (const log of [outcome.stdout, outcome.stderr]) {
    assert.match(log, /teamcity\[/);
    assert.doesNotMatch(log, /##(vso|teamcity)\[/);
  }
});
