// Renders saved runs through `mcp-eval report`, and reads the formats back with other people's parsers.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SaxesParser } from 'saxes';

import { cli, emptyFolder, root } from './cli.mjs';

const FORMATS = ['json', 'xml', 'md', 'html'];
export const reportArgs = (names) => names.flatMap((name) => ['--report', name]);
export const REPORT_ARGS = reportArgs(FORMATS.map((format) => `out.${format}`));

/** The text of each report that REPORT_ARGS asked for, by extension, and the page's `path`. */
export const written = (dir) => ({
  ...Object.fromEntries(FORMATS.map((format) => [format, readFileSync(join(dir, `out.${format}`), 'utf8')])),
  path: join(dir, 'out.html'),
});

export async function render(run, { baseline, env } = {}) {
  const cwd = emptyFolder({ 'run.json': run, ...(baseline && { 'baseline.json': baseline }) });
  const result = await cli(
    ['report', 'run.json', ...REPORT_ARGS, ...(baseline ? ['--baseline', 'baseline.json'] : [])],
    { cwd, env },
  );
  assert.notEqual(result.code, 2, result.stderr);
  return { ...result, ...written(cwd) };
}

/** Compares `text` with a file in __test__/snapshots. UPDATE_SNAPSHOTS=1 writes the file instead. */
export function matchesSnapshot(name, text) {
  const path = join(root, '__test__/snapshots', name);
  if (process.env.UPDATE_SNAPSHOTS) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  assert.equal(text, readFileSync(path, 'utf8').replaceAll('\r\n', '\n'));
}

/** Every element as `{ name, attributes, text }`. Throws unless the XML is well formed. */
export function elements(xml) {
  const all = [];
  const parser = new SaxesParser();
  parser.on('opentag', ({ name, attributes }) => all.push({ name, attributes, text: '' }));
  parser.on('text', (text) => all.length > 0 && (all.at(-1).text += text));
  parser.write(xml).close();
  return all;
}

/** The results block as `[name, value]` pairs, read as a CI script would. */
export function results(stdout) {
  assert.match(stdout, /^\nEvaluation Results:\n/);
  const parts = stdout.trimEnd().split('\n\n').slice(1);
  return parts.map((part) => [part.slice(0, part.indexOf(':\n')), JSON.parse(part.slice(part.indexOf(':\n') + 2))]);
}
