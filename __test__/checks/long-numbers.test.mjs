// Numbers that a double cannot hold, on their way between a suite, an agent, a server and a report.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli, run } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { envForAllModels, MODELS } from '../support/models.mjs';
import { startProvider } from '../support/provider.mjs';
import { assertExit, raw } from '../support/servers.mjs';
import { statuses } from '../support/suites.mjs';

describe('a long number keeps its digits', { concurrency: 2 }, () => {
  const ID = '20000000000000000001';
  // It never parses the line, since JavaScript would round the number.
  const server = raw(`import { createInterface } from 'node:readline';
    serve({ get: () => never });
    createInterface({ input: process.stdin }).on('line', (line) => {
      const [, sent] = /"arguments":(\\{[^}]*\\})/.exec(line) ?? [];
      if (sent) process.stdout.write('{"jsonrpc":"2.0","id":' + JSON.parse(line).id + ',"result":{"structuredContent":' + sent + '}}\\n');
    });`);
  const suite = `server: server.mjs
isolation: shared
evals:
  - { name: agent, prompt: 'call get {"id":${ID}}', expected_tools: [{ name: get, args: { id: ${ID} } }], output: { contains: ${ID} } }
  - { name: call, call: { tool: get, args: { id: ${ID}, price: 0.10000000000000000001 } }, output: { equals: '{"id":${ID},"price":0.10000000000000000001}' } }
  - { name: saved, setup: [{ tool: get, args: { id: -${ID} }, save: row }], call: { tool: get, args: { id: "{{row.id}}" } }, output: { equals: { id: -${ID} } } }
  - { name: neighbour, prompt: 'call get {"id":${ID}}', expected_tools: [{ name: get, args: { id: 20000000000000000002 } }] }
  - { name: infinite, prompt: 'call get {"id":1e999}', expected_tools: [get] }
`;
  for (const [format, model] of Object.entries(MODELS).filter(([name]) => name !== 'messages')) {
    test(`from the agent on ${format}, the suite and the server, and in a saved report`, async () => {
      const provider = await startProvider();
      const env = envForAllModels(provider);
      const { report, dir, stderr } = await run({
        files: { 'evals.yaml': suite, 'server.mjs': server },
        args: ['evals.yaml', '--model', model],
        env,
      });
      assert.deepEqual(
        statuses(report),
        { agent: 'passed', call: 'passed', saved: 'passed', neighbour: 'failed', infinite: 'passed' },
        stderr,
      );
      assertExit(await cli(['report', 'run-report.json', '--report', 'again.json'], { cwd: dir }), 1);
      assert.match(read(dir, 'again.json'), new RegExp(`"id": ${ID}`));
    });
  }

  test('from a BigInt in an eval file', async () => {
    const source = `export default [{ name: 'e', call: { tool: 'get', args: { id: ${ID}n } }, output: { equals: '{"id":${ID}}' } }];`;
    assertExit(await run({ files: { 'e.mjs': source, 'server.mjs': server }, args: ['e.mjs', 'server.mjs'] }), 0);
  });
});
