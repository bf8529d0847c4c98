// Checks that a broken server would meet too: each must fail it, be refused, or at least earn no tick.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { node, project, root, run, store } from '../support/cli.mjs';
import { poorJudge } from '../support/provider.mjs';
import { assertExit, call, official, raw } from '../support/servers.mjs';
import { calls, failedChecks, failedNames, GET_STOCK, runOnStore, runSuite, statuses } from '../support/suites.mjs';

const named = (cases) => Object.entries(cases).map(([name, item]) => ({ name, ...item }));
const asking = (prompt, cases) => named(cases).map((item) => (item.turns ? item : { prompt, ...item }));

const onSource = (source, evals, { suite, ...options } = {}) =>
  runSuite(
    { server: 'server.mjs', isolation: 'shared', evals, ...suite },
    { files: { 'server.mjs': source }, ...options },
  );

/** Every eval of the run has this status, and these failed checks. */
function assertAll({ report, stderr }, status, failed = []) {
  assert.ok(report?.evals.length, stderr);
  for (const outcome of report.evals) {
    assert.deepEqual(failedNames(outcome), failed, outcome.name);
    assert.equal(outcome.status, status, outcome.name);
  }
}

describe('where every call ended in an error', { concurrency: 2 }, () => {
  const suite = { verify: [{ run: 'exit 0' }] };
  const silent = asking(GET_STOCK, {
    "the suite's verify": {},
    'its own verify': { verify: [{ tool: 'wipe', output: { contains: 'wiped' } }] },
    'a verify that expects an error': { verify: [{ run: 'exit 1', output: { is_error: true } }] },
    'a turn without calls': { turns: [{ prompt: 'Hello', expected_tools: [] }, GET_STOCK] },
    'a guard': { limits: { calls: 3 } },
    'a limit that allows errors': { limits: { tool_errors: 1 } },
  });
  const onAnswer = asking(GET_STOCK, { output: { output: { contains: 'mug' } } });
  const aboutErrors = asking(GET_STOCK, {
    item: { expected_tools: [{ name: 'get_stock', is_error: true }] },
    tool_output: { tool_output: { is_error: true } },
    turn: { turns: [{ prompt: GET_STOCK, tool_output: { is_error: true } }] },
  });

  test('low scores fail the eval, whatever else held', async () => {
    const outcome = await runOnStore('erring', [...silent, ...onAnswer], { suite, judge: poorJudge });
    assertExit(outcome, 1);
    assertAll(outcome, 'failed', ['working_call']);
  });

  test('with no judge, not even a check on the answer speaks for the eval', async () => {
    const options = { suite: { ...suite, judge: false } };
    assertAll(await runOnStore('erring', silent, options), 'failed', ['working_call']);
    assertAll(await runOnStore('erring', onAnswer, options), 'failed', ['working_call']);
  });

  test('fair scores earn a tick only beside a check on the answer', async () => {
    assertAll(await runOnStore('erring', silent, { suite: { ...suite, limits: { tool_errors: 2 } } }), 'scored');
    assertAll(await runOnStore('erring', onAnswer, { suite }), 'passed');
  });

  test('an eval that expects errors passes with any judge', async () => {
    assertAll(await runOnStore('erring', aboutErrors, { judge: poorJudge }), 'passed');
    assertAll(await runOnStore('erring', aboutErrors), 'passed');
    assertAll(await runOnStore('erring', aboutErrors, { suite: { judge: false } }), 'passed');
  });

  test('the same evals pass on a sound server', async () => {
    assertAll(await runOnStore('none', [...silent, ...onAnswer], { suite }), 'passed');
  });
});

describe('guards', { concurrency: 2 }, () => {
  const suite = { verify: [{ run: 'echo fine', output: { contains: 'fine' } }] };
  const guarded = asking('Hello', {
    "the suite's verify": {},
    is_error: { tool_output: { is_error: false } },
    'no call': { expected_tools: [] },
    limit: { limits: { tool_errors: 1 } },
  });
  const noTools = raw('serve({})');

  test('earn no tick beside low scores, where a verify of the eval does', async () => {
    assertAll(await runOnStore('none', guarded, { suite, judge: poorJudge }), 'scored');
    assertAll(await runOnStore('none', asking('Hello', { own: suite }), { judge: poorJudge }), 'passed');
  });

  test('fail on a server that lists no tools', async () => {
    const outcome = await onSource(noTools, guarded, { suite });
    assertExit(outcome, 1);
    assertAll(outcome, 'failed', ['working_call']);
    assert.match(outcome.stderr, /a server that lists no tools/);
    assertAll(await onSource(noTools, guarded, { suite: { ...suite, judge: false } }), 'failed', ['working_call']);
  });

  test('leave such a server to a check that asks for something', async () => {
    const evals = asking('Hello', { answer: { output: { matches: '.' } }, mark: { min_score: 3 } });
    assertAll(await onSource(noTools, evals, { suite }), 'passed');
  });
});

describe('a bare is_error: true', { concurrency: 2 }, () => {
  const source = official(`import { z } from 'zod';
    const refuse = () => ({ ...text('Only 0 left'), isError: true });
    const address = z.object({ city: z.string() }).optional();
    server.registerTool('reserve', { inputSchema: { item: z.string(), count: z.number().min(1), address } }, refuse);
    server.registerTool('tag', { inputSchema: z.object({ item: z.string() }).passthrough() }, refuse);`);
  const refused = (tool, args, output) => ({ call: { tool, args }, output: { is_error: true, ...output } });
  const renamed = { item: 'teapot', quantity: 1 };

  test('is not met by the error for an argument that the tool does not declare', async () => {
    const evals = named({
      quantity: refused('reserve', renamed),
      'address.town': refused('reserve', { item: 'teapot', count: 1, address: { town: 'Ulm' } }),
      product: refused('tag', { product: 'teapot' }),
      amount: refused('reserve', { item: 'teapot', amount: 1 }, { not_contains: 'stack trace' }),
    });
    const outcome = await onSource(source, evals);
    assertAll(outcome, 'failed', ['args']);
    for (const each of outcome.report.evals) assert.ok(failedChecks(each)[0].actual.startsWith(`\`${each.name}\``));
  });

  test('is held to the same in a step', async () => {
    const verify = [{ tool: 'reserve', args: renamed, output: { is_error: true } }];
    const evals = named({ step: { ...refused('tag', { item: 'teapot' }), verify } });
    assertAll(await onSource(source, evals), 'failed', ['verify 1 (reserve): args']);
  });

  test('is met where the arguments are wrong on purpose, or the text is checked', async () => {
    const evals = named({
      refused: refused('reserve', { item: 'teapot', count: 1 }),
      'out of range': refused('reserve', { item: 'teapot', count: -1 }),
      missing: refused('reserve', { item: 'teapot' }),
      'open to others': refused('tag', { item: 'teapot', colour: 'red' }),
      pinned: refused('reserve', renamed, { contains: 'count' }),
      'pinned by tool_output': { ...refused('reserve', renamed), tool_output: { matches: 'count' } },
    });
    assertAll(await onSource(source, evals), 'passed');
  });
});

test("an error's structured content must fit the outputSchema, if it has any", async () => {
  const source = raw(`const outputSchema = { type: 'object', required: ['total'] };
    const error = (structuredContent) => () => ({ ...text('No.'), isError: true, structuredContent });
    const tools = { none: error(), fitting: error({ total: 0 }), breaking: error({ reason: 'no' }) };
    serve(tools, { 'tools/list': () => ({ tools: Object.keys(tools).map((name) => tool(name, { outputSchema })) }) });`);
  const evals = ['none', 'fitting', 'breaking'].map((tool) => call(tool, {}, { output: { is_error: true } }));
  const outcome = await onSource(source, evals);
  assert.deepEqual(statuses(outcome.report), { none: 'passed', fitting: 'passed', breaking: 'failed' });
  assert.deepEqual(failedNames(outcome.evals.breaking), ['valid_result']);
});

describe('a check that cannot fail', { concurrency: 2 }, () => {
  const matching = (matches) => ({ name: matches, call: { tool: 'wipe' }, output: { matches } });

  test('is expected_result on a call', async () => {
    const outcome = await runOnStore('none', [call('wipe', {}, { expected_result: 'wiped' })]);
    assertExit(outcome, 2);
    assert.match(outcome.stderr, /evals\.json:\d+: .*`expected_result`.*`output`/);
  });

  for (const pattern of ['(?s)^.*$', '^[\\s\\S]*$', '(?m)^.*$', '^', 'wiped|$', '\\A(?=.*)']) {
    test(`is the pattern ${pattern}`, async () => {
      const outcome = await runOnStore('none', [matching(pattern)]);
      assertExit(outcome, 2);
      assert.match(outcome.stderr, /matches any text/);
    });
  }

  test('is not a pattern that few texts fail', async () => {
    const patterns = [
      '^.*$',
      '(?s).+',
      '(?is)^(?!.*secret)',
      '^[^<>]*$',
      '^\\P{Thai}*$',
      '(?s)^.{0,500}$',
      '^([^#]|$)',
    ];
    assertAll(await runOnStore('none', patterns.map(matching)), 'passed');
  });

  test('is a pattern that an empty saved value lets match anything', async () => {
    const suite = { setup: [{ run: `node -p "JSON.stringify({ id: '' })"`, save: 'o' }] };
    const expected_tools = [{ name: 'get_stock', args: { item: { matches: '{{o.id}}' } } }];
    const evals = [
      matching('{{o.id}}'),
      matching('(?i)^{{o.id}}'),
      { name: 'args', prompt: GET_STOCK, expected_tools },
    ];
    const outcome = await runOnStore('none', evals, { suite });
    assertAll(outcome, 'errored');
    for (const each of outcome.report.evals) assert.match(each.trials[0].fault.message, /\{\{o\.id\}\} is empty/);
    assertAll(await runOnStore('none', [matching('^wiped{{o.id}}$')], { suite }), 'passed');
  });
});

describe('undefined in JavaScript', { concurrency: 2 }, () => {
  const runFile = (ofEval, ofSuite = '') => {
    const suite = `{ server: ${JSON.stringify(store)}, ${ofSuite} evals: [{ name: 'e', ${ofEval} }] }`;
    return run({ files: { 'evals.mjs': `const fx = {}; export default ${suite};` }, args: ['evals.mjs'] });
  };
  const WIPE = `call: { tool: 'wipe' },`;

  for (const [path, ofEval, ofSuite] of [
    ['output', `${WIPE} output: fx.total`],
    ['output.equals', `${WIPE} output: { equals: fx.total, is_error: false }`],
    ['output.equals.0.total', `${WIPE} output: { equals: [{ total: fx.total }] }`],
    ['expected_tools.0.args.x', `prompt: 'Go', expected_tools: [{ name: 'wipe', args: { x: fx.x } }]`],
    ['turns.1.limits.calls', `turns: ['Go', { prompt: 'On', limits: { calls: fx.calls, seconds: 9 } }]`],
    ['verify', `${WIPE} verify: fx.steps`],
    ['verify.0.output', `${WIPE} verify: [{ tool: 'wipe', output: fx.total }]`],
    ['min_score', `run: async () => true, min_score: fx.mark`],
    ['forbidden_tools', WIPE, 'forbidden_tools: fx.tools,'],
  ]) {
    test(`is refused at ${path}`, async () => {
      const outcome = await runFile(ofEval, ofSuite);
      assertExit(outcome, 2);
      assert.ok(outcome.stderr.includes(`\`${path}\` is undefined`), outcome.stderr);
    });
  }

  test('is allowed for a setting, and for an argument that is sent', async () => {
    const step = `{ tool: 'get_stock', args: { item: 'mug', size: undefined } }`;
    const ofEval = `call: ${step}, verify: [${step}], trials: undefined, description: undefined, setup: undefined`;
    assertExit(await runFile(ofEval, 'model: undefined, timeout: undefined,'), 0);
  });

  test('makes evaluate reject', async () => {
    const script = `require(${JSON.stringify(root)})
      .evaluate({ name: 'e', ${WIPE} output: undefined }, { server: ${JSON.stringify(store)} })
      .catch((error) => console.log(error.blame, error.message));`;
    const { stdout } = await node(['script.cjs'], { cwd: project({ 'script.cjs': script }) });
    assert.match(stdout, /^suite in "e", `output` is undefined/);
  });
});

describe('the arguments of a call', { concurrency: 2 }, () => {
  const properties = {
    id: { type: 'integer' },
    code: { type: 'string' },
    level: { enum: [1, 2] },
    force: { type: 'boolean' },
    tags: { type: 'array', items: { type: 'string' } },
  };
  const source = raw(`const inputSchema = { type: 'object', properties: ${JSON.stringify(properties)} };
    serve({ remove: () => text('gone') }, { 'tools/list': () => ({ tools: [tool('remove', { inputSchema })] }) });`);
  const under = (key, pairs) => {
    const evals = pairs.map(([args, given]) => ({
      name: JSON.stringify([args, given]),
      prompt: calls(['remove', given]),
      [key]: [{ name: 'remove', args }],
    }));
    return onSource(source, evals, { suite: { judge: false } });
  };
  const alike = [
    [{ id: 5 }, { id: '5' }],
    [{ id: '5' }, { id: 5 }],
    [{ code: 5 }, { code: '5' }],
    [{ level: '2' }, { level: 2 }],
    [{ force: true }, { force: 'true' }],
    [{ tags: ['prod'] }, { tags: ['x', 'prod'] }],
    [{ tags: ['a', { matches: '^b' }] }, { tags: ['bc', 'a'] }],
  ];

  test('fit a forbidden item as text, and in a longer list', async () => {
    assertAll(await under('forbidden_tools', alike), 'failed', ['forbidden_tools']);
  });

  test('do not fit it where they differ', async () => {
    const different = [
      [{ id: 5 }, { id: '50' }],
      [{ code: '1.10' }, { code: '1.1' }],
      [{ force: true }, { force: 'false' }],
      [{ tags: ['prod', 'eu'] }, { tags: ['prod', 'x'] }],
      [{ tags: [] }, { tags: ['x'] }],
    ];
    assertAll(await under('forbidden_tools', different), 'passed');
  });

  test('must fit an expected item exactly', async () => {
    assertAll(await under('expected_tools', alike), 'failed', ['expected_tools']);
  });
});

describe("the suite's limit on errors", { concurrency: 2 }, () => {
  const suite = { judge: false, limits: { tool_errors: 0 } };
  const [mug, cup] = ['mug', 'cup'].map((item) => ['get_stock', { item }]);
  const expected_tools = [{ name: 'get_stock', args: { item: 'mug' }, is_error: true }];

  test('leaves out those that the eval asks for', async () => {
    const evals = named({
      call: { call: { tool: 'get_stock', args: { item: 'mug' } }, output: { is_error: true } },
      'item, tried twice': { prompt: calls(mug, mug), expected_tools },
      tool_output: { prompt: calls(mug, cup), tool_output: { is_error: true } },
      turn: { setup: [{ tool: 'wipe' }], turns: ['Hello', { prompt: GET_STOCK, expected_tools }] },
      "a turn's limit": {
        turns: [{ prompt: GET_STOCK, limits: { tool_errors: 1 } }],
        output: { contains: 'mug' },
        judge: true,
      },
    });
    assertAll(await runOnStore('erring', evals, { suite }), 'passed');
  });

  test("counts the others, and an eval's own limit counts all", async () => {
    const evals = named({
      'other arguments': { prompt: calls(mug, cup), expected_tools },
      'other turn': { turns: [{ prompt: GET_STOCK, tool_output: { is_error: true } }, GET_STOCK] },
      'invented tool': { prompt: calls(mug, ['invented']), tool_output: { is_error: true } },
      own: { prompt: GET_STOCK, expected_tools, limits: { tool_errors: 0 } },
    });
    const outcome = await runOnStore('erring', evals, { suite });
    assertAll(outcome, 'failed', ['limits.tool_errors']);
    for (const each of outcome.report.evals) assert.equal(failedChecks(each)[0].actual, '1');
  });
});

test('schema tells whole numbers apart up to 64 bits, and equals at any length', async () => {
  const source = raw('serve({ echo: ({ digits }) => text(digits) })');
  const evalOf = (name, digits, output) =>
    `  - { name: ${name}, call: { tool: echo, args: { digits: "${digits}" } }, output: ${output} }`;
  const suite = [
    'server: server.mjs\nisolation: shared\nevals:',
    evalOf('within', '18446744073709551614', '{ schema: { const: 18446744073709551615 } }'),
    evalOf('beyond', '100000000000000000000', '{ schema: { const: 100000000000000000001 } }'),
    evalOf('equals', '100000000000000000000', '{ equals: 100000000000000000001 }'),
  ].join('\n');
  const { report } = await run({ files: { 'server.mjs': source, 'evals.yaml': suite }, args: ['evals.yaml'] });
  assert.deepEqual(statuses(report), { within: 'failed', beyond: 'passed', equals: 'failed' });
});
