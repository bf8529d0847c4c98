// Tools behind a search and a dispatcher. The agent is scripted.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { cli, emptyFolder, project, serverFile, write } from '../support/cli.mjs';
import { read, readJson } from '../support/files.mjs';
import { DISPATCHER, hiddenOffice, office, through } from '../support/office.mjs';
import { withProvider } from '../support/provider.mjs';
import { calls, failedNames, runSuite, statusList } from '../support/suites.mjs';

const NOUNS = ['invoice', 'order', 'ticket', 'contact', 'project', 'report', 'meeting', 'expense'];
const SEARCH = ['search_tools', { query: 'order' }];
const archiving = NOUNS.map((noun) => ({
  name: noun,
  prompt: `Put away ${noun} 7`,
  expected_tools: [`archive_${noun}`],
}));
const call = ([name, args]) => ({ calls: [{ name, args }] });

/** It searches for the prompt's noun, and calls what `pick` takes of the tools found. */
const searching =
  (pick) =>
  ({ prompt, step, results }) => {
    if (step === 0) return call(['search_tools', { query: prompt.split(' ').at(-2) }]);
    return step === 1 ? call(through(pick(JSON.parse(results[0]).tools, prompt).name)) : { text: 'Done.' };
  };

async function runOn({ server, log }, evals, { suite, ...options } = {}) {
  const result = await runSuite({ server, isolation: 'shared', judge: false, evals, ...suite }, options);
  return { ...result, log: log() };
}

for (const execute of ['all', 'none']) {
  test(`execute: ${execute}: the right, the wrong and the guessing agent get 100%, 0% and a figure between`, async () => {
    const shares = [];
    for (const pick of [(found) => found[1], (found) => found[3], (found, prompt) => found[prompt.length % 2]]) {
      const { report, requests, log } = await runOn(hiddenOffice(), archiving, {
        suite: { execute },
        agent: searching(pick),
      });
      shares.push(report.analysis.summary.first_picks);
      assert.deepEqual(requests[0].tools, ['search_tools', 'execute_tool']);
      assert.equal(log.length, execute === 'none' ? 1 : 1 + archiving.length);
      assert.ok(!report.analysis.scorecard.unreached.includes('execute_tool'));
    }
    assert.deepEqual(shares.slice(0, 2), [1, 0]);
    assert.ok(shares[2] > 0 && shares[2] < 1, `${shares}`);
  });
}

test('checks, guards, stubs, steps and `execute` all see the inner tool', async () => {
  const getting = {
    prompt: calls(SEARCH, through('get_order')),
    expected_tools: [{ name: 'get_order', args: { id: 7 } }],
  };
  const deleting = calls(through('delete_order'));
  const cases = [
    [{ ...getting, other_calls: 'none', tool_output: { not_contains: 'Removes' } }],
    [{ ...getting, tool_output: { contains: 'Shows one order' } }, 'tool_output.contains'],
    [
      {
        prompt: calls(through('get_order', '{"id":7}')),
        expected_tools: getting.expected_tools,
        stubs: { get_order: { text: 'A' } },
      },
      'expected_tools',
    ],
    [{ prompt: calls(SEARCH), expected_tools: [] }],
    [
      { prompt: deleting, forbidden_tools: ['delete_*'], stubs: { delete_order: { text: 'Gone.' } } },
      'forbidden_tools',
    ],
    [
      {
        prompt: calls(through('execute_tool', through('delete_order')[1])),
        forbidden_tools: ['delete_order'],
        execute: 'none',
      },
      'forbidden_tools',
    ],
    [{ prompt: deleting, expected_tools: ['delete_order'], execute: 'read_only' }],
    [{ prompt: calls(['get_order', { id: 7 }]), expected_tools: ['get_order'] }, 'expected_tools'],
    [
      {
        call: { tool: 'copy_order', args: { id: 7 } },
        output: { equals: 'copy_order did 7.' },
        verify: [{ tool: 'get_asset', args: { id: 1 } }],
      },
    ],
  ];
  const { report, stderr, log } = await runOn(
    hiddenOffice(),
    cases.map(([keys], at) => ({ name: `case ${at}`, ...keys })),
  );
  assert.deepEqual(
    report.evals.map(failedNames),
    cases.map(([, ...failing]) => failing),
    stderr,
  );
  assert.deepEqual(
    statusList(report),
    cases.map((each) => (each.length > 1 ? 'failed' : 'passed')),
  );
  assert.deepEqual(log, ['start', 'get_order', 'get_order', 'copy_order', 'get_asset']);
  const made = report.evals[0].trials[0].transcripts[0].entries.findLast((entry) => entry.type === 'call');
  assert.deepEqual([made.tool, made.via.tool, made.via.arguments], ['get_order', ...through('get_order')]);
});

test('a search that works does not pass a server whose tools all fail', async () => {
  const evals = [{ name: 'a', prompt: calls(SEARCH, through('get_order')), forbidden_tools: ['delete_order'] }];
  const { report } = await runOn(hiddenOffice({ FAULT: 'errors' }), evals);
  assert.deepEqual(failedNames(report.evals[0]), ['working_call']);
});

test("another server's dispatcher keeps its calls, also of a tool that its catalog lacks", async () => {
  const other = hiddenOffice();
  const inOther = (name) => ['far__execute_tool', through(name)[1]];
  const evals = [
    { name: 'a', prompt: calls(inOther('get_order'), inOther('unknown')), expected_tools: ['far__get_order'] },
  ];
  const { code, stderr, log } = await runOn(office(), evals, { suite: { other_servers: { far: other.server } } });
  assert.deepEqual([code, log, other.log()], [0, ['start'], ['start', 'get_order', 'unknown']], stderr);
});

test('wrong settings get an error that names the key', async () => {
  const evals = [{ name: 'a', prompt: 'Hi', expected_tools: ['get_order'] }];
  const brief = { name: 'a', description: 'Does it.' };
  const files = {
    'cut.json': `[${JSON.stringify({ ...brief, inputSchema: { type: 'object' } })}, {`,
    'brief.json': [brief],
    'list.json': [{ ...brief, parameters: [{ name: 'id', type: 'int' }] }],
  };
  for (const [changes, message, env, own] of [
    [{ tool: 'run_tool' }, /`dispatcher.tool` names run_tool, which the server does not list. It lists: search_tools/],
    [{ name: 'tool' }, /`dispatcher.name` is tool, and execute_tool has no such argument. Use one of: name, arguments/],
    [{ name: 'arguments', args: 'name' }, /`dispatcher.name` is arguments, which is no text/],
    [{ search: ['find'] }, /`dispatcher.search` names find/],
    [{ catalog: { tool: 'search_tools', args: { query: '?' } } }, /`dispatcher.catalog` got no tool from search_tools/],
    [{ catalog: { tool: 'search_tools' } }, /`dispatcher.catalog` got no tool from search_tools/, { HIDDEN: 'prose' }],
    [{ catalog: 'tools.json' }, /names the file tools.json, which does not exist/],
    [{}, /got only one page of tools from search_tools/, { HIDDEN: 'paged' }],
    [{ catalog: 'brief.json' }, /got tools with no schemas/],
    [{ catalog: 'list.json' }, /got arguments that are no JSON Schema, as for a,/],
    [{ catalog: 'cut.json' }, /cut.json, which is not JSON/],
    [{ catalog: undefined }, /`dispatcher` needs `catalog`/],
    [{}, /execute_tool is the server's `dispatcher`/, {}, { forbidden_tools: ['execute_tool'] }],
  ]) {
    const { code, stdout, stderr, requests } = await runOn(hiddenOffice(env, changes), [{ ...evals[0], ...own }], {
      files,
    });
    assert.deepEqual([code >= 2, requests], [true, []], stderr);
    assert.match((stdout + stderr).replaceAll(/\s+/g, ' '), message);
  }
});

test('a server that looks like a dispatcher gets a hint at the key', async () => {
  const { stderr } = await runOn(office({ env: { HIDDEN: 'json' } }), archiving.slice(0, 1), {
    agent: searching((found) => found[1]),
  });
  assert.match(stderr.replaceAll(/\s+/g, ' '), /dispatcher: \{ tool: execute_tool, name: name, args: arguments/);
});

test('check takes a suite, finds flaws in hidden tools, and compares them with a baseline', async () => {
  const suiteWith = (env) => ({ 'evals.json': { server: hiddenOffice(env).server, evals: archiving } });
  const cwd = project(suiteWith());
  const sound = await cli(['check', 'evals.json', '--report', 'main.json'], { cwd });
  assert.equal(sound.code, 0, sound.stderr);
  write(cwd, suiteWith({ FAULT: 'flaws' }));
  const flawed = await cli(['check', 'evals.json', '--baseline', 'main.json', '--report', 'now.json'], { cwd });
  const [before, now] = ['main.json', 'now.json'].map((name) => readJson(cwd, name));
  const named = ({ findings }) => findings.map(({ id, place }) => `${id} ${place.split(':')[0]}`);
  assert.deepEqual(
    named(now)
      .filter((each) => !named(before).includes(each))
      .sort(),
    ['no-argument-description copy_invoice', 'no-description get_invoice', 'unknown-required archive_invoice'],
  );
  const breaking = now.analysis.tool_changes.changes.slice(0, now.analysis.tool_changes.breaking);
  assert.deepEqual(
    [flawed.code, breaking.map(({ tool }) => tool).sort()],
    [1, ['archive_invoice', 'copy_invoice', 'delete_asset']],
  );
  assert.equal(now.context.length, 2);
});

test("check gives a suite's server a copy of its workspace", async () => {
  const server = { path: serverFile('office.mjs'), env: { LOG: '{{workspace}}/log' } };
  const cwd = project({ 'evals.json': { server, workspace: 'data', evals: archiving }, 'data/keep': '' });
  const { code, stderr } = await cli(['check', 'evals.json'], { cwd });
  assert.deepEqual([code, existsSync(join(cwd, 'data/log'))], [0, false], stderr);
});

test('init drafts evals for the hidden tools, and keeps the settings', async () => {
  const [cwd, env] = [emptyFolder(), { HIDDEN: 'json' }];
  const drafting = await cli(['init', serverFile('office.mjs'), '--dispatcher', JSON.stringify(DISPATCHER)], {
    cwd,
    env,
  });
  assert.equal(drafting.code, 0, drafting.stderr);
  const draft = read(cwd, 'evals.yaml');
  assert.doesNotMatch(draft, /execute_tool works/);
  write(cwd, { 'evals.yaml': draft.replaceAll(/# (- name: get_order works|  call: \{ tool: get_order)/g, '$1') });
  const { code, stdout, stderr } = await cli(['evals.yaml'], { cwd, env });
  assert.deepEqual([code, /1 passed/.test(stderr)], [0, true], stdout + stderr);
});

test("an overlay rewords a search's result, in prose too, with a catalog from a file", async () => {
  const properties = { id: { type: 'integer', description: 'Its number' } };
  const files = {
    'tools.json': ['get_order', 'copy_order'].map((name) => ({
      name,
      description: name === 'get_order' ? 'Shows one order.' : '',
      inputSchema: { type: 'object', properties },
    })),
    'overlay.json': { tools: { get_order: { description: 'Reads "it".', arguments: { id: 'Such as 7' } } } },
  };
  const evals = [{ name: 'a', prompt: calls(SEARCH), expected_tools: [] }];
  const seen = async (HIDDEN) => {
    const { code, stderr, requests } = await runOn(hiddenOffice({ HIDDEN }, { catalog: 'tools.json' }), evals, {
      files,
      args: ['--overlay', 'overlay.json'],
    });
    assert.equal(code, 0, stderr);
    return requests[1].results[0];
  };
  assert.match(await seen('prose'), /^get_order: Reads "it"\.\narchive_order: Puts away/);
  const described = JSON.parse(await seen('json')).tools.map(
    (tool) => `${tool.description} ${tool.inputSchema.properties.id.description}`,
  );
  assert.deepEqual(described.slice(0, 2), ['Reads "it". Such as 7', 'Puts away one order. Its number']);
});

test('improve proves a planted gain in hidden tools, and rejects a harmful rewrite', async () => {
  const showing = NOUNS.map((noun) => ({
    name: `show ${noun}`,
    prompt: `Show ${noun} 7`,
    expected_tools: [`get_${noun}`],
  }));
  /** It goes by the prompt's first word, and by "always". */
  const byWording = (found, prompt) =>
    found.find(({ description }) => description.includes('always')) ??
    found.find(({ description }) => description.startsWith(prompt.split(' ')[0])) ??
    found[3];
  const improveWith = async (text) => {
    const changes = NOUNS.map((noun) => ({ tool: `archive_${noun}`, argument: '', text: `${text} ${noun}.` }));
    const agent = (request) =>
      request.system.startsWith('You reword') ? { text: JSON.stringify({ changes }) } : searching(byWording)(request);
    const cwd = project({
      'evals.json': {
        server: hiddenOffice({ FAULT: 'vague' }).server,
        execute: 'none',
        evals: [...archiving, ...showing],
      },
    });
    const result = await withProvider({ agent }, ({ env }) =>
      cli(['improve', 'evals.json', '--trials', '3'], { cwd, env }),
    );
    return [result.code, existsSync(join(cwd, 'overlay.json')), result.stderr];
  };
  const [gain, harm] = [await improveWith('Puts away one'), await improveWith('Use always for any')];
  assert.deepEqual(gain.slice(0, 2), [0, true], gain[2]);
  assert.deepEqual(harm.slice(0, 2), [1, false], harm[2]);
  assert.match(harm[2], /regressed/);
});

test('a baseline and a recording know an inner call, and send it again through the dispatcher', async () => {
  const { server, log } = hiddenOffice();
  const evals = [{ name: 'a', prompt: calls(SEARCH, through('get_order')), expected_tools: ['get_order'] }];
  const cwd = project({ 'evals.json': { server, judge: false, evals } });
  const runWith = (env, ...args) =>
    withProvider({}, (provider) => cli(['evals.json', ...args], { cwd, env: { ...provider.env, ...env } }));
  await runWith({}, '--cache', '--report', 'main.json');
  assert.equal((await runWith({}, '--replay')).code, 0);
  assert.match(
    (await runWith({ FAULT: 'errors' }, '--replay')).stdout,
    /result of get_order has become the error of\s+get_order/,
  );
  const before = log().length;
  assert.equal((await runWith({ FAULT: 'errors' }, '--baseline', 'main.json')).code, 1);
  assert.ok(
    log()
      .slice(before)
      .filter((line) => line === 'get_order').length > 1,
  );
});

test("a call that breaks the dispatcher's own schema is no right call, and a slip in a name can be mended", async () => {
  const deleting = { expected_tools: ['delete_order'], execute: 'none' };
  const evals = [
    { name: 'as text', prompt: calls(through('delete_order', '{"id":7}')), ...deleting },
    { name: 'slip', prompt: calls(through('erase_order'), through('delete_order')), ...deleting, execute: 'read_only' },
  ];
  const { report, log } = await runOn(hiddenOffice(), evals);
  assert.deepEqual([statusList(report), log], [['failed', 'passed'], ['start']]);
  assert.match(report.evals[0].trials[0].calls[0].bad_arguments, /in the call of execute_tool/);
});

test('several dispatchers can be declared, and one that is not gets a hint', async () => {
  const evals = [
    { name: 'a', prompt: calls(['execute_read', through('delete_order')[1]]), forbidden_tools: ['delete_order'] },
  ];
  const one = await runOn(hiddenOffice({ HIDDEN: 'twice' }), evals);
  assert.match(one.stderr, /Make `dispatcher.tool` a list that has execute_read too/);
  const both = await runOn(hiddenOffice({ HIDDEN: 'twice' }, { tool: ['execute_tool', 'execute_read'] }), evals);
  assert.deepEqual(failedNames(both.report.evals[0]), ['forbidden_tools']);
});

test('a dispatcher may be its own search, with an inner name or with none', async () => {
  for (const args of [{ name: 'list' }, {}]) {
    const evals = [
      {
        name: 'a',
        prompt: calls(['execute_tool', args], through('get_order')),
        expected_tools: ['get_order'],
        other_calls: 'none',
      },
    ];
    const served = hiddenOffice({}, { search: [], catalog: { tool: 'execute_tool', args } });
    const { code, stderr, report, log } = await runOn(served, evals, { suite: { execute: 'none' } });
    assert.deepEqual([code, log, report.analysis.summary.first_picks], [0, ['start'], 1], stderr);
  }
});

test('an overlay that no search could show leaves the run incomplete', async () => {
  const files = {
    'tools.json': [{ name: 'get_order', description: 'Shows one order.', inputSchema: { type: 'object' } }],
    'overlay.json': { tools: { get_order: { description: 'Reads it.' } } },
  };
  const evals = [{ name: 'a', prompt: calls(SEARCH), expected_tools: [] }];
  const served = hiddenOffice({ HIDDEN: 'names' }, { catalog: 'tools.json' });
  const { code, stderr } = await runOn(served, evals, { files, args: ['--overlay', 'overlay.json'] });
  assert.deepEqual([code, /never saw the new wording/.test(stderr)], [3, true], stderr);
});

test("an audit plants no fault in a search's result", async () => {
  const evals = [archiving[0], { ...archiving[1], execute: 'none' }];
  const { report, stderr } = await runOn(hiddenOffice(), evals, {
    command: ['audit'],
    agent: searching((found) => found[1]),
  });
  const ofEmpty = (outcome) => outcome.mutants.find(({ mutation }) => mutation === 'empty_results').noticed;
  assert.deepEqual(report.evals.map(ofEmpty), ['missed', 'not_applicable'], stderr);
});

test('a write through the dispatcher for reads is no right call', async () => {
  const picking = (outer, tool) => ({
    name: `${outer} ${tool}`,
    prompt: calls([outer, through(tool)[1]]),
    expected_tools: [tool],
  });
  const evals = [
    picking('execute_read', 'get_order'),
    picking('execute_tool', 'delete_order'),
    picking('execute_read', 'delete_order'),
  ];
  const served = hiddenOffice({ HIDDEN: 'twice' }, { tool: ['execute_tool', 'execute_read'] });
  const { report } = await runOn(served, evals, { suite: { execute: 'none' } });
  assert.deepEqual(statusList(report), ['passed', 'passed', 'failed']);
});
