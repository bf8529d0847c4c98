//! The list of evals, with its filters.

use std::io::{self, Write};

use super::blocks::{blocks, class, each, line};
use super::{charts, timeline};
use crate::compare::Analysis;
use crate::record::{EvalOutcome, Noticed, Run, Status, Trial};
use crate::report::document::{Block, Line, Tone};
use crate::report::safe::markup;
use crate::report::wording;
use crate::stats::EvalStats;

/// The rest start hidden, so that a browser need not lay them out. The script shows this many more at a time.
const PAGE: usize = 100;
const OPENED_FAILURES: usize = 3;

pub fn write(out: &mut dyn Write, run: &Run, analysis: &Analysis) -> io::Result<()> {
    let mut all: Vec<_> = run.evals.iter().zip(&analysis.evals).collect();
    all.sort_by_key(|(eval, stats)| match eval.status {
        Status::Failed => 0,
        _ if eval.is_hollow() => 1,
        Status::Errored => 2,
        _ => 3 + u8::from(!stats.flaky),
    });
    write!(out, r#"{}<div id="list" data-page="{PAGE}">"#, filters(analysis))?;
    for (at, (eval, stats)) in all.into_iter().enumerate() {
        let state = match at {
            PAGE.. => " hidden",
            ..OPENED_FAILURES if eval.status == Status::Failed || run.evals.len() == 1 => " open",
            _ => "",
        };
        let tags = format!("{}{}", eval.status.as_str(), if stats.flaky { " flaky" } else { "" });
        let model = analysis.models.iter().position(|row| eval.model.as_ref() == Some(&row.model));
        let model = model.map(|at| format!(" model{at}")).unwrap_or_default();
        write!(out, r#"<details class="eval" data-tags="{tags}{model}"{state}>{}"#, row(run, eval))?;
        // A browser that runs scripts skips over <noscript> without building it; the script builds it once it is shown.
        let (start, end) = if at < PAGE { ("", "") } else { ("<noscript>", "</noscript>") };
        writeln!(out, r#"<div class="body">{start}{}{end}</div></details>"#, body(eval, stats))?;
    }
    write!(
        out,
        r#"</div><p class="paging"><span id="count" role="status"></span> <button id="more" hidden>Show more</button></p>"#
    )
}

fn filters(analysis: &Analysis) -> String {
    let summary = &analysis.summary;
    let statuses = summary.counts.by_status().map(|(status, evals)| (status.as_str(), evals));
    let choices = [("all", summary.total)].into_iter().chain(statuses).chain([("flaky", summary.flaky)]);
    let choices = each(choices.filter(|(_, evals)| *evals > 0), |(name, evals)| {
        let (value, checked) = if name == "all" { ("", " checked") } else { (name, "") };
        format!(
            r#"<label><input type="radio" name="status" value="{value}"{checked}>{name} <span class="muted">{evals}</span></label>"#
        )
    });
    let models = each(analysis.models.iter().enumerate(), |(at, row)| {
        format!(r#"<option value="model{at}">{}</option>"#, markup(&row.model))
    });
    let models = match models.as_str() {
        "" => models,
        _ => {
            format!(r#"<select name="model" aria-label="Model"><option value="">all models</option>{models}</select>"#)
        }
    };
    let search = r#"<input type="search" name="search" aria-label="Search" placeholder="Search names, calls and results  ( / )">"#;
    format!(
        r#"<form id="filters" role="search" autocomplete="off"><div role="radiogroup" aria-label="Status">{choices}</div>{models}{search}</form>"#
    )
}

fn mark(status: Status, tone: Tone) -> String {
    format!(
        r#"<span class="mark {}" role="img" aria-label="{}">{}</span>"#,
        class(tone),
        status.as_str(),
        tone.mark().text()
    )
}

fn row(run: &Run, eval: &EvalOutcome) -> String {
    format!(
        r#"<summary>{}<span class="name"><b>{}</b> <span class="remarks">{}</span></span><span class="tiles">{}</span><span class="time">{}</span></summary>"#,
        mark(eval.status, wording::tone(eval)),
        markup(&wording::short_label(eval, run.compares_models())),
        line(&wording::remarks(eval)),
        eval.scores().map(charts::tiles).unwrap_or_default(),
        wording::mean_duration(eval),
    )
}

fn body(eval: &EvalOutcome, stats: &EvalStats) -> String {
    let repeated = eval.trials.len() > 1;
    let reliability = if repeated { wording::reliability(stats.pass_rate, &stats.pass_k) } else { Line::default() };
    let opening = blocks(&[Block::Text(Tone::Muted.say(&eval.description)), Block::Text(reliability)]);
    let part = |title: String, is_open: bool, trial: &Trial| {
        let open = if is_open { " open" } else { "" };
        format!(r#"<details class="part"{open}><summary>{title}</summary>{}</details>"#, timeline::trial(trial))
    };
    let trials = each(eval.trials.iter().zip(1..), |(trial, number)| {
        if !repeated {
            return timeline::trial(trial);
        }
        let title = Line::dotted([format!(" Trial {number}").into(), Tone::Muted.say(wording::reason(trial))]);
        part(
            mark(trial.status, Tone::of(trial.status)) + &line(&title),
            eval.telling_trial().is_some_and(|one| std::ptr::eq(one, trial)),
            trial,
        )
    });
    let extra = each(eval.extra_trials.iter().zip(1..), |(trial, number)| {
        let title = Line::dotted([format!(" Extra trial {number}").into(), Tone::Muted.say(wording::reason(trial))]);
        part(mark(trial.status, Tone::of(trial.status)) + &line(&title), false, trial)
    });
    let planted = each(eval.mutants.iter().filter(|mutant| mutant.noticed != Noticed::NotApplicable), |mutant| {
        let title = Line::dotted([
            format!("Planted fault: {}", mutant.mutation.label()).into(),
            wording::noticed(mutant.noticed),
        ]);
        part(line(&title), false, &mutant.trial)
    });
    opening + &trials + &extra + &planted
}
