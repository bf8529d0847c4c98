//! Tells when two trials made the same call: the same tool and arguments, after the same calls that may have written.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::record::{Catalog, Entry, EvalOutcome, Phase, Run, SentAgain, ToolCall, Transcript, digest};
use crate::support::text::replace_spans;
use crate::support::varying::{DISTINCTIVE_LENGTH, VaryingValues, replace_words};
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

    pub fn reader(&self, eval: &EvalOutcome) -> CallReader<'_> {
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

/// For each volatile value, the call that first gave it and its position in the result.
type Sources = IndexMap<String, String>;

/// The calls of one trial.
#[derive(Default)]
pub struct TrialCalls<'a> {
    pub served: Vec<ServedCall<'a>>,
    /// The `id` of each call by the agent, those to stubs and other servers included.
    pub sequence: String,
    /// For each prompt, how many calls the agent had made before it.
    pub turn_starts: Vec<usize>,
    /// The `id` of the last call that worked and may have written, which stands for all of them. It may be empty.
    pub writes: String,
}

/// A call that the server under test answered: for the agent, a `call` eval or a `verify` step.
pub struct ServedCall<'a> {
    pub call: &'a ToolCall,
    /// Equal for the same call.
    pub id: String,
    pub is_step: bool,
    /// How many calls the agent had made before it.
    pub calls_before: usize,
    /// The tools that had worked before it. Even one that only reads may set up a later call, as by choosing a database.
    pub tools_before: Rc<BTreeSet<&'a str>>,
    pub saved: Rc<SavedValues<'a>>,
}

/// The workspace, the trial's id and what steps saved, in one conversation.
pub struct SavedValues<'a> {
    values: &'a BTreeMap<String, String>,
    pub to_names: VaryingValues,
}

impl<'a> SavedValues<'a> {
    fn new(values: &'a BTreeMap<String, String>) -> Self {
        Self { values, to_names: VaryingValues::to_names(values) }
    }

    pub fn mask_text(&self, text: &str) -> String {
        self.to_names.text(text)
    }

    /// A short volatile value is masked where it stands. Elsewhere it may be a count that has changed along with it.
    pub fn changes_to(&self, later: &Self) -> VaryingValues {
        let mut values = self.values.clone();
        values.retain(|name, value| value.len() >= DISTINCTIVE_LENGTH || !name.starts_with("volatile."));
        VaryingValues::between(&values, later.values)
    }
}

impl CallReader<'_> {
    pub fn read<'t>(self, transcripts: &'t [Transcript]) -> TrialCalls<'t> {
        let mut calls = TrialCalls::default();
        let mut agent_calls = 0;
        let mut sources = IndexMap::new();
        let mut tools = Rc::new(BTreeSet::new());
        for transcript in transcripts {
            let saved = Rc::new(SavedValues::new(&transcript.varying));
            for entry in &transcript.entries {
                let calls_before = agent_calls;
                agent_calls += usize::from(matches!(entry, Entry::Call(_)));
                calls.turn_starts.extend(matches!(entry, Entry::Prompt { .. }).then_some(calls_before));
                let (call, is_step) = match entry {
                    Entry::Call(call) if !call.rejected => (call, false),
                    Entry::Step { phase: Phase::Verify, call } if !is_shell_command(call) => (call, true),
                    _ => continue,
                };
                let arguments = saved.to_names.arguments(&self.arguments_by_source(call, &sources));
                let id = digest(&format!("{} {} {arguments}", calls.writes, call.tool));
                if !is_step {
                    calls.sequence += &id;
                }
                if call.result.origin.is_some() {
                    continue;
                }
                let has_worked =
                    !is_step && (!call.result.is_error || call.result.sent_again == Some(SentAgain::Worked));
                if has_worked && self.may_write(&call.tool) {
                    calls.writes = id.clone();
                }
                self.note_sources(call, &id, &mut sources);
                let tools_before = tools.clone();
                if has_worked && !tools.contains(call.tool.as_str()) {
                    Rc::make_mut(&mut tools).insert(call.tool.as_str());
                }
                calls.served.push(ServedCall { call, id, is_step, calls_before, tools_before, saved: saved.clone() });
            }
        }
        calls
    }

    pub fn may_write(self, tool: &str) -> bool {
        !self.read_only.is_some_and(|tools| tools.contains(tool))
    }

    /// A volatile value stands as where the server gave it. Which one the model passed, or made up, is its own choice.
    fn arguments_by_source(self, call: &ToolCall, sources: &Sources) -> String {
        let mut arguments = call.arguments.clone();
        arguments.sort_all_objects();
        let text = arguments.to_string();
        let spans = self.volatile.find(&text).into_iter().map(|found| found.span).collect();
        let text = replace_spans(&text, spans, |value| sources.get(value).cloned().unwrap_or_else(|| value.to_owned()));
        // A field's value may be passed on under another name.
        let distinctive = sources.iter().filter(|(value, _)| value.len() >= DISTINCTIVE_LENGTH);
        replace_words(&text, distinctive.map(|(value, source)| (value.as_str(), source.as_str())))
    }

    fn note_sources(self, call: &ToolCall, id: &str, sources: &mut Sources) {
        let text = call.result.text_and_structured();
        for (position, found) in self.volatile.find(&text).into_iter().enumerate() {
            sources.entry(text[found.span].to_owned()).or_insert_with(|| format!("{id}.{position}"));
        }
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
