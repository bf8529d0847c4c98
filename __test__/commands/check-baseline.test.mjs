// `check --baseline` and `--max-tokens`, on the schemas that Zod and Pydantic really write.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { cli, project, serverFile, shop, write } from '../support/cli.mjs';
import { copyStored, read, readJson } from '../support/files.mjs';
import { installPython, python } from '../support/python.mjs';
import { reportArgs } from '../support/reports.mjs';
import { needing } from '../support/requirements.mjs';
import { assertExit, call, listFindings, official } from '../support/servers.mjs';

const listed = serverFile('listed.mjs');

/** Checks `server` with the files `before`, then with `after` against that baseline. */
async function compare(server, before, after, { args = [], env } = {}) {
  const cwd = project(before);
  const first = await cli(['check', server, '--report', 'main.json'], { cwd });
  assert.ok(first.code <= 1, first.stderr);
  write(cwd, after);
  const outcome = await cli(['check', server, '--baseline', 'main.json', '--report', 'now.json', ...args], {
    cwd,
    env,
  });
  const report = readJson(cwd, 'now.json');
  return { ...outcome, cwd, report, changes: report.analysis.tool_changes.changes };
}

const compareTools = (before, after, options) =>
  compare(listed, { 'tools.json': before }, { 'tools.json': after }, options);

/** Each edit is `[before, after]`, with a third entry, the reason, where it is breaking. */
function assertClasses(changes, edits) {
  for (const [name, [, , reason]] of Object.entries(edits)) {
    const impacts = changes.filter(({ tool }) => tool === name).map(({ impact }) => impact);
    assert.ok(impacts.length > 0, `${name} did not change`);
    const reasons = impacts.filter((impact) => impact.class === 'breaking').map((impact) => impact.reason);
    if (reason) assert.match(reasons.join('\n'), reason, name);
    else assert.deepEqual(reasons, [], name);
  }
}

const takes = (before, after, reason) => [`inputSchema: { ${before} }`, `inputSchema: { ${after} }`, reason];
const gives = (before, after, reason) => [`outputSchema: { ${before} }`, `outputSchema: { ${after} }`, reason];
const ZOD_EDITS = {
  optional: takes('a: z.string()', 'a: z.string(), b: z.number().optional()'),
  first_argument: ['', 'inputSchema: { a: z.string().default("x") }'],
  nested: takes('a: z.array(z.object({}))', 'a: z.array(z.object({ b: z.string().nullish() }))'),
  loose: takes('a: z.object({ b: id }).passthrough()', 'a: z.object({ b: id, c: id.optional() }).passthrough()'),
  wider_enum: takes('a: z.enum(["x"]).nullable()', 'a: z.enum(["x", "y"]).nullable()'),
  wider_range: takes('a: z.number().int().positive().max(5)', 'a: z.number().min(1).max(50)'),
  described: takes('a: z.string().email(), b: id, c: id', 'a: z.string().email().describe("New"), b: id, c: id'),
  now_optional: takes('a: z.string()', 'a: z.string().nullish()'),
  new_variant: takes('a: union(cat, dog)', 'a: union(cat.extend({ age: id.optional() }), dog, eel)'),
  recursive: takes('a: tree({})', 'a: tree({ note: z.string().optional() })'),
  record: takes('a: z.record(z.string(), z.number().max(1))', 'a: z.record(z.string(), z.number())'),
  tuple: takes('a: z.tuple([id, z.literal(1)])', 'a: z.tuple([id, z.number()])'),
  new_field: gives('a: z.array(cat)', 'a: z.array(cat.extend({ age: id })), b: z.number()'),
  required: takes('a: id', 'a: id, b: z.number()', /now requires b/),
  renamed_argument: takes('a: id.optional()', 'b: id.optional()', /no longer takes a/),
  narrower_enum: takes('a: z.array(z.enum(["x", "y"]))', 'a: z.array(z.enum(["x"]))', /no longer accepts "y"/),
  not_null: takes('a: cat.nullable()', 'a: cat', /no longer accepts null/),
  lost_variant: takes('a: union(cat, dog, eel)', 'a: union(cat, dog)', /no longer accepts "eel"/),
  deep: takes('a: tree({ n: z.number() })', 'a: tree({ n: z.number().max(3) })', /maximum/),
  other_default: takes('a: z.number().default(1)', 'a: z.number().default(2)', /same default/),
  lost_field: gives('a: id, b: z.number().optional()', 'a: id', /no longer gives b/),
  optional_field: gives('a: id', 'a: id.optional()', /may now leave out a/),
  new_status: gives('a: z.enum(["x"])', 'a: z.enum(["x", "y"])', /may now give "y"/),
  unstructured: ['outputSchema: { a: id }', '', /no longer promises a structured result/],
};

function zodServer(module, side) {
  const tools = Object.entries(ZOD_EDITS).map(
    ([name, edit]) => `server.registerTool('${name}', { ${edit[side]} }, () => text(''));`,
  );
  const source = official(`import { z } from '${module}';
    const id = z.string().min(1);
    const [cat, dog, eel] = ['cat', 'dog', 'eel'].map((kind) => z.object({ kind: z.literal(kind), name: id }));
    const union = (...variants) => z.discriminatedUnion('kind', variants);
    const tree = (more) => { const node = z.object({ children: z.array(z.lazy(() => node)), ...more }); return node; };
    ${tools.join('\n')}`);
  return { 'server.mjs': source };
}

const PYDANTIC_EDITS = {
  optional: ['(a: str)', '(a: str, b: int | None = None, c: Colour = Colour.red)'],
  first_argument: ['()', '(a: int = 1)'],
  wider_enum: ['(a: Literal["x"])', '(a: Literal["x", "y"] | None)'],
  wider_range: ['(a: Annotated[int, Field(gt=0, le=5)])', '(a: Annotated[float, Field(ge=0, description="New")])'],
  grown_model: ['(a: list[Cat] | None = None)', '(a: list[OlderCat] | None = None)'],
  new_variant: ['(a: Annotated[Cat | Dog, tag])', '(a: Annotated[OlderCat | Dog | Eel, tag])'],
  recursive: ['(a: Tree)', '(a: NotedTree)'],
  new_field: ['() -> Cat', '() -> OlderCat'],
  required: ['(a: str)', '(a: str, b: int)', /now requires b/],
  dropped: ['(a: str, b: int = 1)', '(a: str)', /no longer takes b/],
  shrunk_model: ['(a: OlderCat | None)', '(a: Cat | None)', /no longer takes age/],
  lost_variant: ['(a: Annotated[Cat | Dog | Eel, tag])', '(a: Annotated[Cat | Dog, tag])', /no longer accepts "eel"/],
  typed_dict: ['(a: dict)', '(a: dict[str, int])', /no longer accepts a string/],
  maybe_none: ['() -> int', '() -> int | None', /may now give null/],
};

function pythonServer(side) {
  const tools = Object.entries(PYDANTIC_EDITS).map(([name, edit]) => `@server.tool()\ndef ${name}${edit[side]}: ...`);
  const source = `from enum import Enum
from typing import Annotated, Literal
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, Field

class Colour(str, Enum):
    red = "red"
class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
class OlderCat(Cat):
    age: int | None = None
class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
class Eel(BaseModel):
    kind: Literal["eel"] = "eel"
class Tree(BaseModel):
    children: list["Tree"]
class NotedTree(BaseModel):
    children: list["NotedTree"]
    note: str = ""

tag = Field(discriminator="kind")
server = MCPServer("pets")
${tools.join('\n')}
server.run()
`;
  return { 'server.py': source };
}

const argument = (schema) => ({ inputSchema: { type: 'object', properties: { a: schema } } });
const choosing = (...values) => [{ name: 'pick', ...argument({ enum: values }) }];

describe('check --baseline', { concurrency: 2 }, () => {
  for (const module of ['zod/v3', 'zod/v4']) {
    test(`classes everyday edits in ${module}`, async () => {
      const outcome = await compare('server.mjs', zodServer(module, 0), zodServer(module, 1));
      assertClasses(outcome.changes, ZOD_EDITS);
      assertExit(outcome, 1);
    });
  }

  needing('python').test('classes everyday edits in Pydantic', async () => {
    await installPython();
    const cwd = project(pythonServer(0));
    const server = ['--', python, 'server.py'];
    assertExit(await cli(['check', '--report', 'main.json', ...server], { cwd }), 0);
    write(cwd, pythonServer(1));
    assertExit(await cli(['check', '--baseline', 'main.json', '--report', 'main.json', ...server], { cwd }), 1);
    assertClasses(readJson(cwd, 'main.json').analysis.tool_changes.changes, PYDANTIC_EDITS);
  });

  test('a removed tool, a renamed one and a withdrawn promise are breaking', async () => {
    const edits = {
      writes: [{ readOnlyHint: true }, { readOnlyHint: false }, /read-only/],
      bare: [{ destructiveHint: false }, undefined, /destroy nothing/],
      once: [{ idempotentHint: true }, {}, /repeated/],
      outside: [{ openWorldHint: false }, { openWorldHint: true }, /outside system/],
      safer: [{ destructiveHint: false }, { readOnlyHint: true, title: 'Safer' }],
      explicit: [undefined, { readOnlyHint: false, destructiveHint: true }],
    };
    const tools = (side) => Object.entries(edits).map(([name, edit]) => ({ name, annotations: edit[side] }));
    const { changes } = await compareTools(
      [...tools(0), { name: 'gone' }, { name: 'find', description: 'Looks up an order.' }],
      [...tools(1), { name: 'search', description: 'Looks up an order.' }],
    );
    assertClasses(changes, { ...edits, gone: [0, 0, /^Calls/], find: [0, 0, /renamed to search/], search: [] });
  });

  test('a move between Zod 3 and Zod 4 breaks nothing, and a real bound does', async () => {
    const server = (module, more = '') => ({
      'server.mjs': official(`import { z } from '${module}';
        const int = z.number().int();
        const shape = { a: int${more}, b: int.positive().nullish(), c: z.array(int.max(5)), d: z.record(z.string(), int) };
        server.registerTool('counts', { inputSchema: shape, outputSchema: shape }, () => text(''));`),
    });
    const up = await compare('server.mjs', server('zod/v3'), server('zod/v4'));
    assertExit(up, 0);
    assert.match(JSON.stringify(up.changes), /9007199254740991/);
    const down = await compare('server.mjs', server('zod/v4'), server('zod/v3'));
    const aboutBounds = down.changes.filter(({ before }) => before.includes('9007199254740991'));
    assertClasses(aboutBounds, { counts: [] });
    assertExit(await compare('server.mjs', server('zod/v3'), server('zod/v4', '.max(1e15)')), 1);
  });

  test('a tool that newly requires tasks, or drops them, is breaking', async () => {
    const edits = {
      now_required: [undefined, 'required', /only as a task/],
      was_optional: ['optional', 'required', /only as a task/],
      dropped: ['optional', undefined, /no longer runs as a task/],
      offered: ['forbidden', 'optional'],
    };
    const tools = (side) =>
      Object.entries({ ...edits, same: ['forbidden', undefined] }).map(([name, edit]) => ({
        name,
        execution: edit[side] && { taskSupport: edit[side] },
      }));
    const { changes, cwd, report } = await compareTools(tools(0), tools(1));
    assertClasses(changes, edits);
    assert.equal(changes.length, 4);

    // A report that does not say is no sign of a change.
    for (const tool of report.servers[0].tools) delete tool.task_support;
    write(cwd, { 'old.json': report });
    assert.match((await cli(['check', listed, '--baseline', 'old.json'], { cwd })).stderr, /no change in the tools/);
  });

  test('harmless changes, and none, exit with 0', async () => {
    const wider = await compareTools(choosing('x'), choosing('x', 'y'));
    assertExit(wider, 0);
    assert.match(wider.stderr, /✓ 0 errors.* · 1 harmless change\n/);
    const same = await cli(['check', listed, '--baseline', 'now.json'], { cwd: wider.cwd });
    assertExit(same, 0);
    assert.match(same.stderr, /no change in the tools/);
  });

  test('every format gives the reason, and a saved check keeps its result', async () => {
    const reports = ['now.xml', 'now.md', 'now.html'];
    const { cwd, ...outcome } = await compareTools(choosing('x', 'y'), choosing('x'), { args: reportArgs(reports) });
    assertExit(outcome, 1);
    assert.match(outcome.stderr, /✗ 0 errors.* · 1 breaking change\n/);
    for (const text of [outcome.stderr, ...reports.map((name) => read(cwd, name))]) {
      assert.match(text, /It no longer accepts/);
    }
    assert.match(read(cwd, 'now.xml'), /name="pick: inputSchema changed at properties.a.enum".*\s+<failure/);

    assertExit(await cli(['report', 'now.json', '--report', 'again.json'], { cwd }), 1);
    assert.deepEqual(readJson(cwd, 'again.json'), outcome.report);
    assertExit(await cli(['report', 'now.json', '--baseline', 'again.json'], { cwd }), 0);
    assertExit(await cli(['report', 'main.json', '--baseline', 'now.json'], { cwd }), 0);
  });

  test('a run shows the same classes, and its report is a baseline for a check', async () => {
    const suite = {
      'evals.json': { server: listed, evals: [call('pick', { a: 'x' }, { output: { contains: 'x' } })] },
    };
    const cwd = project({ ...suite, 'tools.json': choosing('x', 'y') });
    assertExit(await cli(['evals.json', '--report', 'main.json'], { cwd }), 0);
    write(cwd, { 'tools.json': [...choosing('x'), { name: 'more' }] });
    const live = await cli(['evals.json', '--baseline', 'main.json', '--report', 'run.json'], { cwd });
    assertExit(live, 0);
    assert.match(live.stderr, /properties\.a\.enum +breaking\n +It no longer accepts "y"/);
    assertExit(await cli(['check', listed, '--baseline', 'main.json', '--report', 'check.json'], { cwd }), 1);
    const { changes } = readJson(cwd, 'check.json').analysis.tool_changes;
    assert.equal(changes.length, 2);
    assert.deepEqual(readJson(cwd, 'run.json').analysis.comparison.changes, changes);
  });

  test('reports of an earlier release are baselines', async () => {
    const cwd = copyStored(project({ 'tools.json': [] }));
    assertExit(await cli(['check', shop, '--baseline', 'report-1.json'], { cwd }), 0);
    for (const baseline of ['report-1.json', 'reports-1/old.json']) {
      const outcome = await cli(['check', listed, '--baseline', baseline], { cwd });
      assertExit(outcome, 1);
      assert.match(outcome.stderr, /add: tool removed +breaking/);
    }
  });

  test('a baseline that cannot be compared is bad usage', async () => {
    const { cwd, report } = await compareTools(choosing('x'), choosing('x'));
    const [own] = report.servers;
    const other = (id, name) => ({ ...own, id, name, tools: [{ name: 'foreign' }] });
    write(cwd, {
      'empty.json': { ...report, servers: [] },
      'unclear.json': { ...report, servers: [other('1', 'one'), other('2', 'two')] },
      'clear.json': { ...report, servers: [other('1', 'one'), own] },
    });
    const against = (baseline) => cli(['check', listed, '--baseline', baseline], { cwd });
    const refusals = { 'missing.json': /missing\.json/, 'empty.json': /no tool list/, 'unclear.json': /2 tool lists/ };
    for (const [baseline, cause] of Object.entries(refusals)) {
      const outcome = await against(baseline);
      assertExit(outcome, 2);
      assert.match(outcome.stderr, cause);
    }
    assertExit(await against('clear.json'), 0);
  });

  test("a secret in the baseline's tools stays out of the report", async () => {
    const env = { SHOP_TOKEN: 'secretoftheshop42' };
    const outcome = await compareTools(choosing('x', env.SHOP_TOKEN), choosing('x'), { env });
    assertExit(outcome, 1);
    assert.doesNotMatch(outcome.stderr + read(outcome.cwd, 'now.json'), /secretoftheshop42/);
  });
});

test('--max-tokens fails a tool list that is larger', async () => {
  const cwd = project();
  const limited = (most) => cli(['check', shop, '--max-tokens', String(most), '--report', 'now.json'], { cwd });
  assertExit(await limited(100_000), 0);
  const total = readJson(cwd, 'now.json').context.reduce((sum, { tokens }) => sum + tokens, 0);
  assertExit(await limited(total), 0);
  const over = await limited(total - 1);
  assertExit(over, 1);
  assert.match(over.stderr, /which is 1 over the limit/);
  assert.deepEqual(listFindings(readJson(cwd, 'now.json'), 'error'), ['too-many-tokens at tools']);
  assertExit(await cli(['report', 'now.json'], { cwd }), 1);
  assertExit(await limited(0), 2);
});
