//! Failures, errors and notes. What is identical in several evals is said once.

use std::collections::BTreeSet;
use std::hash::Hash;

use indexmap::IndexMap;

use super::eval::{
    brief, comments, culprit, evidence, failed_checks, lowest_score, message, reason, remarks, score, short_label,
    story, worst_judged,
};
use super::{alike, verdict};
use crate::record::{Blame, EvalOutcome, Fault, RepeatOf, Replay, Run, SetAside, Status, Trial};
use crate::report::document::{Block, Item, Line, Section, SectionKind, Tone, Weight, words};
use crate::support::text::{count, excerpt};

const STALE: &str = "Stale: replayed although the server's tools or instructions have changed, so this says nothing \
                     about the model. Run with --cache to record again, or accept it with --allow-stale.";
/// The rubric gives this where a part of the work is wrong or missing.
const LOW_SCORE: f64 = 3.0;
/// Fewer failures that look alike may be so by chance, and there is room for each.
const MIN_ALIKE: usize = 4;
/// Of more failures that look alike and differ in their values, all but the first get a row each.
const MAX_ALIKE_IN_FULL: usize = 10;
const NOTE_CHARS: usize = 800;

/// The evals that share each key, in order of first appearance.
fn grouped<'a, K: Hash + Eq, I: IntoIterator<Item = K>>(
    run: &'a Run,
    keys: impl Fn(&'a EvalOutcome) -> I,
) -> IndexMap<K, Vec<&'a EvalOutcome>> {
    let mut groups = IndexMap::<_, Vec<&EvalOutcome>>::new();
    for eval in &run.evals {
        for key in keys(eval) {
            let group = groups.entry(key).or_default();
            if !group.last().is_some_and(|last| std::ptr::eq(*last, eval)) {
                group.push(eval);
            }
        }
    }
    groups
}

fn names(run: &Run, label: &str, evals: &[&EvalOutcome]) -> Block {
    Block::Names(label.into(), evals.iter().map(|eval| short_label(eval, run.compares_models())).collect())
}

fn failure_title(eval: &EvalOutcome, compares_models: bool) -> Line {
    Tone::Bad.mark() + " " + Tone::Strong.say(short_label(eval, compares_models)) + "  " + remarks(eval)
}

/// The evidence of the most telling trial, and how other trials went wrong where that differs.
pub fn account(eval: &EvalOutcome) -> Vec<Block> {
    let Some(shown) = eval.telling_trial() else { return Vec::new() };
    let mut blocks = evidence(shown);
    let known = reason(shown);
    let mut others = Vec::new();
    for (number, trial) in (1..).zip(&eval.trials) {
        let other = reason(trial);
        if !other.is_empty() && other != known {
            others.push(format!("trial {number} ({other})"));
        }
    }
    blocks.push(Block::Names("also went wrong".into(), others));
    let extra = (1..).zip(&eval.extra_trials).find(|(_, trial)| trial.has_hard_failure());
    if let Some((number, trial)) = extra {
        blocks.push(Block::Items(vec![Item {
            title: Tone::Strong.say(format!("extra trial {number}{}", repeated(trial))),
            body: evidence(trial),
        }]));
    }
    blocks
}

/// To follow the name of an extra trial.
pub fn repeated(trial: &Trial) -> String {
    match trial.repeat_of {
        Some(RepeatOf::Trial(number)) => format!(": the calls of trial {number}, sent again"),
        Some(RepeatOf::BaselineTrial(number)) => format!(": the calls of the baseline's trial {number}, sent again"),
        None => String::new(),
    }
}

/// What the failures that are shown as one have in common.
#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    SameError(&'a Fault),
    /// The same checks failed, after calls to the same tools. Each tool has whether it gave an error.
    SameCourse {
        reason: String,
        tools: BTreeSet<(&'a str, bool)>,
        expected: Vec<&'a str>,
    },
}

/// None for an eval that did not fail.
fn failed_trial(eval: &EvalOutcome) -> Option<&Trial> {
    let in_extra_trials = eval.extra_trials.iter().find(|trial| trial.has_hard_failure());
    if eval.status == Status::Failed { eval.telling_trial() } else { in_extra_trials }
}

fn likeness(eval: &EvalOutcome) -> Option<Likeness<'_>> {
    let trial = failed_trial(eval)?;
    // Only an error with no failed check beside it can be the same as another eval's.
    if let (Some(fault), None) = (&trial.fault, failed_checks(trial).next()) {
        return Some(Likeness::SameError(fault));
    }
    Some(Likeness::SameCourse {
        reason: reason(trial),
        tools: trial.calls.iter().map(|call| (call.tool.as_str(), call.is_error)).collect(),
        expected: trial.mix_ups.iter().map(|mix_up| mix_up.expected.as_str()).collect(),
    })
}

/// What its errors said beyond their arguments, and what forbidden things were found.
fn telling_words(eval: &EvalOutcome) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    let Some(trial) = failed_trial(eval) else { return words };
    words.extend(
        failed_checks(trial).filter(|check| check.hard_failure().is_some()).map(|check| check.expected.clone()),
    );
    if trial.calls.iter().any(|call| call.is_error) {
        let transcripts = trial.transcripts.read();
        for call in transcripts.iter().flat_map(|transcript| transcript.calls()).filter(|call| call.result.is_error) {
            words.extend(alike::own_words(&brief(&call.result.text), &call.arguments.to_string()));
        }
    }
    words
}

/// What went wrong in it, as the check or the error, what was expected, and what was found.
fn differences(eval: &EvalOutcome) -> Vec<[&str; 3]> {
    let Some(trial) = failed_trial(eval) else { return Vec::new() };
    let mut all: Vec<[&str; 3]> =
        failed_checks(trial).map(|check| [&*check.name, &check.expected, &check.actual]).collect();
    all.extend(trial.fault.as_ref().map(|fault| [culprit(fault), "", &fault.message]));
    if failed_checks(trial).any(|check| check.by_judge) {
        all.extend(trial.verdict.as_ref().map(|verdict| ["judge", "", &verdict.overall_comments]));
    }
    all
}

fn table_of_differences(run: &Run, evals: &[&EvalOutcome]) -> Block {
    let mut rows = Vec::new();
    for eval in evals {
        for [name, expected, actual] in differences(eval) {
            let label = short_label(eval, run.compares_models());
            rows.push(vec![label.into(), name.into(), Tone::Good.say(brief(expected)), Tone::Bad.say(brief(actual))]);
        }
    }
    Block::table(["also failed", "check", "expected", "actual"].map(words), rows)
}

pub fn failures(run: &Run) -> Option<Section> {
    let item = |first: &EvalOutcome, others: Block| Item {
        title: failure_title(first, run.compares_models()),
        body: vec![Block::Listing(account(first)), others],
    };
    let told_once = |evals: &[&EvalOutcome], label: &str| {
        let others = evals[1..].iter().map(|eval| short_label(eval, run.compares_models()));
        item(evals[0], Block::Roll(label.into(), others.collect()))
    };
    let mut items = Vec::new();
    for (likeness, evals) in grouped(run, likeness) {
        if matches!(likeness, Likeness::SameError(_)) {
            items.push(told_once(&evals, "the same error in"));
            continue;
        }
        for (part, is_same) in alike::split(evals, |eval| telling_words(eval)) {
            let first = differences(part[0]);
            if is_same && part.len() >= MIN_ALIKE && part.iter().all(|eval| differences(eval) == first) {
                items.push(told_once(&part, "the same checks failed after the same tools in"));
            } else if is_same && part.len() > MAX_ALIKE_IN_FULL {
                items.push(item(part[0], table_of_differences(run, &part[1..])));
            } else {
                items.extend(part.iter().map(|eval| item(eval, Block::Items(Vec::new()))));
            }
        }
    }
    Section::of_kind(SectionKind::Failures, "Failures", Weight::Vital, vec![Block::Items(items)])
}

fn incomplete_trials(eval: &EvalOutcome) -> impl Iterator<Item = &Trial> {
    let planted = eval.mutants.iter().map(|mutant| &mutant.trial);
    eval.trials.iter().chain(&eval.extra_trials).chain(planted).filter(|trial| trial.is_incomplete())
}

/// A fault without its `fatal` flag, which may differ between the trials that met one error.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ErrorKey<'a> {
    blame: Blame,
    message: &'a str,
}

fn error_key(fault: Option<&Fault>) -> Option<ErrorKey<'_>> {
    fault.map(|fault| ErrorKey { blame: fault.blame, message: &fault.message })
}

pub fn errors(run: &Run) -> Option<Section> {
    let mut groups = grouped(run, |eval| incomplete_trials(eval).filter_map(|trial| error_key(trial.fault.as_ref())));
    if let Some(stopped) = error_key(run.stopped.as_ref()) {
        let evals = groups.shift_remove(&stopped).unwrap_or_default();
        groups.shift_insert(0, stopped, evals);
    }
    let items = groups.iter().map(|(key, evals)| error_item(run, *key, evals));
    Section::new("Errors", Weight::Vital, vec![Block::Items(items.collect())])
}

fn error_item(run: &Run, key: ErrorKey, evals: &[&EvalOutcome]) -> Item {
    let fault = Fault::new(key.blame, key.message);
    let mut listing = vec![message(&fault)];
    let place = match evals {
        [] => String::new(),
        [only] => {
            if let Some(trial) = incomplete_trials(only).find(|trial| error_key(trial.fault.as_ref()) == Some(key)) {
                listing.push(Block::Facts(story(trial)));
            }
            format!(" in {}", short_label(only, run.compares_models()))
        }
        _ => format!(" in {}", count(evals.len(), "eval")),
    };
    let mut body = vec![Block::Listing(listing)];
    if evals.len() > 1 {
        body.push(names(run, "evals", evals));
    }
    let ending = Tone::Warn.say_if(error_key(run.stopped.as_ref()) == Some(key), "  stopped the run");
    Item { title: Tone::Warn.mark() + " " + Tone::Strong.say(culprit(&fault)) + place + ending, body }
}

pub fn notes_of(trial: &Trial) -> impl Iterator<Item = &str> {
    trial.notes.iter().map(String::as_str).chain((trial.replay == Some(Replay::Stale)).then_some(STALE))
}

pub fn notes(run: &Run) -> Option<Section> {
    let groups = grouped(run, |eval| eval.trials.iter().flat_map(notes_of));
    let item = |(note, evals): (&&str, &Vec<_>)| Item {
        title: Tone::Info.mark() + " " + excerpt(note, NOTE_CHARS),
        body: vec![names(run, "in", evals)],
    };
    let of_run = run
        .notes
        .iter()
        .map(|note| Item { title: Tone::Warn.mark() + " " + excerpt(note, NOTE_CHARS), body: Vec::new() });
    let set_aside = run.set_aside.iter().map(|SetAside { name, reason }| match reason.as_str() {
        "" => brief(name),
        _ => format!("{} ({})", brief(name), brief(reason)),
    });
    let blocks = vec![
        Block::Items(of_run.chain(groups.iter().map(item)).collect()),
        Block::Names("skipped on purpose".into(), set_aside.collect()),
    ];
    Section::new("Notes", Weight::Notable, blocks)
}

/// What the judge holds against the evals that did not fail, the worst first.
pub fn marked_down(run: &Run) -> Option<Section> {
    let mut items = Vec::new();
    for eval in run.evals.iter().filter(|eval| eval.status.is_passed_or_scored()) {
        let (Some(lowest), Some((trial, worst))) = (lowest_score(eval), worst_judged(eval)) else { continue };
        let mut facts = verdict::findings(trial);
        if facts.is_empty() && lowest > LOW_SCORE {
            continue;
        }
        facts.push(("judge".into(), comments(worst).into()));
        facts.retain(|(_, value)| !value.is_empty());
        let tone = if worst.is_not_done() || !worst.contradicted.is_empty() { Tone::Warn } else { Tone::Info };
        let name = Tone::Strong.say(short_label(eval, run.compares_models()));
        let title = tone.mark() + " " + name + Tone::Muted.say("  lowest score ") + score(lowest);
        items.push((tone != Tone::Warn, lowest, Item { title, body: vec![Block::Listing(vec![Block::Facts(facts)])] }));
    }
    items.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let items = items.into_iter().map(|(_, _, item)| item).collect();
    Section::new("Marked down by the judge", Weight::Notable, vec![Block::Items(items)])
}
