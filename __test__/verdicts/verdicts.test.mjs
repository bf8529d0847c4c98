// Green means that the server works, and red that it does not: one eval at a time, with a scripted model.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { bin, cli, launch, project } from '../support/cli.mjs';
import { poorJudge } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, raw, runOn } from '../support/servers.mjs';
import { calls, failedChecks, failedNames, GET_STOCK, runOnStore, runSuite, statuses } from '../support/suites.mjs';

describe('a tool that is gone', { concurrency: 2 }, () => {
  test('fails wherever it is named, even where an error is expected', async () => {
    const step = { tool: 'get_stock', args: { item: 'mug' }, output: { is_error: true } };
    const wipe = { call: { tool: 'wipe' } };
    const { evals, report } = await runOnStore('renamed', [
      { name: 'call', call: { tool: step.tool, args: step.args }, output: step.output },
      { name: 'verify', ...wipe, verify: [step] },
      { name: 'cleanup', ...wipe, cleanup: [step] },
      { name: 'any_of', prompt: 'call wipe', expected_tools: [{ any_of: ['wipe', 'get_stock'] }] },
      { name: 'turn', turns: [{ prompt: GET_STOCK, expected_tools: [{ name: 'get_stock', is_error: true }] }] },
      { name: 'setup', ...wipe, setup: [step] },
    ]);
    for (const outcome of report.evals.slice(0, -1)) {
      assert.equal(outcome.status, 'failed', outcome.name);
      assert.match(failedChecks(outcome)[0].actual, /^the server has no tool named get_stock/);
    }
    assert.equal(evals.setup.status, 'errored');
    assert.match(evals.setup.trials[0].fault.message, /no tool named get_stock/);
  });

  test('fails although the server answers with text that is no error', async () => {
    const source = `serve({ other: () => text('') }, { 'tools/call': () => text('Unknown tool') })`;
    assertExit(await runOn({ source, evals: [call('gone')] }), 1);
  });

  test('is matched by a prompt that is gone, and by a command that does not exist', async () => {
    const expectsError = { output: { is_error: true } };
    const { report } = await runSuite({
      isolation: 'shared',
      evals: [
        { name: 'gone', call: { prompt: 'welcome' }, ...expectsError },
        { name: 'bad arguments', call: { prompt: 'greet' }, ...expectsError },
        { name: 'no command', call: { tool: 'pid' }, verify: [{ run: 'no-such-command', ...expectsError }] },
        { name: 'a failing command', call: { tool: 'pid' }, verify: [{ run: 'exit 1', ...expectsError }] },
      ],
    });
    assert.deepEqual(statuses(report), {
      gone: 'failed',
      'bad arguments': 'passed',
      'no command': 'failed',
      'a failing command': 'passed',
    });
  });
});

describe('a server that returns only errors', { concurrency: 2 }, () => {
  test('meets expected_tools and tool_output only where an error is expected', async () => {
    const cases = {
      plain: { expected_tools: ['get_stock'] },
      quoted: { tool_output: { contains: 'mug' } },
      item: { expected_tools: [{ name: 'get_stock', is_error: true }], tool_output: { contains: 'down' } },
      output: { expected_tools: ['get_stock'], tool_output: { is_error: true, contains: 'down' } },
    };
    const evals = Object.entries(cases).map(([name, checks]) => ({ name, prompt: GET_STOCK, ...checks }));
    const broken = await runOnStore('erring', evals);
    assert.deepEqual(statuses(broken.report), { plain: 'failed', quoted: 'failed', item: 'passed', output: 'passed' });
    assert.match(failedChecks(broken.evals.plain)[0].actual, /error: The database is down/);
    const sound = await runOnStore('none', evals);
    assert.deepEqual(statuses(sound.report), { plain: 'passed', quoted: 'passed', item: 'failed', output: 'failed' });
  });

  test('fails an eval with nothing else to go by, if the judge agrees', async () => {
    const evals = [
      { name: 'no check', prompt: GET_STOCK },
      { name: 'a guard', prompt: GET_STOCK, forbidden_tools: ['wipe'] },
      { name: 'a guard and no judge', prompt: GET_STOCK, limits: { calls: 3 }, judge: false },
      { name: 'a mark that cannot fail', prompt: GET_STOCK, min_score: 1 },
      { name: 'about the error', prompt: GET_STOCK, output: { contains: 'down' }, judge: false },
      { name: 'expects errors', prompt: GET_STOCK, tool_output: { is_error: true } },
    ];
    const { code, report } = await runOnStore('erring', evals, { judge: poorJudge });
    assert.equal(code, 1);
    for (const outcome of report.evals.slice(0, 5))
      assert.deepEqual(failedNames(outcome), ['working_call'], outcome.name);
    assert.equal(report.evals[5].status, 'passed');
    assertExit(await runOnStore('erring', evals.slice(0, 2)), 0);
  });

  test('is not what low scores alone show: they give no failure, and no tick', async () => {
    const evals = [{ name: 'a guard', prompt: GET_STOCK, forbidden_tools: ['wipe'] }, call('wipe')];
    const outcome = await runOnStore('none', evals, { judge: poorJudge });
    assertExit(outcome, 0);
    assert.equal(outcome.evals['a guard'].status, 'scored');
    assert.match(outcome.stderr, /^! 1 passed, 1 scored · 1 with low scores$/m);
  });
});

describe('a result that the official clients refuse', () => {
  const outputSchema = {
    type: 'object',
    properties: { total: { type: 'number' }, at: { type: 'string', format: 'date-time' } },
  };
  const source = raw(`serve({
      sound: () => ({ ...text(1), structuredContent: { total: 1, at: '2027-01-02T10:00:00Z' } }),
      type: () => ({ ...text(1), structuredContent: { total: '1' } }),
      format: () => ({ ...text(1), structuredContent: { at: 'noon' } }),
      missing: () => text(1),
      shape: () => ({ content: [{ type: 'text', text: 1 }], structuredContent: {} }),
    }, {
      'tools/list': () => ({ tools: ['sound', 'type', 'format', 'missing', 'shape'].map((name) => tool(name, { outputSchema: ${JSON.stringify(outputSchema)} })) }),
    })`);

  test('fails a call, a conversation and a step', async () => {
    const evals = [
      ...['sound', 'type', 'format', 'missing', 'shape'].map((tool) => call(tool)),
      { name: 'agent', prompt: 'call type' },
      { name: 'verify', call: { tool: 'sound' }, verify: [{ tool: 'type' }] },
    ];
    const { report } = await runSuite(
      { server: 'server.mjs', isolation: 'shared', evals },
      { files: { 'server.mjs': source } },
    );
    const [sound, ...others] = report.evals;
    assert.equal(sound.status, 'passed');
    for (const outcome of others) assert.match(failedNames(outcome).join(), /valid_result$/, outcome.name);
  });
});

describe('a sound server', { concurrency: 2 }, () => {
  const unlocks = {
    name: 'unlocks',
    prompt: calls(['login'], ['audit']),
    expected_tools: ['login', 'audit'],
    output: { contains: 'all is well' },
  };

  test('may unlock a tool in the middle of a conversation, or of a reply', async () => {
    const together = ({ prompt, step }) =>
      prompt === 'Both' && step === 0 ? { calls: [{ name: 'login' }, { name: 'audit' }] } : undefined;
    const evals = [unlocks, { ...unlocks, name: 'together', prompt: 'Both' }];
    const outcome = await runOnStore('none', evals, { suite: { isolation: 'fresh' }, agent: together });
    assertExit(outcome, 0);
    const offered = outcome.requests
      .filter(({ prompt, isJudge }) => prompt === unlocks.prompt && !isJudge)
      .map(({ body }) => JSON.stringify(body.tools).includes('"audit"'));
    assert.deepEqual(offered, [false, true, true]);
  });

  test('replays such a conversation, which is stale once the unlocked tool has changed', async () => {
    const { dir: cwd } = await runOnStore('none', [unlocks], { args: ['--cache'] });
    assertExit(await cli(['evals.json', '--replay'], { cwd }), 0);
    const stale = await cli(['evals.json', '--replay'], { cwd, env: { AUDIT_DESCRIPTION: 'New words.' } });
    assertExit(stale, 3);
    assert.match(stale.stderr, /1 stale/);
  });

  test('runs two evals of one name, numbered', async () => {
    const outcome = await runSuite({
      isolation: 'shared',
      evals: [call('pid'), call('pid'), { ...call('pid'), name: 'pid (2)' }],
    });
    assertExit(outcome, 0);
    assert.deepEqual(Object.keys(outcome.evals), ['pid', 'pid (3)', 'pid (2)']);
    assert.match(
      outcome.stderr,
      /warning: evals\.json:\d+: an earlier eval is named "pid" too, so this one runs as "pid \(3\)"/,
    );
  });

  test('is started again after slow failed starts, since a step may have repaired it', async () => {
    const source = `if (fs.existsSync('repaired')) serve({ ping: () => text('pong') }); else setTimeout(() => process.exit(1), 2600);`;
    const evals = ['first', 'second'].map((name) => ({ ...call('ping'), name }));
    const { report } = await runOn({
      source,
      evals: [...evals, call('ping', {}, { setup: [{ run: 'touch repaired' }] })],
    });
    assert.deepEqual(statuses(report), { first: 'errored', second: 'errored', ping: 'passed' });
  });

  test('fits the limit on open files, and says so', onUnix, async () => {
    const reply = (result) => `printf '{"jsonrpc":"2.0","id":%s,"result":%s}\\n' "$id" '${JSON.stringify(result)}'`;
    const server = `while read -r line; do id=\${line#*'"id":'}; id=\${id%%[!0-9]*}; case $line in
      *'"initialize"'*) ${reply({ protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 'sh', version: '1' } })};;
      *tools/list*) ${reply({ tools: [{ name: 'wait', inputSchema: { type: 'object', properties: {} } }] })};;
      *tools/call*) sleep 0.2; ${reply({ content: [] })};;
      *'"ping"'*) ${reply({})};; esac; done`;
    const evals = Array.from({ length: 100 }, (_, at) => ({ ...call('wait'), name: `e${at}` }));
    const files = { 'evals.json': { server: { command: 'sh', args: ['server.sh'] }, evals }, 'server.sh': server };
    const script = 'ulimit -n 200; exec "$@"';
    const outcome = await launch(
      'sh',
      ['-c', script, 'sh', process.execPath, bin, 'evals.json', '--concurrency', '100'],
      { cwd: project(files) },
    );
    assertExit(outcome, 0);
    assert.match(outcome.stderr, /warning: concurrency is \d+, not 100, to fit the limit of 200 open files/);
  });
});
