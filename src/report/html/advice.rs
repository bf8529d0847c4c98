//! What the reader should do: first of all, and about each eval that missed a planted fault.

use maud::{Markup, html};

use super::links::trial_anchor;
use super::listing::{Concern, Listed};
use super::sections::BASELINE_ANCHOR;
use crate::compare::{Analysis, Effect, ReasonKind};
use crate::record::{Command, EvalOutcome, Exit, Finding, Mutation, Noticed, Run, Severity};
use crate::report::document::{Line, Tone};
use crate::report::safe::visible;
use crate::report::wording;
use crate::support::text::{count, excerpt};

const QUOTED_CHARS: usize = 120;

/// A sentence or two for the top of the page.
pub fn next_step(run: &Run, analysis: &Analysis, listed: &[Listed]) -> Markup {
    let worst = listed.iter().min_by_key(|one| one.concern());
    let reasons = &analysis.reasons;
    let breaking = run.findings.iter().find(|finding| finding.severity == Severity::Error);
    if analysis.exit() == Exit::Interrupted {
        return html! { b { "Run it again." } " It was interrupted, and only what had finished is here." };
    }
    if let Some(fault) = &run.stopped {
        return html! { b { "Fix what stopped the run, then run it again." } " " (quoted(&fault.message)) };
    }
    if let Some(improvement) = run.improvement.as_ref().filter(|_| analysis.exit() != Exit::Incomplete) {
        return match improvement.file {
            Some(_) => html! { b { "Adopt the new wording." } " " (wording::after_improving(improvement)) },
            None if !improvement.schema_advice.is_empty() => {
                html! { b { "Read the rewriter's advice on the schema." } " No gain from wording is shown." }
            }
            None => html! { b { "Keep the server's wording." } " No gain is shown." },
        };
    }
    if let Some(step) = judge_step(analysis, listed) {
        return step;
    }
    match (worst.map(|one| (one, one.concern())), breaking) {
        (Some((one, Concern::Hollow | Concern::Broke | Concern::Failed | Concern::Errored)), _) => {
            start_with(one, listed)
        }
        (Some((one, Concern::Worse)), _) if analysis.exit() == Exit::Failed => start_with(one, listed),
        _ if reasons.has(ReasonKind::WorseThanBaseline) => {
            html! { b { "See what moved" } " under " a href={ "#" (BASELINE_ANCHOR) } { "Baseline" } "." }
        }
        _ if reasons.has(ReasonKind::UnfinishedEvals) || reasons.has(ReasonKind::IncompleteTrials) => {
            html! { b { "Fix the errors below, then run it again." } " Some trials have no result." }
        }
        (_, Some(finding)) => fix("Fix ", finding),
        (Some((one, concern)), _) if concern != Concern::None => {
            html! { b { "Look at " (link(one)) "." } " " (trouble(one)) }
        }
        _ if reasons.effect() <= Some(Effect::Unproven) => when_all_is_well(run, analysis),
        _ => html! { b { "Read the first section below." } " It says why the run has no tick." },
    }
}

fn link(one: &Listed) -> Markup {
    html! { a href={ "#" (one.anchor) } { (visible(&one.label)) } }
}

fn quoted(text: &str) -> Line {
    excerpt(text, QUOTED_CHARS).into()
}

fn start_with(one: &Listed, listed: &[Listed]) -> Markup {
    let own = changed_result(one);
    let alike = listed.iter().filter(|other| own.is_some() && changed_result(other) == own).count().saturating_sub(1);
    html! {
        b { "Start with " (link(one)) "." } " " (trouble(one))
        @if alike > 0 { " That tool's result is also the first difference in " (count(alike, "other eval")) "." }
    }
}

/// The tool whose result was the first thing to differ, in an eval that got worse.
fn changed_result<'a>(one: &Listed<'a>) -> Option<&'a str> {
    one.flip.filter(|_| one.got_worse())?.divergence.as_ref()?.tool_with_other_result()
}

fn fix(verb: &str, finding: &Finding) -> Markup {
    html! {
        b { (verb) (quoted(&finding.id)) } " at " code { (quoted(&finding.place)) } ". "
        (Line::from(wording::brief(&finding.fix)))
    }
}

/// Under `mcp-eval judge`, the trials on which the judge is in doubt matter more than any eval's status.
fn judge_step(analysis: &Analysis, listed: &[Listed]) -> Option<Markup> {
    let disagreements = &analysis.judges.first()?.disagreements;
    let first = disagreements.first()?;
    let (one, index) = listed.iter().find_map(|one| {
        let index = one.eval.all_trials().position(|trial| trial.id == first.trial)?;
        Some((one, index))
    })?;
    Some(html! {
        b { "The judge disagrees on " (count(disagreements.len(), "trial")) "." }
        " Start in " a href={ "#" (trial_anchor(&one.anchor, index)) } { (visible(&one.label)) }
        ". Correct the label or check that is wrong, or else try another " code { "min_score" } " or judge."
    })
}

/// What is wrong with an eval, as near to the cause as the report knows.
fn trouble(one: &Listed) -> Line {
    let eval = one.eval;
    if let Some(addition) = what_to_add(eval) {
        return addition;
    }
    if let Some(flip) = one.flip.filter(|_| one.got_worse())
        && let Some(divergence) = &flip.divergence
    {
        let tool = flip.changed_tools.first().map(|tool| Tone::Code.say(wording::brief(tool)));
        let change = tool.map(|tool| Line::from(" It uses ") + tool + ", which changed.").unwrap_or_default();
        return Line::from("Against the baseline, ") + quoted(&divergence.to_string()) + "." + change;
    }
    if let Some(excuse) = one.excuse {
        return format!("It failed, and the exit code ignores that: {excuse}.").into();
    }
    let trial = eval.all_trials().find(|trial| trial.has_hard_failure()).or(eval.telling_trial());
    if let Some(check) = trial.and_then(|trial| trial.checks.iter().find(|check| !check.passed)) {
        let expected = Line::from(" expected ") + quoted(&check.expected);
        return Tone::Code.say(wording::brief(&check.name)) + expected + ", and got: " + quoted(&check.actual);
    }
    if let Some(fault) = trial.and_then(|trial| trial.fault.as_ref()) {
        return quoted(&fault.message);
    }
    if eval.is_stale() {
        return Line::from("Its replay is stale. Record it again with ") + Tone::Code.say("--cache") + ".";
    }
    match one.stats.lowest_score {
        _ if one.stats.flaky => "It passes only some of its trials.".into(),
        Some(_) => "It did not fail, but the judge marked it down.".into(),
        None => wording::remarks(eval),
    }
}

fn when_all_is_well(run: &Run, analysis: &Analysis) -> Markup {
    let counts = analysis.summary.counts;
    if run.command == Command::Check {
        return match run.findings.first() {
            Some(finding) => fix("Nothing will break clients. Consider ", finding),
            None => {
                html! { b { "Nothing to fix." } " Draft a suite for this server with " code { "mcp-eval init" } "." }
            }
        };
    }
    html! {
        @if run.evals.is_empty() {
            b { "Nothing was tested." } " Check the filter, or the shard."
        } @else if counts.passed == 0 && counts.scored > 0 {
            b { "Add a check or a " code { "min_score" } "." } " These evals were only scored, so none can fail."
        } @else if let Some(audit) = &analysis.audit {
            @if audit.audited == 0 {
                b { "Add an eval with a prompt." } " No fault could be planted in these."
            } @else {
                b { "Nothing to add." } " Every planted fault was noticed."
            }
        } @else if let Some(finding) = analysis.scorecard.repeated_errors.first() {
            (fix("Nothing failed. Consider ", finding))
        } @else if analysis.comparison.is_some() {
            b { "Nothing to fix." } " This run's JSON report can be the next baseline."
        } @else {
            b { "Nothing to fix." } " To see what your next change does, save a run with " code { "--report run.json" }
            " and give it as " code { "--baseline" } "."
        }
    }
}

/// The checks that would notice the planted faults which an eval missed. None where it missed none.
pub fn what_to_add(eval: &EvalOutcome) -> Option<Line> {
    let missed: Vec<_> = eval.mutants.iter().filter(|mutant| mutant.noticed == Noticed::Missed).collect();
    let has_missed = |mutation| missed.iter().any(|mutant| mutant.mutation == mutation);
    let calls = eval.trials.iter().flat_map(|trial| trial.own_calls());
    let last_call = calls.last();
    let tool = || last_call.map_or("the tool".into(), |call| Tone::Code.say(wording::brief(&call.tool)));
    let code = |text: &str| Tone::Code.say(text);

    let mut additions = Vec::new();
    if has_missed(Mutation::NoTools) {
        additions.push(code("expected_tools") + " with " + tool());
    }
    // A check on a value notices an error too.
    if has_missed(Mutation::EmptyResults) || has_missed(Mutation::ChangedValues) {
        additions.push(code("output.contains") + " with a value that " + tool() + " returns");
    } else if has_missed(Mutation::ErrorResults) {
        additions.push(code("tool_output: { is_error: false }"));
    }
    if has_missed(Mutation::NoAgent) {
        additions.push(Line::from("a ") + code("verify") + " step that fails until the work is done");
    }
    let additions = additions.into_iter().reduce(|line, next| line + ", and " + next)?;
    let faults: Vec<_> = missed.iter().map(|mutant| mutant.mutation.label()).collect();
    Some(Line::from("Add ") + additions + ". " + Tone::Muted.say(format!("It missed: {}.", faults.join(", "))))
}
