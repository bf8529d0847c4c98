//! The result of a run in a few words, and its totals.

use indexmap::IndexSet;

use super::eval::{brief, score_line};
use super::findings::context_tokens;
use crate::compare::{Analysis, Conclusion, Excuse};
use crate::record::{Command, EvalKind, EvalOutcome, Exit, POOR_SCORE, Run, Severity, Status, Usage};
use crate::report::document::{Block, Line, Tone};
use crate::report::units::{self, grouped, percent};
use crate::stats::{EvalStats, Rate};
use crate::support::text::count;

pub const SCORES: &str = "Scores";
const MAX_NAMED: usize = 4;

pub fn headline(run: &Run, analysis: &Analysis) -> (Tone, String) {
    let counts = analysis.summary.counts;
    let warnings = warnings(run, analysis);
    let is_unproven =
        (counts.passed == 0 && counts.scored > 0) || analysis.audit.as_ref().is_some_and(|audit| audit.audited == 0);
    let tone = match analysis.exit {
        Exit::Success if counts.failed > 0 || !warnings.is_empty() => Tone::Warn,
        Exit::Success if is_unproven => Tone::Info,
        Exit::Success => Tone::Good,
        Exit::Failed => Tone::Bad,
        _ => Tone::Warn,
    };
    let mut parts = Vec::new();
    match (analysis.exit, &run.stopped) {
        (Exit::Interrupted, _) => parts.push("interrupted".to_owned()),
        (_, Some(_)) => parts.push("stopped".to_owned()),
        (Exit::Incomplete, _) => parts.push("incomplete".to_owned()),
        _ => {}
    }
    if run.command == Command::Check {
        let errors = run.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        if errors > 0 || parts.is_empty() {
            let advice = run.findings.len() - errors;
            parts.push(format!("{}, {} of advice", count(errors, "error"), count(advice, "piece")));
        }
        return (tone, parts.join(" · "));
    }
    if let Some(audit) = analysis.audit.as_ref().filter(|_| !run.evals.is_empty()) {
        parts.push(match (audit.hollow.len(), audit.audited) {
            (_, 0) => "no eval could be audited".to_owned(),
            (0, _) => format!("{} of {} noticed", audit.noticed, count(audit.planted, "planted fault")),
            (hollow, audited) => format!("{hollow} of {} noticed no planted fault", count(audited, "eval")),
        });
    }
    let tally = tally(analysis);
    parts.push(if tally.is_empty() { "no eval ran".to_owned() } else { tally.join(", ") });
    parts.extend(analysis.comparison.as_ref().map(|comparison| match comparison.verdict {
        Conclusion::TooLittleData => "too little data to compare".to_owned(),
        verdict => verdict.label().to_owned(),
    }));
    parts.extend(warnings);
    (tone, parts.join(" · "))
}

/// The evals by status, failures first. Those that the baseline excuses stand apart.
fn tally(analysis: &Analysis) -> Vec<String> {
    let counts = analysis.summary.counts;
    let excused = analysis.comparison.as_ref().map_or(&[][..], |comparison| &comparison.excused);
    let mut groups = vec![(counts.failed - excused.len(), "failed")];
    for excuse in [Excuse::KnownFlaky, Excuse::StillFailing] {
        groups.push((excused.iter().filter(|one| one.why == excuse).count(), excuse.label()));
    }
    let others = counts.by_status().into_iter().filter(|(status, _)| *status != Status::Failed);
    groups.extend(others.map(|(status, evals)| (evals, status.as_str())));
    groups.into_iter().filter(|(evals, _)| *evals > 0).map(|(evals, label)| format!("{evals} {label}")).collect()
}

/// What does not fail a run, but rules out a tick.
fn warnings(run: &Run, analysis: &Analysis) -> Vec<String> {
    if run.command == Command::Check {
        return Vec::new();
    }
    let has_low_scores = |(eval, stats): &(&EvalOutcome, &EvalStats)| {
        eval.status == Status::Scored && stats.lowest_score.is_some_and(|score| score <= POOR_SCORE)
    };
    let low = run.evals.iter().zip(&analysis.evals).filter(has_low_scores).count();
    let breaking = run.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let blind = analysis.audit.as_ref().map_or(0, |audit| audit.ignore_results.len());
    let all = [
        (analysis.summary.stale, format!("{} stale", analysis.summary.stale)),
        (low, format!("{low} with low scores")),
        (blind, format!("{blind} blind to results")),
        (breaking, format!("{} that clients refuse", count(breaking, "flaw"))),
    ];
    all.into_iter().filter(|(number, _)| *number > 0).map(|(_, words)| words).collect()
}

pub fn totals(run: &Run, analysis: &Analysis) -> Block {
    let summary = &analysis.summary;
    let some = |number: usize, what: &str| if number > 0 { format!("{number} {what}") } else { String::new() };
    // pass^k covers only evals with k trials, so it can be higher than the pass rate of all.
    let with_trials =
        |least: usize| analysis.evals.iter().filter(|one| !one.is_stale() && one.pass_k.len() >= least).count();
    let repeated = with_trials(summary.pass_k.len().max(1));
    let scope =
        if repeated < with_trials(1) { format!(" (in {})", count(repeated, "repeated eval")) } else { "".into() };
    let trials = Line::dotted([
        reliability(summary.pass_rate, &summary.pass_k) + Tone::Muted.say(scope),
        Tone::Warn.say(some(summary.flaky, "flaky")),
        Tone::Warn.say(some(summary.incomplete_trials, "cut short by an error")),
        Tone::Muted.say(format!("{} in all", summary.trials)),
    ]);
    let replay = Line::dotted([
        some(summary.replayed, "replayed from recordings").into(),
        Tone::Warn.say(some(summary.stale, "stale, and left out of rates and scores")),
    ]);
    let part = Line::dotted([
        run.shard.as_ref().map(|shard| format!("shard {}/{}", shard.index, shard.count)).unwrap_or_default().into(),
        if run.filtered { "chosen by --filter" } else { "" }.into(),
    ]);
    let extra =
        format!("{} to confirm or clear a fall; in the cost, not in the rates", count(summary.extra_trials, "trial"));
    let context = format!("about {} tokens for the tool list", grouped(context_tokens(run)));
    let only = |shown: bool, line: Line| if shown { line } else { Line::default() };
    let uses_models = run.evals.iter().any(|eval| eval.kind != EvalKind::Call);
    let [tokens, cost] = spending(summary.usage, summary.judge_usage, summary.cost).map(|line| only(uses_models, line));
    Block::facts([
        ("Trials", only(summary.trials > summary.total, trials)),
        ("Extra", only(summary.extra_trials > 0, extra.into())),
        (SCORES, summary.scores.map(score_line).unwrap_or_default()),
        ("Replay", replay),
        ("Part", part),
        ("Server", servers(run)),
        ("Context", only(!run.context.is_empty(), context.into())),
        ("Model", models(run)),
        ("Tokens", tokens),
        ("Cost", cost),
        ("Time", units::duration(run.duration_ms).into()),
    ])
}

pub fn interval(rate: Rate) -> String {
    format!("{}–{}", percent(rate.low).trim_end_matches('%'), percent(rate.high))
}

/// A pass rate with its interval, and pass^k for the greatest k.
pub fn reliability(rate: Option<Rate>, pass_k: &[f64]) -> Line {
    let Some(rate) = rate else { return Line::default() };
    let share = Line::from(format!("{} pass", percent(rate.value)))
        + Tone::Muted.say(format!(" (95% interval {})", interval(rate)));
    let all = pass_k.last().filter(|_| pass_k.len() > 1).map(|all| format!("pass^{} {}", pass_k.len(), percent(*all)));
    Line::dotted([share, all.unwrap_or_default().into()])
}

pub fn price(cost: Option<f64>) -> Line {
    cost.map_or("unknown".into(), units::dollars).into()
}

/// Tokens and cost.
pub fn spending(agent: Usage, judge: Usage, cost: Option<f64>) -> [Line; 2] {
    let all = agent + judge;
    let some = |tokens: u64, what: &str| if tokens > 0 { format!("; {} {what}", grouped(tokens)) } else { "".into() };
    let shares = some(all.cache_read, "were cached") + &some(judge.total(), "were the judge's");
    let parts = format!(" ({} in, {} out{shares})", grouped(all.input), grouped(all.output));
    [if all.total() > 0 { Line::from(grouped(all.total())) + Tone::Muted.say(parts) } else { "0".into() }, price(cost)]
}

fn few(names: IndexSet<String>) -> String {
    let mut shown: Vec<_> = names.iter().take(MAX_NAMED).map(|name| brief(name)).collect();
    shown.extend((names.len() > MAX_NAMED).then(|| format!("and {} more", names.len() - MAX_NAMED)));
    shown.join(", ")
}

fn servers(run: &Run) -> Line {
    let described = run.servers.iter().map(|server| {
        format!("{} {} ({})", brief(&server.name), brief(&server.version), count(server.tools.len(), "tool"))
    });
    few(described.collect()).into()
}

fn models(run: &Run) -> Line {
    let named = |label: fn(&EvalOutcome) -> Option<String>| few(run.evals.iter().filter_map(label).collect());
    let (agents, judges) = (named(|eval| eval.model.clone()), named(|eval| eval.judge.clone()));
    let judged = if judges.is_empty() || judges == agents { String::new() } else { format!("judged by {judges}") };
    Line::dotted([agents.into(), Tone::Muted.say(judged)])
}
