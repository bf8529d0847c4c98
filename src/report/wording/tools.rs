//! The scorecard: how each tool fared.

use super::eval::brief;
use crate::report::document::{Block, Item, Line, Section, Tone, Weight, figures, words};
use crate::report::units;
use crate::stats::{Scorecard, ToolRow};

pub fn scorecard(card: &Scorecard) -> Option<Section> {
    let mut tools: Vec<_> = card.tools.iter().collect();
    tools.sort_by_key(|tool| tool.errors + tool.bad_arguments + tool.bad_results + tool.picked_instead.len() == 0);
    let numbers = ["calls", "errors", "bad args", "bad results", "median", "p95", "mean size", "largest"].map(figures);
    let columns = [words("tool")].into_iter().chain(numbers).chain([words("picked instead")]);
    let has_spread = tools.iter().any(|tool| tool.calls >= MIN_CALLS_FOR_SPREAD);
    let examples = tools.iter().flat_map(|tool| {
        let example = |what: &str, how: &Option<String>| {
            let title = Tone::Warn.mark() + " " + Tone::Code.say(brief(&tool.tool)) + what + brief(how.as_ref()?);
            Some(Item { title, body: Vec::new() })
        };
        [
            example(" got arguments that break its inputSchema: ", &tool.bad_arguments_example),
            example(" gave a result that breaks its outputSchema: ", &tool.bad_result_example),
        ]
    });
    let unreached = if card.partial { "not reached by the evals that ran" } else { "not reached by any eval" };
    let blocks = vec![
        Block::table(columns, tools.iter().map(|tool| row(tool, has_spread))),
        Block::Items(examples.flatten().collect()),
        Block::Names(unreached.into(), card.unreached.iter().map(|tool| brief(tool)).collect()),
    ];
    Section::new("Tools", Weight::Background, blocks)
}

/// With fewer calls of every tool, the extremes would only repeat the middle.
const MIN_CALLS_FOR_SPREAD: usize = 3;

fn row(tool: &ToolRow, has_spread: bool) -> Vec<Line> {
    let when = |shown: bool, tone: Tone, text: String| if shown { tone.say(text) } else { Line::default() };
    let faults = |number: usize| when(number > 0, Tone::Warn, number.to_string());
    let is_invented = !tool.listed && !matches!(tool.tool.as_str(), "resources/read" | "prompts/get");
    let picked = tool.picked_instead.iter().take(3);
    let was_called = tool.calls > 0;
    vec![
        Tone::Code.say(brief(&tool.tool)) + when(is_invented, Tone::Warn, " (no such tool)".into()),
        tool.calls.to_string().into(),
        match tool.errors {
            0 => "0".into(),
            errors => Tone::Bad.say(format!("{errors} ({})", units::percent(tool.error_rate))),
        },
        faults(tool.bad_arguments),
        faults(tool.bad_results),
        when(was_called, Tone::Plain, units::duration(tool.median_ms)),
        when(was_called && has_spread, Tone::Plain, units::duration(tool.p95_ms)),
        when(was_called, Tone::Plain, units::bytes(tool.mean_bytes as f64)),
        when(was_called && has_spread, Tone::Plain, units::bytes(tool.max_bytes as f64)),
        Line::join(picked.map(|one| Tone::Code.say(brief(&one.tool)) + format!(" ×{}", one.times)), ", "),
    ]
}
