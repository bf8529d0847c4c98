import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { describe, test } from 'node:test';

import { runAction } from '../support/action.mjs';
import { cli, node, project, run, shop } from '../support/cli.mjs';
import { copyStored, read } from '../support/files.mjs';
import { startGitHub } from '../support/github.mjs';
import { serveHttp } from '../support/http-servers.mjs';
import { KEYS, startProvider } from '../support/provider.mjs';
import { reportArgs } from '../support/reports.mjs';
import { assertExit, call, raw, runOn } from '../support/servers.mjs';
import { calls, runSuite, statuses } from '../support/suites.mjs';

const PASSWORD = 'Zq7xK2/m9@Vt4w';
const DATABASE_URL = `postgres://app:${encodeURIComponent(PASSWORD)}@db/shop`;
/** The start of the password, which no escaping changes. */
const PASSWORD_START = 'Zq7xK2';
const TOKEN = 'a8f3k2m9x7q1b5c4';
const REPORTS = reportArgs(['out.html', 'out.md', 'out.xml']);

const reads = (name, more) => ({ name, prompt: calls(['env', { name }]), expected_tools: ['env'], ...more });
const echoes = (text, more) => ({
  name: 'echoes',
  prompt: calls(['echo', { text }]),
  tool_output: { equals: text },
  ...more,
});
const sentTo = ({ requests }) => requests.map((request) => JSON.stringify(request.body)).join('\n');

/** Checks the output, the model requests, and each report and recording in `dir`. */
function assertHidden({ dir, stdout, stderr, requests = [] }, ...secrets) {
  const written = readdirSync(dir, { recursive: true }).filter((path) =>
    /^(out\.|run-report|__recordings__.+-\w{10}\.json$)/.test(path),
  );
  const files = written.map((path) => [path, read(dir, path)]);
  for (const [place, text] of [
    ...Object.entries({ stdout, stderr, 'a model request': sentTo({ requests }) }),
    ...files,
  ]) {
    for (const secret of secrets) assert.ok(!text.includes(secret), `${place} holds ${secret}`);
  }
}

const hidden = { SHOP_TOKEN: 'tok"en\\with-quotes-1', dbPassword: 'correct-horse-battery', DB_URL: 'pg://u:p@db' };
const kept = {
  MAX_TOKENS: '5000',
  KEYBOARD: 'not-a-secret-at-all',
  SSH_KEY: '/home/someone/.ssh/id',
  SHORT_KEY: 'abc123',
};

test('secrets reach no model, output, report or recording, and checks still see them', async () => {
  const secrets = { ...hidden, OPENAI_API_KEY: KEYS.OPENAI_API_KEY };
  const evals = [
    ...Object.entries({ ...secrets, ...kept }).map(([name, value]) => ({
      ...reads(name),
      tool_output: { equals: value },
    })),
    { ...reads('dbPassword'), name: 'leak check', tool_output: { not_contains: 'horse' } },
    { name: 'in a prompt', prompt: `Log in with ${hidden.dbPassword}`, expected_tools: [] },
    {
      name: 'at a cut',
      call: { tool: 'echo', args: { text: `${'x'.repeat(385)} ${hidden.dbPassword}` } },
      output: { equals: 'no' },
    },
  ];
  const args = ['--cache', ...REPORTS];
  const result = await runSuite(
    { redact: ['DB_URL'], concurrency: 4, isolation: 'shared', evals },
    { args, env: { ...hidden, ...kept } },
  );

  const notPassed = result.report.evals
    .filter(({ status }) => status !== 'passed')
    .map(({ name, status }) => ({ name, status }));
  assert.deepEqual(notPassed, [
    { name: 'leak check', status: 'failed' },
    { name: 'at a cut', status: 'failed' },
  ]);
  const files = readdirSync(result.dir, { recursive: true }).filter(
    (path) => /\.(json|html|md|xml)$/.test(path) && !path.endsWith('evals.json'),
  );
  assert.equal(files.length, 4 + evals.length - 1);
  const sent = sentTo(result);
  const everything = [sent, result.stdout, result.stderr, ...files.map((path) => read(result.dir, path))].join('\n');
  for (const part of ['with-quotes', 'correct-', 'pg://', KEYS.OPENAI_API_KEY])
    assert.ok(!everything.includes(part), part);
  for (const value of [...Object.values(kept), '[redacted:dbPassword]']) assert.ok(sent.includes(value), value);
});

test('a secret that equals a word of the report leaves its structure whole, and the other secrets hidden', async () => {
  const evals = [{ name: 'reads', prompt: calls(['env', { name: 'dbPassword' }]), output: { equals: 'no' } }];
  const env = { ...hidden, WORD: 'fail', FIELD: 'text' };
  const { report } = await runSuite({ redact: ['WORD', 'FIELD'], evals }, { env });
  assert.deepEqual(statuses(report), { reads: 'failed' });
  assert.equal(report.evals[0].trials[0].transcripts[0].entries[2].result.text, '[redacted:dbPassword]');
});

describe('a password inside a value', () => {
  const source = raw(`
    const url = process.env.DATABASE_URL;
    const password = decodeURIComponent(new URL(url).password);
    const forms = [
      url,
      password,
      encodeURIComponent(url),
      JSON.stringify({ password }).replaceAll('/', '\\\\/').replaceAll('@', '\\\\u0040'),
      btoa('app:' + password),
      btoa('DB=' + url),
    ];
    const said = 'cannot connect: ' + forms.join(' ');
    console.log(said);
    serve({
      connect: () => ({ ...text(said), isError: true }),
      crash: () => (console.error(said), process.exit(1)),
    });`);
  const evals = [
    { name: 'prompt', prompt: 'call connect', output: { equals: 'no' } },
    {
      name: 'turns',
      turns: ['Hello', 'call connect'],
      verify: [{ tool: 'connect' }, { run: 'node -p process.env.DATABASE_URL', output: { equals: 'no' } }],
    },
    call('connect'),
    call('crash'),
  ];
  const files = { 'server.mjs': source };
  const passwordParts = [
    PASSWORD_START,
    btoa(`app:${PASSWORD}`).slice(6, 16),
    btoa(`DB=${DATABASE_URL}`).slice(26, 40),
  ];

  for (const { where, server, env } of [
    { where: 'the environment', server: 'server.mjs', env: { DATABASE_URL } },
    { where: "the server's env", server: { path: 'server.mjs', env: { DATABASE_URL } }, env: {} },
  ]) {
    test(`in ${where} is hidden in every form`, async () => {
      const result = await runSuite({ server, evals }, { files, env, args: ['--cache', ...REPORTS] });
      assertExit(result, 1);
      assertHidden(result, ...passwordParts);
      assert.ok(sentTo(result).includes('postgres://app:[redacted:DATABASE_URL]@db/shop'));
    });
  }

  test('is hidden by check', async () => {
    const result = await run({ files, args: ['check', 'server.mjs', ...REPORTS], env: { DATABASE_URL } });
    assert.match(result.stderr, /\[redacted:DATABASE_URL\]/);
    assertHidden(result, ...passwordParts);
  });

  test("is hidden in the Action's comment, summary, outputs and log", async () => {
    const [provider, github] = await Promise.all([startProvider(), startGitHub()]);
    const workspace = project({ ...files, 'evals.json': { evals } });
    const job = await runAction(
      { evals_path: 'evals.json', server_path: 'server.mjs' },
      { workspace, github, env: { ...provider.env, DATABASE_URL } },
    );
    assert.match(github.comments[0].body, /redacted:DATABASE/);
    for (const [place, content] of Object.entries({ ...job, comments: github.comments })) {
      assert.ok(!JSON.stringify(content).includes(PASSWORD_START), place);
    }
  });

  test('is hidden by the API', async () => {
    const provider = await startProvider();
    const script = `import { evaluate, grade, runEvals } from 'mcp-evals';
      const server = { path: 'server.mjs', env: { DATABASE_URL: '${DATABASE_URL}' } };
      const prompt = 'Use ${PASSWORD}\\ncall connect';
      for (const ask of [runEvals, runEvals, grade]) console.log(await ask('gpt-6-luna', prompt, server));
      console.log(await grade('gpt-6-luna', 'call crash', server).catch((error) => error.message));
      console.log(JSON.stringify(await evaluate({ name: 'connects', prompt }, { server })));`;
    const dir = project({ ...files, 'script.mjs': script });
    const result = await node(['script.mjs'], { cwd: dir, env: provider.env });
    assertExit(result, 0);
    assertHidden({ ...result, dir, requests: provider.requests }, ...passwordParts);
  });

  test('is hidden when a run function sets, returns or throws it', async () => {
    const provider = await startProvider();
    const file = `import { grade } from 'mcp-evals';
      export default { evals: [
        { name: 'returns', run: async () => {
          process.env.DATABASE_URL = '${DATABASE_URL}';
          return { ...JSON.parse(await grade('gpt-6-luna', 'call connect')), url: process.env.DATABASE_URL };
        } },
        { name: 'throws', run: () => { throw new Error(process.env.DATABASE_URL); } },
      ] };`;
    const result = await run({
      files: { ...files, 'evals.mjs': file },
      args: ['evals.mjs', 'server.mjs', ...REPORTS],
      env: provider.env,
    });
    assert.match(result.stderr, /\[redacted:DATABASE_URL\]/);
    assertHidden({ ...result, requests: provider.requests }, ...passwordParts);
  });

  test('is hidden in arguments, connection strings, and the URLs of a proxy and a model', async () => {
    const provider = await startProvider();
    const secrets = ['in-arg-41x', 'in-flag-42x', 'in-string-43x', 'in-proxy-44x', 'in-query-45x', TOKEN];
    const server = {
      path: shop,
      args: [
        `mysql://root:${secrets[0]}@db`,
        '--password',
        secrets[1],
        `https://shop.example/s/${TOKEN}/mcp`,
        '{{trial}}',
      ],
    };
    const env = { SHOP_DB: `Server=db;Password=${secrets[2]};`, HTTPS_PROXY: `http://me:${secrets[3]}@127.0.0.1:2` };
    const model = { name: 'gpt-6-luna', base_url: `${provider.url}?api-key=${secrets[4]}` };
    const result = await runSuite(
      { server, model, evals: [echoes(secrets.join(' '), { trials: 2 })] },
      { env, args: REPORTS },
    );
    assertExit(result, 0);
    assertHidden({ ...result, requests: provider.requests }, ...secrets);
  });
});

test('each common name for a secret counts, and the mark gives it', async () => {
  const env = {
    GITHUB_PAT: 'pat-of-the-shop-1',
    MYSQL_PWD: 'pwd-of-the-shop-2',
    AUTHORIZATION: 'Bearer of-the-shop-3',
    DB_PASSWORD: 'supersecret',
  };
  const result = await runSuite({ evals: Object.keys(env).map((name) => reads(name)) }, { env });
  assertExit(result, 0);
  assertHidden(result, 'of-the-shop', 'supersecret');
  for (const name of Object.keys(env)) assert.ok(sentTo(result).includes(`[redacted:${name}]`), name);
});

test('a plain password is hidden where it stands as one, and nowhere else', async () => {
  const source = `serve({
    config: () => ({ ...text('DB_PASSWORD=test at postgres://postgres:postgres@db'), structuredContent: { DB_PASSWORD: 'test' } }),
    about: () => text('A test of postgres.'),
  });`;
  const env = { DB_PASSWORD: 'test', DATABASE_URL: 'postgres://postgres:postgres@db' };
  const outcome = await runOn({ source, env, evals: [call('config'), call('about')] });
  assert.equal(
    outcome.of('config').result.text,
    'DB_PASSWORD=[redacted:DB_PASSWORD] at postgres://postgres:[redacted:DATABASE_URL]@db',
  );
  assert.deepEqual(outcome.of('config').result.structured, { DB_PASSWORD: '[redacted:DB_PASSWORD]' });
  assert.equal(outcome.of('about').result.text, 'A test of postgres.');
});

test('plain words, folders and what not_secret names reach the model as they are', async () => {
  const env = { PARTITION_KEY: 'customer_number', PWD: '/home/r&d/shop', OLDPWD: '/home/r&d/old', ROW_KEY: TOKEN };
  const server = { path: shop, env: { START_KEY: '${ROW_KEY}', PAGE_TOKEN: 'page-7f3k2m9x' } };
  const text = [...Object.values(env), server.env.PAGE_TOKEN].join(' ');
  const result = await runSuite({ server, not_secret: ['ROW_KEY', 'PAGE_TOKEN'], evals: [echoes(text)] }, { env });
  assertExit(result, 0);
  assert.doesNotMatch(sentTo(result), /\[redacted/);
});

describe('redact', () => {
  for (const args of [[], ['{{workspace}}']]) {
    test(`applies to the env of a server with the arguments [${args}]`, async () => {
      const server = { path: shop, args, env: { DB_URL: '${TEST_DB_URL}' } };
      const result = await runSuite(
        { server, redact: ['DB_URL'], evals: [reads('DB_URL')] },
        { env: { TEST_DB_URL: 'pg://inner-host/shop' } },
      );
      assertExit(result, 0);
      assertHidden(result, 'inner-host');
      assert.doesNotMatch(result.stderr, /warning/);
    });
  }

  test('reports a name that is set nowhere, and a value that is too short', async () => {
    const result = await runSuite({ redact: ['DB_ULR', 'PIN'], evals: [call('pid')] }, { env: { PIN: '123' } });
    assertExit(result, 0);
    assert.match(result.stderr, /warning: `redact` names DB_ULR, which is set neither/);
    assert.match(result.stderr, /warning: `redact` names PIN, whose value is too short/);
  });
});

describe("a token in a server's URL", () => {
  async function unavailable(context) {
    const { url } = await serveHttp(context, (request, response) =>
      response.writeHead(503).end(`Cannot POST ${request.url}`),
    );
    return `${new URL(url).origin}/s/${TOKEN}/mcp?profile=${PASSWORD_START}m9Vt4w`;
  }
  const files = { 'evals.json': { evals: [call('add'), echoes('hello')] } };

  for (const { what, args, message } of [
    { what: 'a run', args: (url) => ['evals.json', url, '--replay'], message: /503/ },
    { what: 'check', args: (url) => ['check', url], message: /503/ },
    { what: 'a refusal of the arguments', args: (url) => [url], message: /does not exist/ },
  ]) {
    test(`is not shown by ${what}`, async (context) => {
      const result = await run({ files, args: [...args(await unavailable(context)), ...REPORTS] });
      assert.match(result.stderr, message);
      assertHidden(result, TOKEN, PASSWORD_START);
    });
  }
});

describe('an agent that passes a secret on', () => {
  test('from a prompt or a result gives the server and the checks the value', async () => {
    const agent = ({ prompt, results }) => {
      if (prompt.includes('call env') && results.length === 1)
        return { calls: [{ name: 'echo', args: { text: results[0] } }] };
    };
    const local = 'postgres://postgres:postgres@db';
    const evals = [
      echoes(local, { output: { contains: local } }),
      reads('DATABASE_URL', { expected_tools: [{ name: 'echo', args: { text: DATABASE_URL } }] }),
    ];
    const result = await runSuite(
      { evals },
      { agent, env: { DATABASE_URL, LOCAL_URL: local }, args: ['--cache', ...REPORTS] },
    );
    assertExit(result, 0);
    assertHidden(result, PASSWORD_START, ':postgres@');
  });

  test('fails a check that the answer does not hold it', async () => {
    const result = await runSuite(
      { evals: [reads('SHOP_TOKEN', { output: { not_contains: TOKEN } })] },
      { env: { SHOP_TOKEN: TOKEN } },
    );
    assertExit(result, 1);
    assertHidden(result, TOKEN);
  });

  test('cannot get one by writing its mark', async () => {
    assertExit(await runSuite({ evals: [echoes('[redacted:OPENAI_API_KEY]')] }), 0);
  });
});

describe('a recording', () => {
  test('replays where the secret is in a variable of another name', async () => {
    const recorded = await runSuite(
      { system: `Use ${TOKEN}.`, evals: [echoes(TOKEN)] },
      { env: { SHOP_TOKEN: TOKEN }, args: ['--cache'] },
    );
    assertExit(recorded, 0);
    const replayed = await cli(['evals.json', '--replay'], { cwd: recorded.dir, env: { CI_SHOP_API_KEY: TOKEN } });
    assertExit(replayed, 0);
    assert.doesNotMatch(replayed.stderr, /stale/);
  });

  test('of an earlier release replays, whether that hid the same, less or more', async () => {
    const cwd = copyStored(project(), 'redacted-1');
    const env = { SHOP_TOKEN: TOKEN, DATABASE_URL, PARTITION_KEY: 'customer_number' };
    const result = await cli(['evals.yaml', shop, '--replay', ...REPORTS], { cwd, env });
    assertExit(result, 0);
    assert.match(result.stderr, /3 passed/);
    assert.ok(!read(cwd, 'out.html').includes(PASSWORD_START));
  });
});
