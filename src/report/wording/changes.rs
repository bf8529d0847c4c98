//! The changes in a tool list, and what each means for a client.

use super::eval::brief;
use crate::compare::{Class, ServerChange, ToolChanges};
use crate::report::document::{Block, Item, Section, Tone, Weight};
use crate::report::units;
use crate::support::text::{count, excerpt};

const REASON_CHARS: usize = 300;

/// For the headline.
pub fn tally(all: &ToolChanges) -> String {
    match (all.breaking, number_of(all, Class::Wording), all.changes.len()) {
        (_, _, 0) => "no change in the tools".to_owned(),
        (0, 0, harmless) => count(harmless, "harmless change"),
        (0, wording, _) => count(wording, "wording change"),
        (breaking, ..) => count(breaking, "breaking change"),
    }
}

fn number_of(all: &ToolChanges, class: Class) -> usize {
    all.changes.iter().filter(|change| change.class() == Some(class)).count()
}

pub fn tool_changes(all: &ToolChanges) -> Option<Section> {
    let then = brief(&units::moment(&all.baseline_started_at));
    let classes = [(Class::Breaking, "breaking"), (Class::Wording, "in wording"), (Class::Harmless, "harmless")];
    let present =
        classes.map(|(class, words)| (number_of(all, class), words)).into_iter().filter(|(number, _)| *number > 0);
    let counts: Vec<_> = present.map(|(number, words)| format!("{number} {words}")).collect();
    let counts = if counts.is_empty() { "no change".to_owned() } else { counts.join(", ") };
    let basis = format!("Against the tool list of {then}: {counts}.");
    let way_out = "Keep what clients rely on, or accept the change by making a new baseline.";
    let blocks = vec![
        Block::Text(Tone::Muted.say(basis)),
        change_list(&all.changes),
        Block::facts([("fix", Tone::Plain.say_if(all.breaking > 0, way_out))]),
    ];
    Section::new("Changes in the tools", if all.breaking > 0 { Weight::Vital } else { Weight::Notable }, blocks)
}

/// The breaking ones come first, so that they stay when room is short.
pub fn change_list(changes: &[ServerChange]) -> Block {
    let mut sorted: Vec<_> = changes.iter().collect();
    sorted.sort_by_key(|change| !change.is_breaking());
    Block::Items(sorted.into_iter().map(change_item).collect())
}

pub fn change_item(change: &ServerChange) -> Item {
    let mut title = Tone::Warn.say("Δ") + " " + Tone::Strong.say(brief(&change.to_string()));
    let mut body = Vec::new();
    if let Some(impact) = &change.impact {
        let class = match impact.class {
            Class::Breaking => Tone::Bad.say("breaking"),
            Class::Wording => {
                Tone::Warn.say("Wording changed") + Tone::Warn.say_if(change.is_uncovered, ", and no eval covers it")
            }
            Class::Harmless => Tone::Muted.say("harmless"),
        };
        title = title + "  " + class;
        body.push(Block::Text(excerpt(&impact.reason, REASON_CHARS).into()));
    }
    body.push(Block::Listing(vec![contrast(&change.before, &change.after)]));
    Item { title, body }
}

pub fn contrast(before: &str, after: &str) -> Block {
    Block::facts([("before", Tone::Muted.say(before)), ("now", after.into())])
}
