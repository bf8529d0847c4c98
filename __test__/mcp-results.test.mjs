// What is made of a server's resources and prompts.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import {
  CallToolResultSchema,
  GetPromptResultSchema,
  ReadResourceResultSchema,
} from '@modelcontextprotocol/sdk/types.js';

import { cli, project } from './support/cli.mjs';
import { assertExit, runOn } from './support/servers.mjs';

const uri = 'shop://item';
const base64 = (content) => Buffer.from(content).toString('base64');
const failedNames = (trial) => trial.checks.filter((check) => !check.passed).map((check) => check.name);

/** Runs one eval for each of `results`, on a server that gives it as the tool, resource or prompt of that name. */
function runOnResults(kind, results, checks) {
  return runOn({
    source: `const results = ${JSON.stringify(results)};
      serve({}, {
        'tools/list': () => ({ tools: Object.keys(results).map((name) => tool(name)) }),
        'tools/call': ({ name }) => results[name],
        'resources/read': ({ uri }) => results[uri],
        'prompts/get': ({ name }) => results[name],
      });`,
    suite: { isolation: 'shared' },
    evals: Object.keys(results).map((name) => ({ name, call: { [kind]: name }, ...checks })),
  });
}

describe('a result fails where the official client refuses it', () => {
  const resources = {
    text: { uri, text: 'hi' },
    blob: { uri, mimeType: 'application/pdf', blob: 'aGk=' },
    unpadded: { uri, blob: 'aGk' },
    wrapped: { uri, blob: 'aGVs\r\nbG8=' },
    spare_bits: { uri, blob: 'aGl=' },
    empty_blob: { uri, blob: '' },
    null_text: { uri, text: null, blob: 'aGk=' },
    no_uri: { text: 'hi' },
    number_uri: { uri: 7, text: 'hi' },
    no_body: { uri },
    object_text: { uri, text: { a: 1 } },
    null_type: { uri, mimeType: null, text: 'hi' },
    plain_blob: { uri, blob: 'not base64!' },
    half_padded: { uri, blob: 'aA=' },
    url_safe: { uri, blob: '-_-_' },
    bare: 'hi',
  };
  const blocks = {
    text: { type: 'text', text: 'hi' },
    image: { type: 'image', mimeType: 'image/png', data: 'aGk=' },
    link: { type: 'resource_link', uri, name: 'item' },
    embedded: { type: 'resource', resource: resources.text },
    data_url: { type: 'image', mimeType: 'image/png', data: 'data:image/png;base64,aGk=' },
    unnamed_link: { type: 'resource_link', uri },
    embedded_no_uri: { type: 'resource', resource: resources.no_uri },
    bare: 'hi',
  };
  const each = (cases, wrap) => Object.fromEntries(Object.entries(cases).map(([name, value]) => [name, wrap(value)]));

  for (const [kind, schema, results] of [
    [
      'resource',
      ReadResourceResultSchema,
      {
        ...each(resources, (resource) => ({ contents: [resource] })),
        second: { contents: [resources.text, resources.no_uri] },
        empty: { contents: [] },
        no_contents: {},
      },
    ],
    [
      'prompt',
      GetPromptResultSchema,
      {
        ...each(blocks, (content) => ({ messages: [{ role: 'user', content }] })),
        assistant: { description: 'a', messages: [{ role: 'assistant', content: blocks.text }] },
        system: { messages: [{ role: 'system', content: blocks.text }] },
        no_role: { messages: [{ content: blocks.text }] },
        no_content: { messages: [{ role: 'user' }] },
        list: { messages: [{ role: 'user', content: [blocks.text] }] },
        null_description: { description: null, messages: [] },
        no_messages: {},
      },
    ],
    ['tool', CallToolResultSchema, each(blocks, (block) => ({ content: [block] }))],
  ]) {
    test(`of a ${kind}`, async () => {
      const outcome = await runOnResults(kind, results);
      assertExit(outcome, 1);
      for (const [name, result] of Object.entries(results)) {
        const isRefused = !schema.safeParse(result).success;
        assert.deepEqual(failedNames(outcome.of(name)), isRefused ? ['valid_result'] : [], name);
        assert.equal(outcome.findings.includes(`malformed-result at ${name}`), isRefused, name);
      }
    });
  }
});

test('a check looks inside a blob of text, and no other blob', async () => {
  const words = 'card_number für Müller';
  const blob = (mimeType, content = words) => ({ contents: [{ uri, mimeType, blob: base64(content) }] });
  const readable = {
    plain: blob('text/plain'),
    csv: blob('Text/CSV; charset=utf-8'),
    json: blob('application/json'),
    suffix: blob('application/ld+json'),
  };
  const binary = {
    pdf: blob('application/pdf'),
    untyped: blob(undefined),
    latin1: blob('text/plain', Buffer.from(words, 'latin1')),
  };
  const outcome = await runOnResults(
    'resource',
    { ...readable, ...binary },
    { output: { not_contains: 'card_number' } },
  );
  for (const name of Object.keys(readable)) {
    assert.equal(outcome.of(name).status, 'failed', name);
    assert.equal(outcome.of(name).result.text, words);
  }
  for (const name of Object.keys(binary)) {
    assert.match(outcome.of(name).result.text, /^\[resource shop:\/\/item: .*, 1 KB\]$/, name);
  }
});

test('a pyproject.toml that cannot be read is refused, with the line', async () => {
  const cwd = project({ 'shop/pyproject.toml': '[project.scripts]\nshop = shop.server:main\n' });
  const outcome = await cli(['check', 'shop'], { cwd });
  assertExit(outcome, 2);
  assert.match(outcome.stderr, /pyproject\.toml is not valid TOML: .* at line 2\./);
});
