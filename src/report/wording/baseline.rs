//! The comparison with a baseline: the verdict, what moved, and what may have caused it.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::changes::change_list;
use super::eval::brief;
use super::flips;
use crate::compare::{
    Analysis, Comparison, Conclusion, Direction, Excuse, Figures, PairedDelta, PairedDeltas, Suspect, Suspicion, Swap,
    p_value,
};
use crate::record::{EvalId, Exit};
use crate::report::document::{Block, Item, Line, Section, SectionKind, Tone, Weight, figures, words};
use crate::report::units;
use crate::support::text::count;

const MAX_REPEATED_SUSPECTS: usize = 5;

pub fn baseline(analysis: &Analysis) -> Option<Section> {
    let comparison = analysis.comparison.as_ref()?;
    let mut blocks = vec![Block::Items(vec![verdict(comparison, analysis.exit())])];
    blocks.push(change_list(&comparison.changes));
    let (worse, better): (Vec<_>, Vec<_>) =
        comparison.flips.iter().partition(|flip| flip.direction <= Direction::Worse);
    blocks.push(flips::by_cause(worse.into_iter()));
    let mut details = counted(comparison);
    details.push(flips::by_cause(better.into_iter()));
    details.push(suspects(comparison));
    details.push(measures(&comparison.deltas));
    details.push(Block::Text(left_out(analysis, comparison)));
    blocks.push(Block::Folded("The figures", details));
    blocks.extend(set_aside(comparison));
    Section::of_kind(SectionKind::Baseline, "Baseline", Weight::Vital, blocks)
}

fn verdict(comparison: &Comparison, exit: Exit) -> Item {
    let has_failures = exit != Exit::Success || !comparison.excused.is_empty();
    let tone = match comparison.verdict {
        Conclusion::Regressed => Tone::Bad,
        _ if !comparison.results.is_empty() || comparison.changes.iter().any(|change| change.is_breaking()) => {
            Tone::Warn
        }
        Conclusion::Improved | Conclusion::NoEvidenceOfChange if !has_failures => Tone::Good,
        _ => Tone::Info,
    };
    let then = brief(&units::moment(&comparison.baseline_started_at));
    let (compared, all) = (comparison.results.compared_calls, comparison.results.baseline_calls);
    let share = format!(" The results of {compared} of its {} were compared.", count(all, "call"));
    let basis = Tone::Muted.say(format!(" Against the run of {then}.")) + Tone::Muted.say_if(compared < all, share);
    let mut body = vec![Block::Text(Line::from(&comparison.reason) + basis)];
    body.extend(comparison.model_changes.iter().map(|change| swap("model", change)));
    body.extend(comparison.judge_changes.iter().map(|change| swap("judge", change)));
    body.extend(comparison.notes.iter().map(|note| Block::Text(note.into())));
    Item { title: tone.mark() + " " + Tone::Strong.say(comparison.verdict.label()), body }
}

fn swap(what: &str, Swap { before, after, evals }: &Swap) -> Block {
    let evals = count(*evals, "eval");
    Block::Text(Tone::Warn.say(format!("The {what} changed from {} to {} in {evals}.", brief(before), brief(after))))
}

/// The evals that count against the run.
fn counted(comparison: &Comparison) -> Vec<Block> {
    let mut blocks = Vec::new();
    for alike in comparison.counted.chunk_by(|one, next| one.why == next.why) {
        // The table of suspects names these.
        if !alike[0].why.is_fall() {
            let label = format!("{}, which no baseline excuses", alike[0].why.label());
            blocks.push(Block::Names(label, labels(alike.iter().map(|one| &one.eval))));
        }
    }
    blocks
}

/// The evals that were excused or not compared.
fn set_aside(comparison: &Comparison) -> Vec<Block> {
    let mut blocks = Vec::new();
    for excuse in [Excuse::KnownFlaky, Excuse::StillFailing] {
        let excused = comparison.excused.iter().filter(|one| one.why == excuse).map(|one| &one.eval);
        blocks.push(Block::Names(format!("{}, so the exit code ignores them", excuse.label()), labels(excused)));
    }
    blocks.push(Block::Names("added".into(), labels(&comparison.added)));
    blocks.push(Block::Names("removed".into(), labels(&comparison.removed)));
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for one in &comparison.uncompared {
        by_reason.entry(one.why.label()).or_default().push(&one.eval);
    }
    for (why, evals) in by_reason {
        blocks.push(Block::Names(format!("not compared ({why})"), labels(evals)));
    }
    blocks
}

pub fn labels<'a>(evals: impl IntoIterator<Item = &'a EvalId>) -> Vec<String> {
    evals.into_iter().map(|eval| brief(&eval.to_string())).collect()
}

/// Says which evals the table of measures is not about.
fn left_out(analysis: &Analysis, comparison: &Comparison) -> Line {
    let (added, uncompared) = (comparison.added.len(), comparison.uncompared.len());
    let calls = analysis.summary.total.saturating_sub(comparison.compared + added + uncompared);
    let groups = [
        (calls, format!("{} (no model, so no noise)", count(calls, "direct call"))),
        (added, count(added, "added eval")),
        (uncompared, format!("{uncompared} that could not be compared")),
    ];
    let named: Vec<_> = groups.into_iter().filter(|(evals, _)| *evals > 0).map(|(_, words)| words).collect();
    let has_table = comparison.deltas != PairedDeltas::default();
    Tone::Muted.say_if(has_table && !named.is_empty(), format!("These figures leave out {}.", named.join(", ")))
}

fn suspects(comparison: &Comparison) -> Block {
    // Where the whole suite fell, most were not run again, and the list of the evals that moved has all there is to say.
    let moved: HashSet<_> = comparison.flips.iter().map(|flip| (&flip.eval.name, &flip.eval.model)).collect();
    let is_told = |one: &Suspect| one.extra_trials == 0 && moved.contains(&(&one.eval.name, &one.eval.model));
    let is_long = comparison.suspects.len() > MAX_REPEATED_SUSPECTS;
    let all = comparison.suspects.iter().filter(|one| !(is_long && is_told(one)));
    let standing = |figures: Figures| {
        let score = figures.lowest_score.map(|score| format!(", score {score:.1}")).unwrap_or_default();
        if figures.scored == figures.trials {
            return Line::from(format!("{} scored{score}", figures.scored));
        }
        Line::from(format!("{}/{}{score}", figures.passed, figures.trials))
    };
    let row = |suspect: &Suspect| {
        let result = match suspect.result {
            Suspicion::Confirmed => Tone::Bad.say("confirmed"),
            Suspicion::Undecided => Tone::Bad.say("not cleared, so it counts"),
            Suspicion::Cleared => Tone::Warn.say("cleared"),
        };
        let extra = if suspect.extra_trials > 0 { suspect.extra_trials.to_string() } else { String::new() };
        vec![
            brief(&suspect.eval.to_string()).into(),
            brief(&suspect.checks.join(", ")).into(),
            standing(suspect.before),
            standing(suspect.after),
            extra.into(),
            result,
        ]
    };
    let columns = [
        words("did clearly worse"),
        words("in"),
        words("history"),
        words("now"),
        figures("extra trials"),
        words("result"),
    ];
    Block::table(columns, all.map(row))
}

fn measures(deltas: &PairedDeltas) -> Block {
    let row = |name: &str, delta: Option<PairedDelta>, show: fn(f64) -> String| {
        let PairedDelta { pairs, before, after, worse, better, p_worse, .. } = delta?;
        let chance = if worse > 0 { p_value(p_worse) } else { String::new() };
        let [pairs, worse, better] = [pairs, worse, better].map(|evals| evals.to_string());
        let cells = [name.into(), show(before), show(after), pairs, worse, better, chance];
        Some(cells.map(Line::from).to_vec())
    };
    let rows = [
        row(if deltas.passes_include_scored { "passed or scored" } else { "pass rate" }, deltas.passes, units::percent),
        row("lowest score", deltas.scores, units::hundredths),
        row("right first picks", deltas.first_picks, units::percent),
        row("calls a trial", deltas.calls, units::hundredths),
        row("with bad arguments", deltas.bad_arguments.filter(|all| all.before + all.after > 0.0), units::hundredths),
        row("tokens a trial", deltas.tokens, units::whole),
        row("time a trial", deltas.latency, units::duration),
    ];
    let numbers = ["before", "now", "evals", "worse", "better", "paired test"].map(figures);
    Block::table([words("")].into_iter().chain(numbers), rows.into_iter().flatten())
}
