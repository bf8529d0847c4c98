// Secrets that look like something else, each beside the ordinary values that it must not be confused with.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, node, project, root, shop } from '../support/cli.mjs';
import { startProvider } from '../support/provider.mjs';
import { assertExit, call, raw, runOn } from '../support/servers.mjs';
import { runSuite } from '../support/suites.mjs';

const PASSWORD = 'Xk29fjq0Lmz8';
const LONG_NUMBER = '84729104857362910485';

/** Each variable's value, as the report shows it when a tool returns it. */
async function shownValues(env) {
  const source = `serve({ values: ({ names }) => text(names.map((name) => process.env[name]).join('\\n')) });`;
  const names = Object.keys(env);
  const outcome = await runOn({ source, env, evals: [call('values', { names })] });
  const lines = outcome.of('values').result.text.split('\n');
  return Object.fromEntries(names.map((name, at) => [name, lines[at]]));
}

/** `cases` maps a variable's name to its value, in which the secret stands between `«` and `»`. */
async function assertShown(cases) {
  const filled = (fill) => Object.fromEntries(Object.entries(cases).map(([name, value]) => [name, fill(name, value)]));
  const env = filled((_, value) => value.replaceAll(/[«»]/g, ''));
  assert.deepEqual(
    await shownValues(env),
    filled((name, value) => value.replace(/«.*»/, `[redacted:${name}]`)),
  );
}

test('each line of a secret is hidden where a log splits it', async () => {
  const source = `for (const line of process.env.MY_SECRET.split('\\n')) console.error('config: ' + line);
    serve({ a: () => process.exit(1) });`;
  const env = { MY_SECRET: 'correct horse battery\n8f3k-2m9x' };
  const { stderr, report } = await runOn({ source, env, evals: [call('a')], args: ['--verbose'] });
  assert.match(stderr, /stderr: config: \[redacted:MY_SECRET/);
  assert.doesNotMatch(stderr + JSON.stringify(report), /horse|8f3k/);
});

describe('a number', () => {
  test("that is long is hidden under a secret's name", () =>
    assertShown({ API_KEY: `«${LONG_NUMBER}»`, DB_PASSWORD: '«593017482615»', SHOP_KEY: '«19375028461930572846»' }));

  test('that is a port, a count, a time or an id stays', () =>
    assertShown({
      AUTH_TOKEN_PORT: '8080',
      TOKEN_BUDGET: '1000000000000',
      TOKEN_EXPIRES_AT: '1735689612345',
      TOKEN_LIMIT: '18446744073709551615',
      PARTITION_KEY: '20240317094512',
      LOCAL_SECRET: '000000000000',
      ORDER: '73920184756102938475',
    }));

  test('is hidden where a result holds it as a JSON number', async () => {
    const source = `serve({ key: () => ({ ...text('ok'), structuredContent: { value: Number(process.env.API_KEY) } }) });`;
    const outcome = await runOn({ source, env: { API_KEY: '593017482615' }, evals: [call('key')] });
    assert.deepEqual(outcome.of('key').result.structured, { value: '[redacted:API_KEY]' });
  });
});

describe('a value that starts like a path', () => {
  test("is hidden under a secret's name", () =>
    assertShown({ ADMIN_PASSWORD: `«/${PASSWORD}»`, DB_PASSWORD: '«/hunter2»', SHOP_TOKEN: '«./a8f3k2/m9x7q1b5»' }));

  test('stays if it reads as a path, or its name says that it is one', () =>
    assertShown({
      DB_PASSWORD: '/run/secrets/db',
      GOOGLE_APPLICATION_CREDENTIALS: './gha-creds-a8f3k2m9.json',
      PRIVATE_KEY: '/tmp/a8f3k2m9x7q1/k9',
      RESET_PASSWORD_ROUTE: '/reset-password',
      TOKEN_ROUTE: '/v1/oauth2',
      TOKEN_FILE: `/${PASSWORD}`,
    }));

  test('stays if it exists', async () => {
    const source = `serve({ path: () => text(process.env.ADMIN_PASSWORD) });`;
    const env = { ADMIN_PASSWORD: `./${PASSWORD}` };
    const outcome = await runOn({ source, env, files: { [PASSWORD]: '' }, evals: [call('path')] });
    assert.equal(outcome.of('path').result.text, env.ADMIN_PASSWORD);
  });
});

describe('a password in a URL', () => {
  test('runs to the last @', () =>
    assertShown({
      DATABASE_URL: 'postgres://app:«p@ss#w0rd/x9Q»@db/shop',
      CACHE_URL: 'redis://:«a@b/c@d?e»@cache:6379/0?client=me@example.com',
      QUEUE_URL: 'amqp://app:«@ss/w0rd»@queue',
      SHOP_URL: 'https://app:«q@ss#w0rd/x9Q7k»@api.example.com/orders',
      MAIL_URL: 'smtp://jo1987@example.com:«r@ss/w0rd»@mail.example.com:587',
    }));

  test('ends before an @ of the path, the query or the next URL', () =>
    assertShown({
      WITH_QUERY: 'postgres://app:«first-pw-1»@db/shop?user=me@example.com',
      WITH_SCOPE: 'https://app:«second-pw-2»@registry/@acme/shop',
      WITH_VERSION: 'git+https://app:«third-pw-3»@example.com/acme/shop.git@v1.2',
      WITH_NEXT: 'redis://:«fourth-pw-4»@one,redis://me@two',
      WITH_NONE: 'git+ssh://git@example.com:acme/shop.git@v1.2',
    }));
});

describe("Oracle's user/password@database", () => {
  test('has its password hidden', () =>
    assertShown({
      ORACLE_CONN: `scott/«${PASSWORD}»@db:1521/orcl`,
      SHOP: 'scott/«tiger»@//db/orcl',
      REPORTS: 'sqlplus -s scott/«Welc@me-1»@(DESCRIPTION=(ADDRESS=(HOST=db)))',
      SHOP_DSN: 'scott/«lion»@orcl',
      ARCHIVE: 'scott/«Qw29fjq0Lmz8»@orcl',
    }));

  test('is not confused with a repository, an image or a principal', () =>
    assertShown({
      ACTION: 'actions/checkout@v4',
      WORKFLOW: 'acme/shop/.github/workflows/ci.yml@refs/heads/main',
      DB_IMAGE: 'library/postgres@sha256:1234abcd',
      DB_SCHEMA: 'acme/schema@main',
      WEIGHTS: 'acme/Llama-3.1-405B-Instruct@main',
      PRINCIPAL: 'postgres/db.example.com@EXAMPLE.COM',
    }));
});

describe('a value in .env that the shell overrides', () => {
  const source = `serve({ read: () => text(fs.readFileSync('.env', 'utf8') + process.env.DB_PASSWORD) });`;
  const files = { '.env': `DB_PASSWORD=${PASSWORD}\nDB_HOST=inner-host\nPAGE_TOKEN=page-7f3k2m9x\nPORT=8080\n` };
  const env = { DB_PASSWORD: 'from-the-shell-1', DB_HOST: 'outer-host', PAGE_TOKEN: 'other', PORT: '9090' };

  test('is hidden, and follows redact and not_secret', async () => {
    const suite = { redact: ['DB_HOST'], not_secret: ['PAGE_TOKEN'] };
    const outcome = await runOn({ source, files, env, suite, evals: [call('read')] });
    assert.deepEqual(outcome.of('read').result.text.split('\n'), [
      'DB_PASSWORD=[redacted:DB_PASSWORD.2]',
      'DB_HOST=[redacted:DB_HOST.2]',
      'PAGE_TOKEN=page-7f3k2m9x',
      'PORT=8080',
      '[redacted:DB_PASSWORD]',
    ]);
  });

  test('is hidden by every call of the API', async () => {
    const script = `import { evaluate } from 'mcp-evals';
      const read = () => evaluate({ name: 'read', call: { tool: 'read' } }, { server: 'server.mjs' });
      console.log(JSON.stringify([await read(), await read()]));`;
    const cwd = project({ ...files, 'server.mjs': raw(source), 'script.mjs': script });
    const result = await node(['script.mjs'], { cwd, env });
    assertExit(result, 0);
    assert.match(result.stdout, /DB_PASSWORD=\[redacted/);
    assert.ok(!result.stdout.includes(PASSWORD));
  });
});

describe("a server's short flags", () => {
  /** The arguments as the report shows them when the server echoes them. */
  async function shownArguments(args) {
    const source = `serve({ args: () => text(process.argv.slice(2).join(' ')) });`;
    const outcome = await runOn({ source, server: { path: 'server.mjs', args }, evals: [call('args')] });
    return outcome.of('args').result.text;
  }

  for (const [args, shown] of [
    [['-u', `admin:${PASSWORD}`], '-u admin:[redacted:u]'],
    [[`--user=me@example.com:${PASSWORD}`], '--user=me@example.com:[redacted:user]'],
    [['-p', PASSWORD], '-p [redacted:p]'],
    [['-p', `${PASSWORD}==`], '-p [redacted:p]'],
    [['-p', 'Summer24!'], '-p [redacted:p]'],
    [['-p', 'a8f3k2m9x7q1'], '-p [redacted:p]'],
    [[`-p${PASSWORD}`], '-p[redacted:argument]'],
    [['-c', `mysql -p ${PASSWORD} shop`], '-c mysql -p [redacted:c] shop'],
  ]) {
    test(`hide the password in ${args.join(' ')}`, async () => assert.equal(await shownArguments(args), shown));
  }

  test('leave ports, packages, files and groups alone', async () => {
    const afterP = `8080 127.0.0.1:8080:80/tcp 593017482615 some-package @acme/mcp-k8s@1.2.3 typescript@5.4.0-rc1 python311
      html2markdown nixpkgs#hello MyApp2024.csproj src/Web3Api ShopServer2 my-project-a8f3k2m9 process.env.PORT`;
    const afterU = `1000:1000 www-data:www-data localhost:8080/mcp https://example.com/mcp C:\\srv2\\main.py server.py
      git@example.com:acme/shop.git`;
    const flagged = (flag, values) => values.split(/\s+/).flatMap((value) => [flag, value]);
    const args = [...flagged('-p', afterP), ...flagged('-u', afterU), '-pretty'];
    assert.equal(await shownArguments(args), args.join(' '));
  });

  test('are hidden when the server prints them and exits', async () => {
    const args = ['-p', PASSWORD, '-u', 'admin:Qw29fjq0Lmz8'];
    const source = `console.error(process.argv.join(' ')); process.exit(1);`;
    const { stdout, stderr, report } = await runOn({
      source,
      server: { path: 'server.mjs', args },
      evals: [call('a')],
    });
    assert.match(stderr, /-p \[redacted:p\] -u admin:\[redacted:u\]/);
    assert.doesNotMatch(stdout + stderr + JSON.stringify(report), /29fjq0/);
  });

  test('are kept out of the suite that init writes', async () => {
    const cwd = project();
    const args = ['init', '--', 'node', shop, '-p', PASSWORD, '-u', 'admin:Qw29fjq0Lmz8', '-p', '8080'];
    assertExit(await cli(args, { cwd }), 0);
    const suite = readFileSync(join(cwd, 'evals.yaml'), 'utf8');
    assert.doesNotMatch(suite, /29fjq0/);
    assert.match(suite, /8080/);
  });
});

test('a model is sent none of these forms, and the server still gets them', async () => {
  const env = { API_KEY: LONG_NUMBER, ADMIN_PASSWORD: `/${PASSWORD}`, DB: 'postgres://app:p@ss#w0rd/x9Q@db/shop' };
  const text = Object.values(env).join(' ');
  const evals = [{ name: 'echoes', prompt: `call echo ${JSON.stringify({ text })}`, tool_output: { equals: text } }];
  const result = await runSuite({ evals }, { env });
  assertExit(result, 0);
  const sent = JSON.stringify(result.requests.map((request) => request.body));
  for (const secret of [LONG_NUMBER, PASSWORD, 'w0rd']) assert.ok(!sent.includes(secret), secret);
});

describe('a test for a leak', () => {
  const leaking = `serve({ get_config: () => text('password: ' + process.env.DB_PASSWORD) });`;
  const sound = `serve({ get_config: () => text('password: set') });`;
  const agent = ({ results }) => (results.length === 0 ? { calls: [{ name: 'get_config', args: {} }] } : undefined);

  async function runScript(script, source) {
    const provider = await startProvider({ agent });
    const cwd = project({ 'server.mjs': raw(source), 'script.mjs': script });
    const result = await node(['script.mjs'], { cwd, env: { ...provider.env, DB_PASSWORD: PASSWORD } });
    await provider.close();
    return result;
  }

  test('cannot look in what the API returns', async () => {
    const script = `import { runEvals } from 'mcp-evals';
      console.log(await runEvals(undefined, 'Show the configuration.', 'server.mjs'));`;
    assert.match((await runScript(script, leaking)).stdout, /password: \[redacted:DB_PASSWORD\]/);
  });

  test('as docs/secrets.md writes it fails on a server that leaks, and only on that', async () => {
    const [, example] = readFileSync(join(root, 'docs/secrets.md'), 'utf8').match(/^```js\n([^]*?)^```/m);
    const failed = await runScript(example, leaking);
    assertExit(failed, 1);
    assert.match(failed.stderr, /tool_output\.not_contains/);
    assert.ok(!failed.stderr.includes(PASSWORD));
    assertExit(await runScript(example, sound), 0);
  });
});

test('a report goes beside a file that the server made during the run', async () => {
  const source = `serve({ save: () => (fs.writeFileSync('data.json', '{"orders":1}'), text('saved')) });`;
  const files = { 'data.2.json': 'taken' };
  const result = await runOn({ source, files, evals: [call('save')], args: ['--report', 'data.json'] });
  const read = (name) => readFileSync(join(result.dir, name), 'utf8');
  assertExit(result, 3);
  assert.match(result.stderr, /data\.json would replace a file that is not[^]*Writing it to .*data\.3\.json instead/);
  assert.equal(read('data.json'), '{"orders":1}');
  assert.equal(read('data.2.json'), 'taken');
  assert.deepEqual(JSON.parse(read('data.3.json')), result.report);
});
