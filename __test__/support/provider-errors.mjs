// Errors in the shapes that providers document or that their users have quoted. A script returns one as its reply.

/** OpenAI ends one conversation. */
export const misalignment = () => ({
  status: 403,
  body: { error: { type: 'invalid_request_error', code: 'misalignment_policy_violation', message: 'Stopped.' } },
});

/** OpenRouter holds the credit back for other calls. */
export const creditInFlight = (seconds) => ({
  status: 402,
  headers: { 'retry-after': String(seconds) },
  body: { error: { code: 402, message: 'Budget in use.', metadata: { limit_source: 'openrouter_in_flight_budget' } } },
});

/** OpenRouter passes on the error of the provider behind it. */
export function upstreamError(status, message) {
  const metadata = { provider_name: 'Upstream', raw: JSON.stringify({ error: { message } }) };
  return { status, body: { error: { code: status, message: 'Provider returned error', metadata } } };
}

/** Groq refuses the tool call that its model wrote. */
export const toolUseFailed = (written, message = 'Failed to call a function.') => ({
  status: 400,
  body: { error: { type: 'invalid_request_error', code: 'tool_use_failed', message, failed_generation: written } },
});

/** Ollama cannot read the tool call that its model wrote. */
export const unparsedToolCall = (written) => ({
  status: 500,
  body: { error: { type: 'api_error', message: `error parsing tool call: raw='${written}', err=invalid character` } },
});

/** Gemini's rate limit, which has no Retry-After. `period` is `Minute` or `Day`. */
export function geminiQuota(seconds, period = 'Minute') {
  const violations = [{ quotaId: `GenerateRequestsPer${period}PerProjectPerModel-FreeTier` }];
  const details = [
    { '@type': 'type.googleapis.com/google.rpc.QuotaFailure', violations },
    { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: `${seconds}s` },
  ];
  const error = { code: 429, status: 'RESOURCE_EXHAUSTED', message: 'You exceeded your current quota.', details };
  return { status: 429, body: [{ error }] };
}

const badRequest = (message) => ({ status: 400, body: { error: { type: 'invalid_request_error', message } } });

/** OpenAI's and Azure's Chat Completions, from GPT-5.4 on. */
export const toolsNeedResponses = () =>
  badRequest('Function tools with reasoning_effort are not supported in /v1/chat/completions.');

/** Azure, for some other makers' models. */
export const deploymentWithoutResponses = () => badRequest('This model is not supported by Responses API.');

/** Cohere, behind OpenRouter. */
export const unknownStrict = () => upstreamError(422, "unknown field: parameter 'strict' is not a valid field.");

/** OpenRouter has no provider that both the account and the request allow. */
export const noEndpoints = () => ({
  status: 404,
  body: {
    error: { code: 404, message: 'No endpoints available matching your guardrail restrictions and data policy.' },
  },
});

/** Gemini has nothing to give but a reason. */
export const withoutMessage = (reason) => ({ status: 200, body: { choices: [{ index: 0, finish_reason: reason }] } });
