// Writes src/model/prices.txt from @pydantic/genai-prices. To refresh it:
//   npm install --no-save @pydantic/genai-prices@latest && node scripts/update-prices.mjs

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { calcPrice, findProvider } from "@pydantic/genai-prices";

/** Our name for each provider, and the package's. Azure is left out: a deployment's name need not be its model's. */
const PROVIDERS = { openai: "openai", anthropic: "anthropic", gemini: "google", groq: "groq", openrouter: "openrouter" };

/** Every name that a matching rule spells out. */
function namesIn(rule) {
  return (rule.or ?? rule.and)?.flatMap(namesIn) ?? [rule.equals ?? rule.starts_with ?? rule.contains ?? []].flat();
}

/** The numbers of one row, or nothing where the table cannot say what the model costs. */
function rowOf(name, providerId) {
  const quote = (usage) => calcPrice(usage, name, { providerId });
  const price = quote({ input_tokens: 1, output_tokens: 1 })?.model_price;
  if (price?.input_mtok === undefined || price.output_mtok === undefined) return;
  if ((price.output_reasoning_mtok ?? price.output_mtok) !== price.output_mtok) return;
  const { input_mtok: input, output_mtok: output } = price;
  const rates = [input, output, price.cache_read_mtok ?? input, price.cache_write_mtok ?? input];
  const starts = [...new Set(rates.flatMap((rate) => rate.tiers?.map((tier) => tier.start) ?? []))];
  if (starts.length > 1) return;
  const base = rates.map((rate) => rate.base ?? rate);
  const long = rates.map((rate) => rate.tiers?.[0]?.price ?? rate.base ?? rate);

  // The package's own sums hold this reading of its tiers to account, on both sides of the step.
  for (const [tokens, at] of [[starts[0] ?? 1000, base], [(starts[0] ?? 1000) + 1, long]]) {
    const theirs = quote({ input_tokens: tokens, output_tokens: 500, cache_read_tokens: 100, cache_write_tokens: 10 });
    const ours = ((tokens - 110) * at[0] + 500 * at[1] + 100 * at[2] + 10 * at[3]) / 1e6;
    assert(Math.abs(theirs.total_price - ours) < 1e-9, `${name}: ${ours} is not ${theirs.total_price}`);
  }
  return starts.length ? [...base, ...starts, ...long] : base;
}

const rows = Object.entries(PROVIDERS).flatMap(([provider, providerId]) => {
  const names = new Set(findProvider({ providerId }).models.flatMap((model) => [model.id, ...namesIn(model.match)]));
  const isWhole = (name) => /^\S*\w$/.test(name) && !(provider === "gemini" && name.includes("claude"));
  return [...names].filter(isWhole).sort().flatMap((name) => {
    const row = rowOf(name, providerId);
    return row ? [`${provider}/${name} ${row.join(" ")}`] : [];
  });
});

const source = (file) => readFileSync(new URL(`../${file}`, import.meta.resolve("@pydantic/genai-prices")), "utf8");
const header = [
  `Written by scripts/update-prices.mjs on ${new Date().toISOString().slice(0, 10)}. Do not edit.`,
  "US dollars for a million tokens: input, output, cache read, cache write. Where a long call costs more,",
  "the number of input tokens above which it does so follows, and then its four prices.",
  "",
  `The prices are from @pydantic/genai-prices ${JSON.parse(source("package.json")).version}, under this licence:`,
  "",
  ...source("LICENSE").trim().split("\n"),
].map((line) => `# ${line}`.trim());
writeFileSync(new URL("../src/model/prices.txt", import.meta.url), `${[...header, ...rows].join("\n")}\n`);
