// `check` against the official TypeScript client, on generated tool lists.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';

import { findingsOf, runCheck } from '../support/servers.mjs';
import { picker, seeded } from '../support/util.mjs';

const matching = (pattern) => ({ type: 'string', pattern });
const SOUND_SCHEMAS = [
  {},
  { type: 'string', format: 'date', formatMinimum: '2020-01-01' },
  { type: 'string', nullable: true },
  { type: ['integer', 'null'], exclusiveMinimum: 0 },
  { enum: ['a', 1, null] },
  { const: { id: 1, pattern: '(', nullable: 3 } },
  { type: 'object', properties: { id: { type: 'string' }, pattern: { type: 'string' }, nullable: {}, any: true } },
  { type: 'object', patternProperties: { '^[^]$': { type: 'string' } } },
  { type: 'string', 'x-vendor': { id: 3 } },
  { $ref: '#' },
  ...[
    '^https:\\/\\/',
    '^(?!\\.)[\\w.-]+$',
    '^\\p{Script=Greek}+$',
    '(?<a>x)\\k<a>',
    '[^]',
    '\\u{1F600}',
    '[[]',
    '\\cJ\\0',
    '[\\b]',
  ].map(matching),
].map((schema) => JSON.stringify(schema));
const ODD_SCHEMAS = [
  true,
  false,
  null,
  'string',
  [],
  { id: 'a', type: 'string' },
  { nullable: true },
  { nullable: 'yes', type: 'string' },
  { type: ['string', 'null'], nullable: false },
  { enum: [] },
  { enum: 'a' },
  { type: 'text' },
  { type: 'number', minimum: 0, exclusiveMinimum: true },
  { type: 'number', maximum: '3' },
  { type: 'string', format: 3 },
  { type: 'string', required: true },
  { type: 'string', formatMaximum: 'z' },
  { type: 'string', format: 'email', formatMaximum: 'z' },
  { type: 'string', $async: true },
  { type: 'array', items: {}, additionalItems: 3 },
  { type: 'array', items: {}, contains: 3 },
  { type: 'array', items: 'string' },
  { type: 'object', dependencies: [] },
  { type: 'object', patternProperties: { '\\_': { type: 'string' } } },
  { $ref: '#/$defs/missing' },
  { $ref: 'https://json-schema.org/draft/2020-12/schema' },
  { $ref: '#/$defs/part' },
  { $anchor: '1st' },
  { anyOf: [{ $anchor: 'twice' }, { $anchor: 'twice', type: 'string' }] },
  { anyOf: [{ $id: 'urn:a:twice' }, { $id: 'urn:a:twice', type: 'string' }] },
  ...[
    '^https\\:\\/\\/',
    '[\\w-.]',
    '(?i)a',
    '(?P<a>x)',
    'a{',
    ']',
    '\\A\\Z',
    'a++',
    '\\-',
    '\\p{Greek}',
    '(',
    '\\1',
  ].map(matching),
].map((schema) => JSON.stringify(schema));

const SOUND_FIELDS = [
  {},
  { title: 'A', annotations: { title: 'A', readOnlyHint: true, own: 1 } },
  { icons: [{ src: 'data:,', mimeType: 'image/png', sizes: ['any'], theme: 'dark' }] },
  { execution: { taskSupport: 'optional' }, _meta: { a: null }, own: null },
];
const ODD_FIELDS = [
  ...['title', 'description', 'annotations', 'icons', 'execution', '_meta', 'inputSchema', 'outputSchema'].flatMap(
    (field) => [null, 3, [3]].map((value) => ({ [field]: value })),
  ),
  ...[{ title: null }, { openWorldHint: 1 }].map((annotations) => ({ annotations })),
  ...[{}, { src: 'a', sizes: '48x48' }, { src: 'a', theme: 'blue' }, { src: 'a', mimeType: null }].map((icon) => ({
    icons: [icon],
  })),
  { execution: { taskSupport: 'never' } },
  ...['inputSchema', 'outputSchema'].flatMap((field) =>
    [
      { type: ['object'] },
      { type: undefined },
      { properties: null },
      { properties: [] },
      { required: null },
      { required: [1] },
      { $id: 3 },
    ].map((change) => ({ [field]: { type: 'object', properties: {}, ...change } })),
  ),
];

const WRAPPERS = [
  (inner) => ({ type: 'array', items: inner }),
  (inner) => ({ anyOf: [inner, { type: 'null' }] }),
  (inner) => ({ type: 'object', properties: { inner } }),
  (inner) => ({ type: 'object', additionalProperties: inner }),
  (inner) => ({ not: inner }),
];
const DIALECTS = [undefined, 'http://json-schema.org/draft-07/schema#', 'https://json-schema.org/draft/2020-12/schema'];

/** Tools that are sound, or odd in one place. Each odd part is used bare, and again in drawn surroundings. */
function generate(seed) {
  const draw = seeded(seed);
  const pick = picker(draw);
  const nestInSchema = (part, dialects) => {
    let schema = JSON.parse(part);
    for (let depth = draw(3); depth > 0; depth--) schema = pick(WRAPPERS)(schema);
    const body = draw(3)
      ? { properties: { value: schema } }
      : { properties: { value: { $ref: '#/$defs/part' } }, $defs: { part: schema } };
    return { $schema: pick(dialects), type: 'object', ...body };
  };
  const sound = () => ({
    inputSchema: nestInSchema(pick(SOUND_SCHEMAS), DIALECTS),
    outputSchema: nestInSchema(pick(SOUND_SCHEMAS), DIALECTS),
    ...pick(SOUND_FIELDS),
  });
  const allDialects = [...DIALECTS, 'http://json-schema.org/draft-04/schema#', 'https://example.com/dialect'];
  const changes = ODD_SCHEMAS.flatMap((part) => {
    const bare = { type: 'object', properties: { value: JSON.parse(part) } };
    const drawn = Array.from({ length: 4 }, () => ({ outputSchema: nestInSchema(part, allDialects) }));
    return [{ inputSchema: bare }, { outputSchema: bare }, ...drawn];
  });
  return {
    sound: Array.from({ length: 100 }, (_, at) => ({ name: `sound_${at}`, ...sound() })),
    odd: [...changes, ...ODD_FIELDS].map((change, at) => ({ name: `odd_${at}`, ...sound(), ...change })),
  };
}

/** Why the official client cannot list these tools, if it cannot. */
async function clientRefusal(tools) {
  const server = new Server({ name: 'listed', version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => JSON.parse(JSON.stringify({ tools })));
  const client = new Client({ name: 'official', version: '1' });
  const [clientSide, serverSide] = InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(serverSide), client.connect(clientSide)]);
  const reason = await client.listTools().then(() => undefined, String);
  await client.close();
  return reason;
}

async function errorsOf(tools) {
  const source = `serve({}, { 'tools/list': () => JSON.parse(fs.readFileSync('list.json')) })`;
  const { report } = await runCheck(source, { 'list.json': { tools } });
  // That one is OpenAI's refusal, not the client's.
  return findingsOf(report, 'error').filter(({ id }) => id !== 'pattern-unicode-property');
}

const SEEDS = [1, 2];

for (const seed of SEEDS) {
  const { sound, odd } = generate(seed);

  test(`a sound list has no error (seed ${seed})`, async () => {
    assert.equal(await clientRefusal(sound), undefined);
    assert.deepEqual(await errorsOf(sound), []);
  });

  test(`each tool that the client refuses has an error (seed ${seed})`, async () => {
    const named = new Set((await errorsOf(odd)).map(({ place }) => place.split(':')[0]));
    const missed = [];
    let refused = 0;
    for (const tool of odd) {
      const reason = await clientRefusal([tool]);
      if (reason) refused++;
      if (reason && !named.has(tool.name)) missed.push(`${reason} ${JSON.stringify(tool)}`);
    }
    assert.deepEqual(missed, []);
    assert.ok(refused > odd.length / 2, `Only ${refused} of ${odd.length} were refused.`);
  });
}

test('two tools that give one $id to different schemas are refused by both', async () => {
  const tool = (name, outputSchema) => ({ name, inputSchema: { type: 'object', properties: {} }, outputSchema });
  const tools = [
    tool('first', { $id: 'urn:shop:item', type: 'object' }),
    tool('second', { type: 'object', properties: { item: { $id: 'urn:shop:item', type: 'string' } } }),
  ];
  assert.match(await clientRefusal(tools), /more than one schema/);
  assert.deepEqual(
    (await errorsOf(tools)).map(({ place }) => place),
    ['second: outputSchema'],
  );
});
