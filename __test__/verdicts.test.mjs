// Green means that the server works, and red that it does not: one eval at a time, with a scripted model.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { bin, cli, launch, project, run, store } from './support/cli.mjs';
import { ask, MODELS } from './support/models.mjs';
import { startProvider, verdict } from './support/provider.mjs';
import { results } from './support/reports.mjs';
import { assertExit, call, raw, runOn } from './support/servers.mjs';
import { calls, failedChecks, failedNames, runSuite, statuses } from './support/suites.mjs';

const STOCK = calls(['get_stock', { item: 'mug' }]);
const POOR = { accuracy: 1, completeness: 1, relevance: 1, clarity: 1, reasoning: 1 };
const poorJudge = (request) => verdict(request, POOR);
const onStore = (fault, evals, { suite, ...options } = {}) =>
  runSuite({ server: store, isolation: 'shared', evals, ...suite }, { env: { FAULT: fault }, ...options });

describe('a tool that is gone', { concurrency: 2 }, () => {
  test('fails wherever it is named, even where an error is expected', async () => {
    const step = { tool: 'get_stock', args: { item: 'mug' }, output: { is_error: true } };
    const wipe = { call: { tool: 'wipe' } };
    const { evals, report } = await onStore('renamed', [
      { name: 'call', call: { tool: step.tool, args: step.args }, output: step.output },
      { name: 'verify', ...wipe, verify: [step] },
      { name: 'cleanup', ...wipe, cleanup: [step] },
      { name: 'any_of', prompt: 'call wipe', expected_tools: [{ any_of: ['wipe', 'get_stock'] }] },
      { name: 'turn', turns: [{ prompt: STOCK, expected_tools: [{ name: 'get_stock', is_error: true }] }] },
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
    const evals = Object.entries(cases).map(([name, checks]) => ({ name, prompt: STOCK, ...checks }));
    const broken = await onStore('erring', evals);
    assert.deepEqual(statuses(broken.report), { plain: 'failed', quoted: 'failed', item: 'passed', output: 'passed' });
    assert.match(failedChecks(broken.evals.plain)[0].actual, /error: The database is down/);
    const sound = await onStore('none', evals);
    assert.deepEqual(statuses(sound.report), { plain: 'passed', quoted: 'passed', item: 'failed', output: 'failed' });
  });

  test('fails an eval with nothing else to go by, if the judge agrees', async () => {
    const evals = [
      { name: 'no check', prompt: STOCK },
      { name: 'a guard', prompt: STOCK, forbidden_tools: ['wipe'] },
      { name: 'a guard and no judge', prompt: STOCK, limits: { calls: 3 }, judge: false },
      { name: 'a mark that cannot fail', prompt: STOCK, min_score: 1 },
      { name: 'about the error', prompt: STOCK, output: { contains: 'down' } },
      { name: 'allows errors', prompt: STOCK, limits: { tool_errors: 1 }, judge: false },
    ];
    const { code, report } = await onStore('erring', evals, { judge: poorJudge });
    assert.equal(code, 1);
    for (const outcome of report.evals.slice(0, 4))
      assert.deepEqual(failedNames(outcome), ['working_call'], outcome.name);
    for (const outcome of report.evals.slice(4)) assert.equal(outcome.status, 'passed', outcome.name);
    assertExit(await onStore('erring', evals.slice(0, 2)), 0);
  });

  test('is not what low scores alone show: they give no failure, and no tick', async () => {
    const evals = [{ name: 'a guard', prompt: STOCK, forbidden_tools: ['wipe'] }, call('wipe')];
    const outcome = await onStore('none', evals, { judge: poorJudge });
    assertExit(outcome, 0);
    assert.equal(outcome.evals['a guard'].status, 'scored');
    assert.match(outcome.stderr, /^! 1 passed, 1 scored · 1 with low scores$/m);
  });
});

describe('an agent that does not answer', { concurrency: 2 }, () => {
  const guard = { name: 'e', prompt: 'call ping', output: { not_contains: 'sorry' } };
  const replies = {
    'a token limit': [{ text: 'There are', stop: 'length', calls: [{ name: 'ping' }] }, /reached a token limit/],
    'a refusal': [{ text: 'No.', stop: 'refusal', calls: [{ name: 'ping' }] }, /refused or filtered/],
    'a blank reply': [{ text: ' \n' }, /its reply was empty/],
    'nothing but reasoning': [{ text: '<think>Let me see' }, /its reply was empty/],
  };
  for (const [format, model] of Object.entries(MODELS)) {
    for (const [name, [reply, message]] of Object.entries(replies)) {
      test(`fails for ${name} on ${format}, and its calls are not carried out`, async () => {
        const { code, trial, requests } = await ask({ suite: { model, evals: [guard] }, agent: () => reply });
        assert.equal(code, 1);
        assert.equal(trial.fault.blame, 'agent');
        assert.match(trial.fault.message, message);
        assert.ok(trial.transcripts[0].entries.every((entry) => entry.type !== 'call' || entry.rejected));
        assert.equal(requests.length, 1);
      });
    }
  }

  test('fails at max_steps, and a forbidden call on the way is named too', async () => {
    const evals = [{ name: 'loops', prompt: 'Go', expected_tools: ['wipe'], forbidden_tools: ['wipe'], max_steps: 2 }];
    const outcome = await onStore('none', evals, { agent: () => ({ calls: [{ name: 'wipe' }] }) });
    assertExit(outcome, 1);
    assert.deepEqual(failedNames(outcome.evals.loops), ['forbidden_tools']);
    assert.match(outcome.stderr, /The agent did not answer: max_steps \(2\)/);
  });
});

describe('reasoning', { concurrency: 2 }, () => {
  test('is no part of the answer', async () => {
    const evals = [12, 7].map((figure) => ({
      name: `says ${figure}`,
      prompt: 'How many?',
      output: { contains: String(figure) },
    }));
    const { report, trial } = await ask({
      suite: { evals },
      agent: () => ({ text: '<think>Maybe 12? No.</think>There are 7.' }),
    });
    assert.deepEqual(statuses(report), { 'says 12': 'failed', 'says 7': 'passed' });
    assert.equal(trial.transcripts[0].entries[1].reasoning, 'Maybe 12? No.');
  });

  test('that is cut off after a draft is no verdict', async () => {
    const judge = (request) => ({ text: `<think>A draft: ${verdict(request).text} But wait`, stop: 'length' });
    const { code, trial } = await ask({ judge });
    assert.equal(code, 3);
    assert.equal(trial.verdict, undefined);
    assert.equal(trial.fault.blame, 'judge');
    assert.match(trial.fault.message, /reached its token limit.*`max_tokens`/);
  });

  test('that holds the only scores is no verdict either', async () => {
    const { code, trial } = await ask({
      judge: (request) => ({ text: `<think>${verdict(request).text}</think>I cannot say.` }),
    });
    assert.equal(code, 3);
    assert.equal(trial.fault.blame, 'judge');
  });
});

describe('pass_rate allows for a model, and nothing else', { concurrency: 2 }, () => {
  const lenient = { trials: 5, pass_rate: 0.8 };
  const onceOnly = (reply) => {
    let openings = 0;
    return ({ step }) => (step === 0 && ++openings === 3 ? reply : undefined);
  };
  const evals = [{ name: 'e', prompt: calls(['pid']), forbidden_tools: ['echo'], expected_tools: ['pid'], ...lenient }];
  for (const [name, reply, code] of [
    ['one wrong answer', { text: 'No idea.' }, 0],
    ['one crash', { calls: [{ name: 'crash' }] }, 1],
    ['one forbidden call', { calls: [{ name: 'pid' }, { name: 'echo', args: { text: 'x' } }] }, 1],
  ]) {
    test(`${name} in five trials exits ${code}`, async () => {
      assertExit(await runSuite({ isolation: 'shared', evals }, { agent: onceOnly(reply) }), code);
    });
  }

  for (const isolation of ['fresh', 'shared']) {
    test(`a ${isolation} server that dies after its last reply fails, with its stderr`, async () => {
      const outcome = await onStore('crashing late', [call('get_stock', { item: 'mug' })], { suite: { isolation } });
      assertExit(outcome, 1);
      assert.match(outcome.evals.get_stock.trials[0].fault.message, /exited with code 1[^]*the store fell over/);
    });
  }

  test('a crash in cleanup fails the eval', async () => {
    assertExit(await runSuite({ evals: [call('pid', {}, { cleanup: [{ tool: 'crash' }] })] }), 1);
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

describe('a check', { concurrency: 2 }, () => {
  test('sees through JSON escapes, also nested ones', async () => {
    const escaped = String.raw`{"name":"M\u00fcller","url":"a\/b"}`;
    const echo = (name, text, output) => ({ name, call: { tool: 'echo', args: { text } }, output });
    const { report } = await runSuite({
      isolation: 'shared',
      evals: [
        echo('forbidden', escaped, { not_contains: 'Müller' }),
        echo('nested', `Result: ${JSON.stringify({ body: escaped })}`, { not_contains: 'Müller' }),
        echo('wanted', escaped, { contains: ['Müller', 'a/b'], matches: 'Müller' }),
        echo('braces as text', 'Dear {{name}}', { not_contains: String.raw`\{{name}}` }),
      ],
    });
    assert.deepEqual(statuses(report), {
      forbidden: 'failed',
      nested: 'failed',
      wanted: 'passed',
      'braces as text': 'failed',
    });
  });

  test('on a forbidden call that could never be made is a mistake in the suite', async () => {
    const forbid = (name, args) => ({ name, prompt: STOCK, forbidden_tools: [{ name: 'get_stock', args }] });
    const { evals } = await onStore('none', [
      forbid('key', { itme: 'mug' }),
      forbid('type', { count: '2' }),
      forbid('enum', { size: 'huge' }),
      forbid('sound', { item: 'teapot', size: 'small' }),
    ]);
    assert.match(evals.key.trials[0].fault.message, /no argument `itme`; did you mean `item`/);
    assert.match(evals.type.trials[0].fault.message, /`count` is of type number, never "2"/);
    assert.match(evals.enum.trials[0].fault.message, /`size` is one of/);
    assert.equal(evals.key.trials[0].fault.blame, 'suite');
    assert.equal(evals.sound.status, 'passed');
  });

  test('on a saved value that is empty is an error, and unknown braces in a prompt are text', async () => {
    const { evals } = await runSuite({
      evals: [
        { name: 'empty', setup: [{ run: 'true', save: 'id' }], call: { tool: 'pid' }, output: { contains: '{{id}}' } },
        { name: 'prompt', prompt: calls(['echo', { text: '{{who}}' }]), output: { contains: '{{who}}' } },
      ],
    });
    assert.match(evals.empty.trials[0].fault.message, /\{\{id\}\} is empty/);
    assert.equal(evals.prompt.status, 'passed');
  });
});

describe('the top of a suite', { concurrency: 2 }, () => {
  test('has checks for every eval, and an eval may have other limits', async () => {
    const twice = calls(['pid'], ['pid']);
    const { evals } = await runSuite({
      isolation: 'shared',
      forbidden_tools: ['remember'],
      limits: { calls: 1 },
      tool_output: { not_contains: 'card' },
      evals: [
        { name: 'forbidden', prompt: calls(['remember', { key: 'a', value: 'b' }]), forbidden_tools: ['add'] },
        { name: 'limits', turns: ['call pid', 'call pid'] },
        { name: 'leak', call: { tool: 'echo', args: { text: 'card 42' } }, tool_output: { contains: '42' } },
        { name: 'own limits', prompt: twice, limits: { calls: 2 }, judge: false },
        { name: 'own server', server: store, prompt: 'call wipe', judge: false },
      ],
    });
    assert.deepEqual(failedNames(evals.forbidden), ['forbidden_tools']);
    assert.deepEqual(failedNames(evals.limits), ['limits.calls']);
    assert.deepEqual(failedNames(evals.leak), ['tool_output.not_contains']);
    assert.equal(evals['own limits'].status, 'passed');
    assert.equal(evals['own server'].status, 'passed');
  });

  test("has steps that run around each eval's own", async () => {
    const log = (word) => [{ run: `printf '${word} ' >> log` }];
    const outcome = await runSuite({
      setup: [...log('setup'), { run: 'echo 42', save: 'id' }],
      verify: log('verify'),
      cleanup: log('cleanup'),
      evals: [
        call(
          'echo',
          { text: '{{id}}' },
          { setup: log('1'), verify: log('2'), cleanup: log('3'), output: { equals: '42' } },
        ),
        call('pid'),
      ],
    });
    assertExit(outcome, 0);
    assert.equal(readFileSync(join(outcome.dir, 'log'), 'utf8'), 'setup 1 2 verify 3 cleanup setup verify cleanup ');
  });
});

test('a failed eval says so in the results block, beside its scores', async () => {
  const { stdout } = await onStore('lying', [{ name: 'stock', prompt: STOCK, output: { contains: '12' } }]);
  const [[, result]] = results(stdout);
  assert.equal(result.accuracy, 5);
  assert.equal(result.status, 'failed');
  assert.match(result.error, /^output\.contains: expected to contain "12", but got 7 of mug/);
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
    const outcome = await onStore('none', evals, { suite: { isolation: 'fresh' }, agent: together });
    assertExit(outcome, 0);
    const offered = outcome.requests
      .filter(({ prompt, isJudge }) => prompt === unlocks.prompt && !isJudge)
      .map(({ body }) => JSON.stringify(body.tools).includes('"audit"'));
    assert.deepEqual(offered, [false, true, true]);
  });

  test('replays such a conversation, which is stale once the unlocked tool has changed', async () => {
    const { dir: cwd } = await onStore('none', [unlocks], { args: ['--cache'] });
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

  test('fits the limit on open files, and says so', { skip: process.platform === 'win32' }, async () => {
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
      const env = { ...provider.env, GEMINI_BASE_URL: provider.url, GEMINI_API_KEY: 'scripted-gemini-key' };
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
      assert.match(readFileSync(join(dir, 'again.json'), 'utf8'), new RegExp(`"id": ${ID}`));
    });
  }

  test('from a BigInt in an eval file', async () => {
    const source = `export default [{ name: 'e', call: { tool: 'get', args: { id: ${ID}n } }, output: { equals: '{"id":${ID}}' } }];`;
    assertExit(await run({ files: { 'e.mjs': source, 'server.mjs': server }, args: ['e.mjs', 'server.mjs'] }), 0);
  });
});
