import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli, emptyFolder } from '../support/cli.mjs';

const SERVER = ['--header', '--auth', '--timeout', '--verbose'];
const OUTPUT = ['--report', '--github'];
const COMPARISON = ['--baseline', '--allow-stale'];
const SUITE = [
  '--agent',
  '--model',
  '--judge',
  '--min-score',
  '--filter',
  '--name',
  '--tag',
  '--skip-tag',
  '--failed',
  '--list',
  '--shard',
  '--concurrency',
  '--isolation',
  '--max-steps',
  '--max-cost',
  ...SERVER,
  ...OUTPUT,
];
const RUN = [
  ...SUITE,
  ...COMPARISON,
  '--trials',
  '--overlay',
  '--resume',
  '--cache',
  '--replay',
  '--record',
  '--update-snapshots',
  '--watch',
  '--version',
];
const SUBCOMMANDS = {
  check: [...SERVER, ...OUTPUT, '--baseline', '--max-tokens', '--dispatcher'],
  init: [...SERVER, '--model', '--agent', '--allow-writes', '--dispatcher'],
  audit: SUITE,
  improve: [...SUITE, '--trials', '--rewriter'],
  judge: [
    '--judge',
    '--labels',
    '--only-missing',
    '--suite',
    '--min-score',
    '--concurrency',
    '--max-cost',
    '--baseline',
    '--verbose',
    ...OUTPUT,
  ],
  report: [...COMPARISON, ...OUTPUT],
  login: [
    '--scope',
    '--client-id',
    '--client-secret',
    '--redirect-uri',
    '--issuer',
    '--header',
    '--no-browser',
    '--param',
    '--print-token',
    '--verbose',
  ],
  logout: [],
};

const cwd = emptyFolder();
const optionsOf = (page) => [...page.matchAll(/^ {2}(?:-\w, | {4})(--[\w-]+)/gm)].map(([, name]) => name).toSorted();

/** The page, which must be the same however it is asked for. */
async function helpPage(...subcommand) {
  const ways = [
    [...subcommand, '--help'],
    [...subcommand, '-h'],
    ['help', ...subcommand],
  ];
  const results = await Promise.all(ways.map((args) => cli(args, { cwd })));
  const page = results[0].stdout;
  for (const { code, stdout, stderr } of results) {
    assert.equal(code, 0, stderr);
    assert.equal(stdout, page);
    assert.equal(stderr, '');
  }
  assert.doesNotMatch(page, /^.{81}/m);
  return page;
}

test('the top page lists the subcommands, and the options of a run', async () => {
  const page = await helpPage();
  for (const name of Object.keys(SUBCOMMANDS)) assert.match(page, new RegExp(`^  ${name} +[A-Z]`, 'm'));
  assert.deepEqual(optionsOf(page), [...RUN, '--help'].toSorted());
  for (const word of ['threshold', 'flaky', 'shard', 'regression', 'parallel', 'budget', 'debug', 'JUnit']) {
    assert.ok(page.includes(word), word);
  }
});

test('with no argument, the top page goes to stderr as bad usage', async () => {
  const { code, stdout, stderr } = await cli([], { cwd });
  assert.equal(code, 2);
  assert.equal(stdout, '');
  assert.equal(stderr, await helpPage());
});

for (const [name, options] of Object.entries(SUBCOMMANDS)) {
  test(`the page of ${name} has its purpose, its usage, only its own options, and examples`, async () => {
    const page = await helpPage(name);
    assert.match(page, new RegExp(`^[A-Z].+\\n\\nUsage: mcp-eval ${name} `));
    assert.deepEqual(optionsOf(page), [...options, '--help'].toSorted());
    assert.match(page, new RegExp(`^Examples:\\n  mcp-eval ${name} `, 'm'));
  });
}

test('--help may follow other arguments, but after -- it belongs to the server', async () => {
  assert.equal((await cli(['audit', 'evals.yaml', '--verbose', '--help'], { cwd })).stdout, await helpPage('audit'));
  const { code, stdout, stderr } = await cli(['check', 'missing.js', '--', '--help'], { cwd });
  assert.equal(code, 2);
  assert.equal(stdout, '');
  assert.match(stderr, /missing\.js/);
});

describe('an error about an option points to the right page', { concurrency: 4 }, () => {
  const cases = [
    ['evals.yaml --shard 3/2', /give I\/N/, 'mcp-eval --help'],
    ['evals.yaml --filter check --modle x', /'--model'/, 'mcp-eval --help'],
    ['check server.js --trials 3', /'--trials'/, 'mcp-eval check --help'],
    ['init server.js --timeout 0', /'--timeout/, 'mcp-eval init --help'],
    ['audit evals.yaml --watch', /'--watch'/, 'mcp-eval audit --help'],
    ['report run.json --verbose', /'--verbose'/, 'mcp-eval report --help'],
    ['report', /<RUN\.JSON>/, 'mcp-eval report --help'],
    ['--verbose check server.js', /Put `check` first/, 'mcp-eval check --help'],
    ['help nothing', /'nothing'/, 'mcp-eval --help'],
  ];
  for (const [args, cause, page] of cases) {
    test(args, async () => {
      const { code, stdout, stderr } = await cli(args.split(' '), { cwd });
      assert.match(stderr, cause);
      assert.equal(stderr.trimEnd().split('\n').at(-1), `See ${page}.`);
      assert.equal(code, 2);
      assert.equal(stdout, '');
    });
  }
});
