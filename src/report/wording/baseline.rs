//! The comparison with a baseline: the verdict, what moved, and what may have caused it.

use indexmap::IndexMap;

use super::eval::brief;
use super::outline::moment;
use crate::report::document::{Block, Item, Line, Section, Tone, Weight, figures, words};
use crate::report::units;
use crate::stats::{Comparison, Conclusion, Direction, EvalId, Flip, ServerChange, Shift, Shifts, Swap, p_value};
use crate::text::count;

pub fn baseline(comparison: &Comparison) -> Option<Section> {
    let tone = match comparison.verdict {
        Conclusion::Regressed => Tone::Bad,
        Conclusion::NoEvidenceOfChange => Tone::Good,
        Conclusion::TooLittleData => Tone::Info,
    };
    let (then, compared) = (moment(&comparison.baseline_started_at), count(comparison.compared, "eval"));
    let basis = format!("Against the run of {then}, over {compared}.");
    let swap = |what: &str, Swap { before, after, evals }: &Swap| {
        let (before, after, evals) = (brief(before), brief(after), count(*evals, "eval"));
        Block::Text(Tone::Warn.say(format!("The {what} changed from {before} to {after} in {evals}.")))
    };
    let mut body = vec![Block::Text(comparison.reason.as_str().into()), Block::Text(Tone::Muted.say(basis))];
    body.extend(comparison.model_changes.iter().map(|change| swap("model", change)));
    body.extend(comparison.judge_changes.iter().map(|change| swap("judge", change)));
    body.extend(comparison.notes.iter().map(|note| Block::Text(note.into())));
    let title = tone.mark() + " " + Tone::Strong.say(comparison.verdict.label());
    let mut blocks = vec![Block::Items(vec![Item { title, body }])];
    // A list of their own, so that these names outlast the details when room is short.
    let broken = comparison.flips.iter().filter(|flip| flip.direction == Direction::Broke);
    blocks.push(Block::Roll("from always passing to never".into(), labels(broken.map(|flip| &flip.eval))));
    blocks.push(measures(&comparison.shifts));
    blocks.push(Block::Items(comparison.changes.iter().map(change).collect()));
    blocks.push(Block::Items(comparison.flips.iter().map(flip).collect()));
    let names = |label: &str, evals: &[EvalId]| Block::Names(label.into(), labels(evals));
    blocks.push(names("failed, but within the noise, so the exit code ignores them", &comparison.excused));
    blocks.extend([names("added", &comparison.added), names("removed", &comparison.removed)]);
    let mut left_out = IndexMap::<_, Vec<_>>::new();
    comparison.uncompared.iter().for_each(|one| left_out.entry(one.why.label()).or_default().push(one.eval.clone()));
    blocks.extend(left_out.iter().map(|(why, evals)| names(&format!("not compared ({why})"), evals)));
    Section::new("Baseline", Weight::Vital, blocks)
}

pub fn labels<'a>(evals: impl IntoIterator<Item = &'a EvalId>) -> Vec<String> {
    evals.into_iter().map(|eval| brief(&eval.to_string())).collect()
}

fn measures(shifts: &Shifts) -> Block {
    let row = |name: &str, shift: Option<Shift>, show: fn(f64) -> String| {
        let Shift { before, after, worse, better, p_worse, .. } = shift?;
        let chance = if worse > 0 { p_value(p_worse) } else { String::new() };
        Some(
            [name.into(), show(before), show(after), worse.to_string(), better.to_string(), chance]
                .map(Line::from)
                .into(),
        )
    };
    let rows = [
        row("pass rate", shifts.passes, units::percent),
        row("lowest score", shifts.scores, |score| format!("{score:.2}")),
        row("tokens a trial", shifts.tokens, |tokens| units::grouped(tokens.round() as u64)),
        row("time a trial", shifts.latency, units::duration),
    ];
    let numbers = ["before", "now", "evals worse", "better", "paired test"].map(figures);
    Block::table([words("")].into_iter().chain(numbers), rows.into_iter().flatten())
}

fn contrast(before: &str, after: &str) -> Block {
    Block::facts([("before", Tone::Muted.say(before)), ("now", after.into())])
}

fn change(change: &ServerChange) -> Item {
    let title = Tone::Warn.say("Δ") + " " + Tone::Strong.say(brief(&change.to_string()));
    Item { title, body: vec![Block::Listing(vec![contrast(&change.before, &change.after)])] }
}

fn flip(flip: &Flip) -> Item {
    let sign = if flip.direction <= Direction::Worse { Tone::Bad.say("↓") } else { Tone::Good.say("↑") };
    let aside = flip.uncompared.map(|why| format!(" (not compared: {})", why.label())).unwrap_or_default();
    let movement = format!("  {}: {} → {}", flip.direction.label(), flip.before, flip.after);
    let mut causes = Vec::new();
    if let Some(departure) = &flip.departure {
        causes.push(Block::Text(Tone::Muted.say("first difference: ") + brief(&departure.to_string())));
        causes.push(contrast(&departure.before, &departure.after));
    }
    causes.push(Block::Names("uses changed tools".into(), flip.changed_tools.iter().map(|tool| brief(tool)).collect()));
    Item {
        title: sign + " " + Tone::Strong.say(brief(&flip.eval.to_string())) + movement + Tone::Muted.say(aside),
        body: vec![Block::Listing(causes)],
    }
}
