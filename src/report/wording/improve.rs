//! What `improve` proposed, and whether it is shown to help.

use super::eval::brief;
use crate::compare::p_value;
use crate::record::{Improvement, Measures, Rewording, SchemaAdvice};
use crate::report::document::{Block, Item, Line, Section, Tone, Weight, figures, words};
use crate::report::units;

pub fn verdict(improvement: &Improvement) -> &'static str {
    if improvement.is_significant { "gain shown" } else { "not shown" }
}

pub fn section(improvement: &Improvement) -> Option<Section> {
    let tone = if improvement.is_significant { Tone::Good } else { Tone::Warn };
    let names = |all: &[String]| all.iter().map(|name| brief(name)).collect();
    let body = vec![
        Block::Text(improvement.reason.as_str().into()),
        Block::Text(next_step(improvement)),
        Block::Names("regressed".into(), names(&improvement.regressed)),
    ];
    let blocks = vec![
        Block::Items(vec![Item { title: tone.mark() + " " + Tone::Strong.say(verdict(improvement)), body }]),
        Block::Items(improvement.schema_advice.iter().map(schema_advice).collect()),
        Block::Items(improvement.rewordings.iter().map(rewording).collect()),
        measures(improvement),
        Block::Names("held out".into(), names(&improvement.held_out)),
        Block::Names(format!("open to {}", brief(&improvement.rewriter)), names(&improvement.learned_from)),
    ];
    Section::new("Improve", Weight::Vital, blocks)
}

pub fn next_step(improvement: &Improvement) -> Line {
    let Some(file) = &improvement.file else { return Line::default() };
    Line::from("The wording is in ")
        + Tone::Code.say(brief(file))
        + ". Check that it is true, and copy it into your server."
}

fn schema_advice(SchemaAdvice { place, text }: &SchemaAdvice) -> Item {
    let source = Tone::Muted.say("  the rewriter's advice on the schema, untested");
    Item {
        title: Tone::Info.mark() + " " + Tone::Strong.say(brief(place)) + source,
        body: vec![Block::Text(text.as_str().into())],
    }
}

/// In full, since the reader is to copy it.
fn rewording(Rewording { place, before, after }: &Rewording) -> Item {
    let before = if before.is_empty() { "(none)" } else { before };
    let texts = Block::facts([("before", Tone::Muted.say(before)), ("now", after.into())]);
    Item { title: Tone::Info.say("Δ") + " " + Tone::Strong.say(brief(place)), body: vec![Block::Listing(vec![texts])] }
}

fn measures(improvement: &Improvement) -> Block {
    let row = |name: &str, value: fn(Measures) -> Option<f64>, show: fn(f64) -> String, p: Option<f64>| {
        let (before, after) = (value(improvement.before?)?, value(improvement.after?)?);
        Some([name.into(), show(before), show(after), p.map(p_value).unwrap_or_default()].map(Line::from).to_vec())
    };
    let rows = [
        row("pass rate", |all| all.passes, units::percent, improvement.p_passes),
        row("right first picks", |all| all.first_picks, units::percent, improvement.p_first_picks),
        row("calls a trial", |all| all.calls, units::hundredths, None),
        row("errors a trial", |all| all.errors, units::hundredths, improvement.p_errors),
        row("with bad arguments", |all| all.bad_arguments, units::hundredths, None),
        row("tokens a trial", |all| all.tokens, units::whole, None),
    ];
    Block::table(
        [words("")].into_iter().chain(["own wording", "new wording", "chance"].map(figures)),
        rows.into_iter().flatten(),
    )
}
