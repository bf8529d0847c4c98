//! `suite_pass_rate`: each rate that was reached, beside the one that was asked for.

use super::eval::{brief, short_label};
use crate::compare::{Analysis, RateResult, ReachedRate, ReasonKind};
use crate::record::Run;
use crate::report::document::{Block, Item, Section, Tone, Weight};
use crate::support::text::count;

const MAX_IN_HEADLINE: usize = 3;
const NEVER_ALLOWED: &str = "A rate allows no hard failure, such as a crash or a forbidden call, no regression, and no \
                             failure of an eval that it does not cover.";
const IN_A_SHARD: &str = "These are the rates of one shard. `mcp-eval report` on all shards decides for the suite.";

/// Such as `suite_pass_rate (orders.yaml, hard)`.
pub fn rate_name(rate: &ReachedRate) -> String {
    let parts: Vec<_> =
        [&rate.asked.file, &rate.asked.tag, &rate.model].into_iter().flatten().map(|part| brief(part)).collect();
    if parts.is_empty() { "suite_pass_rate".to_owned() } else { format!("suite_pass_rate ({})", parts.join(", ")) }
}

/// Such as `suite_pass_rate missed: 80% (8 of 10), needs 90%`.
pub fn rate_line(rate: &ReachedRate) -> String {
    let ReachedRate { passed, evals, .. } = rate;
    let result = match rate.result {
        RateResult::Missed => "missed",
        RateResult::Undecided => "undecided",
        RateResult::Met => "met",
    };
    // Rounded down, so that a rate which was missed never reads as the one that was asked for.
    let reached = (passed * 1000 / evals) as f64 / 10.0;
    let asked = (rate.asked.rate * 1e8).round() / 1e6;
    format!("{} {result}: {reached}% ({passed} of {evals}), needs {asked}%", rate_name(rate))
}

fn worst_first(analysis: &Analysis) -> Vec<&ReachedRate> {
    let mut rates = Vec::from_iter(&analysis.suite_rates.rates);
    rates.sort_by_key(|rate| rate.result);
    rates
}

/// How many evals fail the run although every rate is met.
fn failures_despite_rates(analysis: &Analysis) -> Option<usize> {
    let worst = analysis.suite_rates.rates.iter().map(|rate| rate.result).min()?;
    let failed = analysis.reasons.iter().find(|reason| reason.kind == ReasonKind::FailedEvals)?;
    (worst == RateResult::Met).then_some(failed.count)
}

pub fn in_headline(analysis: &Analysis) -> Vec<String> {
    let rates = worst_first(analysis);
    let mut parts: Vec<_> = rates.iter().take(MAX_IN_HEADLINE).map(|rate| rate_line(rate)).collect();
    if rates.len() > MAX_IN_HEADLINE {
        parts.push(count(rates.len() - MAX_IN_HEADLINE, "more rate"));
    }
    parts.extend(
        failures_despite_rates(analysis).map(|evals| format!("{} that no rate allows", count(evals, "failure"))),
    );
    parts
}

pub fn section(run: &Run, analysis: &Analysis) -> Option<Section> {
    let item = |rate: &ReachedRate| {
        let tone = match rate.result {
            RateResult::Missed => Tone::Bad,
            RateResult::Met if rate.passed == rate.evals => Tone::Good,
            RateResult::Met | RateResult::Undecided => Tone::Warn,
        };
        Item { title: tone.mark() + " " + rate_line(rate), body: Vec::new() }
    };
    let allowed =
        analysis.suite_rates.allowed.iter().map(|&index| short_label(&run.evals[index], run.compares_models()));
    let is_shard = run.shard.as_ref().is_some_and(|shard| shard.count > 1);
    let blocks = vec![
        Block::Items(worst_first(analysis).into_iter().map(item).collect()),
        Block::Names("failed within the rate, so the exit code ignores them".into(), allowed.collect()),
        Block::Text(Tone::Plain.say_if(failures_despite_rates(analysis).is_some(), NEVER_ALLOWED)),
        Block::Text(Tone::Plain.say_if(is_shard && !analysis.suite_rates.is_empty(), IN_A_SHARD)),
    ];
    Section::new("Suite pass rate", Weight::Vital, blocks)
}
