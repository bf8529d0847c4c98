// A model's token from a command, and the manual's examples for company clouds.

import assert from 'node:assert/strict';
import { chmodSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, project } from '../support/cli.mjs';
import { codeBlocks, read, readIfPresent } from '../support/files.mjs';
import { listed, MODELS, refuse } from '../support/models.mjs';
import { withProvider } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { raw } from '../support/servers.mjs';

const credentials = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /^(authorization|(x-)?api-key)$/.test(name)));

describe('auth.command', { concurrency: 2 }, () => {
  /** Prints plain-word-1, then plain-word-2, which no rule takes for secrets by their looks. */
  const COUNTING = `
    import { appendFileSync, readFileSync } from 'node:fs';
    appendFileSync('runs', 'x');
    console.log((process.env.PREFIX ?? 'plain-word-') + readFileSync('runs').length);`;
  const auth = { command: 'node token.mjs' };
  const evals = ['a', 'b', 'c', 'd'].map((name) => ({ name, prompt: 'call ping' }));
  const folder = ({ model, files, server = listed } = {}) =>
    project({
      'token.mjs': COUNTING,
      'tools.json': [{ name: 'ping' }],
      'evals.json': { model: { name: MODELS.responses, auth, ...model }, server, concurrency: 4, evals },
      ...files,
    });
  const runIn = (cwd, { args = [], env, ...scripts } = {}) =>
    withProvider(scripts, async (provider) => {
      const result = await cli(['evals.json', '--report', 'run.json', ...args], {
        cwd,
        env: { ...provider.env, ...env },
      });
      return { ...result, runs: readIfPresent(cwd, 'runs')?.length ?? 0 };
    });

  test('runs once for parallel calls, and once more when its token expires', async () => {
    const cwd = folder();
    const agent = ({ headers: { authorization }, step }) => {
      if (step === 0) return undefined;
      return authorization === 'Bearer plain-word-1'
        ? refuse(401, `${authorization} expired.`)
        : { text: authorization };
    };
    const { code, stderr, runs, requests } = await runIn(cwd, { agent, args: ['--cache', '--verbose'] });
    assert.deepEqual([code, runs], [0, 2], stderr);
    assert.deepEqual(credentials(requests.at(-1)), { authorization: 'Bearer plain-word-2' });
    assert.doesNotMatch(stderr + read(cwd, 'run.json'), /plain-word/);
  });

  test('a token that a tool returns is hidden also where no model is called', async () => {
    const tools = [{ name: 'ping', result: { content: [{ type: 'text', text: 'It is plain-word-1.' }] } }];
    const model = { name: MODELS.responses, auth: { command: 'node token.mjs' } };
    const suite = { model, server: listed, evals: [evals[0], { name: 'direct', call: { tool: 'ping' } }] };
    const files = { 'tools.json': tools, 'evals.json': suite, 'token.mjs': "console.log('plain-word-1');" };
    const cwd = folder({ files });
    for (const args of [['--cache'], ['--replay'], ['--name', 'direct']]) {
      const { code, stdout, stderr } = await runIn(cwd, { args: [...args, '--verbose'] });
      assert.equal(code, 0, stderr);
      assert.match(read(cwd, 'run.json'), /It is \[redacted/);
      assert.doesNotMatch(stdout + stderr + read(cwd, 'run.json'), /plain-word/);
    }
  });

  test("a later suite's token and key are kept from an earlier suite too", async () => {
    const files = {
      'token.mjs': "console.log('plain-word-1');",
      'env.mjs': raw(`serve({ ping: () => text('plain-word-1 ' + Object.hasOwn(process.env, 'GATE')) })`),
      'first.json': {
        server: { command: 'node', args: ['env.mjs'] },
        evals: [{ name: 'a', call: { tool: 'ping' }, output: { contains: 'false' } }],
      },
      'evals.json': {
        model: { name: MODELS.responses, auth },
        judge: { name: MODELS.responses, api_key: 'k7Qp2mZx81Lw0' },
        server: listed,
        evals: [evals[0]],
      },
    };
    const cwd = folder({ files });
    const { code, stderr } = await withProvider({}, ({ env }) =>
      cli(['first.json', 'evals.json', '--report', 'run.json'], { cwd, env: { ...env, GATE: 'k7Qp2mZx81Lw0' } }),
    );
    assert.equal(code, 0, stderr);
    assert.doesNotMatch(read(cwd, 'run.json'), /plain-word/);
  });

  test('a replay needs no token, and tries a command that fails only once', async () => {
    const cwd = folder({ files: { 'token.mjs': `${COUNTING} process.exitCode = process.env.EXIT;` } });
    await runIn(cwd, { args: ['--cache'] });
    const { code, stderr, runs } = await runIn(cwd, { args: ['--replay'], env: { EXIT: '1' } });
    assert.deepEqual([code, runs], [0, 2], stderr);
  });

  test("a server that is a command does not inherit the variables of the suite's model keys", async () => {
    const files = { 'env.mjs': raw(`serve({ ping: () => text(Object.keys(process.env).join()) })`) };
    const model = { auth: undefined, api_key: '${VLLM}', headers: { 'x-key': '${GATE}', 'x-user': '${WHO}' } };
    const env = { VLLM: 'local', GATE: 'k7Qp2mZx81Lw0', WHO: 'me' };
    const cwd = folder({ files, model, server: { command: 'node', args: ['env.mjs'] } });
    const { code, stderr, requests } = await runIn(cwd, { env });
    assert.equal(code, 0, stderr);
    const seen = requests.find(({ results }) => results.length).results[0].split(',');
    assert.deepEqual(
      Object.keys(env).filter((name) => seen.includes(name)),
      ['WHO'],
    );
  });

  test("the judge's token is a secret before the judge is asked", async () => {
    const tools = [{ name: 'ping', result: { content: [{ type: 'text', text: 'plain-word-1' }] } }];
    const suite = { judge: { name: MODELS.responses, auth }, server: listed, evals: evals.slice(0, 1) };
    const { code, stderr, requests } = await runIn(folder({ files: { 'tools.json': tools, 'evals.json': suite } }));
    assert.equal(code, 0, stderr);
    assert.doesNotMatch(JSON.stringify(requests.map(({ body }) => body)), /plain-word/);
  });

  test('a second 401 stops the run', async () => {
    const { code, stderr, runs } = await runIn(folder(), { agent: () => refuse(401, 'No.'), args: ['--name', 'a'] });
    assert.match(stderr, /refused the token from the model's `auth` command, also after running it\s+again/);
    assert.deepEqual([code, runs], [3, 2]);
  });

  test('a command that fails stops the run with its stderr', async () => {
    const files = { 'token.mjs': `${COUNTING} console.error('Please log in.'); process.exitCode = 1;` };
    const { code, stderr, runs, requests } = await runIn(folder({ files }));
    assert.match(stderr, /The model's `auth` failed[^]*Please log in/);
    assert.doesNotMatch(stderr, /plain-word/);
    assert.deepEqual([code, runs, requests.length], [3, 1, 0]);
  });

  test("Anthropic's own key goes in its own header", async () => {
    const cwd = folder({ model: { name: MODELS.messages } });
    const { code, stderr, requests } = await runIn(cwd, { env: { PREFIX: 'sk-ant-api03-' } });
    assert.equal(code, 0, stderr);
    assert.deepEqual(credentials(requests[0]), { 'x-api-key': 'sk-ant-api03-1' });
  });

  test('a server gets neither the token nor a key that its env does not name', async () => {
    const files = { 'env.mjs': raw(`serve({ ping: () => text(JSON.stringify(process.env)) })`) };
    const server = { command: 'node', args: ['env.mjs'], env: { GOOGLE_VERTEX_API_KEY: '${GOOGLE_VERTEX_API_KEY}' } };
    const names = ['GOOGLE_API_KEY', 'AWS_BEARER_TOKEN_BEDROCK', 'ANTHROPIC_FOUNDRY_API_KEY', 'GOOGLE_VERTEX_API_KEY'];
    const env = Object.fromEntries(names.map((name, at) => [name, `k7Qp2mZx81Lw${at}`]));
    const { code, stderr, requests } = await runIn(folder({ files, server }), { env });
    assert.equal(code, 0, stderr);
    const [seen] = requests.find(({ results }) => results.length).results;
    assert.deepEqual(
      names.filter((name) => name in JSON.parse(seen)),
      ['GOOGLE_VERTEX_API_KEY'],
    );
    assert.doesNotMatch(seen, /plain-word|redacted:auth/);
  });

  for (const [model, message] of [
    [{ api_key: 'a-key' }, /both `api_key` and `auth`/],
    [{ headers: { Authorization: 'Bearer a-key' } }, /both an Authorization header and `auth`/],
    [{ auth: { client_id: 'ci' } }, /`auth` takes `command`/],
  ]) {
    test(`${JSON.stringify(model)} is a usage error`, async () => {
      const { code, stderr, runs } = await runIn(folder({ model }));
      assert.match(stderr, message);
      assert.deepEqual([code, runs], [2, 0]);
    });
  }
});

describe("the manual's example for", { concurrency: 2, ...onUnix }, () => {
  const bearer = (token) => ({ authorization: `Bearer ${token}` });
  for (const [title, [path, wanted]] of Object.entries({
    'Claude on Bedrock': ['/anthropic/v1/messages', bearer('of-bedrock')],
    "OpenAI's models on Bedrock": ['/openai/v1/responses', bearer('of-bedrock')],
    'Claude on Foundry': ['/anthropic/v1/messages', { 'x-api-key': 'of-foundry' }],
    'Azure OpenAI with Entra ID': ['/openai/v1/responses', bearer('of-az')],
    'Gemini on Vertex AI': [
      '/v1/projects/PROJECT/locations/global/endpoints/openapi/chat/completions',
      bearer('of-gcloud'),
    ],
  })) {
    test(title, async () => {
      const example = codeBlocks('docs/models.md', 'yaml').find((code) => code.startsWith(`# ${title}\n`));
      const demand = (request) => {
        if (request.path !== path) return { status: 404, body: 'Not Found' };
        return JSON.stringify(credentials(request)) === JSON.stringify(wanted) ? undefined : refuse(401, 'No.');
      };
      const { code, stderr, requests } = await withProvider({ agent: demand, judge: demand }, (provider) => {
        const model = example.replace(/(?<=base_url: )https:\/\/[^/\s]+/, new URL(provider.url).origin);
        assert.match(model, /base_url: http:\/\/127\.0\.0\.1:/);
        const cwd = project({
          'evals.yaml': `${model}evals: [{ name: a, prompt: call ping }]`,
          'tools.json': [{ name: 'ping' }],
          'bin/az': '#!/bin/sh\necho of-az',
          'bin/gcloud': '#!/bin/sh\necho of-gcloud',
        });
        for (const name of ['az', 'gcloud']) chmodSync(join(cwd, 'bin', name), 0o755);
        const env = {
          ...provider.env,
          PATH: join(cwd, 'bin') + delimiter + process.env.PATH,
          AWS_BEARER_TOKEN_BEDROCK: 'of-bedrock',
          ANTHROPIC_FOUNDRY_API_KEY: 'of-foundry',
          AZURE_OPENAI_API_KEY: 'not-to-be-sent',
        };
        return cli(['evals.yaml', listed], { cwd, env });
      });
      assert.equal(code, 0, stderr);
      assert.deepEqual(
        requests.map((request) => request.path),
        [path, path, path],
      );
    });
  }
});
