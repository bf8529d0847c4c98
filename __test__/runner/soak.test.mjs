import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';

import { project, shop, start } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { refuse } from '../support/models.mjs';
import { startProvider } from '../support/provider.mjs';
import { onLinux } from '../support/requirements.mjs';
import { isRunning } from '../support/servers.mjs';
import { failedChecks } from '../support/suites.mjs';
import { seeded } from '../support/util.mjs';

const EVALS = 2000;
const FAULTS = [
  ...[500, 503, 529, 429].map((status) => ({
    status,
    headers: { 'retry-after-ms': '1' },
    body: { error: { message: 'Later.' } },
  })),
  { drop: true },
  { status: 200, body: '{"cut sho' },
  refuse(400, { message: 'Refused.' }),
];
const JUDGE_FAULTS = [...FAULTS, { text: 'Not a verdict.' }];

test(`${EVALS} evals with 20% provider faults and server kills`, onLinux, async (t) => {
  const random = seeded(7);
  const evals = Array.from({ length: EVALS }, (_, at) => ({
    name: `e${at}`,
    prompt: `call echo {"text":"<${at}>"}`,
    tool_output: { equals: `<${at}>` },
  }));
  const cwd = project({
    'evals.json': { concurrency: 64, isolation: 'shared', evals },
    'server.mjs': `import { appendFileSync } from 'node:fs'; appendFileSync('pids', process.pid + ' '); await import(${JSON.stringify(shop)});`,
  });
  const pids = () => read(cwd, 'pids').trim().split(' ').map(Number);
  const openFiles = [];
  let requests = 0;
  const script = ({ isJudge }) => {
    if (++requests % 100 === 0) openFiles.push(readdirSync(`/proc/${running.child.pid}/fd`).length);
    if (random(700) === 0) for (const pid of pids().filter(isRunning)) process.kill(pid, 'SIGKILL');
    const faults = isJudge ? JUDGE_FAULTS : FAULTS;
    return random(5) === 0 ? faults[random(faults.length)] : undefined;
  };
  const provider = await startProvider({ agent: script, judge: script });
  const running = start(['evals.json', 'server.mjs', '--report', 'run.json'], {
    cwd,
    env: provider.env,
    timeout: 600_000,
  });
  const { code } = await running;

  const report = readJson(cwd, 'run.json');
  assert.deepEqual(
    report.evals.map(({ name, trials }) => ({ name, trials: trials.length })),
    evals.map(({ name }) => ({ name, trials: 1 })),
  );
  const counts = {};
  for (const { status } of report.evals) counts[status] = (counts[status] ?? 0) + 1;
  t.diagnostic(
    `${JSON.stringify(counts)}, ${pids().length} servers, open files ${Math.min(...openFiles)} to ${Math.max(...openFiles)}`,
  );
  assert.equal(code, 3);
  assert.equal(counts.skipped, undefined);
  assert.ok(counts.passed > EVALS * 0.7, `${counts.passed} passed`);
  assert.ok(pids().length > 2, `${pids().length} servers`);
  // A reply that reached the wrong eval would fail its check.
  assert.deepEqual(report.evals.flatMap(failedChecks), []);
  assert.deepEqual(pids().filter(isRunning), []);
  // A connection for each eval in flight, and what Node and one server need.
  assert.ok(Math.max(...openFiles) < 64 * 2 + 60, String(openFiles));
});
