// The streamed wire formats of host-model.mjs. `read` gives the user's turns, the tool results and the tools' names;
// `write` gives the events of a reply.

const textOf = (content) =>
  typeof content === 'string' ? content : (content ?? []).map((part) => part.text ?? '').join('\n');

/** The host's name for a tool of a server. */
const prefixed = (name, tools) => tools.find((tool) => new RegExp(`(^|[_-])${name}$`).test(tool));

const LOOK_UP = 'look_up_';
const isReminder = (part) => part.text?.startsWith('<system-reminder>');

const messages = {
  path: /\/v1\/messages(\?|$)/,
  read(body) {
    const turns = [];
    for (const { role, content } of body.messages) {
      if (role !== 'user') continue;
      const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
      const results = parts.filter((part) => part.type === 'tool_result');
      const said = parts.filter((part) => part.type === 'text' && !isReminder(part));
      if (results.length === 0 && said.length > 0) turns.push({ role, text: textOf(said) });
      for (const result of results.filter((part) => !part.tool_use_id.startsWith(LOOK_UP))) {
        turns.push({ role: 'tool', text: textOf(result.content) });
      }
    }
    return { turns, tools: (body.tools ?? []).map((tool) => tool.name) };
  },
  write({ id, text, calls, isCut }, { tools, text: whole, model }) {
    const blocks = calls.map(({ id: callId, name, args }) => {
      const deferred = !prefixed(name, tools) && new RegExp(`mcp__[\\w-]+__${name}\\b`).exec(whole)?.[0];
      if (deferred) return { id: LOOK_UP + callId, name: 'ToolSearch', input: { query: `select:${deferred}` } };
      return { id: callId, name: prefixed(name, tools) ?? name, input: args };
    });
    const usage = { input_tokens: 100, output_tokens: 20 };
    const events = [
      {
        type: 'message_start',
        message: { id: `msg_${id}`, type: 'message', role: 'assistant', model, content: [], usage },
      },
    ];
    const add = (index, block, delta) =>
      events.push(
        { type: 'content_block_start', index, content_block: block },
        { type: 'content_block_delta', index, delta },
        { type: 'content_block_stop', index },
      );
    if (text !== undefined) add(0, { type: 'text', text: '' }, { type: 'text_delta', text });
    for (const [index, { input, ...block }] of blocks.entries()) {
      add(
        index,
        { type: 'tool_use', ...block, input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(input) },
      );
    }
    const delta = { stop_reason: isCut ? 'max_tokens' : calls.length ? 'tool_use' : 'end_turn' };
    return [...events, { type: 'message_delta', delta, usage }, { type: 'message_stop' }];
  },
};

const responses = {
  path: /\/responses$/,
  read(body) {
    const turns = [];
    for (const item of body.input) {
      if (item.role === 'user') turns.push({ role: 'user', text: textOf(item.content) });
      if (item.type?.endsWith('_call_output')) turns.push({ role: 'tool', text: textOf(item.output) });
    }
    const listed = [...(body.tools ?? []), ...body.input.flatMap((item) => item.tools ?? [])];
    return { turns, tools: listed.flatMap((tool) => tool.tools ?? tool).map((tool) => tool.name ?? tool.type) };
  },
  // Codex has most of its models call tools from JavaScript, where ALL_TOOLS lists them. The others call them by name.
  write({ id, text, calls, isCut }, { tools, text: whole }) {
    const items = calls.map(({ id: callId, name, args }) => {
      if (!tools.includes('exec')) {
        const namespace = `mcp__${/\b(\w+)[-_]mcp\b/.exec(whole)?.[1].replace('mcp__', '')}_mcp`;
        return { type: 'function_call', call_id: callId, namespace, name, arguments: JSON.stringify(args) };
      }
      const found = `ALL_TOOLS.find((tool) => tool.name.endsWith(${JSON.stringify(`__${name}`)})).name`;
      const input = args.$script ?? `text(await tools[${found}](${JSON.stringify(args)}))`;
      return {
        type: 'custom_tool_call',
        id: `ctc_${callId}`,
        call_id: callId,
        namespace: 'functions',
        name: 'exec',
        input,
      };
    });
    if (text !== undefined)
      items.push({ type: 'message', id: `msg_${id}`, role: 'assistant', content: [{ type: 'output_text', text }] });
    const usage = { input_tokens: 100, output_tokens: 20, total_tokens: 120 };
    return [
      { type: 'response.created', response: { id: `resp_${id}` } },
      ...items.map((item) => ({ type: 'response.output_item.done', item })),
      {
        type: isCut ? 'response.incomplete' : 'response.completed',
        response: { id: `resp_${id}`, usage, ...(isCut && { incomplete_details: { reason: 'max_output_tokens' } }) },
      },
    ];
  },
};

const chat = {
  path: /\/chat\/completions$/,
  read(body) {
    const said = body.messages.filter(({ role }) => role === 'user' || role === 'tool');
    const turns = said.map(({ role, content }) => ({ role, text: textOf(content) }));
    return { turns, tools: (body.tools ?? []).map((tool) => tool.function.name) };
  },
  write({ id, text, calls, isCut }, { tools, model }) {
    const toolCalls = calls.map(({ id: callId, name, args }, index) => ({
      index,
      id: callId,
      type: 'function',
      function: { name: prefixed(name, tools) ?? name, arguments: JSON.stringify(args) },
    }));
    const chunk = (choice, more) => ({
      id: `chat_${id}`,
      object: 'chat.completion.chunk',
      created: 1,
      model,
      choices: [{ index: 0, ...choice }],
      ...more,
    });
    const usage = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 };
    return [
      chunk({ delta: { role: 'assistant', content: text, ...(calls.length && { tool_calls: toolCalls }) } }),
      chunk({ delta: {}, finish_reason: isCut ? 'length' : calls.length ? 'tool_calls' : 'stop' }, { usage }),
      '[DONE]',
    ];
  },
};

const gemini = {
  path: /:streamGenerateContent/,
  read(body) {
    const turns = [];
    for (const { role, parts } of body.contents) {
      if (role !== 'user') continue;
      const results = parts.flatMap((part) => part.functionResponse?.response ?? []);
      if (results.length === 0) turns.push({ role, text: textOf(parts) });
      turns.push(...results.map(({ output, error }) => ({ role: 'tool', text: output ?? error ?? '' })));
    }
    return {
      turns,
      tools: (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map((tool) => tool.name),
    };
  },
  write({ text, calls, isCut }, { tools }) {
    const parts = calls.map(({ name, args }) => ({ functionCall: { name: prefixed(name, tools) ?? name, args } }));
    if (text !== undefined) parts.push({ text });
    const usageMetadata = { promptTokenCount: 100, candidatesTokenCount: 20, totalTokenCount: 120 };
    return [
      {
        candidates: [{ content: { role: 'model', parts }, finishReason: isCut ? 'MAX_TOKENS' : 'STOP' }],
        usageMetadata,
      },
    ];
  },
};

export const HOST_FORMATS = { messages, responses, chat, gemini };
