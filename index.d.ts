/**
 * Runs an agent on `prompt` with the server's tools, and has a judge score it.
 *
 * @param model The agent's model, and the judge's unless the suite names one. `--model` replaces it.
 * @param server By default the running suite's server, else `process.argv[3]`.
 * @returns The JSON text of an {@link EvalResult}. It always parses: where there is no verdict, the promise rejects.
 */
export function grade(
  model: Model | undefined,
  prompt: string,
  server?: Server,
  options?: CallOptions,
): Promise<string>;

/** Like {@link grade}, but gives the agent's answer and calls no judge. */
export function runEvals(
  model: Model | undefined,
  prompt: string,
  server?: Server,
  options?: CallOptions,
): Promise<string>;

/** Runs a whole suite. The map holds each eval's result by name, in the suite's order. One that failed has `error`. */
export function runAllEvals(
  config: EvalConfig,
  server?: Server,
  options?: CallOptions & RecordingOptions & SnapshotOptions,
): Promise<Map<string, EvalResult | { error: string }>>;

/**
 * Runs one eval, as from a test runner. A failed or errored eval is an outcome too: see {@link assertPassed}.
 * The promise rejects only when the eval or the options are invalid.
 */
export function evaluate(
  definition: Eval | EvalFunction<any, RunResult>,
  options?: SuiteOptions & CallOptions & RecordingOptions & SnapshotOptions,
): Promise<EvalOutcome>;

/** Throws the outcome's `message` unless it is `ok`. */
export function assertPassed(outcome: EvalOutcome): void;

/** Gives `config` back, typed. */
export function defineConfig(config: EvalConfig): EvalConfig;

export interface CallOptions {
  /** Ends the call early. `cleanup` still runs and the server exits, so the next call finds it free. */
  signal?: AbortSignalLike;
}

/** Takes one of `cache`, `replay` and `record`. Each is true, or the folder of the recordings. */
export interface RecordingOptions {
  /** Replays the model's replies that still apply, and records the rest. */
  cache?: boolean | string;
  /** Never calls a model, so it needs no API key. */
  replay?: boolean | string;
  /** Calls the model, and replaces the recording. */
  record?: boolean | string;
  /** Accepts a replay that was recorded with other tool descriptions, which is otherwise an error. */
  allow_stale?: boolean;
}

export interface SnapshotOptions {
  /** The folder of the snapshots. By default `__snapshots__/evaluate` or `__snapshots__/runAllEvals`. */
  snapshots?: string;
  /** Writes the snapshots that are missing or differ, also in CI. */
  update_snapshots?: boolean;
}

/** An `AbortSignal`, described here so that these types need no other package. */
export interface AbortSignalLike {
  readonly aborted: boolean;
  addEventListener(type: 'abort', listener: () => void): void;
  removeEventListener(type: 'abort', listener: () => void): void;
}

// Models and servers

/** An AI SDK model, `"provider/name"`, or settings. A bare name means OpenAI. */
export type Model = ModelObject | ModelSettings | string;

/** An AI SDK language model of specification v1 to v4, such as `openai("gpt-6-luna")`. */
export interface ModelObject {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: any): PromiseLike<unknown>;
}

export interface ModelSettings {
  /** openai, anthropic, gemini, azure, openrouter, groq or ollama; any other name needs `base_url`. */
  provider?: string;
  /** The provider's name for the model. */
  name: string;
  /** By default the provider's usual variable, such as OPENAI_API_KEY. */
  api_key?: string;
  /** In place of `api_key`, for a token that expires. */
  auth?: {
    /** A shell command that prints a bearer token. It is run again after a 401. */
    command: string;
  };
  base_url?: string;
  /** More HTTP headers for each request, such as anthropic-workspace-id. Their values are secrets. */
  headers?: Record<string, string>;
  /** The wire format, where it is not the provider's usual one. */
  api?: 'responses' | 'messages' | 'chat';
  /** Sent only when set, since many models refuse it. */
  temperature?: number;
  /** The most tokens in one reply. */
  max_tokens?: number;
  /** How much the model thinks. By default the provider decides. */
  reasoning?: 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /** More fields for the body of each request, such as service_tier. */
  extra_body?: Record<string, unknown>;
}

/** US dollars for a million tokens. The cache prices default to `input`. */
export interface Price {
  input: number;
  output: number;
  cache_read?: number;
  cache_write?: number;
}

/** A file, a package directory, an http(s) URL, `mcp.json#name`, or settings. */
export type Server = string | ServerSettings;

/** Takes `command`, `path` or `url`. With `url` and one of the others, the server is started and then reached there. */
export interface ServerSettings {
  /** A program that speaks MCP on stdio or, with `url`, on HTTP. */
  command?: string;
  /** A file, a package directory or `mcp.json#name`. */
  path?: string;
  args?: readonly string[];
  /** Added to the server's environment. */
  env?: Record<string, string>;
  cwd?: string;
  /** An HTTP endpoint. For a server that is started, `{{port}}` here and in `args` or `env` is a free port. */
  url?: string;
  headers?: Record<string, string>;
  /** Not needed after `mcp-eval login`. */
  auth?:
    | {
        /** A shell command that prints a bearer token. It is run again after a 401. */
        command: string;
      }
    | {
        /** The id of a registered OAuth client. */
        client_id?: string;
        /** The client's secret. Without `refresh_token`, it selects the client credentials grant. */
        client_secret?: string;
        /** An OAuth refresh token, as `mcp-eval login --print-token` gives. */
        refresh_token?: string;
        /** The OAuth scopes to ask for, separated by spaces. */
        scope?: string;
        /**
         * The only authorization server that may be given these credentials. It is accepted even if its metadata is
         * found at another address.
         */
        issuer?: string;
        /** More parameters for OAuth's requests, such as `audience`. An empty value leaves a parameter out. */
        params?: Record<string, string>;
      };
  /** The protocol version to ask for, such as 2026-07-28. */
  protocol?: string;
  /** The time that the process may take to exit, in milliseconds or as in "30s". */
  shutdown?: number | string;
  /** The tool behind which the server's real tools hide. A call through it counts as a call of the inner tool. */
  dispatcher?: Dispatcher;
}

export interface Dispatcher {
  /** Or several that take the same arguments. */
  tool: string | string[];
  /** Its argument that names the inner tool. */
  name: string;
  /** Its argument that holds the inner tool's arguments; or `*` where those stand beside the name. */
  args: string;
  /** Tools that look up the inner tools. They always run, and are never a wrong pick. */
  search?: string[];
  /** A call that gives every inner tool with its schema as JSON, or a JSON file of them. */
  catalog: string | { tool: string; args?: Record<string, unknown> };
}

// Suites

export interface EvalConfig extends SuiteOptions {
  evals: (EvalFunction<any, RunResult> | Eval)[];
}

/** A pattern for the value, every value of a kind, a field's value, or a tool's whole result. */
export type Volatile = Pattern | { kind: 'uuid' | 'timestamp' | 'hash' } | { field: string } | { tool: string };

export interface SuiteOptions extends Settings {
  /** What answers the prompts: mcp-evals' own tool loop, or an MCP host that you have installed. */
  agent?: 'builtin' | 'claude-code' | 'codex' | 'gemini' | 'opencode' | 'copilot';
  /** The agent's model. */
  model?: Model;
  /** The judge's model, by default the agent's; or false for no judge. */
  judge?: Model | boolean;
  /** Prices by model, where the built-in table lacks them or is out of date. */
  prices?: Record<string, Price>;
  /** What differs between runs, and is no change to a snapshot, a baseline or a recording. */
  volatile?: OneOrMany<Volatile>;
  /** Further variables whose values are secret. */
  redact?: OneOrMany<string>;
  /** Variables whose values are not secret, whatever their names suggest. */
  not_secret?: OneOrMany<string>;
  /** Declares the evals independent, and runs this many at once. */
  concurrency?: number;
  /** `fresh` starts a server for each trial; `shared` declares that one process may serve them all. */
  isolation?: 'fresh' | 'shared';
  /** The time for each tool call and shell step, in milliseconds or as in "2m"; progress renews it. */
  timeout?: number | string;
  /** The folder that paths start from and servers run in, relative to the suite's file. It is usually found by itself. */
  directory?: string;
  /** Added to the tags of each eval. */
  tags?: OneOrMany<string>;
  /** The share of evals that must pass, above 0; or a share for each tag. It allows no hard failure. */
  suite_pass_rate?: number | Record<string, number>;
  /** Steps that run once, before the first eval. What they save is there for every eval. */
  before_all?: readonly Step[];
  /** Steps that run once, after the last eval, whatever happened. */
  after_all?: readonly Step[];
  /** Calls that the agent must not make in any eval. */
  forbidden_tools?: OneOrMany<ToolPattern>;
  /** What the agent may call besides `expected_tools`, in each eval that has those and does not say. */
  other_calls?: OtherCalls;
  /** By tool: what the agent gets in place of the server's result, unless an eval has its own stub. */
  stubs?: Record<string, Stub>;
  /** A function, or its name as `file#export`, that checks each eval. */
  check?: OneOrMany<CheckFunction | string>;
  /** Checks on the tool results of each eval. */
  tool_output?: TextCheck;
  /** Limits for each eval. One that an eval sets for itself wins. */
  limits?: Limits;
  /** Steps that run before each eval's own. */
  setup?: readonly Step[];
  /** Steps that run after each eval's own. */
  verify?: readonly Step[];
  /** Steps that run after each eval's own. */
  cleanup?: readonly Step[];
}

/** What a suite sets for all its evals, and an eval for itself. */
export interface Settings {
  /** The server under test. */
  server?: Server;
  /** Servers whose tools the agent is offered too, each as `KEY__TOOL`. They are not under test. */
  other_servers?: Record<string, Server>;
  /** A folder that is copied afresh for each trial. The copy's path is `{{workspace}}`. */
  workspace?: string;
  /** Added to the agent's instructions. */
  system?: string;
  /** The answer when the server asks its user to confirm a call or to fill in a form. */
  elicitation?: Elicitation;
  /** Which of the agent's calls run. The conversation ends at the first reply with one that may not. */
  execute?: 'none' | 'read_only' | 'all';
  /** How many times to run an eval. */
  trials?: number;
  /** The share of trials that must pass, above 0; 1 by default. No baseline excuses an eval that misses it. */
  pass_rate?: number;
  /** The threshold for the lowest of the five scores, or for each by name. */
  min_score?: number | Partial<Scores>;
  /** The most model calls for one prompt; 10 by default. */
  max_steps?: number;
}

/** With `accept`, the fields of the form that are not given get their defaults. */
export type Elicitation = 'accept' | 'decline' | 'cancel' | { accept: Record<string, unknown> };

/** An eval written as code. A `grade` call inside `run` is tied to it in the reports. */
export interface EvalFunction<SuiteModel = any, Returned = EvalResult> extends Settings {
  name: string;
  description?: string;
  /** For `--tag` and `--skip-tag`. */
  tags?: OneOrMany<string>;
  /** true, or the reason why it is not run. */
  skip?: boolean | string;
  /** By tool: what the agent gets in place of the server's result. The server is not called. */
  stubs?: Record<string, Stub>;
  /** In place of the suite's. Neighbours that are `shared` get one process, which stops before a `fresh` eval. */
  isolation?: 'fresh' | 'shared';
  /** @param model The suite's `model`, as it was written. */
  run: (model: SuiteModel) => Promise<Returned>;
}

/** What a `run` function may return. A failed assertion in it fails the eval too. */
export type RunResult = EvalResult | EvalOutcome | boolean | { pass: boolean; reason?: string };

/** Takes one of `prompt`, `turns` and `call`. */
export interface Eval extends Expectations, Settings {
  /** A second eval of one name is numbered. */
  name: string;
  description?: string;
  /** For `--tag` and `--skip-tag`. */
  tags?: OneOrMany<string>;
  /** true, or the reason why it is not run. */
  skip?: boolean | string;
  /** Makes one eval of each row of a CSV, JSONL, JSON or YAML file, or of a list. A cell is `{{row.COLUMN}}`. */
  rows?: string | readonly object[];
  /** Steps that run before the prompt. One that fails makes the eval an error. */
  setup?: readonly Step[];
  /** By tool: what the agent gets in place of the server's result. The server is not called. */
  stubs?: Record<string, Stub>;
  /** What the user asks the agent. */
  prompt?: string;
  /** A conversation: prompts in order, each with its own checks. */
  turns?: readonly (string | Turn)[];
  /** A direct call, with no model. */
  call?: Call;
  /** A function, or its name as `file#export`. False, a string or a failed assertion fails the eval. */
  check?: OneOrMany<CheckFunction | string>;
  /** Steps that test the state that the agent left. One that fails, fails the eval. */
  verify?: readonly Step[];
  /** Steps that run last, whatever happened. */
  cleanup?: readonly Step[];
  /** In place of the suite's. Neighbours that are `shared` get one process, which stops before a `fresh` eval. */
  isolation?: 'fresh' | 'shared';
  /** false leaves the eval to its checks. */
  judge?: boolean;
  /** An eval with `run` is an {@link EvalFunction}. */
  run?: undefined;
}

export type CheckFunction = (trial: CheckInput) => CheckResult | Promise<CheckResult>;

/** Only `true` and `{ pass: true }` pass. A string is the reason for a failure. */
export type CheckResult = boolean | string | { pass: boolean; reason?: string };

export interface CheckInput {
  /** The eval's name. */
  name: string;
  /** The agent's last answer, or the text of a `call`'s result. */
  answer: string;
  calls: ToolCall[];
  /** Empty where the eval has no `rows`. */
  row: Record<string, any>;
  /** The trial's folder, where the eval has one. */
  workspace: string | null;
}

/** An answer, a list of them, a function or its name as `file#export`, or false to turn off the suite's stub. */
export type Stub = OneOrMany<StubAnswer> | StubFunction | string | false;

/** Takes `result`, `error`, or either or both of `text` and `structured`. */
export interface StubResult {
  /** Text, or any other value to give as JSON. */
  result?: unknown;
  /** The text of an error. */
  error?: string;
  /** The result's text. */
  text?: string;
  /** The result's structured content. */
  structured?: unknown;
}

export interface StubAnswer extends StubResult {
  /** The arguments that it is for. Answers with the same `when` come in turn, and the last repeats. */
  when?: Arguments;
  /** The call has no arguments but those in `when`, at any depth. */
  exact?: boolean;
}

export type StubFunction = (call: StubInput) => string | StubResult | Promise<string | StubResult>;

export interface StubInput extends Pick<CheckInput, 'name' | 'row' | 'workspace'> {
  tool: string;
  args: Record<string, any>;
  /** Which call of this stub it is in the trial, from 1. */
  count: number;
}

export interface Turn extends Expectations {
  prompt: string;
}

export interface Expectations {
  /** What a good outcome looks like. Shown to the judge, never to the agent. */
  expected_result?: string;
  /** The judge answers each, and all must hold. */
  success_criteria?: OneOrMany<string>;
  /** Calls that the agent must make, and that must work, among any others. An empty list means that it must call no tool. */
  expected_tools?: OneOrMany<ToolPattern>;
  /** Holds `expected_tools` to their order. */
  ordered?: boolean;
  /** What the agent may call besides `expected_tools`; `any` by default. */
  other_calls?: OtherCalls;
  /** Calls that the agent must not make. */
  forbidden_tools?: OneOrMany<ToolPattern>;
  /** Checks on the answer, or on the result of a `call`. */
  output?: TextCheck;
  /** Checks on the tool results: some result must meet each, and none may hold `not_contains`. */
  tool_output?: TextCheck;
  limits?: Limits;
}

export type ToolPattern = string | DetailedToolPattern;

/** `read_only` goes by a tool's `readOnlyHint`. */
export type OtherCalls = 'none' | 'read_only' | 'any';

export interface DetailedToolPattern {
  /** Under `forbidden_tools`, `*` stands for any text. */
  name?: string;
  /** Matched as a subset of the call's arguments. */
  args?: Arguments;
  /** The call has no arguments but those in `args`, at any depth. */
  exact?: boolean;
  /** true fits only a call that ended in an error, false only one that worked, and `any` both. */
  is_error?: boolean | 'any';
  /** One of these is enough. */
  any_of?: readonly ToolPattern[];
  /** The agent may make this call, as a look-up, and need not. */
  optional?: boolean;
  /** How many such calls there must be. `min` is 1 by default, and 0 for an optional call. */
  times?: number | { min?: number; max?: number };
}

/** A map of values that may be matchers, or one cell that holds such a map. */
export type Arguments = Record<string, Matchable> | Record<string, unknown> | Cell;

/** A cell of the eval's row. */
export type Cell = `{{row.${string}}}`;

/** Any value, with matchers at any depth. */
export type Matchable = Matcher | {} | null | undefined;

/** Takes one key. */
export interface Matcher {
  /** Any value that matches this regular expression. */
  matches?: Pattern;
  /** One of these values. */
  any_of?: readonly Matchable[] | Cell;
  /** The key is not there. */
  absent?: true;
  /** The key is not there, or has this value. */
  optional?: Matchable;
  /** Any value that fits this JSON Schema. */
  fits?: object;
  /** A list of just these items, in any order. */
  unordered?: readonly Matchable[] | Cell;
  /** This value, even if it looks like a matcher. */
  literal?: unknown;
}

export interface TextCheck {
  /** Text that must be there, in the same case. */
  contains?: OneOrMany<string>;
  not_contains?: OneOrMany<string>;
  /** Text or a number that must be there, whatever its case, typography, Markdown emphasis or digit grouping. */
  mentions?: OneOrMany<string | number>;
  not_mentions?: OneOrMany<string | number>;
  /** The whole text, spaces around it aside; or a JSON value. */
  equals?: unknown;
  /** Matched as a subset of the structured content, or of the text read as JSON. A value may be a {@link Matcher}. */
  json?: unknown;
  /** The JSON has no keys but those in `json`, at any depth. */
  exact?: boolean;
  matches?: OneOrMany<Pattern>;
  /** A JSON Schema for the structured content, or for the text read as JSON. */
  schema?: object;
  /** Whether the result must be an error. */
  is_error?: boolean;
  /** The result of a `call` or a step must equal its file in `__snapshots__`, which `-u` writes. */
  snapshot?: boolean;
}

export interface Limits {
  /** The most tool calls. */
  calls?: number;
  /** The most calls that end in an error. */
  tool_errors?: number;
  /** The most tokens for the agent, in and out. */
  tokens?: number;
  /** The most time in the agent's model and tool calls. */
  seconds?: number;
}

/** Takes one of `tool`, `resource` and `prompt`. */
export interface Call {
  tool?: string;
  /** A resource's URI. */
  resource?: string;
  /** The name of one of the server's prompts. */
  prompt?: string;
  args?: Record<string, unknown> | Cell;
}

/** Takes one of `tool` and `run`. */
export interface Step {
  tool?: string;
  args?: Record<string, unknown> | Cell;
  /** A shell command. */
  run?: string;
  /** A name for the result, to use later as `{{name}}` or `{{name.field}}`. */
  save?: string;
  output?: TextCheck;
  /** The answer to the tool's forms. By default it is the one at the top of the suite, and not the eval's. */
  elicitation?: Elicitation;
}

/** A regular expression. A RegExp keeps its `i`, `m` and `s` flags. */
export type Pattern = string | RegExp;

export type OneOrMany<T> = T | readonly T[];

/** The names that mcp-evals 2 gave to the parts of a YAML suite. */
export type YamlModelConfig = ModelSettings;
export interface YamlEval extends Eval {
  prompt: string;
}
export interface YamlEvalConfig extends SuiteOptions {
  model?: YamlModelConfig;
  evals: YamlEval[];
}

// Results

/** Each from 1 to 5. */
export interface Scores {
  accuracy: number;
  completeness: number;
  relevance: number;
  clarity: number;
  reasoning: number;
}

export interface EvalResult extends Scores {
  overall_comments: string;
}

/** `scored` means judged, with no threshold or check to hold it to. */
export type Status = 'passed' | 'failed' | 'scored' | 'errored' | 'skipped';

/** Whose fault an error was. Errors that the API throws have it as `blame`. */
export type Blame = 'server' | 'agent' | 'provider' | 'judge' | 'suite' | 'system';

/** An entry of a JSON report's `evals`, with `ok`, `message`, `answer` and `calls` added. */
export interface EvalOutcome {
  name: string;
  status: Status;
  /** What `assertPassed` goes by: it passed or was scored, with no warning such as low scores or a server that failed as it exited. */
  ok: boolean;
  /** The outcome in plain text: what failed, expected beside actual, and the calls that led there. */
  message: string;
  /** The agent's last answer, or the text of a `call`'s result. Of several trials, the one that `message` tells of. */
  answer: string;
  /** The tool calls of that trial. */
  calls: ToolCall[];
  description?: string;
  tags?: string[];
  kind: 'prompt' | 'call' | 'function';
  index: number;
  /** A digest of the eval's definition. */
  fingerprint: string;
  /** `provider/name`; null where no model was used. */
  model: string | null;
  judge: string | null;
  /** The share of trials that must pass. */
  pass_rate: number;
  /** The suite wrote `pass_rate` down. */
  has_pass_rate?: boolean;
  trials: Trial[];
}

export interface Trial {
  /** What a labels file knows it by. */
  id: string;
  status: Status;
  /** How far it got, unless it was completed. */
  ending?: 'no_answer' | 'unjudged' | 'stopped' | 'crashed' | 'error';
  /** Why it ended as it did. */
  fault?: { blame: Blame; message: string };
  checks: Check[];
  verdict?: Verdict;
  /** A `run` function got a verdict with low scores, and returned other scores. */
  has_other_poor_verdict?: boolean;
  /** What a `run` function returned. */
  returned?: unknown;
  /** Things to know that are not faults, such as a `cleanup` step that failed. */
  notes?: string[];
  replay?: 'replayed' | 'stale';
  /** A digest of the server's instructions and tools. */
  server?: string;
  /** The models that a host used as the agent, as it names them. */
  host_models?: string[];
  /** The same for a host as the judge. */
  judge_host_models?: string[];
  /** The agent's model and tool calls, without start-up, queueing and judging. */
  duration_ms: number;
  usage: Usage;
  judge_usage: Usage;
  /** Of model calls that were made ahead and thrown away. They are in `cost`. */
  discarded_usage?: Usage;
  /** US dollars for the agent and the judge; null where a price is unknown. */
  cost: number | null;
  calls: CallFacts[];
  /** An expected tool, and the one picked in its place or before it. */
  mix_ups?: { expected: string; picked: string }[];
  /** For each `expected_tools`, the first call that was no allowed look-up, and whether it was asked for. `""` is no tool. */
  first_picks?: { expected: string; picked?: string; is_right: boolean }[];
  /** One, or one for each `grade` call of a `run` function. */
  transcripts: Transcript[];
}

export interface Check {
  /** The suite key, such as `output.contains`. */
  name: string;
  passed: boolean;
  expected: string;
  actual: string;
  /** What it looks at. Any check that fails on a tool which the server does not list is `missing_tool`. */
  kind:
    | 'expected_call'
    | 'forbidden_call'
    | 'output'
    | 'new_snapshot'
    | 'tool_output'
    | 'forbidden_text'
    | 'limit'
    | 'min_score'
    | 'criterion'
    | 'code'
    | 'missing_tool'
    | 'valid_result'
    | 'working_call'
    | 'declined_call';
  /** The part of the trial that it is on, unless that is the whole. */
  scope?: 'turn' | 'setup' | 'verify' | 'cleanup';
  /** It rests on the judge's opinion. */
  by_judge?: boolean;
  /** What broke it, as places from 0 among the entries of the trial's transcripts. */
  broken_by?: number[];
}

export interface Verdict {
  scores: Scores;
  overall_comments: string;
  /** What the user asked for. Calls are numbered from 1. */
  needs?: { need: string; met: boolean; call: number | null }[];
  outcome?: 'done' | 'partly' | 'not_done';
  /** Whose fault it was that the job was not done. `task` means that these tools cannot do it. */
  cause?: 'none' | 'server' | 'agent' | 'task';
  /** False claims, each beside the result that contradicts it, in the transcript's own words. */
  contradicted?: { answer: string; call: number; result: string }[];
  /** How many further claims the judge called false, with words that are not in the transcript. */
  unverified?: number;
  /** A digest of the rubric. */
  rubric?: string;
  /** Only in a verdict that 3.0.0 recorded. */
  findings?: string;
  criteria?: { criterion: string; met: boolean; reason: string }[];
}

/** Tokens. `input` includes the cached ones, and `output` the reasoning. */
export interface Usage {
  input: number;
  output: number;
  cache_read: number;
  cache_write: number;
}

export interface CallFacts {
  tool: string;
  duration_ms: number;
  result_bytes: number;
  is_error: boolean;
  /** As in {@link ToolResult}. */
  was_declined?: boolean;
  /** The start of an error that the server gave the agent, and that the eval does not expect. */
  error?: string;
  /** A digest that like errors share. */
  error_kind?: string;
  /** A guess at the argument that caused the error. */
  error_argument?: string;
  /** How the arguments break the tool's `inputSchema`. */
  bad_arguments?: string;
  /** How the result breaks the tool's `outputSchema`. */
  bad_result?: string;
  origin?: 'stub' | 'other_server' | 'held_back';
  /** It is a look-up of the tools behind a dispatcher. */
  is_search?: boolean;
  /** As in {@link ToolCall}. */
  rejected?: boolean;
}

export interface Transcript {
  /** The agent's instructions, the server's own included. */
  system?: string;
  entries: TranscriptEntry[];
}

export type TranscriptEntry =
  | { type: 'prompt'; text: string }
  | { type: 'reply'; text: string; reasoning?: string; usage: Usage; duration_ms: number }
  | ({ type: 'call' } & ToolCall)
  | { type: 'step'; phase: 'setup' | 'verify' | 'cleanup'; call: ToolCall }
  | { type: 'server_request'; method: string; params: unknown; answer: unknown };

export interface ToolCall {
  tool: string;
  /** A string where the model sent something that is not a JSON object. */
  arguments: unknown;
  result: ToolResult;
  duration_ms: number;
  /** An invented tool, broken arguments or a stub that turned it down, so the server never saw the call. */
  rejected?: boolean;
  /** The dispatcher's call, where it went through one. */
  via?: { tool: string; arguments: unknown };
}

export interface ToolResult {
  /** What gave it in place of the server under test. */
  origin?: 'stub' | 'other_server' | 'held_back';
  /** Every block as plain text. Binary content stands as a short note. */
  text: string;
  images?: { mime_type: string; base64: string }[];
  structured?: unknown;
  is_error: boolean;
  /** The server asked its user during the call, and mcp-evals declined because the suite gave no `elicitation`. */
  was_declined?: boolean;
  /** What a host kept from its model. */
  host_note?: string;
  /** What `text` and `images` do not show: resources' URIs, digests of audio and blobs, or an empty `content`. */
  other_content?: string;
}
