// What is said of hosts, and refused, with no host installed; and a stand-in host that misbehaves.

import assert from 'node:assert/strict';
import { chmodSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { cli, emptyFolder, run, serverFile } from '../support/cli.mjs';
import { readJson } from '../support/files.mjs';
import { onUnix } from '../support/requirements.mjs';
import { calls, failedNames, runSuite } from '../support/suites.mjs';

const server = serverFile('listed.mjs');
const text = (words) => [{ type: 'text', text: words }];
const ofHosts = (report) =>
  report.findings.filter(({ id }) => id.startsWith('host-')).map(({ id, place }) => `${id} ${place}`);
const withArguments = (properties) => ({ inputSchema: { type: 'object', properties } });

test('check says what hosts would do to a tool list, and is silent where they would do nothing', async () => {
  const tools = [
    { name: 'wordy', description: 'x'.repeat(5000) },
    { name: 'n'.repeat(60) },
    {
      name: 'bounded',
      ...withArguments({ page: { type: 'object', properties: { size: { type: 'integer', maximum: 50 } } } }),
    },
    { name: 'coded', ...withArguments({ sku: { type: 'string', pattern: '^S-\\d+$', description: 'The item.' } }) },
    {
      name: 'sound',
      ...withArguments({
        size: { type: 'integer', minimum: 1, maximum: 1000, description: 'Up to 1,000.' },
        any: { type: 'integer', minimum: -9007199254740991, maximum: 9007199254740991 },
        sku: { type: 'string', pattern: '^S-\\d+$', description: 'Such as S-12.' },
        email: { type: 'string', format: 'email', pattern: '.+@.+' },
      }),
    },
  ];
  const { code, report, stderr } = await run({ files: { 'tools.json': tools }, args: ['check', server] });
  assert.equal(code, 0, stderr);
  assert.deepEqual(ofHosts(report), [
    'host-cuts-description wordy',
    `host-cuts-name ${'n'.repeat(60)}`,
    'host-drops-constraint bounded',
    'host-drops-constraint coded',
  ]);
  assert.match(stderr, /Codex [\d.]+ hides these rules, which only the schema states: page\.size \(maximum 50\)/);
});

test('a run says what hosts would do to its results', async () => {
  const results = {
    prose: { content: text('Recalled.'), structuredContent: { left: 12 } },
    bare: { content: [], structuredContent: { left: 12 } },
    long: { content: text('é'.repeat(15_000)) },
    list: { content: text('[1, 2]') },
    sound: { content: text('{ "left": 12 }'), structuredContent: { left: 12 } },
  };
  const files = { 'tools.json': Object.entries(results).map(([name, result]) => ({ name, result })) };
  const evals = Object.keys(results).map((name) => ({ name, call: { tool: name } }));
  const { code, report } = await runSuite({ server, isolation: 'shared', evals }, { files });
  assert.equal(code, 0);
  assert.deepEqual(ofHosts(report), [
    'host-cuts-result long',
    'host-hides-text prose',
    'host-needs-text bare',
    'host-refuses-json-text list',
  ]);
  assert.match(
    report.findings[0].message,
    /^A result has 30000 bytes\. Copilot CLI [\d.]+ cuts a result above 20480 bytes\.$/,
  );
});

const LOOK = { name: 'look', result: { content: text('Found one order.'), structuredContent: { id: 'A7' } } };
const looking = { server, evals: [{ name: 'a', prompt: calls(['look']), expected_tools: ['look'] }] };

test('the built-in agent and the judge get structured content that the text lacks, and no tool of an app', async () => {
  const forApp = (name, visibility) => ({ name, _meta: { ui: { visibility } } });
  const tools = [LOOK, forApp('refresh', ['app']), forApp('show', ['model', 'app'])];
  const suite = { server, evals: [{ name: 'a', prompt: calls(['look'], ['refresh']) }] };
  const { requests } = await runSuite(suite, { files: { 'tools.json': tools } });
  assert.deepEqual(requests[0].tools, ['look', 'show']);
  assert.equal(requests[2].results[0], 'Found one order.\n\nStructured content: {"id":"A7"}');
  assert.match(requests[2].results[1], /no tool named "refresh"/);
  assert.match(requests.at(-1).prompt, /result of call 1">\nFound one order.\n\nStructured content/);
});

test('a recording from before structured content was shown still replays, and a new one notices its change', async () => {
  const { dir } = await runSuite(looking, { files: { 'tools.json': [LOOK] }, args: ['--cache'] });
  const changed = { ...LOOK, result: { ...LOOK.result, structuredContent: { id: 'B8' } } };
  writeFileSync(join(dir, 'tools.json'), JSON.stringify([changed]));
  assert.equal((await cli(['evals.json', '--replay'], { cwd: dir })).code, 3);

  const folder = join(dir, '__recordings__/evals.json');
  const [name] = readdirSync(folder);
  const recording = readJson(folder, name);
  delete recording.samples[0].shows_structured;
  recording.samples[0].steps[1].given[0].text = 'Found one order.';
  writeFileSync(join(folder, name), JSON.stringify(recording));
  assert.equal((await cli(['evals.json', '--replay'], { cwd: dir })).code, 0);
});

/** A folder with a program `claude` that only runs `script`, and a PATH with nothing else but Node. */
function standIn(script) {
  const folder = emptyFolder({ claude: `#!${process.execPath}\n${script}`, codex: '' });
  for (const program of ['claude', 'codex']) chmodSync(join(folder, program), 0o755);
  return { PATH: folder };
}

test('what cannot work with a host is refused before anything runs', onUnix, async () => {
  const env = standIn('');
  for (const [args, suite, message] of [
    [['--agent', 'gemini'], {}, /Gemini CLI is not installed: `gemini` is not on PATH\. Run `npm install -g @google/],
    [['--judge', 'copilot'], {}, /Copilot CLI is not installed/],
    [['--agent', 'cursor'], {}, /give builtin, claude-code, codex, gemini, opencode, copilot/],
    [[], { agent: 'cursor' }, /claude-code/],
    [['--cache'], { agent: 'claude-code' }, /--cache and --replay cannot work/],
    [['--agent', 'codex', '--max-cost', '1'], {}, /Codex, which reports no cost/],
    [[], { agent: 'codex', model: { name: 'm', base_url: 'http://127.0.0.1:2' } }, /`base_url` cannot apply/],
  ]) {
    // A host that is installed beside Node would be found.
    if (readdirSync(dirname(process.execPath)).some((name) => args.includes(name))) continue;
    const { code, stderr, requests } = await runSuite({ ...looking, ...suite }, { args, env });
    assert.deepEqual([code, requests], [2, []], stderr);
    assert.match(stderr, message);
  }
});

test(
  'a host that never lists the tools, says nothing or dies is an error; the relay needs its token',
  onUnix,
  async () => {
    const answer = (words) => `console.log(JSON.stringify({ type: 'result', result: ${words} }))`;
    const withoutToken = `
    const path = process.argv.find((word) => word.startsWith('--mcp-config=')).slice(13);
    const [{ url }] = Object.values(JSON.parse(require('fs').readFileSync(path)).mcpServers);
    const body = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}';
    fetch(url, { method: 'POST', body }).then(({ status }) => ${answer('`HTTP ${status}`')});`;
    for (const [script, message] of [
      [withoutToken, /answered without asking for the server's tools[^]*HTTP 403/],
      ['setInterval(() => {}, 1000)', /said nothing for 1\.5 s/],
      ['console.error("unknown option"); process.exit(2)', /exited with code 2 without an answer[^]*unknown option/],
    ]) {
      const patience = script.startsWith('setInterval') ? { MCP_EVALS_MODEL_TIMEOUT: '1500' } : {};
      const suite = { server, judge: false, evals: [{ name: 'a', prompt: 'Hi', forbidden_tools: ['look'] }] };
      const options = {
        args: ['--agent', 'claude-code'],
        files: { 'tools.json': [LOOK] },
        env: { ...standIn(script), ...patience },
      };
      const { code, stderr } = await runSuite(suite, options);
      assert.equal(code, 3, stderr);
      assert.match(stderr, message);
    }
  },
);

test('a call that the host gives up on is an error, also one that was waiting for its turn', onUnix, async () => {
  const host = (ending) => `
    const path = process.argv.find((word) => word.startsWith('--mcp-config=')).slice(13);
    const [{ url, headers }] = Object.values(JSON.parse(require('fs').readFileSync(path)).mcpServers);
    const post = (message, signal) => fetch(url, { method: 'POST', headers, body: JSON.stringify(message), signal });
    const cancel = (requestId) => post({ method: 'notifications/cancelled', params: { requestId } });
    const answer = () => console.log(JSON.stringify({ type: 'result', result: 'Done.' }));
    const closing = new AbortController();
    post({ id: 0, method: 'tools/list' }).then(async () => {
      const call = (id) => post({ id, method: 'tools/call', params: { name: 'slow' } }, closing.signal);
      const ended = Promise.allSettled([1, 2, 3].map(call));
      await new Promise((resolve) => setTimeout(resolve, 300));
      ${ending};
      await ended;
      answer();
    });`;
  const files = { 'tools.json': [{ name: 'slow', delay_ms: 1000 }] };
  const suite = { server, judge: false, evals: [{ name: 'a', prompt: 'Hi', limits: { tool_errors: 0 } }] };
  const cases = [
    ['cancel(9)', 0],
    ['cancel(2)', 1],
    ['closing.abort()', 3],
    ['answer(); process.exit()', 3],
  ];
  const check = async ([ending, lost]) => {
    const { evals, stderr } = await runSuite(suite, {
      args: ['--agent', 'claude-code'],
      files,
      env: standIn(host(ending)),
    });
    const made = evals.a.trials[0].transcripts[0].entries.filter((entry) => entry.type === 'call');
    const errors = made.filter(({ result }) => result.is_error && /gave up on this call/.test(result.text));
    assert.deepEqual([made.length, errors.length], [3, lost], `${ending}\n${stderr}`);
    assert.deepEqual(failedNames(evals.a), lost ? ['limits.tool_errors'] : []);
  };
  await Promise.all(cases.map(check));
});
