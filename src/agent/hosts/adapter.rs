//! What differs between hosts: how each is started, and how its output is read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;

use super::settings::Carried;
use crate::record::{Result, Usage};
use crate::support::environment::Environment;

/// The variable through which a host that can do so reads the relay's token.
pub const TOKEN_VARIABLE: &str = "MCP_EVALS_RELAY_TOKEN";

pub struct Adapter {
    /// As `--agent` takes it.
    pub name: &'static str,
    pub title: &'static str,
    pub program: &'static str,
    /// On npm.
    pub package: &'static str,
    /// What to run to log in.
    pub login: &'static str,
    /// Those whose `provider/` the host does not take in a model's name.
    pub providers: &'static [&'static str],
    pub reports_cost: bool,
    /// Otherwise our instructions stand before the first prompt.
    pub takes_system: bool,
    /// Several of its processes would each spend the one refresh token of a login that is due.
    pub first_turn_runs_alone: bool,
    /// Fails where its settings would give the model more than we can turn off.
    pub carry: fn(&Setup) -> Result<Carried>,
    pub start: fn(&Invocation) -> Start,
    /// Takes one line of its stdout, or its usage file.
    pub read: fn(&Value, &mut Output),
    /// Takes the start of one line of its stderr.
    pub read_log: fn(&str, &mut TurnOutput),
}

/// How the user has asked for a host.
pub struct Setup<'a> {
    pub model: Option<&'a str>,
    pub extra_args: &'a [String],
    /// Without what `.env` has set.
    pub environment: &'a Environment,
}

impl Setup<'_> {
    pub fn extra_option(&self, short: &str, long: &str) -> Option<&str> {
        let apart = self.extra_args.windows(2).find(|pair| pair[0] == short || pair[0] == long);
        let joined = || self.extra_args.iter().find_map(|arg| arg.strip_prefix(long)?.strip_prefix('='));
        apart.map(|pair| pair[1].as_str()).or_else(joined)
    }
}

/// One turn. The prompt goes to stdin.
pub struct Invocation<'a> {
    pub model: Option<&'a str>,
    pub system: &'a str,
    pub prompt: &'a str,
    /// Empty for a judge.
    pub servers: &'a [RelayedServer],
    pub token: &'a str,
    /// The session of the turn before.
    pub resume: Option<&'a str>,
    pub has_several_turns: bool,
    /// The empty folder that it runs in.
    pub cwd: &'a Path,
    /// For its settings, which only this user can read there.
    pub private: &'a Path,
    /// The user's own, as `carry` gave them.
    pub settings: &'a Value,
    pub environment: &'a Environment,
}

pub struct RelayedServer {
    pub name: String,
    pub url: String,
}

impl Invocation<'_> {
    pub fn headers(&self) -> Value {
        serde_json::json!({ "Authorization": format!("Bearer {}", self.token) })
    }

    /// An object with an entry for each server.
    pub fn server_entries(&self, entry: impl Fn(&RelayedServer) -> Value) -> Value {
        self.servers.iter().map(|server| (server.name.clone(), entry(server))).collect()
    }
}

#[derive(Default)]
pub struct Start {
    pub args: Vec<String>,
    /// `None` unsets a variable.
    pub vars: Vec<(&'static str, Option<String>)>,
    pub files: Vec<(PathBuf, Value)>,
    /// Each is a file of the user's, such as a login, and where the host is to find it.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// JSON that it writes as it ends.
    pub usage_file: Option<PathBuf>,
}

impl Start {
    /// `words` are ours, and hold no space of their own.
    pub fn with_args(words: &str) -> Self {
        Self { args: words.split_whitespace().map(str::to_owned).collect(), ..Self::default() }
    }

    /// As one word, so that a value cannot pass for an option.
    pub fn option(&mut self, name: &str, value: Option<&str>) {
        self.args.extend(value.map(|value| format!("{name}={value}")));
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.vars.push((name, Some(value.into())));
    }
}

/// What a host has reported. The figures run on over the turns of a session.
#[derive(Default)]
pub struct Output {
    pub session: Option<String>,
    pub usage: Usage,
    /// US dollars.
    pub cost: Option<f64>,
    pub turn: TurnOutput,
}

#[derive(Default)]
pub struct TurnOutput {
    pub answer: String,
    /// What came of the answer before the host had its model go on after a cut.
    pub earlier_pieces: String,
    /// What has come of a reply that may yet turn out to be such a piece.
    pub piece: String,
    /// Those that answered, as the host names them.
    pub models: IndexSet<String>,
    /// Changes between the calls of one reply of the model and those of the next.
    pub reply: usize,
    /// Where the host gives each reply an id.
    pub reply_id: Value,
    pub is_finished: bool,
    /// Why the model's reply is no answer.
    pub cut_off: Option<String>,
    pub error: Option<String>,
    /// It would go on trying for minutes, to no end.
    pub is_refused: bool,
    /// A tool of the server's that a policy did not let the model call.
    pub denied_tool: Option<String>,
    /// Tools of its own that the model used.
    pub own_tools: Vec<String>,
    /// The name and the arguments of each call that has not ended, by the host's id for it.
    open_calls: HashMap<String, (String, String)>,
    pub rejected_calls: Vec<RejectedCall>,
    /// The reply, the name and the arguments of every call, in the order in which the host told of them.
    pub announced_calls: Vec<(usize, String, Value)>,
}

/// A call that the host turned down itself, so that it never reached the relay.
pub struct RejectedCall {
    /// With the host's prefix, if the model wrote one.
    pub name: String,
    /// As JSON text.
    pub arguments: String,
    pub reason: String,
    /// As in `TurnOutput`.
    pub reply: usize,
}

impl TurnOutput {
    pub fn keep_piece(&mut self) {
        self.earlier_pieces += &std::mem::take(&mut self.piece);
    }

    /// What a model says before a call is not its answer.
    pub fn discard_answer(&mut self) {
        for text in [&mut self.answer, &mut self.earlier_pieces, &mut self.piece] {
            text.clear();
        }
    }

    pub fn begin_call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        self.announced_calls.push((self.reply, string(name).unwrap_or_default(), arguments.clone()));
        self.open_calls.insert(id.to_string(), (string(name).unwrap_or_default(), arguments.to_string()));
    }

    pub fn has_open_calls(&self) -> bool {
        !self.open_calls.is_empty()
    }

    /// We allow every tool of the server, so the rule is an administrator's.
    pub fn deny_call(&mut self, id: &Value) {
        if let Some((name, _)) = self.open_calls.get(&id.to_string()).filter(|(name, _)| name.starts_with("mcp_")) {
            self.denied_tool = Some(name.clone());
            self.is_refused = true;
        }
    }

    /// `rejection` is the host's reason, where it did not send the call.
    pub fn end_call(&mut self, id: &Value, rejection: Option<&str>) {
        if let Some(((name, arguments), reason)) = self.open_calls.remove(&id.to_string()).zip(rejection) {
            self.rejected_calls.push(RejectedCall { name, arguments, reason: reason.into(), reply: self.reply });
        }
    }
}

pub fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
