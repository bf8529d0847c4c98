//! Failures, errors and notes. What is identical in several evals is said once.

use std::hash::Hash;

use indexmap::IndexMap;

use super::eval::{
    culprit, evidence, failed_checks, lowest_score, message, reason, remarks, score, short_label, story,
};
use crate::record::{EvalOutcome, Fault, Replay, Run, Status, Trial};
use crate::report::document::{Block, Item, Line, Section, Tone, Weight};
use crate::support::text::{count, excerpt};

pub const FAILURES: &str = "Failures";
const STALE: &str = "Stale: replayed although the server's tools or instructions have changed, so this says nothing \
                     about the model. Run with --cache to record again, or accept it with --allow-stale.";
/// The rubric gives this where a part of the work is wrong or missing.
const LOW_SCORE: f64 = 3.0;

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
    let (mut blocks, known) = (evidence(shown), reason(shown));
    let reasons = eval.trials.iter().map(reason).zip(1..).filter(|(other, _)| !other.is_empty() && *other != known);
    let others = reasons.map(|(reason, number)| format!("trial {number} ({reason})"));
    blocks.push(Block::Names("also went wrong".into(), others.collect()));
    let extra = eval.extra_trials.iter().zip(1..).find(|(trial, _)| trial.breaches().next().is_some());
    if let Some((trial, number)) = extra {
        blocks.push(Block::Items(vec![Item {
            title: Tone::Strong.say(format!("extra trial {number}")),
            body: evidence(trial),
        }]));
    }
    blocks
}

pub fn failures(run: &Run) -> Option<Section> {
    // Only an error with no failed check beside it can be the same as another eval's.
    let groups = grouped(run, |eval| {
        let trial = eval.telling_trial().filter(|trial| failed_checks(trial).next().is_none());
        let key = trial.and_then(|trial| trial.fault.as_ref()).ok_or(std::ptr::from_ref(eval));
        let has_extra_breach = eval.extra_trials.iter().any(|trial| trial.breaches().next().is_some());
        (eval.status == Status::Failed || has_extra_breach).then_some(key)
    });
    let item = |evals: &Vec<&EvalOutcome>| {
        let (first, others) = evals.split_first()?;
        let body = vec![Block::Listing(account(first)), names(run, "the same error in", others)];
        Some(Item { title: failure_title(first, run.compares_models()), body })
    };
    Section::new(FAILURES, Weight::Vital, vec![Block::Items(groups.values().filter_map(item).collect())])
}

fn incomplete_trials(eval: &EvalOutcome) -> impl Iterator<Item = &Trial> {
    let planted = eval.mutants.iter().map(|mutant| &mutant.trial);
    eval.trials.iter().chain(&eval.extra_trials).chain(planted).filter(|trial| trial.is_incomplete())
}

pub fn errors(run: &Run) -> Option<Section> {
    let mut groups = grouped(run, |eval| {
        incomplete_trials(eval).filter_map(|trial| trial.fault.as_ref()).map(|fault| (fault.blame, &fault.message))
    });
    let stopped = run.stopped.as_ref().map(|fault| (fault.blame, &fault.message));
    if let Some(key) = stopped {
        let evals = groups.shift_remove(&key).unwrap_or_default();
        groups.shift_insert(0, key, evals);
    }
    let item = |((blame, text), evals): (_, Vec<&EvalOutcome>)| {
        let fault = Fault::new(blame, String::clone(text));
        let (mut listing, mut shared) = (vec![message(&fault)], Vec::new());
        let place = match evals.as_slice() {
            [] => String::new(),
            [only] => {
                let trial =
                    incomplete_trials(only).find(|trial| trial.fault.as_ref().is_some_and(|f| f.message == *text));
                listing.extend(trial.map(|trial| Block::Facts(story(trial))));
                format!(" in {}", short_label(only, run.compares_models()))
            }
            _ => {
                shared.push(names(run, "evals", &evals));
                format!(" in {}", count(evals.len(), "eval"))
            }
        };
        let ending = if stopped == Some((blame, text)) { "  stopped the run" } else { "" };
        let title = Tone::Warn.mark() + " " + Tone::Strong.say(culprit(&fault)) + place + Tone::Warn.say(ending);
        Item { title, body: [Block::Listing(listing)].into_iter().chain(shared).collect() }
    };
    Section::new("Errors", Weight::Vital, vec![Block::Items(groups.into_iter().map(item).collect())])
}

pub fn notes_of(trial: &Trial) -> impl Iterator<Item = &str> {
    trial.notes.iter().map(String::as_str).chain((trial.replay == Some(Replay::Stale)).then_some(STALE))
}

pub fn notes(run: &Run) -> Option<Section> {
    let groups = grouped(run, |eval| eval.trials.iter().flat_map(notes_of));
    let item = |(note, evals): (&&str, &Vec<_>)| Item {
        title: Tone::Info.mark() + " " + excerpt(note, 800),
        body: vec![names(run, "in", evals)],
    };
    Section::new("Notes", Weight::Notable, vec![Block::Items(groups.iter().map(item).collect())])
}

/// What the judge said of the evals that it marked down but that no pass mark holds.
pub fn low_scores(run: &Run) -> Option<Section> {
    let unheld = run.evals.iter().filter(|eval| matches!(eval.status, Status::Scored | Status::Passed));
    let mut lowest: Vec<_> = unheld.filter_map(|eval| Some((lowest_score(eval)?, eval))).collect();
    lowest.retain(|(score, _)| *score <= LOW_SCORE);
    lowest.sort_by(|a, b| a.0.total_cmp(&b.0));
    let item = |(lowest, eval): (f64, &EvalOutcome)| {
        let verdicts = eval.trials.iter().filter_map(|trial| trial.verdict.as_ref());
        let worst = verdicts.min_by(|a, b| a.scores.lowest().total_cmp(&b.scores.lowest()));
        let name = Tone::Strong.say(short_label(eval, run.compares_models()));
        Item {
            title: Tone::Info.mark() + " " + name + Tone::Muted.say("  lowest score ") + score(lowest),
            body: worst
                .map(|verdict| Block::Text(excerpt(&verdict.overall_comments, 600).into()))
                .into_iter()
                .collect(),
        }
    };
    Section::new("Low scores", Weight::Notable, vec![Block::Items(lowest.into_iter().map(item).collect())])
}
