//! The scorecard: how each tool fared.

use super::eval::brief;
use super::findings::finding_item;
use crate::report::document::{Block, Item, Line, Section, Tone, Weight, figures, words};
use crate::report::units;
use crate::stats::{Scorecard, Summary, ToolRow};
use crate::support::text::count;

/// With fewer calls of every tool, the extremes would only repeat the middle.
const MIN_CALLS_FOR_SPREAD: usize = 3;
const MAX_PICKED: usize = 5;
pub const NO_TOOL: &str = "(no tool)";

pub fn scorecard(card: &Scorecard, summary: &Summary) -> Option<Section> {
    let mut tools: Vec<_> = card.tools.iter().collect();
    tools.sort_by_key(|tool| !has_trouble(tool));
    let numbers =
        ["calls", "picked first", "errors", "bad args", "bad results", "median", "p95", "mean size", "largest"]
            .map(figures);
    let has_spread = tools.iter().any(|tool| tool.calls >= MIN_CALLS_FOR_SPREAD);
    let unreached = if card.partial { "not reached by the evals that ran" } else { "not reached by any eval" };
    let strayed = card.trials_with_other_servers;
    let columns: Vec<_> = [words("tool")].into_iter().chain(numbers).collect();
    let mut rows: Vec<_> = tools.iter().map(|tool| row(tool, has_spread)).collect();
    if let (right, expected @ 1..) = card.no_tool_picks() {
        let mut cells = vec![Tone::Muted.say(NO_TOOL), Line::default(), picked_first(right, expected)];
        cells.resize(columns.len(), Line::default());
        rows.insert(if right < expected { 0 } else { rows.len() }, cells);
    }
    let blocks = vec![
        Block::Text(
            Tone::Warn
                .say_if(strayed > 0, format!("The agent chose another server's tool in {}.", count(strayed, "trial"))),
        ),
        Block::Text(agent_figures(summary)),
        Block::table(columns, rows),
        Block::Items(tools.iter().flat_map(|tool| troubles(tool)).collect()),
        Block::Items(card.repeated_errors.iter().filter_map(|finding| finding_item(&[finding])).collect()),
        Block::Names(unreached.into(), card.unreached.iter().map(|tool| brief(tool)).collect()),
    ];
    Section::new("Tools", Weight::Background, blocks)
}

/// What a tool's wording changes.
fn agent_figures(summary: &Summary) -> Line {
    let bad_arguments = summary.mean_bad_arguments.filter(|mean| *mean > 0.0);
    let parts = [
        summary.first_picks.map(|share| format!("{} right first picks", units::percent(share))),
        summary.mean_calls.map(|mean| format!("{mean:.1} calls a trial")),
        bad_arguments.map(|mean| format!("{mean:.2} with bad arguments")),
    ];
    Line::dotted(parts.into_iter().flatten().map(Line::from))
}

fn has_trouble(tool: &ToolRow) -> bool {
    let was_missed = tool.picked_first < tool.expected_first || !tool.picked_instead.is_empty();
    tool.errors > 0 || tool.bad_arguments > 0 || tool.bad_results > 0 || was_missed
}

pub fn picked_first(right: usize, expected: usize) -> Line {
    (if right < expected { Tone::Warn } else { Tone::Plain }).say_if(expected > 0, format!("{right}/{expected}"))
}

fn troubles(tool: &ToolRow) -> impl Iterator<Item = Item> {
    let picked = tool.picked_instead.iter().take(MAX_PICKED);
    let picked = Line::join(picked.map(|one| Tone::Code.say(brief(&one.tool)) + format!(" ×{}", one.times)), ", ");
    let quoted = |example: &Option<String>| Line::from(brief(example.as_deref().unwrap_or_default()));
    let all = [
        (" was expected, but the agent picked instead: ", picked),
        (" got arguments that break its inputSchema: ", quoted(&tool.bad_arguments_example)),
        (" gave a result that clients refuse: ", quoted(&tool.bad_result_example)),
    ];
    all.into_iter().filter(|(_, how)| !how.is_empty()).map(|(what, how)| Item {
        title: Tone::Warn.mark() + " " + Tone::Code.say(brief(&tool.tool)) + what + how,
        body: Vec::new(),
    })
}

fn row(tool: &ToolRow, has_spread: bool) -> Vec<Line> {
    let faults = |number: usize| Tone::Warn.say_if(number > 0, number.to_string());
    let owner = tool.other_server.as_ref().map(|server| format!(" (of {})", brief(server)));
    let is_invented =
        !tool.listed && owner.is_none() && !matches!(tool.tool.as_str(), "resources/read" | "prompts/get");
    let was_called = tool.calls > tool.held_back;
    vec![
        Tone::Code.say(brief(&tool.tool))
            + Tone::Warn.say_if(is_invented, " (no such tool)")
            + Tone::Muted.say(owner.unwrap_or_default()),
        tool.calls.to_string().into(),
        picked_first(tool.picked_first, tool.expected_first),
        match tool.errors {
            0 => "0".into(),
            errors => Tone::Warn.say(format!("{errors} ({})", units::percent(tool.error_rate))),
        },
        faults(tool.bad_arguments),
        faults(tool.bad_results),
        Tone::Plain.say_if(was_called, units::duration(tool.median_ms)),
        Tone::Plain.say_if(was_called && has_spread, units::duration(tool.p95_ms)),
        Tone::Plain.say_if(was_called, units::bytes(tool.mean_bytes as f64)),
        Tone::Plain.say_if(was_called && has_spread, units::bytes(tool.max_bytes as f64)),
    ]
}
