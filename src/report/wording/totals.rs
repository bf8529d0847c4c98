//! The result of a run in a few words, and its totals.

use indexmap::{IndexMap, IndexSet};

use super::changes;
use super::eval::{brief, score_line};
use super::findings::context_tokens;
use super::{improve, suite_rates};
use crate::compare::{Analysis, Conclusion, Effect, Excuse, Reason, ReasonKind};
use crate::record::{Command, EvalKind, Run, Severity, Status, Usage, with_host_models};
use crate::report::document::{Block, Line, Tone};
use crate::report::units::{self, grouped, percent};
use crate::stats::{AuditTotals, Rate};
use crate::support::text::count;

pub const SCORES: &str = "Scores";
const MAX_NAMED: usize = 4;

pub fn headline(run: &Run, analysis: &Analysis) -> (Tone, String) {
    let reasons = &analysis.reasons;
    let (tone, lead) = match reasons.effect() {
        None => (Tone::Good, None),
        Some(Effect::Unproven) => (Tone::Info, None),
        Some(Effect::Warning) => (Tone::Warn, None),
        Some(Effect::Failed) => (Tone::Bad, None),
        Some(Effect::Incomplete) if reasons.has(ReasonKind::Stopped) => (Tone::Warn, Some("stopped")),
        Some(Effect::Incomplete) => (Tone::Warn, Some("incomplete")),
        Some(Effect::Interrupted) => (Tone::Warn, Some("interrupted")),
    };
    let mut parts = Vec::from_iter(lead.map(str::to_owned));
    if run.command == Command::Check {
        let errors = run.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        if errors > 0 || parts.is_empty() {
            let advice = run.findings.len() - errors;
            parts.push(format!("{}, {} of advice", count(errors, "error"), count(advice, "piece")));
        }
        parts.extend(analysis.tool_changes.as_ref().map(changes::tally));
    } else if let Some(improvement) = &run.improvement {
        parts.push(improve::verdict(improvement).to_owned());
        if analysis.summary.counts.failed > 0 {
            parts.push(format!("{} still failing", analysis.summary.counts.failed));
        }
    } else {
        parts.extend(results(run, analysis));
    }
    parts.extend(reasons.iter().filter_map(remark));
    if run.overlay.is_some() && run.improvement.is_none() {
        parts.push("with an overlay, not the server's own wording".to_owned());
    }
    (tone, parts.join(" · "))
}

fn results(run: &Run, analysis: &Analysis) -> Vec<String> {
    let mut parts = Vec::from_iter(analysis.audit.as_ref().filter(|_| !run.evals.is_empty()).map(audit_result));
    let tally = tally(analysis);
    parts.push(if tally.is_empty() { "no eval ran".to_owned() } else { tally.join(", ") });
    if !run.set_aside.is_empty() {
        parts.push(format!("{} skipped on purpose", run.set_aside.len()));
    }
    let held_back: usize = analysis.scorecard.tools.iter().map(|tool| tool.held_back).sum();
    if held_back > 0 {
        parts.push(format!("{} not run", count(held_back, "call")));
    }
    parts.extend(suite_rates::in_headline(analysis));
    if let Some(comparison) = &analysis.comparison {
        match comparison.verdict {
            Conclusion::TooLittleData => parts.push("too little data to compare".to_owned()),
            // A remark gives their number.
            Conclusion::ResultsChanged => {}
            verdict => parts.push(verdict.label().to_owned()),
        }
        let (compared, all) = (comparison.results.compared_calls, comparison.results.baseline_calls);
        if compared < all && analysis.reasons.effect().is_none() {
            parts.push(format!("{compared} of {} compared", count(all, "call")));
        }
    }
    parts
}

/// None for a reason that the rest of the headline shows.
fn remark(Reason { kind, count: number, effect }: Reason) -> Option<String> {
    Some(match kind {
        ReasonKind::StaleReplays | ReasonKind::AllowedStaleReplays => format!("{number} stale"),
        ReasonKind::UnwrittenReports => format!("{} not written as asked", count(number, "report")),
        ReasonKind::LowScores => format!("{number} with low scores"),
        ReasonKind::DisputedEvals => format!("{number} not done, says the judge"),
        ReasonKind::FalseClaims => format!("{number} with a false claim"),
        ReasonKind::OnlyToleratedErrors => format!("{number} with no call that worked"),
        ReasonKind::EvalsBlindToResults => format!("{number} blind to results"),
        ReasonKind::FlawsThatClientsRefuse => format!("{} that clients refuse", count(number, "flaw")),
        ReasonKind::VaryingResults => format!("results of {} not compared", count(number, "tool")),
        ReasonKind::UncomparedTools => format!("some calls of {} not compared", count(number, "tool")),
        ReasonKind::ToolsWithOnlyErrors => format!("{} now gave only errors", count(number, "tool")),
        ReasonKind::ToolsWithNewErrors => format!("{} gave a new error", count(number, "tool")),
        ReasonKind::BreakingChanges if effect == Effect::Warning => count(number, "breaking change"),
        ReasonKind::NewSnapshots => format!("{} to review", count(number, "new snapshot")),
        ReasonKind::UncleanExit => "the server exited with an error".to_owned(),
        ReasonKind::UnseenExit => "the server's exit was not seen".to_owned(),
        ReasonKind::ChangedResults => format!("{} changed", count(number, "result")),
        ReasonKind::ResultsAfterOtherWrites => format!("{} changed after other writes", count(number, "result")),
        _ => return None,
    })
}

fn audit_result(audit: &AuditTotals) -> String {
    if audit.audited == 0 {
        "no eval could be audited".to_owned()
    } else if audit.hollow.is_empty() {
        format!("{} of {} noticed", audit.noticed, count(audit.planted, "planted fault"))
    } else {
        format!("{} of {} noticed no planted fault", audit.hollow.len(), count(audit.audited, "eval"))
    }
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

pub fn totals(run: &Run, analysis: &Analysis) -> Block {
    let summary = &analysis.summary;
    let extra =
        format!("{} to confirm or clear a fall; in the cost, not in the rates", count(summary.extra_trials, "trial"));
    let repeats = format!("the calls of {}, with no model, to compare results", count(summary.repeats, "trial"));
    let replay = Line::dotted([
        if_any(Tone::Plain, summary.replayed, "replayed from recordings"),
        if_any(Tone::Warn, summary.stale, "stale, and left out of rates and scores"),
    ]);
    let shard = run.shard.as_ref().map(|shard| format!("shard {}/{}", shard.index, shard.count));
    let part =
        Line::dotted([shard.unwrap_or_default().into(), Tone::Plain.say_if(run.filtered, "only the selected evals")]);
    let context = format!("about {} tokens for the tool list", grouped(context_tokens(run)));
    let uses_models = run.evals.iter().any(|eval| eval.kind != EvalKind::Call);
    let [tokens, cost] = match &run.improvement {
        Some(improvement) => spending(improvement.usage, Usage::default(), improvement.cost),
        None if uses_models => spending(summary.usage, summary.judge_usage, summary.cost),
        None => Default::default(),
    };
    Block::facts([
        ("Trials", trials(analysis)),
        ("Extra", Tone::Plain.say_if(summary.extra_trials > 0, extra)),
        ("Repeated", Tone::Plain.say_if(summary.repeats > 0, repeats)),
        (SCORES, summary.scores.map(score_line).unwrap_or_default()),
        ("Replay", replay),
        ("Part", part),
        ("Server", servers(run)),
        ("Context", Tone::Plain.say_if(!run.context.is_empty(), context)),
        ("Model", models(run)),
        ("Tokens", tokens),
        ("Cost", cost),
        ("Time", units::duration(run.duration_ms).into()),
    ])
}

/// Empty where no eval was repeated.
fn trials(analysis: &Analysis) -> Line {
    let summary = &analysis.summary;
    if summary.trials <= summary.total {
        return Line::default();
    }
    // pass^k covers only evals with k trials, so it can be higher than the pass rate of all.
    let with_trials =
        |least: usize| analysis.evals.iter().filter(|one| !one.is_stale() && one.pass_k.len() >= least).count();
    let repeated = with_trials(summary.pass_k.len().max(1));
    let scope = Tone::Muted.say_if(repeated < with_trials(1), format!(" (in {})", count(repeated, "repeated eval")));
    Line::dotted([
        reliability(summary.pass_rate, &summary.pass_k) + scope,
        if_any(Tone::Warn, summary.flaky, "flaky"),
        if_any(Tone::Warn, summary.incomplete_trials, "cut short by an error"),
        Tone::Muted.say(format!("{} in all", summary.trials)),
    ])
}

fn if_any(tone: Tone, number: usize, what: &str) -> Line {
    tone.say_if(number > 0, format!("{number} {what}"))
}

pub fn interval(rate: Rate) -> String {
    format!("{}–{}", percent(rate.low).trim_end_matches('%'), percent(rate.high))
}

/// A pass rate with its interval, and pass^k for the greatest k.
pub fn reliability(rate: Option<Rate>, pass_k: &[f64]) -> Line {
    let Some(rate) = rate else { return Line::default() };
    let share = Line::from(format!("{} pass", percent(rate.value)))
        + Tone::Muted.say(format!(" (95% interval {})", interval(rate)));
    match pass_k {
        [_, .., all] => Line::dotted([share, format!("pass^{} {}", pass_k.len(), percent(*all)).into()]),
        _ => share,
    }
}

pub fn price(cost: Option<f64>) -> Line {
    cost.map_or("unknown".into(), units::dollars).into()
}

/// Tokens and cost.
pub fn spending(agent: Usage, judge: Usage, cost: Option<f64>) -> [Line; 2] {
    let all = agent + judge;
    if all.total() == 0 {
        return ["0".into(), price(cost)];
    }
    let mut parts = vec![format!("{} in, {} out", grouped(all.input), grouped(all.output))];
    if all.cache_read > 0 {
        parts.push(format!("{} were cached", grouped(all.cache_read)));
    }
    if judge.total() > 0 {
        parts.push(format!("{} were the judge's", grouped(judge.total())));
    }
    let tokens = Line::from(grouped(all.total())) + Tone::Muted.say(format!(" ({})", parts.join("; ")));
    [tokens, price(cost)]
}

fn few(names: IndexSet<String>) -> String {
    let mut shown: Vec<_> = names.iter().take(MAX_NAMED).map(|name| brief(name)).collect();
    if names.len() > MAX_NAMED {
        shown.push(format!("and {} more", names.len() - MAX_NAMED));
    }
    shown.join(", ")
}

fn servers(run: &Run) -> Line {
    let described = run.servers.iter().map(|server| {
        format!("{} {} ({})", brief(&server.name), brief(&server.version), count(server.tools.len(), "tool"))
    });
    few(described.collect()).into()
}

/// Each label once, with every model that a host used under it.
fn as_used<'a>(uses: impl Iterator<Item = (&'a String, &'a Vec<String>)>) -> String {
    let mut by_label = IndexMap::<_, IndexSet<_>>::new();
    for (label, models) in uses {
        by_label.entry(label).or_default().extend(models.iter().cloned());
    }
    few(by_label.into_iter().map(|(label, models)| with_host_models(label, &Vec::from_iter(models))).collect())
}

fn models(run: &Run) -> Line {
    let none = Vec::new();
    let (mut agents, mut judges) = (Vec::new(), Vec::new());
    for eval in &run.evals {
        agents.extend(eval.model.iter().map(|label| (label, &none)));
        judges.extend(eval.judge.iter().map(|label| (label, &none)));
        for trial in eval.trials.iter().chain(&eval.extra_trials) {
            agents.extend(eval.model.iter().map(|label| (label, &trial.host_models)));
            judges.extend(eval.judge.iter().map(|label| (label, &trial.judge_host_models)));
            let by_hosts = trial.opinions.iter().filter(|opinion| !opinion.host_models.is_empty());
            judges.extend(by_hosts.map(|opinion| (&opinion.judge, &opinion.host_models)));
        }
    }
    let (agents, judges) = (as_used(agents.into_iter()), as_used(judges.into_iter()));
    let judged = Tone::Muted.say_if(!judges.is_empty() && judges != agents, format!("judged by {judges}"));
    Line::dotted([agents.into(), judged])
}
