import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli, project, run, shop } from '../support/cli.mjs';
import { startProvider } from '../support/provider.mjs';
import { statuses } from '../support/suites.mjs';

const withEval = (lines) => `evals:\n  - name: a\n    prompt: Hi\n${lines.replace(/^/gm, '    ')}\n`;
const nestedAliases = `a0: &a0 [x, x]\n${Array.from({ length: 40 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]\n`).join('')}`;

describe('a bad suite gets one plain message, exit 2 and no model call', { concurrency: 4 }, async () => {
  const provider = await startProvider();
  const cases = {
    'invalid YAML': [
      'evals:\n  - name: a\n    prompt: Say: hi\n',
      /^evals\.yaml:3: cannot be read: .*put quotes around/,
    ],
    tabs: ['evals:\n\t- name: a\n', /^evals\.yaml:2: .*Indent with spaces/],
    fenced: ['```yaml\nevals: []\n```\n', /Remove the Markdown fence/],
    empty: ['', /not a suite\. It needs `evals:`/],
    'no evals': ['model: openai/x\n', /the suite needs `evals`/],
    'all commented out': ['evals:\n  # - name: a\n', /^evals\.yaml:1: `evals` is empty\. Uncomment an eval/],
    'duplicate key': [withEval('prompt: again'), /^evals\.yaml:4: .*prompt/],
    'no prompt': ['evals:\n  - name: a\n', /^evals\.yaml:2: in "a", give exactly one of `prompt`/],
    'near key': [
      withEval('expected_tool: [add]'),
      /^evals\.yaml:4: unknown key `expected_tool`\. Did you mean `expected_tools`\?$/,
    ],
    'camel case': [withEval('minScore: 4'), /Did you mean `min_score`/],
    'misplaced key': [withEval('contains: x'), /^evals\.yaml:4: `contains` is misplaced\. It belongs under `output`/],
    'unknown check': [withEval('output: { holds: x }'), /unknown key `holds`\. `output` takes `contains`/],
    'empty check': [withEval('output:\n  contains: #1'), /^evals\.yaml:5: `contains` has no value/],
    'wrong type': [
      withEval('trials: many'),
      /^evals\.yaml:4: `trials` takes a whole number from 1 to 1000, not "many"/,
    ],
    'out of range': [withEval('min_score: 7'), /`min_score` takes a number from 1 to 5 or a map of keys, not 7/],
    'unquoted placeholder': [withEval('system: {{trial}}'), /^evals\.yaml:4: .*quotes/],
    'bad pattern': [withEval('output: { matches: "(" }'), /^evals\.yaml:4: .*not a valid regular expression/],
    'bad schema': [withEval('output: { schema: { type: nope } }'), /not a valid JSON Schema/],
    'criteria without a judge': [withEval('judge: false\nsuccess_criteria: [x]'), /^evals\.yaml:5: .*needs a judge/],
    'no judge and no check': [withEval('judge: false'), /^evals\.yaml:2: in "a", nothing could fail/],
    'no judge in the suite, and only a mark': [`judge: false\nmin_score: 4\n${withEval('')}`, /nothing could fail/],
    'no check in any turn': ['judge: false\nevals: [{ name: a, turns: [Hi, { prompt: Bye }] }]', /nothing could fail/],
    'a bare output': [withEval('output:'), /^evals\.yaml:4: `output` has no value, so it tests nothing/],
    'a bare verify': [withEval('verify:'), /`verify` has no value/],
    'a bare output in a step': [
      withEval('verify:\n  - run: "true"\n    output:'),
      /^evals\.yaml:6: `output` has no value/,
    ],
    'a bare list at the top': [`forbidden_tools:\n${withEval('')}`, /^evals\.yaml:1: `forbidden_tools` has no value/],
    'empty limits': [withEval('limits: {}'), /`limits` is empty/],
    'an unknown key in a step': [withEval('verify: [{ tool: recall, expect: x }]'), /unknown key `expect`/],
    'a misspelt placeholder': [
      withEval('setup: [{ tool: pid, save: order }]\ntool_output: { not_contains: "{{ordr.card}}" }'),
      /^evals\.yaml:5: .*`\{\{ordr\}\}` has no value.*Did you mean `order`/,
    ],
    'a placeholder that nothing saves': [
      withEval('output: { not_contains: "{{card}}" }'),
      /no earlier step saves it.*backslash/,
    ],
    'a placeholder that is saved too late': [
      withEval('output: { not_contains: "{{card}}" }\nverify: [{ tool: pid, save: card }]'),
      /no earlier step saves it/,
    ],
    'a placeholder in a forbidden call': [
      withEval('forbidden_tools: [{ name: echo, args: { text: "{{id}}" } }]'),
      /`\{\{id\}\}` has no value/,
    ],
    'a misspelt placeholder in a step': [
      withEval('verify: [{ run: "test ! -e {{worksapce}}/x" }]'),
      /Did you mean `workspace`/,
    ],
    'a variable in a check': [
      withEval('output: { not_contains: "${CARD}" }'),
      /`\$\{CARD\}` is not expanded in a check/,
    ],
    'a misspelt schema keyword': [
      withEval('output: { schema: { properties: { a: { minimun: 1 } } } }'),
      /`minimun` is not a JSON Schema keyword\. Did you mean `minimum`/,
    ],
    'a field in place of a keyword': [
      withEval('output: { schema: { total: { type: number } } }'),
      /belongs under `properties`/,
    ],
    'a misspelt format': [withEval('output: { schema: { format: emial } }'), /Did you mean `email`/],
    'an empty schema': [withEval('output: { schema: { title: x } }'), /`schema` is empty/],
    'a pattern that matches anything': [withEval('output: { matches: "12|" }'), /matches any text/],
    'a pass_rate of 0': [withEval('pass_rate: 0'), /passes whatever happens/],
    "an eval's check at the top": [
      `expected_tools: [add]\n${withEval('')}`,
      /`expected_tools` is misplaced\. It belongs in the eval itself/,
    ],
    'a check on the answer at the top': [`output: { not_contains: x }\n${withEval('')}`, /`output` is misplaced/],
    'unset variable': [`model: { name: x, api_key: "\${NOT_SET}" }\n${withEval('')}`, /NOT_SET is not set/],
    'missing workspace': [withEval('workspace: nowhere'), /The workspace nowhere is not a folder/],
    'deep nesting': [`evals: ${'['.repeat(200)}${']'.repeat(200)}`, /64 levels/],
    'alias bomb': [nestedAliases, /aliases/],
    'too large': [`# ${'x'.repeat(33 * 1024 * 1024)}`, /over the limit of 32 MB/],
    'not UTF-8': [Buffer.from(withEval('description: café'), 'latin1'), /Save it as UTF-8/],
  };
  for (const [name, [text, message]] of Object.entries(cases)) {
    test(name, async () => {
      const { code, stdout, stderr } = await cli(['evals.yaml', shop], {
        cwd: project({ 'evals.yaml': text }),
        env: provider.env,
      });
      assert.match(stderr, /^error: [^\n]+\n$/);
      assert.match(stderr.slice('error: '.length, -1), message);
      assert.equal(code, 2);
      assert.equal(stdout, '');
      assert.equal(provider.requests.length, 0);
    });
  }
});

describe('a bad command line names its cause', { concurrency: 4 }, () => {
  const cwd = project({ 'evals.yaml': withEval(''), 'evals.json': {} });
  const cases = [
    [['nothing.yaml', shop], /nothing\.yaml does not exist/],
    [['evals.yaml', 'nothing.ts'], /nothing\.ts/],
    [['evals.yaml'], /No server was given/],
    [['evals.yaml', shop], /OPENAI_API_KEY/],
    [['chek', shop], /Did you mean `mcp-eval check`/],
    [['evals.yaml', shop, '--modle', 'x'], /--model/],
    [['evals.yaml', shop, '--shard', '3/2'], /give I\/N/],
    [['evals.yaml', shop, '--filter', 'zebra'], /No eval's name contains "zebra"/],
    [['evals.yaml', shop, '--report', 'out.txt'], /\.json/],
    [['evals.json', shop, '--report', 'evals.json'], /would replace an input/],
    [['evals.yaml', shop, '--cache', '--replay'], /cannot be used with/],
  ];
  for (const [args, message] of cases) {
    test(args.join(' ').replace(shop, 'server'), async () => {
      const { code, stdout, stderr } = await cli(args, { cwd });
      assert.match(stderr, message);
      assert.equal(code, 2);
      assert.equal(stdout, '');
    });
  }
});

test('a 2.x YAML file runs, with warnings for the keys that it alone knows', async () => {
  const provider = await startProvider();
  const text = `
model: { provider: anthropic, name: claude-x, api_key: sk-ant-from-the-file }
settings: { retries: 2 }
output: { format: json }
evals:
  - name: 2024
    description: Adds
    owner: [a]
    prompt: |
      call add {"a": 2, "b": 3}
    expected_result: { sum: 5 }
`;
  const env = { ANTHROPIC_BASE_URL: provider.url };
  const { code, stderr, report } = await run({ files: { 'evals.yml': text }, args: ['evals.yml', shop], env });
  assert.equal(code, 0, stderr);
  assert.deepEqual(statuses(report), { 2024: 'scored' }, stderr);
  assert.deepEqual(
    stderr.match(/evals\.yml:\d+: the unknown key `\w+`/g).map((line) => line.replace(/: the.*`(\w+)`/, ' $1')),
    ['evals.yml:3 settings', 'evals.yml:4 output', 'evals.yml:8 owner'],
  );
  assert.match(provider.requests.at(-1).prompt, /\{"sum":5\}/);
});

test('values mean what was typed, however the file was saved', async () => {
  const text = `
isolation: Shared
x-defaults: &defaults { call: { tool: echo, args: { text: "12.5 no 007 é" } } }
evals:
  - { <<: *defaults, name: trailing zero, output: { contains: 12.50 } }
  - { <<: *defaults, name: words, judge: no, output: { contains: [no, 007, é] } }
`;
  const saved = [
    text,
    text.replace('007, é', '007, e\u0301'),
    `\uFEFF${text.replaceAll('\n', '\r\n')}`,
    Buffer.from(`\uFEFF${text}`, 'utf16le'),
  ];
  for (const { report, stderr } of await Promise.all(
    saved.map((each) => run({ files: { 'e.yaml': each }, args: ['e.yaml', shop] })),
  )) {
    assert.deepEqual(statuses(report ?? assert.fail(stderr)), { 'trailing zero': 'failed', words: 'passed' });
  }
});

test('a JSON suite may have tabs and escaped emoji', async () => {
  const text =
    '{\n\t"evals": [\n\t\t{"name":"a","call":{"tool":"echo","args":{"text":"\\ud83d\\ude00 \\/"}},"output":{"equals":"😀 /"}}\n\t]\n}';
  const { code, stderr } = await run({ files: { 'e.json': text }, args: ['e.json', shop] });
  assert.equal(code, 0, stderr);
});
