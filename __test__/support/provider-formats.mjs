// The three wire formats of the scripted provider: how each is read and written, and what each refuses.
// The rules come from the providers' documentation, SDKs and quoted errors, not from the live services.

import { claudeReasoningProblems, effortProblems } from './provider-reasoning.mjs';
import { sign, SIGNATURE, thinkingProblems } from './provider-thinking.mjs';

/** Anthropic takes it only with an `anthropic-workspace-id` header. */
export const KEY_WITHOUT_WORKSPACE = 'sk-ant-scripted-key-without-workspace';

const UNIONS = ['oneOf', 'anyOf', 'allOf'];
const NAME = /^[a-zA-Z0-9_-]{1,64}$/;
const ARGUMENT_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;

const first = (...problems) => problems.flat(Infinity).find(Boolean) || undefined;
const textOf = (content) =>
  Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : (content ?? '');
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const nodes = (value) => (typeof value === 'object' && value ? [value, ...Object.values(value).flatMap(nodes)] : []);
const IN_EVERY_FORMAT = 'stream service_tier metadata top_p';
const strangers = (body, ...known) =>
  Object.keys(body).map(
    (key) => ![IN_EVERY_FORMAT, ...known].join(' ').split(' ').includes(key) && `Unknown parameter: '${key}'.`,
  );

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const isClaude = ({ model }) => model.includes('claude');

function patternProblems({ pattern, patternProperties }) {
  const patterns = [pattern, ...Object.keys(patternProperties ?? {})].filter((each) => typeof each === 'string');
  return patterns.map((each) => [
    /\(\?<?[=!]/.test(each.replaceAll(/\\.|\[(?:\\.|[^\]])*\]/g, '_')) && 'regex lookaround is not supported.',
    /\\p\{/i.test(each.replaceAll('\\\\', '')) && `'${each}' is not a 'regex'.`,
  ]);
}

function claudeProblems(body, tools) {
  const names = tools.flatMap(({ schema }) => Object.keys(schema?.properties ?? {}));
  return [
    names.some((name) => !ARGUMENT_NAME.test(name)) && `Property keys should match pattern '${ARGUMENT_NAME.source}'`,
    thinkingProblems(body),
  ];
}

function toolProblems(tools, isOpenai) {
  const banned = isOpenai ? [...UNIONS, 'enum', 'not'] : UNIONS;
  const isBareArray = (node) => [node.type].flat().includes('array') && !node.items;
  return [
    new Set(tools.map((tool) => tool.name)).size < tools.length && 'Tool names must be unique.',
    tools.map(({ name, schema }) => [
      !NAME.test(name) && `The tool name '${name}' does not match ${NAME}.`,
      schema?.type !== 'object' && `Invalid schema for '${name}': it must be of type object.`,
      banned.some((key) => schema?.[key]) &&
        `Invalid schema for '${name}': ${banned} are not allowed at the top level.`,
      isOpenai && !schema?.properties && `Invalid schema for '${name}': object schema missing properties.`,
      isOpenai && nodes(schema).some(isBareArray) && `Invalid schema for '${name}': array schema missing items.`,
      isOpenai && nodes(schema).map(patternProblems),
    ]),
  ];
}

function strictProblems(schema) {
  const objects = nodes(schema).filter((node) => node.type === 'object');
  return objects.map(({ additionalProperties, properties = {}, required = [] }) => [
    additionalProperties !== false && 'Invalid response schema: additionalProperties must be false.',
    Object.keys(properties).some((key) => !required.includes(key)) && 'Invalid response schema: all must be required.',
  ]);
}

function historyProblems(turns) {
  const asked = turns.flatMap((turn) => turn.calls ?? []);
  const answered = turns.filter((turn) => turn.role === 'tool').map((turn) => turn.id);
  return [
    !turns.some((turn) => turn.role === 'user') && 'There is no user message.',
    new Set(asked.map(({ id }) => id)).size < asked.length && 'The ids of tool calls must be unique.',
    asked.map(({ id }) => !answered.includes(id) && `No tool output found for call ${id}.`),
    asked.map(({ name }) => !NAME.test(name) && `The name '${name}' in an earlier call does not match ${NAME}.`),
    answered.map((id) => !asked.some((call) => call.id === id) && `No tool call found for output ${id}.`),
  ];
}

function openaiProblems({ model, temperature }, format, schema) {
  return [
    temperature !== undefined && /^(o\d|gpt-[56])/.test(model) && "Unsupported parameter: 'temperature'.",
    model === 'gpt-4' && format?.type?.startsWith('json') && `'${format.type}' is not supported with this model.`,
    schema?.strict && strictProblems(schema.schema),
  ];
}

/** A call that this provider made came with a signature, which must come back with it. */
const lostSignature = (calls, sent) =>
  calls.some(({ id }) => /^call_\d+_\d+$/.test(id)) &&
  !JSON.stringify(sent).includes(SIGNATURE) &&
  'A signature is missing.';

const responses = {
  path: '/responses',
  read(body, _headers, stored) {
    const given = typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : body.input;
    const items = given.map((item) => (item.type === 'item_reference' && stored.get(item.id)) || item);
    const isSystem = (item) => item.role === 'system' || item.role === 'developer';
    const turnOf = (item) => {
      if (item.type === 'function_call_output') return { role: 'tool', id: item.call_id, text: textOf(item.output) };
      const calls = item.type === 'function_call' ? [{ id: item.call_id, name: item.name }] : [];
      return { role: item.role ?? 'assistant', text: textOf(item.content), calls };
    };
    const turns = items.filter((item) => !isSystem(item)).map(turnOf);
    const tools = (body.tools ?? []).map(({ name, parameters }) => ({ name, schema: parameters }));
    const format = body.text?.format;
    const ids = given.flatMap((item) => item.id ?? []);
    const isHollow = (item) => item.type === 'reasoning' && body.store === false && !item.encrypted_content;
    return {
      system: body.instructions ?? textOf(items.find(isSystem)?.content),
      turns,
      tools: tools.map((tool) => tool.name),
      schema: format?.schema,
      refusal: first(
        strangers(
          body,
          'model input instructions tools tool_choice store include text temperature max_output_tokens',
          'reasoning',
        ),
        effortProblems(body.model, body.reasoning?.effort, 'reasoning.effort'),
        toolProblems(tools, true),
        historyProblems(turns),
        openaiProblems(body, format, format),
        new Set(ids).size < ids.length && 'Duplicate item found.',
        items.some(isHollow) && 'Item not found. Items are not persisted when `store` is false.',
      ),
    };
  },
  write({ id, text, calls, stop, usage }, body, stored) {
    const part =
      stop === 'refusal' ? { type: 'refusal', refusal: text } : { type: 'output_text', text, annotations: [] };
    const output = [
      calls.length && { type: 'reasoning', id: `rs_${id}`, summary: [], encrypted_content: SIGNATURE },
      text !== undefined && {
        type: 'message',
        id: `msg_${id}`,
        role: 'assistant',
        status: 'completed',
        content: [part],
      },
      ...calls.map(({ id, name, args }) => {
        return { type: 'function_call', id: `fc_${id}`, call_id: id, name, arguments: args, status: 'completed' };
      }),
    ].filter(Boolean);
    if (body.store !== false) for (const item of output) stored.set(item.id, item);
    return {
      id: `resp_${id}`,
      object: 'response',
      created_at: 1,
      model: body.model,
      status: stop === 'length' ? 'incomplete' : 'completed',
      error: null,
      incomplete_details: stop === 'length' ? { reason: 'max_output_tokens' } : null,
      output,
      usage: {
        input_tokens: usage.input,
        input_tokens_details: { cached_tokens: usage.cached },
        output_tokens: usage.output,
        output_tokens_details: { reasoning_tokens: 0 },
      },
    };
  },
};

const messages = {
  path: '/messages',
  read(body, headers) {
    const blocksOf = ({ content }) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);
    const turnOf = (role, block) => {
      if (block.type === 'tool_result') return { role: 'tool', id: block.tool_use_id, text: textOf(block.content) };
      return { role, text: block.text ?? '', calls: block.type === 'tool_use' ? [block] : [] };
    };
    const turns = body.messages.flatMap((message) => blocksOf(message).map((block) => turnOf(message.role, block)));
    const tools = (body.tools ?? []).map(({ name, input_schema }) => ({ name, schema: input_schema }));
    const schema = (body.output_config?.format ?? body.output_format)?.schema;
    const blocks = body.messages.flatMap(blocksOf).flatMap((block) => [block, ...[block.content ?? []].flat()]);
    const marks = [...blocks, ...(body.tools ?? []), ...[body.system ?? []].flat()].filter((it) => it.cache_control);
    return {
      system: textOf(body.system),
      turns,
      tools: tools.map((tool) => tool.name),
      schema,
      refusal: first(
        strangers(
          body,
          'model max_tokens messages system tools tool_choice temperature output_config output_format',
          'thinking',
        ),
        claudeReasoningProblems(body),
        !headers['anthropic-version'] && 'anthropic-version: header is required.',
        headers['x-api-key'] === KEY_WITHOUT_WORKSPACE &&
          !headers['anthropic-workspace-id'] &&
          'anthropic-workspace-id is required for this key.',
        !body.max_tokens && 'max_tokens: Field required.',
        body.temperature !== undefined && /^claude-[a-z]+-5/.test(body.model) && 'temperature is not supported.',
        ['tool', 'any'].includes(body.tool_choice?.type) && 'A forced tool_choice is not supported.',
        toolProblems(tools, false),
        claudeProblems(body, tools),
        historyProblems(turns),
        strictProblems(schema),
        nodes(schema).some((node) => 'minimum' in node || 'maximum' in node || 'maxItems' in node) &&
          'minimum, maximum and maxItems are not supported.',
        body.messages.map((message) => !blocksOf(message).length && 'Messages must have non-empty content.'),
        blocks.map((block) => block.type === 'text' && !block.text.trim() && 'Text blocks must be non-empty.'),
        blocks.map(
          (block) => block.type === 'tool_use' && !isObject(block.input) && 'tool_use.input must be an object.',
        ),
        marks.length > 4 && 'At most 4 blocks may have cache_control.',
      ),
    };
  },
  write({ id, text, calls, stop, usage }, body) {
    const content = [
      calls.length && { type: 'thinking', thinking: '', signature: sign(body) },
      text !== undefined && { type: 'text', text },
      ...calls.map(({ id, name, args }) => ({ type: 'tool_use', id, name, input: parsed(args || '{}') })),
    ].filter(Boolean);
    return {
      id: `msg_${id}`,
      type: 'message',
      role: 'assistant',
      model: body.model,
      content,
      stop_reason: { length: 'max_tokens', refusal: 'refusal' }[stop] ?? (calls.length ? 'tool_use' : 'end_turn'),
      usage: {
        input_tokens: usage.input - usage.cached,
        cache_read_input_tokens: usage.cached,
        cache_creation_input_tokens: 0,
        output_tokens: usage.output,
      },
    };
  },
};

const chat = {
  path: '/chat/completions',
  read(body) {
    const isSystem = (message) => message.role === 'system' || message.role === 'developer';
    const turnOf = ({ role, content, tool_call_id: id, tool_calls: sent = [] }) => {
      return { role, id, text: textOf(content), calls: sent.map((call) => ({ ...call, name: call.function.name })) };
    };
    const turns = body.messages.filter((message) => !isSystem(message)).map(turnOf);
    const tools = (body.tools ?? []).map(({ function: { name, parameters } }) => ({ name, schema: parameters }));
    const known = 'model messages tools tool_choice temperature max_tokens max_completion_tokens response_format';
    return {
      system: textOf(body.messages.find(isSystem)?.content),
      turns,
      tools: tools.map((tool) => tool.name),
      schema: body.response_format?.json_schema?.schema,
      refusal: first(
        // Of these servers, only OpenRouter's models have a maker before their name.
        strangers(body, known, body.model.includes('/') ? 'reasoning provider' : 'reasoning_effort'),
        effortProblems(body.model, body.reasoning_effort, 'reasoning_effort'),
        body.tools?.length === 0 && "Invalid 'tools': empty array.",
        tools.length > 128 && "Invalid 'tools': array too long. Expected an array with maximum length 128.",
        body.max_tokens && /^(o\d|gpt-[56])/.test(body.model) && "Unsupported parameter: 'max_tokens'.",
        toolProblems(tools, true),
        historyProblems(turns),
        openaiProblems(body, body.response_format, body.response_format?.json_schema),
        body.messages.map(
          (it) => it.role === 'tool' && JSON.stringify(it.content).includes('"image_url"') && 'Text only.',
        ),
        isClaude(body) && claudeProblems(body, tools),
        body.model.startsWith('gemini') && turns.map((turn) => lostSignature(turn.calls, turn.calls)),
      ),
    };
  },
  write({ id, text = null, calls, stop, usage }, body) {
    const signed = body.model.startsWith('gemini') && { extra_content: { google: { thought_signature: SIGNATURE } } };
    const toolCalls = calls.map(({ id, name, args }) => ({
      id,
      type: 'function',
      function: { name, arguments: args },
      ...signed,
    }));
    const said = stop === 'refusal' ? { content: null, refusal: text } : { content: text, refusal: null };
    const message = { role: 'assistant', ...said, ...(calls.length && { tool_calls: toolCalls }) };
    // As OpenRouter passes Claude's thinking on.
    if (calls.length && isClaude(body)) message.reasoning_details = [{ type: 'reasoning.text', signature: sign(body) }];
    return {
      id: `chatcmpl-${id}`,
      object: 'chat.completion',
      created: 1,
      model: body.model,
      choices: [{ index: 0, message, finish_reason: stop === 'length' ? stop : calls.length ? 'tool_calls' : 'stop' }],
      usage: {
        prompt_tokens: usage.input,
        prompt_tokens_details: { cached_tokens: usage.cached },
        completion_tokens: usage.output,
        total_tokens: usage.input + usage.output,
      },
    };
  },
};

export const FORMATS = { responses, messages, chat };
