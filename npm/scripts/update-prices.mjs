// Writes src/model/prices.txt from @pydantic/genai-prices. To refresh it:
//   npm install --save-dev @pydantic/genai-prices@latest && node npm/scripts/update-prices.mjs

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { calcPrice, findProvider } from '@pydantic/genai-prices';

/** Our name for each provider, and the package's. Azure is left out: a deployment's name need not be its model's. */
const PROVIDERS = {
  openai: 'openai',
  anthropic: 'anthropic',
  gemini: 'google',
  groq: 'groq',
  openrouter: 'openrouter',
};

/**
 * Every name that a matching rule spells out.
 * @param {import('@pydantic/genai-prices').MatchLogic} rule
 * @returns {string[]}
 */
function namesIn(rule) {
  if ('or' in rule) return rule.or.flatMap(namesIn);
  if ('and' in rule) return rule.and.flatMap(namesIn);
  return 'regex' in rule || 'ends_with' in rule ? [] : Object.values(rule);
}

/**
 * The numbers of one row, or nothing where a row cannot say what the model costs.
 * @param {string} name
 * @param {string} providerId
 */
function rowOf(name, providerId) {
  const price = calcPrice({ input_tokens: 1, output_tokens: 1 }, name, { providerId })?.model_price ?? {};
  const { input_mtok: input, output_mtok: output } = price;
  if (input === undefined || output === undefined || (price.output_reasoning_mtok ?? output) !== output) return;
  const rates = [input, output, price.cache_read_mtok ?? input, price.cache_write_mtok ?? input].map((rate) =>
    typeof rate === 'number' ? { base: rate, tiers: [] } : rate,
  );
  const starts = [...new Set(rates.flatMap((rate) => rate.tiers.map((tier) => tier.start)))];
  if (starts.length > 1) return;
  const base = rates.map((rate) => rate.base);
  const long = rates.map((rate) => rate.tiers[0]?.price ?? rate.base);

  // The package's own sums check this reading of its tiers, on both sides of the step.
  for (const [beyond, at] of [base, long].entries()) {
    const tokens = (starts[0] ?? 1000) + beyond;
    const usage = { input_tokens: tokens, output_tokens: 500, cache_read_tokens: 100, cache_write_tokens: 10 };
    const theirs = calcPrice(usage, name, { providerId })?.total_price ?? NaN;
    const ours = ((tokens - 110) * at[0] + 500 * at[1] + 100 * at[2] + 10 * at[3]) / 1e6;
    assert(Math.abs(theirs - ours) < 1e-9, `${name}: ${ours} is not ${theirs}`);
  }
  return starts.length ? [...base, ...starts, ...long] : base;
}

const rows = Object.entries(PROVIDERS).flatMap(([provider, providerId]) => {
  const models = findProvider({ providerId })?.models ?? assert.fail(`The package has no ${providerId}.`);
  const names = [...new Set(models.flatMap((model) => [model.id, ...namesIn(model.match)]))].toSorted();
  // Google's list also has the Claude models of Vertex AI, which the Gemini API does not serve.
  const served = names.filter((name) => /^\S*\w$/.test(name) && !(provider === 'gemini' && name.includes('claude')));
  return served.flatMap((name) => {
    const row = rowOf(name, providerId);
    return row ? [`${provider}/${name} ${row.join(' ')}`] : [];
  });
});

/** @param {string} file */
const source = (file) => readFileSync(new URL(`../${file}`, import.meta.resolve('@pydantic/genai-prices')), 'utf8');
const header = [
  `Written by npm/scripts/update-prices.mjs on ${new Date().toISOString().slice(0, 10)}. Do not edit.`,
  'US dollars for a million tokens: input, output, cache read, cache write. Where a long call costs more,',
  'the number of input tokens above which it does so follows, and then its four prices.',
  '',
  `The prices are from @pydantic/genai-prices ${JSON.parse(source('package.json')).version}, under this licence:`,
  '',
  ...source('LICENSE').trim().split('\n'),
].map((line) => `# ${line}`.trim());
writeFileSync(new URL('../../src/model/prices.txt', import.meta.url), `${[...header, ...rows].join('\n')}\n`);
