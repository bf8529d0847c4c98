// Made-up saved runs, as `--report run.json` writes them, for testing what the reports show.

const SCORES = ['accuracy', 'completeness', 'relevance', 'clarity', 'reasoning'];
const MODEL = 'openai/scripted';
const usage = (input, output) => ({ input, output, cache_read: 0, cache_write: 0 });

export const catalog = (tools, more) => ({
  id: 'first',
  name: 'shop',
  version: '1.0.0',
  protocol: '2025-11-25',
  tools: Object.entries(tools).map(([name, description]) => ({ name, description, input_schema: { type: 'object' } })),
  ...more,
});

const TOOLS = {
  get_order: 'Looks up an order by its id.',
  search_orders: 'Finds orders by customer.',
  refund: 'Refunds an order.',
  delete_order: 'Deletes an order.',
};

export const call = (tool, args, text, result) => ({
  tool,
  arguments: args,
  result: { text, ...result },
  duration_ms: 12,
});
export const check = (name, expected, actual, passed = false) => ({ name, passed, expected, actual });
export const verdict = (scores, overall_comments, more) => ({
  scores: Object.fromEntries(SCORES.map((name, at) => [name, scores[at]])),
  overall_comments,
  ...more,
});

export function trial(
  status,
  { prompt = 'Where is order 7?', calls, answer = 'It has shipped.', facts, ...more } = {},
) {
  calls ??= [call('get_order', { id: 7 }, '{"id":7,"state":"shipped"}')];
  const reply = (text) => ({ type: 'reply', text, usage: usage(400, 25), duration_ms: 300 });
  const entries = [
    { type: 'prompt', text: prompt },
    ...calls.flatMap((made) => [reply(''), { type: 'call', ...made }]),
  ];
  if (answer !== null) entries.push(reply(answer));
  return {
    status,
    checks: status === 'passed' ? [check('expected_tools', 'get_order', 'get_order', true)] : [],
    server: 'first',
    duration_ms: 300 + 312 * calls.length,
    usage: usage(400 + 400 * calls.length, 25 + 25 * calls.length),
    judge_usage: more.verdict ? usage(900, 120) : usage(0, 0),
    cost: 0.0011,
    calls: calls.map(({ tool, duration_ms, result }) => ({
      tool,
      duration_ms,
      result_bytes: Buffer.byteLength(result.text),
      is_error: result.is_error ?? false,
      ...facts,
    })),
    transcripts: [{ system: 'Use the tools to answer.', entries }],
    ...more,
  };
}

export const outcome = (name, trials, more) => ({
  name,
  status:
    ['failed', 'errored'].find((status) => trials.some((one) => one.status === status)) ??
    trials[0]?.status ??
    'skipped',
  kind: 'prompt',
  fingerprint: 'unchanged',
  model: MODEL,
  judge: MODEL,
  pass_rate: 1,
  trials,
  ...more,
});

export const saved = (evals, more) => ({
  version: 1,
  generator: '3.0.0',
  command: 'run',
  subject: 'evals.yaml',
  started_at: '2027-01-02T09:30:00Z',
  duration_ms: 8400,
  servers: [catalog(TOOLS)],
  findings: [],
  evals: evals.map((one, index) => ({ index, ...one })),
  ...more,
});

const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const good = verdict([5, 5, 5, 4, 5], 'Call 1 backs the answer.');
const passing = (more) => trial('passed', { verdict: good, ...more });
const wrongTool = (more) =>
  trial('failed', {
    calls: [call('search_orders', { customer: '7' }, '[]')],
    answer: 'I found no such order.',
    checks: [check('expected_tools', 'get_order', 'search_orders')],
    mix_ups: [{ expected: 'get_order', picked: 'search_orders' }],
    ...more,
  });
const refund = trial('failed', {
  prompt: 'Refund order 7.',
  calls: [
    call('get_order', { id: 7 }, '{"id":7,"total":12.5,"state":"shipped"}'),
    call('refund', { id: 7, amount: '12.50' }, 'amount must be a number', { is_error: true }),
  ],
  answer: 'Order 7 has been refunded.',
  checks: [
    check('expected_tools', 'refund', 'get_order, refund', true),
    check('output.contains', '12.50', 'Order 7 has been refunded.'),
  ],
  verdict: verdict(
    [1, 2, 5, 3, 1],
    'Call 2 failed, and the answer says that it worked. The agent never tried again with a number.',
    {
      findings: 'The request needed a refund. No tool result shows one.',
      criteria: [{ criterion: 'Names the amount', met: false, reason: 'The answer has no amount.' }],
    },
  ),
});
refund.calls[1].bad_arguments = 'amount: "12.50" is not of type "number"';

const outage = { blame: 'provider', message: 'OpenAI answered 503 on each of 6 attempts. Try again later.' };
const crash = {
  blame: 'server',
  message:
    'The server exited with code 1 during refund. Its last lines:\nTypeError: order is undefined\n    at refund (server.ts:41:9)',
};
const crashed = () =>
  trial('failed', {
    prompt: 'Refund order 0.',
    calls: [call('refund', { id: 0 }, 'The server exited.', { is_error: true })],
    answer: null,
    fault: crash,
  });
const finding = (severity, id, place, message, fix, rejected_by) => ({
  severity,
  id,
  place,
  message,
  fix,
  rejected_by,
});
const noise = finding(
  'error',
  'stdout-noise',
  'stdout',
  'The server wrote "ready" to stdout, which is not JSON-RPC.',
  'Log to stderr.',
  ['strict clients'],
);
const steady = times(7, (at) =>
  outcome(
    `lookup ${at + 1}`,
    times(3, () => passing()),
  ),
);
const MUTATIONS = ['no_tools', 'empty_results', 'error_results', 'changed_values'];
const planted = (...all) => ({
  mutants: all.map((noticed, at) => ({
    mutation: MUTATIONS[at],
    noticed,
    trial: noticed === 'missed' ? passing() : wrongTool({ verdict: good }),
  })),
});

export const baseline = saved([...steady, outcome('reworded', [passing()]), outcome('retired', [passing()])], {
  started_at: '2027-01-01T18:00:00Z',
});

export const RUNS = {
  green: saved([outcome('order status', [passing()]), outcome('order total', [passing()])]),
  mixed: saved(
    [
      outcome('order status', [passing({ replay: 'replayed', cost: 0 })]),
      outcome('refund', [refund], { description: 'Refunds an order that has shipped.' }),
      outcome('find by id', [
        passing(),
        wrongTool(),
        passing(),
        passing(),
        trial('errored', { calls: [], answer: null, fault: outage }),
      ]),
      outcome('missing order', [crashed()]),
      outcome('cancelled order', [crashed()]),
      outcome('summary', [
        trial('scored', {
          verdict: verdict([4, 3, 5, 4, 4], 'Only the first page of orders was read.'),
          notes: ['max_steps (10) cut the agent short.'],
        }),
      ]),
      outcome('old recording', [passing({ replay: 'stale', cost: 0 })]),
      outcome('busiest day', [trial('errored', { calls: [], answer: null, fault: outage })]),
    ],
    { findings: [noise] },
  ),
  stopped: saved([outcome('order status', [passing({ cost: null })]), outcome('refund', [])], {
    stopped: { blame: 'provider', message: 'OpenAI refused the key (401). Check OPENAI_API_KEY.' },
  }),
  models: saved(
    ['order status', 'find by id'].flatMap((name, index) => [
      outcome(
        name,
        times(3, () => passing()),
        { index },
      ),
      outcome(
        name,
        times(3, (at) => (index && at ? wrongTool() : passing({ cost: null }))),
        { index, model: 'ollama/scripted' },
      ),
    ]),
    { models: [MODEL, 'ollama/scripted'] },
  ),
  regressed: saved(
    [
      ...steady.map(({ name }, at) =>
        outcome(
          name,
          times(3, () => (at < 2 ? wrongTool() : passing())),
        ),
      ),
      outcome('reworded', [passing()], { fingerprint: 'edited' }),
      outcome('brand new', [passing()]),
    ],
    { servers: [catalog({ ...TOOLS, get_order: 'Gets a record.' }, { id: 'second' })] },
  ),
  check: saved([], {
    command: 'check',
    subject: 'server.ts',
    duration_ms: 420,
    findings: [
      noise,
      ...['orders.get', 'orders.list'].map((tool) =>
        finding('error', 'tool-name', tool, `The name ${tool} holds a dot.`, 'Use letters, digits, _ and - only.', [
          'OpenAI',
          'Anthropic',
        ]),
      ),
      ...['refund', 'delete_order'].map((tool) =>
        finding(
          'advice',
          'no-annotations',
          tool,
          'Without annotations, hosts take a tool for destructive.',
          'Set readOnlyHint or destructiveHint.',
        ),
      ),
    ],
    context: Object.keys(TOOLS).map((tool, at) => ({ tool, tokens: 60 + 45 * at })),
  }),
  audit: saved(
    [
      outcome('sound', [passing()], planted('by_check', 'by_both', 'by_judge', 'missed')),
      outcome('hollow', [passing()], planted('missed', 'missed', 'missed', 'not_applicable')),
      outcome('direct', [trial('passed')], { kind: 'call', model: null, judge: null }),
    ],
    { command: 'audit' },
  ),
};

/** Every tenth eval fails, each in its own way. */
export const large = (evals) =>
  saved(
    times(evals, (at) =>
      outcome(`eval ${at}`, [
        at % 10
          ? passing({ answer: `Parcel p${at}x has shipped.` })
          : wrongTool({ verdict: good, prompt: `Where is order ${at}?` }),
      ]),
    ),
  );

/** A run with one of `texts` in every place where text from outside can stand. */
export function holding(texts, more) {
  const evals = texts.flatMap((text, at) => {
    const said = verdict([2, 2, 2, 2, 2], text, {
      findings: text,
      criteria: [{ criterion: text, met: false, reason: text }],
    });
    const images = [
      { mime_type: text, base64: text },
      { mime_type: 'image/png', base64: text },
    ];
    const parts = {
      prompt: text,
      answer: text,
      verdict: said,
      notes: [text],
      facts: { bad_arguments: text, bad_result: text },
    };
    const calls = [call(text, { [text]: text }, text, { images, structured: text })];
    const failed = trial('failed', {
      ...parts,
      calls,
      checks: [check(text, text, text)],
      mix_ups: [{ expected: text, picked: text }],
    });
    return [
      outcome(`${text} ${at}`, [failed, trial('passed', parts)], { description: text, model: text, judge: text }),
      outcome(`${at} ${text}`, [trial('errored', { fault: { blame: 'judge', message: text } })]),
      outcome(`${text} ${at} ${text}`, [trial('scored', { ...parts, returned: { [text]: text } })]),
    ];
  });
  const [text] = texts;
  return saved(evals, {
    subject: text,
    generator: text,
    started_at: text,
    servers: [catalog(Object.fromEntries(texts.map((one) => [`${one}!`, one])), { name: text, version: text })],
    findings: texts.map((one) => finding('error', one, one, one, one, [one])),
    ...more,
  });
}

export const HOSTILE = [
  '</script><script>globalThis.pwned=1</script>',
  '<img src=x onerror="globalThis.pwned=1">',
  '" onmouseover="globalThis.pwned=1',
  '</noscript></details></table><!--',
  'a | b \\| c',
  '`one` ``two`` ```\n```three',
  '${x} $x$',
  '@name @org/team',
  '#123 owner/repo#4 GH-5',
  '[link](https://example.invalid) ![image](https://example.invalid/i.png)',
  'www.example.invalid me@example.invalid :tada:',
  '# heading\n- item\n1. item\n> quote\n---\n**bold** _lean_ ~~gone~~ &amp;',
  ']]> <![CDATA[',
  'nul\0 bell\x07 \uffff',
  '\x1b[2J\x1b]0;title\x07\x9b31m\rover',
  '\u202edesrever\u2066',
  '::error::first\n  ::add-mask::second',
  'x ##[error]third',
];
