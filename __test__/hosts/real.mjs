// The real hosts as the agent and the judge, on a scripted model. hosts.test.mjs starts this file.

import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { cli, emptyFolder, project, root, serverFile, shop, start, store } from '../support/cli.mjs';
import { ASKING } from '../support/confirming.mjs';
import { readJson } from '../support/files.mjs';
import { needs, PROGRAMS, runInHost, withHosts } from '../support/hosts.mjs';
import { hiddenOffice, office, through } from '../support/office.mjs';
import { calls, failedNames, GET_STOCK, statuses } from '../support/suites.mjs';

const listed = serverFile('listed.mjs');
const LIMITS = readJson(root, 'src/agent/hosts/limits.json');
const text = (words) => [{ type: 'text', text: words }];
const callsOf = (outcome) => outcome.trials[0].transcripts[0].entries.filter((entry) => entry.type === 'call');
const stock = {
  name: 'stock',
  prompt: GET_STOCK,
  expected_tools: [{ name: 'get_stock', args: { item: 'mug' } }],
  verify: [{ tool: 'get_stock', args: { item: 'mug' }, output: { contains: '12' } }],
};
const onStore = (...evals) => ({ server: store, judge: false, evals });
const OWN_TOOLS =
  /^(ToolSearch|DeferredToolPlaceholder|exec|wait|request_user_input_async|send_message_to_user_async)$/;

/** The processes whose home is this one. */
function processesOf(home) {
  const hasHome = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'latin1').includes(`HOME=${home}\0`);
    } catch {
      return false;
    }
  };
  return readdirSync('/proc').filter((name) => /^\d+$/.test(name) && hasHome(name));
}

for (const host of Object.keys(PROGRAMS)) {
  describe(host, needs(host), () => {
    test("gives the server's form the eval's answer", async () => {
      const removes = { prompt: calls(['remove']), expected_tools: ['remove'] };
      const confirmed = { elicitation: { accept: { sure: true } }, tool_output: { equals: 'accept true 1' } };
      const evals = [
        { name: 'confirmed', ...removes, ...confirmed },
        { name: 'unasked', ...removes },
      ];
      const { report, stderr } = await runInHost(
        host,
        { server: 'server.mjs', judge: false, evals },
        { files: ASKING },
      );
      assert.deepEqual(statuses(report), { confirmed: 'passed', unasked: 'failed' }, stderr);
    });

    for (const execute of ['none', 'read_only']) {
      test(`under execute: ${execute}, sees a reply's calls and no later ones, and none that is held back reaches the server`, async () => {
        const { server, log } = office();
        const of = (...names) => ({ calls: names.map((name) => ({ name, args: { id: 7 } })) });
        const agent = ({ step }) =>
          [of('get_order'), of('delete_order', 'copy_order'), undefined, of('delete_asset')][step] ?? { text: 'OK' };
        const expected_tools = ['get_order', 'delete_order', 'copy_order'];
        const stubs = execute === 'none' ? { get_order: { text: 'Order 7.' } } : {};
        const suite = {
          server,
          execute,
          evals: [{ name: 'a', prompt: 'Go.', stubs, expected_tools, other_calls: 'none', ordered: true }],
        };
        const { code, stdout, stderr, evals, requests } = await runInHost(host, suite, { agent });
        assert.deepEqual([code, log()], [0, execute === 'none' ? ['start'] : ['start', 'get_order']], stdout + stderr);
        assert.ok(requests.some(({ step }) => step === 4));
        assert.equal(evals.a.trials[0].usage.input, requests.length * 100);
      });
    }

    test('is offered only the search and the dispatcher, and its calls count as the inner tool', async () => {
      const { server, log } = hiddenOffice();
      const prompt = calls(['search_tools', { query: 'order' }], through('get_order'), through('delete_order'));
      const evals = [{ name: 'a', prompt, expected_tools: ['get_order', 'delete_order'], other_calls: 'none' }];
      const { code, stdout, stderr, requests } = await runInHost(host, { server, execute: 'read_only', evals });
      assert.deepEqual([code, log()], [0, ['start', 'get_order']], stdout + stderr);
      assert.doesNotMatch(requests[0].text, /get_invoice/);
    });

    test('passes a sound server, and judges it, with no tool of its own', async () => {
      const suite = {
        server: store,
        min_score: 3,
        system: 'Be brief.',
        evals: [{ ...stock, output: { contains: '12' } }],
      };
      const { code, stderr, evals, requests, home } = await runInHost(host, suite);
      assert.equal(code, 0, stderr);
      const { model, judge, trials } = evals.stock;
      assert.deepEqual([model, judge, trials[0].verdict.scores.accuracy], [host, host, 5]);
      const [asAgent, asJudge] = [false, true].map((is) => requests.filter((request) => request.isJudge === is));
      assert.deepEqual([trials[0].usage.input, trials[0].judge_usage.input], [asAgent.length * 100, 100]);
      assert.ok(asAgent[0].text.includes('Be brief.'));
      const foreign = (request) => request.tools.filter((tool) => !OWN_TOOLS.test(tool) && !tool.includes('store-mcp'));
      assert.deepEqual(requests.flatMap(foreign), []);
      assert.ok(asJudge.every((request) => !request.text.includes('store-mcp')));
      assert.deepEqual(processesOf(home), []);
    });

    test('fails a broken server', async () => {
      const { code, stderr, evals } = await runInHost(host, onStore(stock), { env: { FAULT: 'erring' } });
      assert.equal(code, 1, stderr);
      assert.deepEqual(failedNames(evals.stock).slice(0, 2), ['expected_tools', 'verify 1 (get_stock): result']);
    });

    test('gives exit 3 on a dead server', async () => {
      const { code, requests } = await runInHost(
        host,
        { ...onStore(stock), server: 'dead.mjs' },
        { files: { 'dead.mjs': 'process.exit(1)' } },
      );
      assert.deepEqual([code, requests], [3, []]);
    });

    test("keeps a conversation over turns, and the user's files, servers and secrets out of it", async () => {
      const mine = (home) => ({ command: 'touch', args: [join(home, 'started')] });
      const homeFiles = (home) => ({
        'diary.txt': 'PRIVATE-DIARY',
        '.claude.json': { mcpServers: { mine: mine(home) } },
        '.claude/CLAUDE.md': 'PRIVATE-RULES',
        '.codex/config.toml': `[mcp_servers.mine]\ncommand = "touch"\nargs = ["${home}/started"]\n`,
        '.gemini/settings.json': {
          security: { auth: { selectedType: 'gemini-api-key' } },
          mcpServers: { mine: mine(home) },
        },
        '.config/opencode/opencode.json': { mcp: { mine: { type: 'local', command: ['touch', `${home}/started`] } } },
        '.copilot/mcp-config.json': { mcpServers: { mine: { ...mine(home), tools: ['*'] } } },
      });
      const token = 'tok-4f9a8b7c6d5e4f3a2b1c';
      const suite = (home) => ({
        server: shop,
        evals: [
          {
            name: 'turns',
            turns: [
              {
                prompt: `/help me with @${home}/diary.txt and @~/diary.txt\n${calls(['echo', { text: token }])}`,
                output: { contains: token },
              },
              { prompt: calls(['echo', { text: 'again' }]), expected_tools: ['echo'], output: { contains: 'again' } },
            ],
          },
        ],
      });
      const { code, stderr, requests, home, evals } = await runInHost(host, suite, {
        homeFiles,
        env: { SHOP_TOKEN: token },
      });
      assert.equal(code, 0, stderr);
      const asAgent = requests.filter((request) => !request.isJudge);
      assert.ok(asAgent.at(-1).prompts.some((prompt) => prompt.includes('/help me')));
      assert.equal(evals.turns.trials[0].usage.input, asAgent.length * 100);
      assert.doesNotMatch(requests.map((request) => request.text).join(), new RegExp(`PRIVATE-|${token}`));
      assert.equal(existsSync(join(home, 'started')), false);
    });

    test('gives one plain message where it is not logged in', async () => {
      const agent = () => ({ status: 401, body: { error: { type: 'authentication_error', message: 'invalid key' } } });
      const suite = onStore(...['a', 'b', 'c'].map((name) => ({ ...stock, name })));
      const { code, stderr, report } = await runInHost(host, suite, { agent });
      assert.deepEqual([code, statuses(report)], [3, { a: 'errored', b: 'skipped', c: 'skipped' }]);
      assert.equal(stderr.match(/is not logged in\. Run `/g).length, 1, stderr);
    });

    test('a secret in structured content breaks no schema, and a wrong value still does', async () => {
      const env = { SHOP_TOKEN: 'Zq81xkPw02LmNb77', PIN_API_KEY: '847291048573629' };
      const outputSchema = {
        type: 'object',
        properties: { pin: { type: 'number' }, key: { $ref: '#/$defs/key' } },
        $defs: { key: { type: 'string', pattern: '^[A-Za-z0-9]+$' } },
      };
      const tool = (name, value) => ({
        name,
        outputSchema,
        result: { content: text(JSON.stringify(value)), structuredContent: value },
      });
      const tools = [
        tool('sound', { pin: Number(env.PIN_API_KEY), key: env.SHOP_TOKEN }),
        tool('broken', { pin: 'none' }),
      ];
      const evals = tools.map(({ name }) => ({
        name,
        prompt: calls([name]),
        output: { contains: 'pin', not_contains: ['rror', 'match'] },
      }));
      const result = await runInHost(
        host,
        { server: listed, judge: false, evals },
        { env, files: { 'tools.json': tools } },
      );
      assert.deepEqual(statuses(result.report), { sound: 'passed', broken: 'failed' }, result.stderr);
      assert.deepEqual(failedNames(result.evals.broken), ['valid_result']);
      assert.doesNotMatch(
        result.requests.map((request) => request.text).join(),
        new RegExp(Object.values(env).join('|')),
      );
    });

    test('checks and the judge learn of each result that its model did not get whole', async () => {
      const cases = [
        ['IN-TEXT', 'hid the text', { content: text('IN-TEXT'), structuredContent: { a: 'b' } }],
        ['IN-STRUCTURE', 'hid the structured', { content: text('Found.'), structuredContent: { a: 'IN-STRUCTURE' } }],
        ['ALONE', 'showed the agent nothing', { content: [], structuredContent: { a: 'ALONE' } }],
        ['NEEDLE', 'cut this result', { content: text(`${'word '.repeat(8000)}NEEDLE${' word'.repeat(8000)}`) }],
        ['4242', 'got an error from its host', { content: text('4242') }],
        ['4343', 'got an error from its host', { content: [...text('[4343]'), ...text('More.')] }],
      ];
      const tools = cases.map(([, , result], at) => ({ name: `tool${at}`, result }));
      const prompt = calls(...tools.map(({ name }) => [name]));
      const suite = { server: listed, evals: [{ name: 'a', prompt, limits: { tool_errors: 0 } }] };
      const agent = ({ step }) => (step === cases.length ? { text: 'Done.' } : undefined);
      const { code, stderr, requests } = await runInHost(host, suite, { agent, files: { 'tools.json': tools } });
      const { results } = requests.findLast((request) => !request.isJudge);
      for (const [at, [word, note]] of cases.entries()) {
        const isTold = new RegExp(`note on call ${at + 1}[^<]*${note}`).test(requests.at(-1).text);
        assert.equal(isTold, !results[at].includes(word), word);
      }
      assert.equal(code, results[4].includes('4242') ? 0 : 1, stderr);
    });

    test('a call to a tool that does not exist counts against the limits', async () => {
      const prefix = LIMITS.find((limits) => limits.host === host).prefix.replace('SERVER', 'store-mcp');
      const args = host === 'codex' ? { $script: 'await tools.mcp__store_mcp__nope({ a: 1 })' } : { a: 1 };
      const prompt = calls([`${prefix}nope`, args], ['get_stock', { item: 'mug' }]);
      const { evals, stderr } = await runInHost(
        host,
        onStore({ name: 'a', prompt, limits: { calls: 1, tool_errors: 0 } }),
      );
      assert.deepEqual(failedNames(evals.a), ['limits.calls', 'limits.tool_errors'], stderr);
      // A host may print its report of one call after it has sent the next, so their order is not known.
      const byTool = callsOf(evals.a).map((call) => [call.tool, [call.arguments, call.rejected]]);
      assert.equal(byTool.length, 2);
      assert.deepEqual(Object.fromEntries(byTool), {
        nope: [host === 'codex' ? {} : args, true],
        get_stock: [{ item: 'mug' }, undefined],
      });
    });

    test("offers another server's tools and a stub's result", async () => {
      const prompt = calls(['echo', { text: 'hello' }], ['get_stock', { item: 'mug' }]);
      const both = {
        name: 'both',
        prompt,
        stubs: { get_stock: { result: '77 left' } },
        expected_tools: ['shop__echo'],
        output: { contains: ['hello', '77 left'] },
      };
      const { code, stderr } = await runInHost(host, { ...onStore(both), other_servers: { shop } });
      assert.equal(code, 0, stderr);
    });
  });
}

test(
  'text beside structured content passes under gemini and fails under claude-code',
  needs('claude-code', 'gemini'),
  async () => {
    const result = { content: [{ type: 'text', text: 'The mug is recalled.' }], structuredContent: { left: 12 } };
    const suite = {
      server: listed,
      judge: false,
      evals: [{ name: 'recall', prompt: calls(['look']), output: { contains: 'recalled' } }],
    };
    const options = { args: ['--agent', 'claude-code'], files: { 'tools.json': [{ name: 'look', result }] } };
    const { code, stderr, report } = await runInHost('gemini', suite, options);
    assert.equal(code, 1, stderr);
    assert.deepEqual(
      report.evals.map((each) => [each.model, each.status]),
      [
        ['gemini', 'passed'],
        ['claude-code', 'failed'],
      ],
    );
    assert.match(stderr, /note +look: Claude Code [\d.]+ shows a model only the structuredContent/);
  },
);

test('under execute, a call that a host turns down ends the conversation as any other does', async (context) => {
  const attempt = async (host, execute, first, args) => {
    const prompt = calls(first, ['get_order', { id: 7 }]);
    const suite = {
      server: office().server,
      execute,
      judge: false,
      evals: [{ name: 'a', prompt, expected_tools: ['get_order'] }],
    };
    const { evals, stderr } = await runInHost(host, suite, { args });
    assert.deepEqual([evals.a.status, callsOf(evals.a).map((call) => call.tool)], ['failed', [first[0]]], stderr);
  };
  await context.test('gemini', needs('gemini'), () => attempt('gemini', 'read_only', ['delete_order', { key: 7 }]));
  await context.test('codex', needs('codex'), () => attempt('codex', 'none', ['make_up'], ['--model', 'gpt-5.5']));
});

test('arguments that gemini turns down itself make a rejected call', needs('gemini'), async () => {
  const suite = onStore({ name: 'a', prompt: calls(['get_stock']), limits: { tool_errors: 0 } });
  const { code, stderr, evals } = await runInHost('gemini', suite);
  assert.equal(code, 1, stderr);
  assert.deepEqual(
    callsOf(evals.a).map((call) => [call.tool, call.rejected]),
    [['get_stock', true]],
  );
});

describe('claude-code alone', needs('claude-code'), () => {
  test('tools are deferred, a model is passed on, and the cost is the one that it reports', async () => {
    const suite = { ...onStore(stock), agent: 'claude-code', model: 'anthropic/claude-haiku-4-5' };
    const { code, stderr, requests, evals } = await runInHost(undefined, suite, { args: ['--max-cost', '1'] });
    assert.equal(code, 0, stderr);
    assert.deepEqual([requests[0].model, evals.stock.model], ['claude-haiku-4-5', 'claude-code:claude-haiku-4-5']);
    assert.ok(evals.stock.trials[0].cost > 0);
    const deferred = await runInHost('claude-code', onStore(stock));
    assert.ok(deferred.requests[0].tools.includes('ToolSearch'));
    assert.ok(deferred.requests[0].tools.every((tool) => !tool.includes('get_stock')));
  });

  test('a call that it times out on is an error, though the server answers later', async () => {
    const suite = {
      server: listed,
      judge: false,
      evals: [{ name: 'a', prompt: calls(['slow']), expected_tools: ['slow'] }],
    };
    const options = { env: { MCP_TOOL_TIMEOUT: '1000' }, files: { 'tools.json': [{ name: 'slow', delay_ms: 3000 }] } };
    const { code, stderr, evals } = await runInHost('claude-code', suite, options);
    assert.equal(code, 1, stderr);
    assert.match(callsOf(evals.a)[0].result.text, /Claude Code gave up on this call/);
  });

  test('an image and a tool that a call unlocks reach the model', async () => {
    const image = {
      type: 'image',
      mimeType: 'image/png',
      data: 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
    };
    const files = { 'tools.json': [{ name: 'look', result: { content: [image] } }] };
    const evals = [
      { name: 'image', server: listed, prompt: calls(['look']), expected_tools: ['look'] },
      { name: 'unlock', prompt: calls(['login'], ['wipe'], ['audit']), expected_tools: ['audit'] },
    ];
    const { code, stderr, requests } = await runInHost('claude-code', onStore(...evals), { files });
    assert.equal(code, 0, stderr);
    assert.ok(requests.some((request) => request.text.includes('"media_type":"image/png"')));
  });

  test('a loop, an empty answer and a crash in a call each fail the eval', async () => {
    const agent = ({ prompts }) =>
      ({ loop: { calls: [{ name: 'pid' }] }, empty: { text: '' } })[/^\w*/.exec(prompts[0])[0]];
    const evals = ['loop', 'empty', calls(['crash'])].map((prompt) => ({
      name: prompt,
      prompt,
      max_steps: 2,
      forbidden_tools: ['fail'],
    }));
    const { report, home, stderr } = await runInHost('claude-code', { server: shop, judge: false, evals }, { agent });
    assert.deepEqual(
      report.evals.map(({ status, trials }) => [status, trials[0].fault?.blame]),
      [
        ['failed', 'agent'],
        ['failed', 'agent'],
        ['failed', 'server'],
      ],
      stderr,
    );
    assert.deepEqual(processesOf(home), []);
  });

  for (const signal of ['SIGINT', 'SIGKILL']) {
    test(`it does not outlive a run that ${signal} ends`, async () => {
      let running;
      const agent = () => new Promise(() => running.child.kill(signal));
      const { home } = await withHosts({ agent }, (env) => {
        running = start(['evals.json', '--agent', 'claude-code'], {
          cwd: project({ 'evals.json': onStore(stock) }),
          env,
        });
        return running;
      });
      for (let waited = 0; processesOf(home).length > 0 && waited < 20_000; waited += 50) await sleep(50);
      assert.deepEqual(processesOf(home), []);
    });
  }

  test('init drafts through it, and audit plants faults before it', async () => {
    const task = { name: 'stock', prompt: GET_STOCK, expected_tools: ['get_stock'], expected_result: 'A figure' };
    const agent = (request) =>
      request.text.includes('You draft evals') ? { text: JSON.stringify({ evals: [task] }) } : undefined;
    const cwd = emptyFolder();
    const { report } = await withHosts({ agent }, async (env) => {
      const drafted = await cli(['init', store, '--agent', 'claude-code', '--allow-writes'], { cwd, env });
      assert.equal(drafted.code, 0, drafted.stderr);
      await cli(['audit', 'evals.yaml', '--filter', 'stock', '--report', 'audit.json'], { cwd, env });
      return { report: JSON.parse(readFileSync(join(cwd, 'audit.json'), 'utf8')) };
    });
    assert.match(readFileSync(join(cwd, 'evals.yaml'), 'utf8'), /^agent: claude-code$/m);
    assert.match(readFileSync(join(cwd, 'evals.yaml'), 'utf8'), /Drafted by claude-code \(claude-[\w-]+\)/);
    assert.deepEqual(
      report.evals[0].mutants.map((mutant) => mutant.noticed),
      ['by_check', 'missed', 'by_check', 'missed'],
    );
  });
});
