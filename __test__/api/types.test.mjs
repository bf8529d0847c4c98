// index.d.ts: what must compile, what must not, and that it names the keys that the core takes.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';

import { emptyFolder, node, project, root } from '../support/cli.mjs';
import { version2File } from '../support/eval-files.mjs';
import { copyFromRoot, readJson } from '../support/files.mjs';

const tsconfig = (options) => ({
  compilerOptions: { strict: true, noEmit: true, module: 'nodenext', types: [], ...options },
});

async function assertCompiles(cwd) {
  const { code, stdout, stderr } = await node([join(root, 'node_modules/typescript/bin/tsc')], { cwd });
  assert.equal(stdout + stderr, '');
  assert.equal(code, 0);
}

/** Only our package is there, so the types can lean on no other. */
function projectWithOnlyOurTypes(files) {
  const cwd = emptyFolder({ 'tsconfig.json': tsconfig(), ...files });
  copyFromRoot(['package.json', 'index.d.ts'], join(cwd, 'node_modules/mcp-evals'));
  return cwd;
}

test('the 2.x file compiles with each AI SDK version', async () => {
  const packages = ['ai-sdk-openai-1', 'ai-sdk-openai-2', '@ai-sdk/openai', 'ai-sdk-openai-4'];
  const files = packages.map((name, at) => [
    `v${at + 1}.mts`,
    `${version2File(name)}
    const typed: EvalFunction = { name: 'a', description: 'b', run: async (model: ReturnType<typeof openai>) => JSON.parse(await grade(model, 'c')) };
    const version: 'v${at + 1}' = openai('x').specificationVersion;`,
  ]);
  await assertCompiles(project({ 'tsconfig.json': tsconfig({ skipLibCheck: true }), ...Object.fromEntries(files) }));
});

test('declarative suites compile in both module formats, and mistakes do not', async () => {
  const text = `import { assertPassed, defineConfig, evaluate, grade, runAllEvals, type YamlEvalConfig } from 'mcp-evals';
    const old: YamlEvalConfig = { model: { provider: 'openai', name: 'a' }, evals: [{ name: 'a', description: 'b', prompt: 'c' }] };
    const config = defineConfig({
      judge: false, min_score: { accuracy: 4 }, server: { command: 'python', args: ['s.py'] }, volatile: [/\\d+/],
      evals: [
        ...old.evals,
        { name: 'a', turns: ['b', { prompt: 'c', expected_tools: [{ any_of: ['d', { name: 'e', args: { f: { matches: /g/ } } }] }] }] },
        { name: 'b', call: { tool: 'c' }, output: { matches: /d/i }, cleanup: [{ run: 'e' }] },
        { name: 'd', prompt: 'e', other_calls: 'none', output: { mentions: [1, 'f'] }, stubs: { g: ({ args }) => ({ text: args.h }), i: [{ when: { j: 1 }, error: 'k' }] },
          expected_tools: [{ name: 'g', times: { max: 2 }, is_error: 'any', args: { h: { optional: { any_of: [1, null] } }, l: { absent: true } } }] },
        { name: 'c', run: async (model) => JSON.parse(await grade(model, 'd')) },
      ],
    });
    async function main() {
      const outcome = await evaluate(config.evals[0], config);
      assertPassed(outcome);
      for (const entry of outcome.trials[0].transcripts[0].entries) if (entry.type === 'call') entry.result.text.length;
      for (const result of (await runAllEvals(config)).values()) 'error' in result ? result.error.length : result.accuracy.toFixed();
    }
    // @ts-expect-error
    defineConfig({ evals: [{ name: 'a', prompt: 'b', expected_tool: ['c'] }] });
    // @ts-expect-error
    defineConfig({ isolation: 'none', evals: [] });
    // @ts-expect-error
    evaluate({ name: 'a', run: async () => 'not a result' });
    // @ts-expect-error
    assertPassed(evaluate({ name: 'a', prompt: 'b' }));
    // @ts-expect-error
    grade(() => {});`;
  await assertCompiles(projectWithOnlyOurTypes({ 'suite.mts': text, 'suite.cts': text }));
});

test('the types have exactly the keys of the suite schema', async () => {
  const schema = readJson(root, 'suite.schema.json');
  const definitions = schema.$defs ?? schema.definitions;
  const keysOf = (node) => [...Object.keys(node.properties ?? {}), ...(node.anyOf ?? []).flatMap(keysOf)];
  const sameNames = ['ModelSettings', 'Price', 'ServerSettings', 'Turn', 'TextCheck', 'Limits', 'Call', 'Step'];
  const nodes = {
    'api.EvalConfig': schema,
    "Omit<api.Eval, 'run'>": definitions.Eval,
    'api.DetailedToolPattern': definitions.DetailedPattern,
    'api.StubAnswer': definitions.StubAnswer,
    'api.Matcher': definitions.Matchable,
    'api.Scores': definitions.Marks,
    ...Object.fromEntries(sameNames.map((name) => [`api.${name}`, definitions[name]])),
  };
  const lines = Object.entries(nodes).map(([type, node]) => {
    const keys = keysOf(node).filter((key) => key !== '$schema');
    return `({ ${keys.map((key) => `${key}: 0`).join(', ')} }) satisfies Record<keyof ${type}, 0>;`;
  });
  await assertCompiles(
    projectWithOnlyOurTypes({ 'keys.mts': `import type * as api from 'mcp-evals';\n${lines.join('\n')}` }),
  );
});
