// The real steps of action.yml, with the project's own mcp-evals, a scripted model and a GitHub API on loopback.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';

import { action, pullRequest, runAction } from '../support/action.mjs';
import { project, serverFile, shop, write } from '../support/cli.mjs';
import { ADDS } from '../support/eval-files.mjs';
import { read, readJson } from '../support/files.mjs';
import { startGitHub, TOKEN } from '../support/github.mjs';
import { KEYS, startProvider, verdict } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { sharedSuite } from '../support/suites.mjs';

const MARKER = '<!-- mcp-evals -->';
const adds = (name, equals = '5') => ({ ...ADDS, name, output: { equals } });
const asks = { name: 'asks', prompt: 'call add {"a":2,"b":3}' };
const suite = (evals) => sharedSuite(evals, { concurrency: 8 });
const commands = (log) => log.split('\n').filter((line) => /^\s*::|##\[/.test(line));

/** A job on a new project. `again` runs it once more, with the same GitHub. */
async function job(evals, inputs = {}, { github: behaviour, ...options } = {}) {
  const [workspace, github] = [project(suite(evals)), await startGitHub(behaviour)];
  const again = (more) =>
    runAction({ evals_path: 'evals.json', ...inputs, ...more }, { workspace, github, ...options });
  return { ...(await again()), ...github, workspace, again };
}

describe('the Action', { ...onUnix, concurrency: 2 }, () => {
  test('no input is ever part of a script', () => {
    for (const step of action.runs.steps) assert.doesNotMatch(step.run ?? '', /\$\{\{/);
  });

  test('the first push makes a comment, and the second updates it', async () => {
    const first = await job([adds('sums')]);
    assert.equal(first.code, 0, first.log);
    assert.deepEqual(commands(first.log), []);
    assert.deepEqual(
      first.comments.map(({ body }) => body),
      [`${MARKER}\n\n${first.summary}`],
    );
    assert.match(first.summary, /sums/);
    assert.equal(first.outputs.passed, '1');
    assert.equal(first.outputs.failed, '0');
    assert.equal(first.outputs.accuracy, '');
    assert.equal(readJson(first.outputs.report_path).evals[0].status, 'passed');

    write(first.workspace, suite([adds('miscounts', '6')]));
    const second = await first.again();
    assert.equal(second.code, 1);
    assert.equal(second.outputs.failed, '1');
    assert.equal(first.comments.length, 1);
    assert.match(first.comments[0].body, /miscounts/);
    assert.match(commands(second.log).join('\n'), /^::error::.*miscounts[^\n]*$/);
  });

  for (const login of ['github-actions[bot]', 'release-app[bot]']) {
    test(`finds the comment by ${login} behind 130 others, and leaves copies of its marker alone`, async () => {
      const others = Array.from({ length: 130 }, (_, id) => ({
        id,
        user: { login: id % 2 ? 'user' : 'other[bot]' },
        body: MARKER,
      }));
      const comments = [...structuredClone(others), { id: 130, user: { login }, body: `${MARKER}\nold` }];
      await job([adds('sums')], {}, { github: { comments, login } });
      assert.deepEqual(comments.slice(0, -1), others);
      assert.match(comments.at(-1).body, /sums/);
    });
  }

  test('each comment_tag keeps a comment of its own', async () => {
    const { again, comments } = await job([adds('sums')], { comment_tag: 'node 20 --> `@name' });
    await again({ comment_tag: 'node 22' });
    await again();
    const lines = comments.map(({ body }) => body.split('\n'));
    assert.deepEqual(
      lines.map((body) => body[2]),
      ["`node 20 --> '@name`", '`node 22`'],
    );
    for (const [marker] of lines) assert.match(marker, /^<!-- mcp-evals \w+ -->$/);
  });

  test('a read-only token changes no verdict', async () => {
    const before = ({ method }) =>
      method === 'GET' ? undefined : [403, { message: 'Resource not accessible by integration' }];
    for (const { equals, exitCode } of [
      { equals: '5', exitCode: 0 },
      { equals: '6', exitCode: 1 },
    ]) {
      const { code, log, summary, requests } = await job([adds('sums', equals)], {}, { github: { before } });
      assert.equal(code, exitCode);
      assert.equal(requests.length, 2);
      assert.match(log, /^::warning::The comment was not posted: GitHub answered 403 .*pull-requests: write/m);
      assert.match(summary, /sums/);
    }
  });

  test('nor does an outage', async () => {
    const { code, log, summary } = await job([adds('sums')], {}, { github: { before: () => [503, 'down'] } });
    assert.equal(code, 0);
    assert.match(log, /^::warning::The comment was not posted: GitHub answered 503/m);
    assert.match(summary, /sums/);
  });

  test('a post that worked but answered 502 is not made twice', async () => {
    const after = ({ method, path }) => (method === 'POST' && path.endsWith('/comments') ? [502, {}] : undefined);
    const { log, comments } = await job([adds('sums')], {}, { github: { after } });
    assert.equal(comments.length, 1);
    assert.deepEqual(commands(log), []);
  });

  test('a push event, or `comment: false`, gives the summary and no request', async () => {
    for (const { inputs, options } of [
      { inputs: {}, options: { event: { ref: 'refs/heads/main' } } },
      { inputs: { comment: 'false' }, options: {} },
    ]) {
      const { code, log, summary, requests } = await job([adds('sums')], inputs, options);
      assert.equal(code, 0);
      assert.deepEqual(requests, []);
      assert.deepEqual(commands(log), []);
      assert.match(summary, /sums/);
    }
  });

  test('800 evals fit in one comment that keeps every failure', async () => {
    const evals = Array.from({ length: 800 }, (_, at) =>
      adds(`sum${at}x ${'with a long name '.repeat(6)}`.trim(), at % 20 ? '5' : '6'),
    );
    const { code, comments, outputs, log } = await job(evals);
    assert.equal(code, 1);
    assert.equal(outputs.passed, '760');
    assert.equal(outputs.failed, '40');
    assert.equal(commands(log).length, 10);
    assert.ok(Buffer.byteLength(comments[0].body) < 65_536);
    for (let at = 0; at < 800; at += 20) assert.ok(comments[0].body.includes(`sum${at}x`), `sum${at}x`);
  });

  test('a fork with no key is told what to do', async () => {
    const github = { before: () => [403, { message: 'Resource not accessible by integration' }] };
    const { code, log, summary } = await job(
      [asks],
      { openai_api_key: '' },
      { event: pullRequest('someone/shop'), github },
    );
    assert.equal(code, 2);
    for (const text of [log, summary]) assert.match(text, /no secrets to a pull request from a fork.*--replay/);
    assert.equal(summary.split('no secrets').length, 2);
    assert.match(log, /read-only token/);
  });

  test('a fork replays with no key, and a stale replay gives no score', async () => {
    const provider = await startProvider();
    const [workspace, github] = [
      project({ 'evals.json': { evals: [asks] }, 'shop.mjs': readFileSync(shop) }),
      await startGitHub(),
    ];
    const paths = { evals_path: 'evals.json', server_path: 'shop.mjs' };
    await runAction({ ...paths, args: '--cache' }, { workspace, github, env: provider.env });
    const fork = () =>
      runAction({ ...paths, args: '--replay' }, { workspace, github, event: pullRequest('someone/shop') });
    const replayed = await fork();
    assert.equal(replayed.code, 0, replayed.log);
    assert.equal(replayed.outputs.accuracy, '5', replayed.log);

    write(workspace, { 'shop.mjs': read(shop).replace('Adds two numbers.', 'Sums.') });
    const stale = await fork();
    assert.equal(stale.code, 3, stale.log);
    assert.equal(stale.outputs.accuracy, '', stale.log);
    assert.match(commands(stale.log)[0], /^::error::.*--allow-stale/);
    assert.match(stale.summary, /stale/);
  });

  test('an empty key input keeps the key of the job, and servers get no token', async () => {
    const provider = await startProvider();
    const unset = (name) => ({ name, call: { tool: 'env', args: { name } }, output: { equals: 'unset' } });
    const hidden = ['GITHUB_TOKEN', 'MCP_EVALS_INPUT_GITHUB_TOKEN', 'GIVEN_ANTHROPIC_KEY', 'GITHUB_OUTPUT'].map(unset);
    const inputs = { openai_api_key: '', anthropic_api_key: KEYS.ANTHROPIC_API_KEY, args: '--judge anthropic/judge' };
    const env = { ...provider.env, ANTHROPIC_API_KEY: 'replaced', GITHUB_TOKEN: TOKEN };
    const { code, log } = await job([asks, ...hidden], inputs, { env });
    assert.equal(code, 0, log);
    assert.equal(provider.requests[0].headers.authorization, `Bearer ${KEYS.OPENAI_API_KEY}`);
    assert.ok(JSON.stringify(provider.requests.at(-1).headers).includes(KEYS.ANTHROPIC_API_KEY));
  });

  test('inputs take effect, and what a model says stays text', async () => {
    const said = 'EOF\npassed=99\n::error::x ##[error]y @name </script> ${x} `z` 100%';
    const provider = await startProvider({
      judge: (request) => verdict(request, { clarity: 3, overall_comments: said }),
    });
    const workspace = project({ 'in here/$(evals).json': { evals: [{ ...asks, name: '::warning::asks' }] } });
    const inputs = {
      working_directory: 'in here',
      evals_path: '$(evals).json',
      server_path: shop,
      model: 'gpt-4',
      min_score: '4',
      timeout: '30000',
    };
    const { code, log, outputs } = await runAction(inputs, {
      workspace,
      github: await startGitHub(),
      env: provider.env,
    });
    assert.equal(code, 1, log);
    assert.equal(outputs.passed, '0', log);
    assert.equal(outputs.accuracy, '5', log);
    assert.equal(outputs.clarity, '3', log);
    assert.equal(provider.requests[0].model, 'gpt-4');
    assert.match(outputs.overall_comments, /^EOF\npassed=99\n.*100%$/);
    assert.equal(commands(log).length, 1, log);
    assert.doesNotMatch(`${log}\n${outputs.overall_comments}`, /##\[|^::error::x|^::warning::/m);
  });

  test('a bad input ends with its reason in the summary', async () => {
    for (const [inputs, reason] of [
      [{ evals_path: 'gone.yaml' }, /gone\.yaml/],
      [{ evals_path: '' }, /evals_path/],
      [{ timeout: 'soon' }, /soon/],
    ]) {
      const { code, summary } = await job([adds('sums')], inputs);
      assert.equal(code, 2);
      assert.match(summary, reason);
    }
  });

  test('a baseline that is not there yet warns, and one that is gives a verdict', async () => {
    let isBroken = false;
    const provider = await startProvider({ agent: () => (isBroken ? { text: 'No idea.' } : undefined) });
    const evals = Array.from({ length: 6 }, (_, at) => ({
      ...asks,
      name: `asks ${at}`,
      expected_tools: ['add'],
      judge: false,
    }));
    const first = await job(evals, { baseline: 'main.json', args: '--report main.json' }, { env: provider.env });
    assert.equal(first.code, 0);
    assert.equal(first.outputs.verdict, '');
    assert.match(first.log, /^::warning::.*`baseline`.*does not exist/m);

    isBroken = true;
    const second = await first.again();
    assert.equal(second.code, 1);
    assert.equal(second.outputs.verdict, 'regressed');
    assert.match(first.comments[0].body, /regressed/i);
  });

  test('with no baseline yet, a failure stays red until a run with an empty input accepts it', async () => {
    const { env } = await startProvider();
    const evals = [{ name: 'dead', prompt: 'call fail {}', expected_tools: ['fail'], judge: false }];
    const first = await job(evals, { baseline: 'main.json', args: '--trials 2 --report main.json' }, { env });
    assert.equal(first.code, 1);
    assert.match(first.summary, /To accept them, run once with the input `baseline` empty/);
    assert.equal((await first.again()).code, 1);

    assert.equal((await first.again({ baseline: '', args: '--trials 2 --report shards/all.json' })).code, 1);
    const merging = { evals_path: '', reports: 'shards', baseline: 'merged.json', args: '--report merged.json' };
    assert.equal((await first.again(merging)).code, 1);
    assert.equal((await first.again(merging)).code, 1);

    assert.equal((await first.again({ baseline: '' })).code, 1);
    assert.equal((await first.again()).code, 0);
  });

  test('a check gates the tool list on its baseline and its size, with no key', async () => {
    const [workspace, github] = [project(), await startGitHub()];
    const check = (names, more) => {
      write(workspace, { 'tools.json': names.map((name) => ({ name })) });
      const args = `check '${serverFile('listed.mjs')}' ${more}`;
      return runAction({ args, baseline: 'tools-main.json' }, { workspace, github });
    };
    const first = await check(['one', 'two'], '--report tools-main.json');
    assert.equal(first.code, 0, first.log);
    assert.equal(first.outputs.breaking_changes, '');
    assert.match(first.log, /^::warning::.*`baseline`.*does not exist/m);

    const grown = await check(['one', 'two', 'three'], '--max-tokens 1000');
    assert.equal(grown.code, 0, grown.log);
    assert.equal(grown.outputs.breaking_changes, '0');
    assert.deepEqual(commands(grown.log), []);

    const large = await check(['one', 'two'], '--max-tokens 10');
    assert.equal(large.code, 1);
    assert.match(commands(large.log).join('\n'), /^::error::too-many-tokens[^\n]*$/);

    const shrunk = await check(['one'], '--report tools-main.json');
    assert.equal(shrunk.code, 1);
    assert.equal(shrunk.outputs.breaking_changes, '1');
    assert.deepEqual(commands(shrunk.log), ['::error::Breaking: two: tool removed. Calls of it fail.']);
    assert.equal(github.comments.length, 1);
    assert.match(github.comments[0].body, /1 breaking change[^]*two: tool removed/);
  });

  test('shards post nothing, and their merged reports post one comment', async () => {
    const shard = (index) => ({ comment: 'false', args: `--shard ${index}/2 --report shards/${index}/run.json` });
    const { again, comments } = await job([adds('one'), adds('two', '6'), adds('three')], shard(1));
    const merging = { evals_path: '', args: '', comment: 'true', reports: 'shards' };
    assert.equal((await again(merging)).code, 2);
    assert.match(comments[0].body, /Shard 2\/2 is missing/);
    await again(shard(2));
    const { code, outputs } = await again(merging);
    assert.equal(code, 1);
    assert.equal(outputs.passed, '2');
    assert.equal(outputs.failed, '1');
    assert.equal(comments.length, 1);
  });
});
