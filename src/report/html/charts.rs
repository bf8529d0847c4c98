//! Charts as inline SVG, since the page's security policy allows no style attribute to size a bar.

use super::blocks::{class, each};
use crate::compare::Analysis;
use crate::record::{SCORE_NAMES, Scores};
use crate::report::document::Tone;
use crate::report::units::decimal;
use crate::stats::Summary;
use crate::support::text::count;

const BAR_HEIGHT: f64 = 44.0;

/// One bar, split by status. The headline beside it says the same in words.
pub fn statuses(summary: &Summary) -> String {
    if summary.total == 0 {
        return String::new();
    }
    let mut start = 0.0;
    let parts = each(summary.counts.by_status().into_iter().filter(|(_, evals)| *evals > 0), |(status, evals)| {
        let (left, width) = (start, 100.0 * evals as f64 / summary.total as f64);
        start += width;
        let (class, status) = (class(Tone::of(status)), status.as_str());
        format!(
            r#"<rect class="{class}" x="{left:.2}%" width="{width:.2}%" height="100%"><title>{evals} {status}</title></rect>"#
        )
    });
    format!(r#"<svg class="statuses" aria-hidden="true">{parts}</svg>"#)
}

/// For each score, its mean and how many evals are nearest to each of 1 to 5.
pub fn scores(analysis: &Analysis) -> String {
    let Some(means) = analysis.summary.scores else { return String::new() };
    let judged: Vec<_> =
        analysis.evals.iter().filter(|stats| !stats.is_stale()).filter_map(|stats| stats.scores).collect();
    let charts = each(SCORE_NAMES.into_iter().zip(means.values()).enumerate(), |(at, (name, mean))| {
        let bins =
            [1, 2, 3, 4, 5].map(|step| judged.iter().filter(|scores| level(scores.values()[at]) == step).count());
        format!("<figure><figcaption>{name}<b>{}</b></figcaption>{}</figure>", decimal(mean), histogram(bins))
    });
    format!(r#"<div class="charts">{charts}</div>"#)
}

fn level(score: f64) -> usize {
    (score.round() as usize).clamp(1, 5)
}

fn histogram(bins: [usize; 5]) -> String {
    let tallest = bins.into_iter().max().unwrap_or(0).max(1) as f64;
    let bars = each(bins.into_iter().zip(1..), |(evals, step)| {
        let height = (BAR_HEIGHT * evals as f64 / tallest).max(if evals > 0 { 3.0 } else { 1.0 });
        let class = if evals > 0 { format!("level{step}") } else { "none".into() };
        let (middle, top) = (step * 32 - 16, 58.0 - height);
        let tally =
            if evals > 0 { format!(r#"<text x="{middle}" y="{:.1}">×{evals}</text>"#, top - 4.0) } else { "".into() };
        format!(
            r#"<rect class="{class}" x="{}" y="{top:.1}" width="26" height="{height:.1}" rx="2"/>{tally}<text class="axis" x="{middle}" y="72">{step}</text>"#,
            middle - 13
        )
    });
    let spoken: Vec<_> =
        bins.into_iter().zip(1..).map(|(evals, step)| format!("{} at {step}", count(evals, "eval"))).collect();
    format!(r#"<svg viewBox="0 0 160 75" role="img" aria-label="{}">{bars}</svg>"#, spoken.join(", "))
}

/// Five small tiles, for an eval's row.
pub fn tiles(scores: Scores) -> String {
    each(SCORE_NAMES.into_iter().zip(scores.values()), |(name, value)| {
        format!(r#"<i class="level{}" title="{name}">{}</i>"#, level(value), decimal(value))
    })
}

/// Five named bars, for a verdict.
pub fn bars(scores: Scores) -> String {
    let bars = each(SCORE_NAMES.into_iter().zip(scores.values()), |(name, value)| {
        format!(r#"<dt>{name}</dt><dd class="level{}">{}</dd>"#, level(value), decimal(value))
    });
    format!(r#"<dl class="bars">{bars}</dl>"#)
}
