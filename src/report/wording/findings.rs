//! What a server's author should change, and what the tool list costs.

use indexmap::IndexMap;

use super::eval::brief;
use crate::record::{Command, Finding, Run, Severity};
use crate::report::document::{Block, Item, Line, Section, Tone, Weight, figures, words};
use crate::report::units;
use crate::support::text::excerpt;

const SENTENCE_CHARS: usize = 1000;

pub fn findings(run: &Run, severity: Severity) -> Option<Section> {
    let mut groups = IndexMap::<_, Vec<&Finding>>::new();
    for finding in run.findings.iter().filter(|finding| finding.severity == severity) {
        groups.entry((&finding.id, &finding.rejected_by, &finding.fix)).or_default().push(finding);
    }
    let (title, weight) = match (severity, run.command) {
        (Severity::Error, Command::Check) => ("What will break clients", Weight::Vital),
        (Severity::Error, _) => ("What will break clients", Weight::Notable),
        (Severity::Advice, Command::Check) => ("Advice", Weight::Notable),
        (Severity::Advice, _) => ("Advice on the server", Weight::Background),
    };
    Section::new(title, weight, vec![Block::Items(groups.values().filter_map(|alike| finding_item(alike)).collect())])
}

/// Takes findings that have the same id and fix.
pub fn finding_item(alike: &[&Finding]) -> Option<Item> {
    let first = alike.first()?;
    let (place, mut body) = match alike {
        [only] => (Tone::Code.say(brief(&only.place)), vec![Block::Text(sentence(&only.message))]),
        _ => (Tone::Muted.say(format!("{} places", alike.len())), places(alike)),
    };
    body.push(Block::facts([("rejected by", first.rejected_by.join(", ").into()), ("fix", sentence(&first.fix))]));
    let tone = if first.severity == Severity::Error { Tone::Bad } else { Tone::Info };
    Some(Item { title: tone.mark() + " " + Tone::Strong.say(&first.id) + "  " + place, body })
}

/// A message that all of them share is said once.
fn places(alike: &[&Finding]) -> Vec<Block> {
    let message = &alike[0].message;
    if alike.iter().all(|finding| finding.message == *message) {
        let names = alike.iter().map(|finding| brief(&finding.place)).collect();
        return vec![Block::Text(sentence(message)), Block::Names("at".into(), names)];
    }
    let items = alike.iter().map(|finding| Item {
        title: Tone::Code.say(brief(&finding.place)) + ": " + sentence(&finding.message),
        body: Vec::new(),
    });
    vec![Block::Items(items.collect())]
}

fn sentence(text: &str) -> Line {
    excerpt(text, SENTENCE_CHARS).into()
}

pub fn context_tokens(run: &Run) -> u64 {
    run.context.iter().fold(0, |total, size| total.saturating_add(size.tokens as u64))
}

pub fn context(run: &Run) -> Option<Section> {
    let total = context_tokens(run).max(1) as f64;
    let mut sizes: Vec<_> = run.context.iter().collect();
    sizes.sort_by_key(|size| std::cmp::Reverse(size.tokens));
    let rows = sizes.into_iter().map(|size| {
        let tokens = size.tokens as u64;
        vec![
            Tone::Code.say(brief(&size.tool)),
            units::grouped(tokens).into(),
            units::percent(tokens as f64 / total).into(),
        ]
    });
    let table = Block::table([words("tool"), figures("tokens"), figures("share")], rows);
    Section::new("Estimated share of the context", Weight::Background, vec![table])
}
