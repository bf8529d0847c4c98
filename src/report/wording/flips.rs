//! The evals that moved since the baseline. Those that moved for one cause are told once.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::alike;
use super::changes::contrast;
use super::eval::brief;
use crate::compare::{Direction, DivergenceKind, Flip};
use crate::report::document::{Block, Item, Tone};

/// The largest group of each direction first.
pub fn by_cause<'a>(flips: impl Iterator<Item = &'a Flip>) -> Block {
    let mut groups = IndexMap::<_, Vec<&Flip>>::new();
    for flip in flips {
        let cause = flip.divergence.as_ref().map(|found| (found.kind, &found.tool));
        let uncompared = flip.uncompared.map(|why| why.label());
        groups.entry((flip.direction, cause, &flip.changed_tools, uncompared)).or_default().push(flip);
    }
    groups.sort_by_cached_key(|(direction, ..), group| (*direction, std::cmp::Reverse(group.len())));
    let new_words = |flip: &&Flip| match &flip.divergence {
        Some(found) if found.tool_with_other_result().is_some() => alike::own_words(&found.after, &found.before),
        Some(found) if found.kind == DivergenceKind::Arguments => {
            BTreeSet::from([format!("{} → {}", found.before, found.after)])
        }
        Some(found) if found.tool.is_none() && found.is_in_a_call() => first_word(&found.after),
        _ => BTreeSet::new(),
    };
    let parts = groups.into_values().flat_map(|group| alike::split(group, new_words));
    Block::Items(parts.map(|(part, is_same)| item(part[0], &part[1..], is_same)).collect())
}

/// Of a call, its tool.
fn first_word(call: &str) -> BTreeSet<String> {
    call.split(' ').take(1).map(str::to_owned).collect()
}

fn item(flip: &Flip, alike: &[&Flip], is_same: bool) -> Item {
    let sign = if flip.direction <= Direction::Worse { Tone::Bad.say("↓") } else { Tone::Good.say("↑") };
    let aside = flip.uncompared.map(|why| format!(" (not compared: {})", why.label())).unwrap_or_default();
    let movement = format!("  {}: {} → {}", flip.direction.label(), flip.before, flip.after);
    let mut causes = Vec::new();
    if let Some(divergence) = &flip.divergence {
        causes.push(Block::Text(Tone::Muted.say("first difference: ") + brief(&divergence.to_string())));
        causes.push(contrast(&divergence.before, &divergence.after));
    }
    causes.push(Block::Names("uses changed tools".into(), flip.changed_tools.iter().map(|tool| brief(tool)).collect()));
    let others = alike.iter().map(|other| brief(&other.eval.to_string())).collect();
    let how = if is_same { "in the same way" } else { "at the same place, in other words" };
    let more = Tone::Muted.say_if(!alike.is_empty(), format!(", and {} more {how}", alike.len()));
    Item {
        title: sign + " " + Tone::Strong.say(brief(&flip.eval.to_string())) + movement + Tone::Muted.say(aside) + more,
        body: vec![Block::Listing(causes), Block::Roll("the others".into(), others)],
    }
}
