// Runs a suite against the scripted provider, for tests of what is sent to a model.

import { run, serverFile } from './cli.mjs';
import { withProvider } from './provider.mjs';

export const listed = serverFile('listed.mjs');

/** A model for each wire format. */
export const MODELS = {
  responses: 'openai/gpt-6-luna',
  messages: 'anthropic/claude-sonnet-5-5',
  chat: 'gemini/gemini-3-pro-preview',
};

/** The environment in which every one of MODELS reaches `provider`. */
export const envForAllModels = ({ env, url }) => ({
  ...env,
  GEMINI_BASE_URL: url,
  GEMINI_API_KEY: 'scripted-gemini-key',
});

/** The options of `ask` for a model of `provider`. */
export const on = (provider, name = 'model') => ({
  suite: { model: `${provider}/${name}` },
  env: (url) => ({ [`${provider.toUpperCase()}_BASE_URL`]: url, [`${provider.toUpperCase()}_API_KEY`]: 'its-own-key' }),
});

export const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
export const photo = { name: 'photo', result: { content: [{ type: 'image', mimeType: 'image/png', data: PIXEL }] } };

export const refuse = (status, error, headers) => ({ status, body: { error }, headers });
export const callsOf = (trial) => trial.transcripts[0].entries.filter((entry) => entry.type === 'call');

/**
 * One eval for each of `prompts`, on a server that lists `tools`. `suite` and `env` may be functions of the provider's
 * URL; `source` is the text of an eval file to run instead. Adds the provider's `requests` and the first `trial`.
 */
export async function ask({
  prompts = ['call ping'],
  tools = [{ name: 'ping' }],
  suite,
  source,
  args = [],
  env,
  ...scripts
} = {}) {
  const result = await withProvider(scripts, (provider) => {
    const given = (value) => (typeof value === 'function' ? value(provider.url) : value);
    const evals = prompts.map((prompt, at) => ({ name: `eval ${at + 1}`, prompt }));
    const [file, content] = source ? ['evals.mjs', source] : ['evals.json', { evals, ...given(suite) }];
    return run({
      files: { [file]: content, 'tools.json': tools },
      args: [file, listed, ...args],
      env: { ...envForAllModels(provider), ...given(env) },
    });
  });
  return { ...result, trial: result.report?.evals[0]?.trials[0] };
}
