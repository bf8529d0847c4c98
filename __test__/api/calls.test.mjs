// Calls of the API that fail, overlap or are aborted.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { node, project, shop } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { assertExit, raw } from '../support/servers.mjs';
import { VITEST_CONFIG, VITEST_RUN } from '../support/vitest.mjs';

/** Runs `body` as a module that has the API at hand, and gives what it printed as JSON. */
async function script(body, { files, ...scripts } = {}) {
  const source = `import { evaluate, grade, runAllEvals, runEvals } from 'mcp-evals';
    import { existsSync } from 'node:fs';
    import { setTimeout as sleep } from 'node:timers/promises';
    const shop = ${JSON.stringify(shop)};
    console.log(JSON.stringify(await (async () => { ${body} })()));`;
  const cwd = project({ 'script.mjs': source, ...files });
  const outcome = await withProvider(scripts, ({ env }) => node(['script.mjs'], { cwd, env }));
  assertExit(outcome, 0);
  return { value: JSON.parse(outcome.stdout), dir: cwd };
}

describe('the API', { concurrency: 2 }, () => {
  test('shows a failed check in the entry of runAllEvals', async () => {
    const { value } =
      await script(`const evals = [{ name: 'sum', prompt: 'call add {"a":2,"b":3}', output: { equals: '6' } }];
      return (await runAllEvals({ evals }, shop)).get('sum');`);
    assert.equal(value.status, 'failed');
    assert.match(value.error, /output\.equals: expected to equal "6", but got 5/);
  });

  test('rejects grade and runEvals where the agent gave no answer, or a result breaks its schema', async () => {
    const server = raw(
      `serve({ get: () => text(1) }, { 'tools/list': () => ({ tools: [tool('get', { outputSchema: { type: 'object' } })] }) })`,
    );
    const { value } = await script(
      `const calls = [grade(undefined, 'Silent', shop), runEvals(undefined, 'Silent', shop), grade(undefined, 'call get', 'server.mjs')];
      return Promise.all(calls.map((call) => call.catch((error) => error.blame)));`,
      { files: { 'server.mjs': server }, agent: ({ prompt }) => (prompt === 'Silent' ? { text: '' } : undefined) },
    );
    assert.deepEqual(value, ['agent', 'agent', 'server']);
  });

  for (const { options, most } of [
    { options: { concurrency: 4 }, most: 4 },
    { options: { concurrency: 4, isolation: 'shared' }, most: 4 },
    { options: { isolation: 'shared' }, most: 1 },
  ]) {
    test(`has at most ${most} servers at once for many calls with ${JSON.stringify(options)}`, async () => {
      const server = raw(`fs.appendFileSync('log', '+'); process.on('exit', () => fs.appendFileSync('log', '-'));
        const started = () => fs.readFileSync('log', 'utf8').split('+').length - 1;
        serve({ wait: async () => { while (started() < ${most}) await new Promise((done) => setTimeout(done, 10)); return text(1); } });`);
      const { value, dir } = await script(
        `const options = { server: 'server.mjs', ...${JSON.stringify(options)} };
        const outcomes = await Promise.all(Array.from({ length: 12 }, () => evaluate({ name: 'e', prompt: 'call wait', expected_tools: ['wait'] }, options)));
        return outcomes.map(({ status }) => status);`,
        { files: { 'server.mjs': server } },
      );
      assert.deepEqual(value, Array(12).fill('passed'));
      let running = 0;
      const counts = [...read(dir, 'log')].map((sign) => (running += sign === '+' ? 1 : -1));
      assert.equal(Math.max(...counts), most);
    });
  }

  test('ends a call on its signal, cleans up, and keeps no other server waiting meanwhile', async () => {
    const server = raw(`serve({ hang: () => (fs.writeFileSync('hanging', ''), never), ping: () => text('pong') })`);
    const { value, dir } = await script(
      `const stop = new AbortController();
      const stuck = evaluate({ name: 'stuck', call: { tool: 'hang' }, cleanup: [{ run: 'printf done > cleaned' }] }, { server: 'server.mjs', signal: stop.signal });
      while (!existsSync('hanging')) await sleep(10);
      const queued = grade(undefined, 'call ping', './server.mjs', { signal: stop.signal }).catch((error) => error.message);
      const unrelated = await evaluate({ name: 'other', call: { tool: 'pid' } }, { server: shop });
      stop.abort();
      const next = await evaluate({ name: 'next', call: { tool: 'ping' } }, { server: 'server.mjs' });
      const late = await evaluate({ name: 'late', call: { tool: 'ping' } }, { server: 'server.mjs', signal: stop.signal });
      return { stuck: (await stuck).status, queued: await queued, unrelated: unrelated.status, next: next.status, late: late.status };`,
      { files: { 'server.mjs': server } },
    );
    assert.deepEqual(value, {
      stuck: 'skipped',
      queued: 'The run was interrupted.',
      unrelated: 'passed',
      next: 'passed',
      late: 'skipped',
    });
    assert.equal(read(dir, 'cleaned'), 'done');
  });

  test('lets the tests after one that timed out in Vitest run', async () => {
    const source = `import { test } from 'vitest';
      import { assertPassed, evaluate } from 'mcp-evals';
      const server = ${JSON.stringify(shop)};
      test('hangs', ({ signal }) => evaluate({ name: 'a', call: { tool: 'hang' } }, { server, signal, timeout: 600000 }), 1000);
      test('next', async ({ signal }) => assertPassed(await evaluate({ name: 'b', call: { tool: 'pid' } }, { server, signal })), 60000);`;
    const cwd = project({ 'a.test.mjs': source, ...VITEST_CONFIG });
    const { stdout } = await node(VITEST_RUN, { cwd, env: { NO_COLOR: '1' } });
    assert.match(stdout, /1 failed \| 1 passed/);
  });
});
