//! Tells when two trials made the same call: the same tool and arguments, after the same calls that may have written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use crate::record::{Catalog, Entry, EvalOutcome, Phase, Run, ToolCall, Transcript, digest};
use crate::support::text::replace_spans;
use crate::support::varying::VaryingValues;
use crate::support::volatile::Volatile;

/// A run's `volatile` lines and its tools' annotations. Its baseline is read by them too.
#[derive(Default)]
pub struct CallRules {
    /// By file, as in `Run::volatile`.
    volatile: HashMap<String, Volatile>,
    nothing_volatile: Volatile,
    /// By the `id` of their tool list.
    read_only: HashMap<String, HashSet<String>>,
}

impl CallRules {
    pub fn of(run: &Run) -> Self {
        let volatile = run.volatile.iter().map(|(file, lines)| (file.clone(), Volatile::new(lines))).collect();
        let mut rules = Self { volatile, ..Self::default() };
        rules.add_servers(&run.servers);
        rules
    }

    pub fn add_servers(&mut self, catalogs: &[Arc<Catalog>]) {
        for catalog in catalogs {
            let read_only = catalog.tools.iter().filter(|tool| tool.is_read_only()).map(|tool| tool.name.clone());
            self.read_only.entry(catalog.id.clone()).or_insert_with(|| read_only.collect());
        }
    }

    pub(super) fn reader(&self, eval: &EvalOutcome) -> CallReader<'_> {
        CallReader {
            volatile: self.volatile.get(eval.file.as_deref().unwrap_or_default()).unwrap_or(&self.nothing_volatile),
            read_only: eval.trials.iter().find_map(|trial| self.read_only.get(trial.server.as_ref()?)),
        }
    }
}

/// The rules for one eval.
#[derive(Clone, Copy)]
pub struct CallReader<'a> {
    pub volatile: &'a Volatile,
    read_only: Option<&'a HashSet<String>>,
}

/// The calls of one trial.
#[derive(Default)]
pub struct TrialCalls<'a> {
    pub served: Vec<ServedCall<'a>>,
    /// The `id` of each call by the agent, those to stubs and other servers included.
    pub sequence: String,
    /// The `id` of the last call that worked and may have written, which stands for all of them. It may be empty.
    pub writes: String,
}

/// A call that the server under test answered: for the agent, a `call` eval or a `verify` step.
pub struct ServedCall<'a> {
    pub call: &'a ToolCall,
    /// Equal for the same call.
    pub id: String,
    pub is_step: bool,
    pub saved: Rc<SavedValues<'a>>,
}

/// The workspace, the trial's id and what steps saved, in one conversation.
pub struct SavedValues<'a> {
    values: &'a BTreeMap<String, String>,
    to_names: VaryingValues,
}

impl<'a> SavedValues<'a> {
    fn new(values: &'a BTreeMap<String, String>) -> Self {
        // The others matched the `volatile` lines of their day, and today's lines mask those.
        let saved = values.keys().filter(|name| !name.starts_with("volatile."));
        let names = saved.map(|name| (name.clone(), format!("{{{{{name}}}}}"))).collect();
        Self { values, to_names: VaryingValues::between(values, &names) }
    }

    pub fn mask_text(&self, text: &str) -> String {
        self.to_names.text(text)
    }

    pub fn changes_to(&self, later: &Self) -> VaryingValues {
        VaryingValues::between(self.values, later.values)
    }
}

impl CallReader<'_> {
    pub fn read<'t>(self, transcripts: &'t [Transcript]) -> TrialCalls<'t> {
        let mut calls = TrialCalls::default();
        for transcript in transcripts {
            let saved = Rc::new(SavedValues::new(&transcript.varying));
            for entry in &transcript.entries {
                let (call, is_step) = match entry {
                    Entry::Call(call) if !call.rejected => (call, false),
                    Entry::Step { phase: Phase::Verify, call } if !is_shell_command(call) => (call, true),
                    _ => continue,
                };
                let arguments = saved.to_names.arguments(&self.arguments_by_source(call, &calls.served));
                let id = digest(&format!("{} {} {arguments}", calls.writes, call.tool));
                if !is_step {
                    calls.sequence += &id;
                }
                if call.result.origin.is_some() {
                    continue;
                }
                if !is_step && !call.result.is_error && self.may_write(&call.tool) {
                    calls.writes = id.clone();
                }
                calls.served.push(ServedCall { call, id, is_step, saved: saved.clone() });
            }
        }
        calls
    }

    pub fn may_write(self, tool: &str) -> bool {
        !self.read_only.is_some_and(|tools| tools.contains(tool))
    }

    /// A volatile value stands as where the server gave it. Which one the model passed, or made up, is its own choice.
    fn arguments_by_source(self, call: &ToolCall, earlier: &[ServedCall]) -> String {
        let mut arguments = call.arguments.clone();
        arguments.sort_all_objects();
        let text = arguments.to_string();
        let spans = self.volatile.find(&text).into_iter().map(|found| found.span).collect();
        replace_spans(&text, spans, |value| {
            earlier.iter().find_map(|served| self.source_in(served, value)).unwrap_or_else(|| value.to_owned())
        })
    }

    fn source_in(self, served: &ServedCall, value: &str) -> Option<String> {
        let text = served.call.result.text_and_structured();
        let position = self.volatile.find(&text).into_iter().position(|found| &text[found.span] == value)?;
        Some(format!("{}.{position}", served.id))
    }

    /// For a reader: masked, with the keys in order.
    pub fn arguments(self, call: &ToolCall, saved: &SavedValues) -> String {
        let mut arguments = self.volatile.mask_json(&call.arguments);
        arguments.sort_all_objects();
        saved.to_names.arguments(&arguments.to_string())
    }
}

/// For the call of a step.
pub fn is_shell_command(call: &ToolCall) -> bool {
    call.tool == "run" && call.arguments.get("command").is_some()
}
