import assert from 'node:assert/strict';
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, project, write } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { startProvider, verdict } from '../support/provider.mjs';
import { byName, statuses } from '../support/suites.mjs';

const server = `
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
  import { z } from 'zod';
  const server = new McpServer({ name: 'orders', version: '1' });
  const text = (text) => ({ content: [{ type: 'text', text }] });
  const [ticket, order] = ['T-' + crypto.randomUUID(), Number(process.env.ORDER)];
  server.registerTool('price', { description: process.env.DESCRIPTION ?? 'The price.' }, () => text('It costs ' + (process.env.PRICE ?? 12)));
  server.registerTool('seed', {}, () => text(JSON.stringify({ id: order })));
  server.registerTool('open', {}, () => text(ticket + ' in ' + process.cwd()));
  server.registerTool('close', { inputSchema: { ticket: z.string(), order_id: z.number(), count: z.number(), folder: z.string() } }, (args) =>
    text(args.ticket === ticket && args.order_id === order && args.count === 1 ? 'closed ' + order + ' in ' + args.folder : 'wrong'));
  await server.connect(new StdioServerTransport());`;

const suite = `
  import { grade } from 'mcp-evals';
  export default {
    server: 'server.mjs', isolation: 'shared', volatile: ['T-[0-9a-f-]{36}'],
    evals: [
      { name: 'price', prompt: 'call price {}', trials: 2, output: { contains: 'costs' } },
      { name: 'live values', setup: [{ tool: 'seed', save: 'order' }], prompt: 'Close {{order.id}} in {{workspace}} for {{trial}}',
        output: { matches: '^closed {{order.id}} in {{workspace}} by T-' } },
      { name: 'function', run: async (model) => JSON.parse(await grade(model, 'Hello')) },
    ],
  };`;

function agent({ prompt, results, step }) {
  const [, order, folder] = /^Close (\d+) in (\S+)/.exec(prompt) ?? [];
  if (!order) return undefined;
  if (step === 0) return { calls: [{ name: 'open' }] };
  if (step === 1)
    return {
      calls: [{ name: 'close', args: { ticket: results[0].split(' ')[0], order_id: Number(order), count: 1, folder } }],
    };
  return { text: `${results[1]} by ${results[0].split(' ')[0]}` };
}

const FOLDER = '__recordings__/evals.mjs';
const recordings = (dir) =>
  Object.fromEntries(readdirSync(join(dir, FOLDER)).map((name) => [name, read(dir, FOLDER, name)]));

async function runIn(cwd, args, env) {
  let verdicts = 0;
  const provider = await startProvider({
    agent,
    judge: (request) => verdict(request, { overall_comments: `Verdict ${++verdicts}` }),
  });
  const keyless = args.includes('--replay') && { OPENAI_API_KEY: undefined };
  const result = await cli(['evals.mjs', ...args, '--report', 'run.json'], {
    cwd,
    env: { ...provider.env, ORDER: '1', ...keyless, ...env },
  });
  const report = readJson(cwd, 'run.json');
  const marks = report.evals.flatMap(({ trials }) => trials.map((trial) => trial.replay));
  return { ...result, cwd, report, marks, evals: byName(report), requests: provider.requests };
}

describe('a recorded suite', { concurrency: 2 }, async () => {
  const files = { 'server.mjs': server, 'evals.mjs': suite };
  const first = await runIn(project(files), ['--cache']);
  const copyProject = () => {
    const dir = project();
    cpSync(first.cwd, dir, { recursive: true });
    return dir;
  };

  test('has one file an eval, with no path or volatile value in it', () => {
    assert.equal(first.code, 0, first.stderr);
    const all = recordings(first.cwd);
    assert.deepEqual(
      Object.keys(all).map((name) => name.replace(/-\w{10}\.json$/, '')),
      ['function', 'live-values', 'price'],
    );
    assert.doesNotMatch(Object.values(all).join(), /T-[0-9a-f]{8}|mcp-evals-|sk-scripted/);
    assert.deepEqual(
      Object.values(all).map((text) => JSON.parse(text).version),
      [1, 1, 1],
    );
  });

  test('replays from another folder with no key, no request and no cost, each trial its own sample', async () => {
    const { code, stderr, requests, marks, report, cwd } = await runIn(copyProject(), ['--replay'], { ORDER: '2' });
    assert.equal(code, 0, stderr);
    assert.equal(requests.length, 0, stderr);
    assert.deepEqual(marks, Array(4).fill('replayed'), stderr);
    const verdicts = (run) => run.evals.flatMap(({ trials }) => trials.map((trial) => trial.verdict.overall_comments));
    assert.deepEqual(verdicts(report), verdicts(first.report));
    assert.ok(report.evals.every(({ trials }) => trials.every((trial) => trial.cost === 0)));
    assert.deepEqual(recordings(cwd), recordings(first.cwd));
  });

  test('does not pass when a result has changed, and says where and what to run', async () => {
    const { code, evals, report, requests } = await runIn(copyProject(), ['--replay'], { PRICE: '13' });
    assert.equal(code, 3);
    assert.equal(requests.length, 0);
    assert.deepEqual(statuses(report), { price: 'errored', 'live values': 'passed', function: 'scored' });
    assert.equal(
      evals.price.trials[0].fault.message,
      'Since the recording, the result of price has changed.\n  recorded: It costs 12\n  now:      It costs 13\n' +
        'To record again: mcp-eval evals.mjs --cache --report run.json',
    );
  });

  test('is stale when only a description has changed, and is then recorded afresh by --cache', async () => {
    const stale = await runIn(copyProject(), ['--replay'], { DESCRIPTION: 'New words.' });
    assert.equal(stale.code, 3);
    assert.deepEqual(stale.marks, Array(4).fill('stale'));
    assert.doesNotMatch(stale.stderr, /✓/);
    const allowed = await runIn(stale.cwd, ['--replay', '--allow-stale'], { DESCRIPTION: 'New words.' });
    assert.equal(allowed.code, 0, allowed.stderr);
    assert.doesNotMatch(allowed.stderr, /✓/);
    const fresh = await runIn(stale.cwd, ['--cache'], { DESCRIPTION: 'New words.' });
    assert.equal(fresh.requests.length, first.requests.length);
  });

  test('under --cache pays only for what follows a changed result', async () => {
    const changed = await runIn(copyProject(), ['--cache'], { PRICE: '13' });
    assert.deepEqual(changed.requests.map((request) => request.results[0] ?? 'judge').toSorted(), [
      'It costs 13',
      'It costs 13',
      'judge',
      'judge',
    ]);
    assert.equal((await runIn(changed.cwd, ['--replay'], { PRICE: '13' })).code, 0);
  });

  test('has nothing for a new prompt, trial or model, or a damaged file', async () => {
    const dir = write(copyProject(), {
      'evals.mjs': suite.replace('trials: 2', 'trials: 3').replace("'Hello'", "'Goodbye'"),
    });
    writeFileSync(join(dir, FOLDER, Object.keys(recordings(dir))[1]), '<<<<<<< HEAD');
    const { report } = await runIn(dir, ['--replay']);
    const faults = report.evals.map(({ trials }) => trials.at(-1).fault.message).join('\n');
    assert.match(faults, /no recording of trial 3[^]*is damaged[^]*the prompt has changed/);
    assert.match(
      (await runIn(copyProject(), ['--replay', '--model', 'other'])).stderr,
      /no recording for openai\/other/,
    );
  });

  test('is whole after two runs at once', async () => {
    const dir = project(files);
    await Promise.all([runIn(dir, ['--cache']), runIn(dir, ['--cache'])]);
    assert.deepEqual((await runIn(dir, ['--replay'])).marks, Array(4).fill('replayed'));
  });
});
