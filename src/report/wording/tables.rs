//! Evals and models in rows: scores, trials and comparisons.

use indexmap::IndexMap;

use super::eval::{brief, comments, mean_duration, remarks, score, short_label, tone};
use super::totals::{interval, price};
use crate::compare::{Analysis, ModelRow, PairedDelta, PairedDeltas, p_value};
use crate::record::{EvalKind, EvalOutcome, Run, SCORE_NAMES, Scores, Status};
use crate::report::document::{Block, Line, Section, SectionKind, Tone, Weight, figures, words};
use crate::report::units::{self, percent};
use crate::stats::math::EPSILON;
use crate::stats::{EvalStats, Rate};

/// A list of scores up to this long is the report's main content, and so is not folded away.
const SHORT_LIST: usize = 20;
/// One-sided, and either model could have led.
const CLEAR_LEAD_ALPHA: f64 = 0.025;

fn marked_name(run: &Run, eval: &EvalOutcome) -> Line {
    tone(eval).mark() + " " + short_label(eval, run.compares_models())
}

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> Line {
    value.map(show).unwrap_or_default().into()
}

fn score_cells(scores: Option<Scores>) -> [Line; 5] {
    scores.map(|scores| scores.values().map(score)).unwrap_or_default()
}

/// The five scores of each of `evals`.
pub fn score_rows<'a>(run: &Run, evals: impl Iterator<Item = &'a EvalOutcome>) -> Block {
    let row = |eval| [marked_name(run, eval)].into_iter().chain(score_cells(eval.scores())).collect();
    Block::table([words("eval")].into_iter().chain(SCORE_NAMES.map(figures)), evals.map(row))
}

/// Every eval, for a format that has no other list of them.
pub fn eval_list(run: &Run) -> Option<Section> {
    let columns = [words("eval"), words("result")].into_iter().chain(SCORE_NAMES.map(figures));
    let row = |eval: &EvalOutcome| {
        let result = Line::dotted([eval.status.as_str().into(), remarks(eval)]);
        let verdict = eval.telling_trial().and_then(|trial| trial.verdict.as_ref());
        let ending = [mean_duration(eval).into(), cell(verdict, comments)];
        [marked_name(run, eval), result].into_iter().chain(score_cells(eval.scores())).chain(ending).collect()
    };
    let table = Block::table(columns.chain([figures("time"), words("judge")]), run.evals.iter().map(row));
    let is_main = run.evals.len() <= SHORT_LIST && run.evals.iter().any(|eval| eval.status == Status::Scored);
    Section::new("All evals", if is_main { Weight::Notable } else { Weight::Background }, vec![table])
}

/// A row for each suite of a run that has several.
pub fn files(run: &Run) -> Option<Section> {
    let mut by_file = IndexMap::<&str, Vec<Status>>::new();
    for eval in &run.evals {
        by_file.entry(eval.file.as_deref()?).or_default().push(eval.status);
    }
    let worst_first = [Status::Failed, Status::Errored, Status::Skipped, Status::Passed, Status::Scored];
    let rows = by_file.iter().map(|(file, statuses)| {
        let worst = worst_first.into_iter().find(|status| statuses.contains(status)).unwrap_or_default();
        let counts = worst_first.map(|status| statuses.iter().filter(|each| **each == status).count());
        let cells = counts.map(|evals| Tone::Plain.say_if(evals > 0, evals.to_string()));
        [Tone::of(worst).mark() + " " + brief(file)].into_iter().chain(cells).collect()
    });
    let columns = [words("suite")].into_iter().chain(worst_first.map(|status| figures(status.as_str())));
    Section::new("Files", Weight::Notable, vec![Block::table(columns, rows)])
}

/// The evals that were repeated, the flaky ones first.
pub fn trials(run: &Run, analysis: &Analysis) -> Option<Section> {
    let all = run.evals.iter().zip(&analysis.evals);
    let mut repeated: Vec<_> = all.filter(|(eval, stats)| eval.trials.len() > 1 && stats.pass_rate.is_some()).collect();
    repeated.sort_by_key(|(_, stats)| (!stats.flaky, stats.failed + stats.errored == 0));
    let weight = if analysis.summary.flaky > 0 { Weight::Notable } else { Weight::Background };
    let row = |(eval, stats): (&EvalOutcome, &EvalStats)| {
        // pass^k for all of an eval's trials is only ever 0 or 1, so a smaller k says more.
        let chance = |k: usize| cell(stats.pass_k.get(k - 1).copied(), percent);
        vec![
            marked_name(run, eval),
            format!("{}/{}", stats.passed, eval.rated_trials()).into(),
            Tone::Warn.say_if(stats.errored > 0, stats.errored.to_string()),
            cell(stats.pass_share(), percent),
            cell(stats.pass_rate, interval),
            chance(2),
            chance(3),
            Tone::Plain.say_if(eval.pass_rate < 1.0, percent(eval.pass_rate)),
            Tone::Warn.say_if(stats.flaky, "flaky"),
        ]
    };
    let numbers = ["passed", "errored", "rate", "95% interval", "pass^2", "pass^3", "needs"].map(figures);
    let columns = [words("eval")].into_iter().chain(numbers).chain([words("")]);
    Section::new("Trials", weight, vec![Block::table(columns, repeated.into_iter().map(row))])
}

/// A column for each model.
pub fn models(analysis: &Analysis) -> Option<Section> {
    let mut rows: Vec<Vec<Line>> = Vec::new();
    let mut add = |name: &str, value: &dyn Fn(&ModelRow) -> Line| {
        let cells: Vec<_> = analysis.models.iter().map(value).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            rows.push([name.into()].into_iter().chain(cells).collect());
        }
    };
    for (at, (status, evals)) in analysis.summary.counts.by_status().into_iter().enumerate() {
        if evals > 0 {
            add(status.as_str(), &|row| row.summary.counts.by_status()[at].1.to_string().into());
        }
    }
    add("pass rate", &|row| cell(row.summary.pass_rate, |rate: Rate| percent(rate.value)));
    add("95% interval", &|row| cell(row.summary.pass_rate, interval));
    let depth = analysis.models.iter().map(|row| row.summary.pass_k.len()).min().unwrap_or(0).max(2);
    add(&format!("pass^{depth}"), &|row| cell(row.summary.pass_k.get(depth - 1).copied(), percent));
    for (at, name) in SCORE_NAMES.into_iter().enumerate() {
        add(name, &|row| row.summary.scores.map(|scores| score(scores.values()[at])).unwrap_or_default());
    }
    add("right first picks", &|row| cell(row.summary.first_picks, percent));
    add("calls a trial", &|row| cell(row.summary.mean_calls, units::hundredths));
    add("tokens a trial", &|row| cell(row.summary.mean_tokens, units::whole));
    add("time a trial", &|row| cell(row.summary.mean_duration_ms, units::duration));
    add("cost", &|row| price(row.summary.cost));
    add("passes against the first", &|row| cell(row.against_first.as_ref().and_then(|all| all.passes), against));
    add("scores against the first", &|row| cell(row.against_first.as_ref().and_then(|all| all.scores), against));
    if analysis.models.windows(2).any(|pair| pair[0].judges != pair[1].judges) {
        add("judge", &|row| Tone::Warn.say(brief(&row.judges.join(", "))));
    }
    let columns = [words("")].into_iter().chain(analysis.models.iter().map(|row| figures(brief(&row.model))));
    let lead = Block::Text(who_did_better(&analysis.models).unwrap_or_default());
    Section::of_kind(SectionKind::Models, "Models", Weight::Vital, vec![lead, Block::table(columns, rows)])
}

/// By passes or, where those are level, by scores. Each model is paired with the first.
fn who_did_better(models: &[ModelRow]) -> Option<Line> {
    let (first, others) = models.split_first()?;
    let gain = |delta: &PairedDelta| delta.after - delta.before;
    let best = |measure: fn(&PairedDeltas) -> Option<PairedDelta>| {
        let all = others.iter().filter_map(|row| Some((row, measure(row.against_first.as_ref()?)?)));
        all.max_by(|(_, a), (_, b)| gain(a).total_cmp(&gain(b))).filter(|(_, delta)| gain(delta).abs() > EPSILON)
    };
    let in_passes = best(|all| all.passes).map(|found| (found, "pass rate", percent as fn(f64) -> String));
    let in_scores = best(|all| all.scores).map(|found| (found, "lowest score", units::hundredths as fn(f64) -> String));
    let Some(((other, delta), measure, show)) = in_passes.or(in_scores) else {
        return Some(format!("No model did better than {} on passes or scores.", brief(&first.model)).into());
    };
    let (winner, loser, p) =
        if gain(&delta) > 0.0 { (other, first, delta.p_better) } else { (first, other, delta.p_worse) };
    let (high, low) = (show(delta.after.max(delta.before)), show(delta.after.min(delta.before)));
    let weight = if p <= CLEAR_LEAD_ALPHA { "which is more than chance explains" } else { "which may be chance" };
    let rest = format!(" did better than {}: a {measure} of {high} against {low}, {weight}.", brief(&loser.model));
    Some(Tone::Strong.say(brief(&winner.model)) + rest)
}

fn against(delta: PairedDelta) -> String {
    match delta.after - delta.before {
        ..-1e-9 => format!("lower, {}", p_value(delta.p_worse)),
        1e-9.. => format!("higher, {}", p_value(delta.p_better)),
        _ => "level".to_owned(),
    }
}

/// Each eval under each model, those on which the models differ first.
pub fn side_by_side(run: &Run, analysis: &Analysis) -> Option<Section> {
    if !run.compares_models() {
        return None;
    }
    let mut by_name = IndexMap::<&str, Vec<&EvalOutcome>>::new();
    for eval in run.evals.iter().filter(|eval| eval.kind != EvalKind::Call) {
        by_name.entry(&eval.name).or_default().push(eval);
    }
    by_name.sort_by_cached_key(|_, outcomes| outcomes.iter().all(|eval| eval.status == outcomes[0].status));
    let mut rows = Vec::new();
    for (name, outcomes) in by_name {
        let mut cells = vec![brief(name).into()];
        for row in &analysis.models {
            let outcome = outcomes.iter().find(|eval| eval.model.as_ref() == Some(&row.model));
            cells.push(outcome.map(|eval| standing(eval)).unwrap_or_default());
        }
        rows.push(cells);
    }
    let columns = [words("eval")].into_iter().chain(analysis.models.iter().map(|row| words(brief(&row.model))));
    Section::new("Evals by model", Weight::Background, vec![Block::table(columns, rows)])
}

fn standing(eval: &EvalOutcome) -> Line {
    let stats = EvalStats::of(eval);
    let result = match stats.passed + stats.failed {
        ..=1 => eval.status.as_str().to_owned(),
        trials => format!("{}/{trials}", stats.passed),
    };
    let lowest = stats.lowest_score.map(|lowest| Tone::Muted.say("lowest score ") + score(lowest));
    Tone::of(eval.status).mark() + " " + Line::dotted([result.into(), lowest.unwrap_or_default()])
}
