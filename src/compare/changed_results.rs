//! The results that differ from the baseline's for the same call, whether or not a check noticed.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::calls::{CallReader, CallRules, ServedCall, TrialCalls, is_shell_command};
use super::pairing::Pair;
use super::server_faults::new_errors;
use crate::record::{CallFacts, EvalId, EvalOutcome, Run, ToolCall, ToolResult, Transcript, Trial, digest};
use crate::stats::Measured;
use crate::support::diff::diff;
use crate::support::text::excerpt;

const MAX_LISTED: usize = 200;
/// So that a tool whose every result changed leaves room for the others.
const MAX_LISTED_OF_TOOL: usize = 20;
const MAX_NAMED_EVALS: usize = 20;
const MAX_ARGUMENT_CHARS: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResultChanges {
    pub changed: ChangeList,
    /// Earlier evals made other calls that may write, so the server may have done nothing new.
    pub after_other_writes: ChangeList,
    /// For each tool whose results already differed within the baseline, the `volatile` line that would mask that.
    pub varying: IndexMap<String, String>,
    /// The tools that worked in an earlier run and now gave only errors, whatever the arguments.
    pub only_errors: IndexSet<String>,
    /// For each tool, an error that the baseline lacks, and that is not known to follow from the arguments.
    pub new_errors: IndexMap<String, String>,
    /// The tools that an eval called in other ways than in the baseline, so that a change may not show.
    pub uncompared: IndexSet<String>,
    /// The distinct calls of the baseline's unedited evals, and how many of them this run made too.
    pub baseline_calls: usize,
    pub compared_calls: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeList {
    /// Those that are not listed included.
    pub count: usize,
    pub listed: Vec<ChangedResult>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedResult {
    /// A digest of the call and the text of its two results.
    pub id: String,
    pub tool: String,
    pub arguments: String,
    pub diff: Vec<String>,
    /// The first of those that saw it.
    pub evals: Vec<EvalId>,
    pub eval_count: usize,
    /// The line under which the two results would agree, if a few kinds or fields are all that it takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volatile: Option<String>,
    /// The first earlier eval whose writes were not the baseline's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_writes_in: Option<String>,
}

impl ResultChanges {
    pub(super) fn find(run: &Run, baseline: &Run, pairs: &[Pair], rules: &CallRules) -> Self {
        let with_models = run.compares_models() || baseline.compares_models();
        let by_index: HashMap<_, _> = pairs.iter().map(|pair| (pair.index, pair.before.eval)).collect();
        let left_out = first_writers_left_out(baseline, pairs, rules);
        let mut finder = Finder::default();
        // By file.
        let mut other_writers = HashMap::new();
        for (index, after) in run.evals.iter().enumerate() {
            let reader = rules.reader(after);
            let has_same_writes = match by_index.get(&index) {
                Some(before) => {
                    let missing = left_out.get(&before.file).filter(|missing| missing.index < before.index);
                    let other_writer = other_writers.get(&after.file).or(missing).map(|eval| eval.name.as_str());
                    let eval = Seen { id: EvalId::of(after, with_models), reader, other_writer };
                    finder.compare(before, after, &eval)
                }
                None => !may_have_written(after, reader),
            };
            if !has_same_writes && !after.cleans_up {
                other_writers.entry(&after.file).or_insert(after);
            }
        }
        let mut changes = finder.changes;
        changes.changed.put_each_tool_first();
        changes.after_other_writes.put_each_tool_first();
        changes.only_errors = tools_with_only_errors(pairs);
        for pair in pairs {
            let (after, history) = (pair.after.eval, pair.comparable_history());
            changes.new_errors.extend(history.into_iter().flat_map(|it| new_errors(after, it, rules.reader(after))));
        }
        // A diff shows those.
        let listed = changes.changed.listed.iter().chain(&changes.after_other_writes.listed);
        let with_diff: HashSet<_> = listed.map(|change| &change.tool).collect();
        changes.new_errors.retain(|tool, _| !with_diff.contains(tool) && !changes.only_errors.contains(tool));
        changes
    }

    pub fn has_changes(&self) -> bool {
        self.changed.count > 0 || self.after_other_writes.count > 0
    }

    pub fn is_empty(&self) -> bool {
        !self.has_changes()
            && self.new_errors.is_empty()
            && self.varying.is_empty()
            && self.only_errors.is_empty()
            && self.uncompared.is_empty()
    }

    /// For runs that were compared one by one.
    pub(super) fn join(mut self, other: Self) -> Self {
        self.changed.join(other.changed);
        self.after_other_writes.join(other.after_other_writes);
        self.varying.extend(other.varying);
        self.only_errors.extend(other.only_errors);
        self.new_errors.extend(other.new_errors);
        self.uncompared.extend(other.uncompared);
        self.baseline_calls = self.baseline_calls.saturating_add(other.baseline_calls);
        self.compared_calls = self.compared_calls.saturating_add(other.compared_calls);
        self
    }
}

impl ChangeList {
    fn has_room_for(&self, tool: &str) -> bool {
        self.listed.len() < MAX_LISTED && self.listed.iter().filter(|one| one.tool == tool).count() < MAX_LISTED_OF_TOOL
    }

    /// A report that shows only the first few then still names every tool.
    fn put_each_tool_first(&mut self) {
        let mut seen = HashSet::new();
        let (first, rest): (Vec<_>, Vec<_>) = self.listed.drain(..).partition(|one| seen.insert(one.tool.clone()));
        self.listed = [first, rest].concat();
    }

    fn join(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        for change in other.listed {
            if let Some(known) = self.listed.iter_mut().find(|known| known.id == change.id) {
                self.count = self.count.saturating_sub(1);
                known.add_evals(change.evals, change.eval_count);
            } else if self.has_room_for(&change.tool) {
                self.listed.push(change);
            }
        }
        self.put_each_tool_first();
    }
}

impl ChangedResult {
    fn add_evals(&mut self, named: Vec<EvalId>, count: usize) {
        self.eval_count = self.eval_count.saturating_add(count);
        self.evals.extend(named);
        self.evals.truncate(MAX_NAMED_EVALS);
    }
}

fn tools_with_only_errors(pairs: &[Pair]) -> IndexSet<String> {
    fn calls<'a>(side: Measured<'a>) -> impl Iterator<Item = &'a CallFacts> {
        side.eval.all_trials().flat_map(Trial::own_calls)
    }
    let mut tools = IndexSet::new();
    for pair in pairs {
        let has_worked = |tool: &str| pair.history.iter().any(|history| history.working_tools.contains(tool));
        let errors = calls(pair.after).filter(|call| call.error.is_some() && call.bad_arguments.is_none());
        tools.extend(errors.filter(|call| has_worked(&call.tool)).map(|call| call.tool.clone()));
    }
    for call in pairs.iter().flat_map(|pair| calls(pair.after)).filter(|call| !call.is_error) {
        tools.shift_remove(&call.tool);
    }
    tools
}

/// By file, the first eval that only the baseline has and that may have left something behind.
fn first_writers_left_out<'a>(
    baseline: &'a Run,
    pairs: &[Pair],
    rules: &CallRules,
) -> HashMap<&'a Option<String>, &'a EvalOutcome> {
    let paired: HashSet<_> = pairs.iter().map(|pair| std::ptr::from_ref(pair.before.eval)).collect();
    let left_out = baseline.evals.iter().filter(|eval| !paired.contains(&std::ptr::from_ref(*eval)));
    let writers = left_out.filter(|eval| !eval.cleans_up && may_have_written(eval, rules.reader(eval)));
    writers.rev().map(|eval| (&eval.file, eval)).collect()
}

fn may_have_written(eval: &EvalOutcome, reader: CallReader) -> bool {
    eval.all_trials().flat_map(|trial| trial.own_calls()).any(|call| !call.is_error && reader.may_write(&call.tool))
}

/// The eval in which results are compared.
struct Seen<'a> {
    id: EvalId,
    reader: CallReader<'a>,
    other_writer: Option<&'a str>,
}

#[derive(Default)]
struct Finder {
    changes: ResultChanges,
    /// By `id`, each change's index in its list, if it is listed.
    indexes: HashMap<String, Option<usize>>,
}

/// The results of one call, in all trials of a run.
#[derive(Default)]
struct Results<'a> {
    worked: Vec<&'a ServedCall<'a>>,
    errors: Vec<&'a ServedCall<'a>>,
}

impl<'a> Results<'a> {
    fn tool(&self) -> &'a String {
        &self.worked.first().unwrap_or_else(|| &self.errors[0]).call.tool
    }

    /// Without the errors that came before a tool which the `other` run always called first.
    fn beside(&self, other: &Self) -> Self {
        let is_as_prepared = |error: &&ServedCall| {
            other.worked.is_empty() || other.worked.iter().any(|one| one.tools_before.is_subset(&error.tools_before))
        };
        Self { worked: self.worked.clone(), errors: self.errors.iter().copied().filter(is_as_prepared).collect() }
    }
}

/// By the call's `id`.
type CallResults<'a> = IndexMap<&'a str, Results<'a>>;

impl Finder {
    /// Gives whether the two made the same calls that may write.
    fn compare(&mut self, before: &EvalOutcome, after: &EvalOutcome, eval: &Seen) -> bool {
        // The baseline's own repeats were those of the run before it.
        let own_trials = before.all_trials().filter(|trial| trial.repeat_of.is_none());
        let transcripts = [transcripts_of(own_trials), transcripts_of(after.all_trials())];
        // An edit may have changed the eval's server, its workspace or its setup.
        let is_unedited = before.fingerprint == after.fingerprint;
        if let Some(calls) = calls_if_all_alike(&transcripts, eval.reader) {
            let served =
                calls.iter().filter(|call| is_unedited && !call.rejected && call.result.origin.is_none()).count();
            self.changes.baseline_calls += served;
            self.changes.compared_calls += served;
            return true;
        }
        let [old, new] = transcripts.each_ref().map(|all| Vec::from_iter(all.iter().map(|one| eval.reader.read(one))));
        if is_unedited {
            self.compare_calls(&by_call(&old), &by_call(&new), eval);
        }
        writes(&old) == writes(&new)
    }

    fn compare_calls(&mut self, earlier: &CallResults, later: &CallResults, eval: &Seen) {
        self.changes.baseline_calls += earlier.len();
        let only_earlier = earlier.iter().filter(|(call, _)| !later.contains_key(*call));
        let unmatched_tools: HashSet<_> = only_earlier.map(|(_, then)| then.tool()).collect();
        let mut ids = HashSet::new();
        for (call, now) in later {
            let Some(then) = earlier.get(call) else {
                if unmatched_tools.contains(now.tool()) && !eval.reader.volatile.covers(now.tool()) {
                    self.changes.uncompared.insert(now.tool().clone());
                }
                continue;
            };
            let comparable = now.beside(then);
            if comparable.worked.is_empty() && comparable.errors.is_empty() {
                self.changes.uncompared.insert(now.tool().clone());
                continue;
            }
            self.changes.compared_calls += 1;
            if let Some((old, new)) = self.difference(then, &comparable, eval.reader) {
                self.add(old, new, eval, &mut ids);
            }
        }
    }

    /// The two results that show a change, if there is one.
    fn difference<'a>(
        &mut self,
        then: &Results<'a>,
        now: &Results<'a>,
        reader: CallReader,
    ) -> Option<(&'a ServedCall<'a>, &'a ServedCall<'a>)> {
        // A first error is news, however seldom it comes.
        if then.errors.is_empty() && !now.errors.is_empty() {
            return Some((then.worked[0], now.errors[0]));
        }
        if then.worked.is_empty() && !now.worked.is_empty() {
            return Some((then.errors[0], now.worked[0]));
        }
        // Where a call errs now and then, it is the kind of error that may be news.
        let is_new = |new: &&&ServedCall| !then.errors.iter().any(|old| agree(old, new, reader));
        if let Some(new) = now.errors.iter().find(is_new).filter(|_| !then.worked.is_empty()) {
            return Some((then.errors[0], new));
        }
        let (old, new) = if now.worked.is_empty() { (&then.errors, &now.errors) } else { (&then.worked, &now.worked) };
        // Only the baseline can show that a result varies. One that begins to vary has changed.
        if let Some(other) = old[1..].iter().find(|other| !agree(old[0], other, reader)) {
            let (first, other) = (old[0].call, other.call);
            let line = || reader.volatile.propose_for_results(&first.tool, &first.result, &other.result);
            if self.changes.varying.len() < MAX_LISTED {
                self.changes.varying.entry(first.tool.clone()).or_insert_with(line);
            }
            return None;
        }
        new.iter().find(|new| !agree(old[0], new, reader)).map(|new| (old[0], *new))
    }

    /// `ids` are those of the changes that this eval has seen so far.
    fn add(&mut self, old: &ServedCall, new: &ServedCall, eval: &Seen, ids: &mut HashSet<String>) {
        let tool = &new.call.tool;
        let arguments = eval.reader.arguments(new.call, &new.saved);
        let is_unsure = eval.other_writer.is_some();
        let [old_text, new_text] =
            [old, new].map(|one| one.saved.mask_text(&eval.reader.volatile.mask_text(&one.call.result.text)));
        let id = digest(&format!("{is_unsure} {tool} {arguments}\0{old_text}\0{new_text}"));
        if !ids.insert(id.clone()) {
            return;
        }
        let list = if is_unsure { &mut self.changes.after_other_writes } else { &mut self.changes.changed };
        let index = *self.indexes.entry(id.clone()).or_insert_with(|| {
            list.count += 1;
            list.has_room_for(tool).then(|| {
                let (before, after) = (masked_text(old, eval.reader), masked_text(new, eval.reader));
                // A short saved value also occurs by chance, so masks may differ where the texts do not, and the reverse.
                let with_new_values = old.saved.changes_to(&new.saved).text(&before);
                let before = if with_new_values == after { before } else { with_new_values };
                list.listed.push(ChangedResult {
                    id,
                    tool: tool.clone(),
                    arguments: excerpt(&arguments, MAX_ARGUMENT_CHARS),
                    diff: diff(&before, &after),
                    volatile: eval.reader.volatile.propose(&before, &after),
                    other_writes_in: eval.other_writer.map(str::to_owned),
                    ..ChangedResult::default()
                });
                list.listed.len() - 1
            })
        });
        if let Some(index) = index {
            list.listed[index].add_evals(vec![eval.id.clone()], 1);
        }
    }
}

/// Those that are on disk do not stay in memory.
fn transcripts_of<'a>(trials: impl Iterator<Item = &'a Trial>) -> Vec<Cow<'a, [Transcript]>> {
    let whole = trials.filter(|trial| (trial.has_result() || trial.repeat_of.is_some()) && !trial.has_crashed());
    whole.map(|trial| trial.transcripts.read()).collect()
}

/// The usual case, told without the work of finding which calls are the same. It gives the calls of one trial.
fn calls_if_all_alike<'a>(
    [before, after]: &'a [Vec<Cow<[Transcript]>>; 2],
    reader: CallReader,
) -> Option<Vec<&'a ToolCall>> {
    let mut trials = before
        .iter()
        .chain(after)
        .map(|trial| Vec::from_iter(trial.iter().flat_map(Transcript::calls_and_verify_steps)));
    let mut first = trials.next().unwrap_or_default();
    let is_alike = |(one, other): (&&ToolCall, &&ToolCall)| {
        one.tool == other.tool && one.arguments == other.arguments && agree_at_once(one, other, reader)
    };
    let are_alike = before.len() == after.len()
        && trials.all(|calls| calls.len() == first.len() && first.iter().zip(&calls).all(is_alike));
    first.retain(|call| !is_shell_command(call));
    are_alike.then_some(first)
}

fn by_call<'a>(trials: &'a [TrialCalls<'a>]) -> CallResults<'a> {
    let mut all = CallResults::new();
    for served in trials.iter().flat_map(|trial| &trial.served) {
        let results = all.entry(served.id.as_str()).or_default();
        if served.call.result.is_error { results.errors.push(served) } else { results.worked.push(served) }
    }
    all
}

fn writes<'a>(trials: &'a [TrialCalls]) -> Vec<&'a str> {
    let mut all: Vec<_> = trials.iter().map(|trial| trial.writes.as_str()).filter(|one| !one.is_empty()).collect();
    all.sort_unstable();
    all
}

/// Without reading any JSON.
fn agree_at_once(one: &ToolCall, other: &ToolCall, reader: CallReader) -> bool {
    let (one, other) = (&one.result, &other.result);
    (one.is_error, &one.structured, &one.images) == (other.is_error, &other.structured, &other.images)
        && one.other_content == other.other_content
        && (one.text == other.text || reader.volatile.mask_text(&one.text) == reader.volatile.mask_text(&other.text))
}

fn agree(one: &ServedCall, other: &ServedCall, reader: CallReader) -> bool {
    if agree_at_once(one.call, other.call, reader) {
        return true;
    }
    let saved = one.saved.changes_to(&other.saved);
    saved.first_difference(&masked_text(one, reader), &masked_text(other, reader)).is_none()
}

fn masked_text(served: &ServedCall, reader: CallReader) -> String {
    as_text(&reader.volatile.mask_result(&served.call.tool, &served.call.result))
}

/// JSON has a line for each value. An image stands as a digest.
fn as_text(result: &ToolResult) -> String {
    let json = result.json_text();
    let mut text = String::from(if result.is_error { "error: " } else { "" });
    text += &json.as_ref().map_or_else(|| result.text.clone(), |json| format!("{json:#}"));
    if let Some(structured) = &result.structured {
        let mut sorted = structured.clone();
        sorted.sort_all_objects();
        let shown = if json.as_ref() == Some(structured) { "as the text".into() } else { format!("{sorted:#}") };
        text += &format!("\nstructuredContent: {shown}");
    }
    if !result.other_content.is_empty() {
        text += &format!("\n{}", result.other_content);
    }
    for image in &result.images {
        text += &format!("\nimage: {} {}", image.mime_type, digest(&image.base64));
    }
    text
}
