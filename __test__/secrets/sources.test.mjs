// Secrets that are in no variable of ours: in a server's files, or only in its results.

import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';

import { cli, write } from '../support/cli.mjs';
import { read } from '../support/files.mjs';
import { withProvider } from '../support/provider.mjs';
import { onUnix } from '../support/requirements.mjs';
import { assertExit, call, raw, runOn } from '../support/servers.mjs';

const secret = (number) => `Zq7xK2m9Vt4w${number}`;
const READER = raw(
  `serve({ read: ({ paths }) => text(paths.map((path) => fs.readFileSync(path, 'utf8')).join('\\n')) })`,
);
const runAgent = (options, scripts) => withProvider(scripts, ({ env }) => runOn({ ...options, env }));
const shown = ({ requests = [], report, stdout, stderr }) =>
  JSON.stringify([requests.map(({ body }) => body), report, stdout, stderr]);

function reads(paths) {
  return { name: 'reads', prompt: `call read ${JSON.stringify({ paths })}`, tool_output: { contains: secret(1) } };
}

test("the env files of a server's command line, cwd and package are secret, and an example is not", async () => {
  const envFiles = ['conf/keys', '.env.local', 'work/.env', 'work/.env.production', 'shop/.env', 'shop/dist/dev.env'];
  const files = Object.fromEntries(envFiles.map((path, at) => [path, `API_KEY=${secret(at)}`]));
  Object.assign(files, { '.env.example': 'API_KEY=your-key-goes-here', 'shop/package.json': {} });
  files['shop/dist/server.mjs'] = READER;
  const server = { command: 'node', args: ['--env-file=../conf/keys', '../shop/dist/server.mjs'], cwd: 'work' };
  const evals = [reads([...envFiles, '.env.example'].map((path) => `../${path}`))];
  const outcome = await runAgent({ server, files, evals });
  assertExit(outcome, 0);
  assert.doesNotMatch(shown(outcome), /Zq7xK2/);
  assert.match(outcome.of('reads').result.text, /^API_KEY=\[redacted:API_KEY[^]*your-key-goes-here$/);
});

test('what dotenv drops from a file is secret too, also for a server that a shell starts', onUnix, async () => {
  const lines = [
    `DB_PASSWORD=${secret(1)}`,
    `DB_PASSWORD=x9#${secret(2)}`,
    `# OLD_TOKEN=${secret(3)}`,
    `DB=postgres://app:a#${secret(4)}@db/shop`,
  ];
  const files = { 'shop/.env': lines.join('\r\n'), 'shop/server.mjs': READER };
  const server = { command: 'sh', args: ['-c', 'cd shop && node server.mjs'] };
  const outcome = await runAgent({ server, files, evals: [reads(['.env'])] });
  assertExit(outcome, 0);
  assert.doesNotMatch(shown(outcome), /Zq7xK2/);
});

test("the other entries of a host's file are secret, and their references are not", async () => {
  const mcpServers = {
    local: {
      command: 'x',
      args: ['--token', secret(1)],
      env: { API_KEY: secret(2), PASSWORD: '${PW}' },
      envFile: 'keys',
    },
    remote: {
      url: `https://example.invalid/s/${secret(3)}/mcp`,
      headers: { Authorization: `Bearer ${secret(4)}` },
      oauth: { clientSecret: secret(5) },
    },
    shop: { command: 'node', args: ['server.mjs'] },
  };
  const files = { 'mcp.json': { mcpServers }, keys: `TOKEN=${secret(6)}`, 'server.mjs': READER };
  const outcome = await runAgent({ server: 'mcp.json#shop', files, evals: [reads(['mcp.json', 'keys'])] });
  assertExit(outcome, 0);
  assert.doesNotMatch(shown(outcome), /Zq7xK2/);
  assert.match(outcome.of('reads').result.text, /"\$\{PW\}"/);
});

test('a token seen only in a result is hidden, is sent when its mark is repeated, and replays', async () => {
  const tokens = ['ghp_Zq7xK2m9Vt4wB8n3Lp5sD1f6Hj0kR2c7Ye9u', 'ghp_Zq7xK2a1Cd5eF9g3Hi7jK1l5Mn9oP3q7Rs1t'];
  const source = `const tokens = ${JSON.stringify(tokens)};
    serve({
      issue: () => text(JSON.stringify({ note: 'old:\\n' + tokens[0] + ' new: (' + tokens[1] + ')' })),
      use: ({ token }) => text(token === tokens[1] ? 'accepted' : 'refused'),
    })`;
  const agent = ({ step, results }) => {
    if (step === 0) return { calls: [{ name: 'issue' }] };
    if (step === 1) return { calls: [{ name: 'use', args: { token: results[0].match(/new: \((.*)\)/)[1] } }] };
  };
  const evals = [{ name: 'uses', prompt: 'Go', tool_output: { contains: 'accepted' } }];
  const outcome = await runAgent({ source, evals, args: ['--cache'] }, { agent });
  assertExit(outcome, 0);
  const { dir } = outcome;
  const path = `__recordings__/evals.json/${readdirSync(`${dir}/__recordings__/evals.json`)[0]}`;
  const recording = read(dir, path);
  assert.doesNotMatch(shown(outcome) + recording, /Zq7xK2/);
  const replay = () => cli(['evals.json', '--replay', '--model', outcome.requests[0].model], { cwd: dir });
  assertExit(await replay(), 0);

  // Recordings made before such tokens were hidden: one holds them, and one has them as `volatile` values.
  const marks = /\{\{volatile\}\}/g;
  const repeats = /\{\{volatile(\d)\}\}/g;
  const inOrder = [...tokens];
  const plain = recording.replace(marks, () => inOrder.shift()).replace(repeats, (_, number) => tokens[number - 1]);
  assert.doesNotMatch(plain, /redacted/);
  write(dir, { [path]: plain });
  assertExit(await replay(), 0);
  write(dir, {
    [path]: recording.replace(marks, '{{volatile}}').replace(repeats, '{{volatile$1}}'),
    'evals.json': { server: 'server.mjs', evals, volatile: [String.raw`(?<=old:\\n|new: \()[^ )]+`] },
  });
  assertExit(await replay(), 0);
});

test("not_secret leaves a token in a server's env file alone", async () => {
  const files = { '.env.test': 'SAMPLE=ghp_Zq7xK2m9Vt4wB8n3Lp5sD1f6Hj0kR2c7Ye9u', 'server.mjs': READER };
  const evals = [call('read', { paths: ['.env.test'] })];
  const { of } = await runOn({ files, evals, suite: { not_secret: ['SAMPLE'] } });
  assert.equal(of('read').result.text, files['.env.test']);
});

test('an auth command that could not finish shows nothing that it printed', async () => {
  const server = { url: 'http://127.0.0.1:2/mcp', auth: { command: 'node token.cjs' } };
  const files = { 'token.cjs': `console.log('blue-horse'); console.error('got blue-horse'); process.exitCode = 127;` };
  const outcome = await runOn({ server, files, evals: [call('a')] });
  assert.match(shown(outcome), /got \[redacted/);
  assert.doesNotMatch(shown(outcome), /blue-horse/);
});
