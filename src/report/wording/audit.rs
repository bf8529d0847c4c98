//! Which planted faults each eval noticed.

use super::baseline::labels;
use super::eval::short_label;
use super::totals::interval;
use crate::record::{EvalOutcome, Mutation, Noticed, Run};
use crate::report::document::{Block, Line, Section, SectionKind, Tone, Weight, words};
use crate::report::units::percent;
use crate::stats::{AuditTotals, judge_noticed};

const HOLLOW_ADVICE: &str = "An eval that notices no fault proves nothing. Add a check on the calls or the answer";
const RESULT_ADVICE: &str =
    "Add an `output` or `tool_output` check on a value that the tool returns, or a `verify` step";

pub fn noticed(by: Noticed) -> Line {
    match by {
        Noticed::ByCheck => Tone::Good.say("check"),
        Noticed::ByJudge => Tone::Good.say("judge"),
        Noticed::ByBoth => Tone::Good.say("both"),
        Noticed::Missed => Tone::Bad.say("missed"),
        Noticed::NotApplicable => Tone::Muted.say("n/a"),
        Noticed::Errored => Tone::Warn.say("errored"),
    }
}

pub fn section(run: &Run, totals: &AuditTotals) -> Option<Section> {
    let applies = |eval: &&EvalOutcome| eval.mutants.iter().any(|mutant| mutant.noticed != Noticed::NotApplicable);
    let mut audited: Vec<_> = run.evals.iter().filter(applies).collect();
    audited.sort_by_key(|eval| (!eval.is_hollow(), !eval.ignores_results()));
    let columns = [words("eval")].into_iter().chain(Mutation::ALL.map(|mutation| words(mutation.label())));
    let planted = totals.by_mutation.iter().filter(|one| one.planted > 0);
    let by_fault = planted.map(|one| format!("{} {}/{}", one.mutation.label(), one.noticed, one.planted).into());
    let blocks = vec![
        Block::table(columns, audited.into_iter().map(|eval| row(run, eval))),
        Block::facts([("Noticed", Line::join(by_fault, ", ")), ("Judge", catch_rate(totals))]),
        Block::Names("not audited (did not pass, or no fault applies)".into(), labels(&totals.unaudited)),
        Block::Roll("noticed no fault".into(), labels(&totals.hollow)),
        advice(run, EvalOutcome::is_hollow, HOLLOW_ADVICE),
        Block::Roll("would pass whatever the results said".into(), labels(&totals.ignore_results)),
        advice(run, EvalOutcome::ignores_results, RESULT_ADVICE),
    ];
    Section::of_kind(SectionKind::Audit, "Planted faults, and what noticed them", Weight::Vital, blocks)
}

/// Names `min_score` only where none of the weak evals is held to the judge yet.
fn advice(run: &Run, is_weak: fn(&EvalOutcome) -> bool, start: &str) -> Block {
    let weak: Vec<_> = run.evals.iter().filter(|eval| is_weak(eval)).collect();
    let mut checks = weak.iter().flat_map(|eval| &eval.trials).flat_map(|trial| &trial.checks);
    let end = if checks.any(|check| check.by_judge) { "." } else { ", or a min_score." };
    Block::Text(Tone::Plain.say_if(!weak.is_empty(), format!("{start}{end}")))
}

fn row(run: &Run, eval: &EvalOutcome) -> Vec<Line> {
    let has_errors = eval.mutants.iter().any(|mutant| mutant.noticed == Noticed::Errored);
    let tone = if eval.is_hollow() {
        Tone::Bad
    } else if has_errors || eval.ignores_results() {
        Tone::Warn
    } else {
        Tone::Good
    };
    let mut cells = vec![tone.mark() + " " + short_label(eval, run.compares_models())];
    cells.extend(Mutation::ALL.map(|mutation| cell(eval, mutation)));
    cells
}

fn cell(eval: &EvalOutcome, mutation: Mutation) -> Line {
    let Some(mutant) = eval.mutants.iter().find(|one| one.mutation == mutation) else { return Line::default() };
    let judge_saw_it = eval.trials.first().is_some_and(|original| judge_noticed(original, &mutant.trial));
    noticed(mutant.noticed) + Tone::Muted.say_if(mutant.noticed == Noticed::Missed && judge_saw_it, " (scores fell)")
}

fn catch_rate(totals: &AuditTotals) -> Line {
    let Some(rate) = totals.judge_catch_rate else { return Line::default() };
    let caught =
        format!("caught {} of the {} that it was shown, {}", totals.judge_caught, rate.of, percent(rate.value));
    Line::from(caught) + Tone::Muted.say(format!(" (95% interval {})", interval(rate)))
}
