//! The results that differ from the baseline's, each with its diff.

use std::collections::HashSet;

use super::baseline::labels;
use super::eval::brief;
use crate::compare::{Analysis, ChangeList, ChangedResult, Comparison};
use crate::record::EvalId;
use crate::report::document::{Block, Item, Line, Section, Tone, Weight};

pub fn section(analysis: &Analysis) -> Option<Section> {
    let Comparison { results, flips, .. } = analysis.comparison.as_ref()?;
    let told = flips.iter().filter_map(|flip| Some((&flip.eval, flip.divergence.as_ref()?.tool_with_other_result()?)));
    let told: HashSet<_> = told.collect();
    let mut blocks = list(&results.changed, &told, "The server gave another result for the same call.");
    blocks.extend(list(
        &results.after_other_writes,
        &told,
        "An earlier eval made other or more calls that may write, so these may not be the server's doing. To rule that out, \
         give that eval a `workspace` or a `cleanup`, or have the server mark its tools with `readOnlyHint`.",
    ));
    let new_error = |(tool, error): (&String, &String)| Item {
        title: Tone::Warn.say("Δ") + " " + Tone::Strong.say(brief(tool)) + " gave an error that the baseline lacks",
        body: vec![Block::Listing(vec![Block::Text(Tone::Bad.say(error))])],
    };
    blocks.push(Block::Items(results.new_errors.iter().map(new_error).collect()));
    let tools = results.only_errors.iter().map(|tool| brief(tool)).collect();
    blocks.push(Block::Names("worked in an earlier run, and now gave only errors".into(), tools));
    Section::new("Changed results", Weight::Vital, blocks)
}

/// `told` has the evals that the Baseline section shows with another result of that tool. One example of those will do.
fn list(list: &ChangeList, told: &HashSet<(&EvalId, &str)>, lead: &str) -> Vec<Block> {
    let mut tools = HashSet::new();
    let is_told = |one: &ChangedResult| one.evals.iter().all(|eval| told.contains(&(eval, one.tool.as_str())));
    let items: Vec<_> = list.listed.iter().filter(|one| tools.insert(&one.tool) || !is_told(one)).map(item).collect();
    let left_out = list.count.saturating_sub(items.len());
    vec![
        Block::Text(Tone::Muted.say_if(list.count > 0, lead)),
        Block::Items(items),
        Block::Text(Tone::Muted.say_if(left_out > 0, format!("… and {left_out} more"))),
    ]
}

fn item(change: &ChangedResult) -> Item {
    let diff = change.diff.iter().map(|line| match line.chars().next() {
        Some('-') => Tone::Bad.say(line),
        Some('+') => Tone::Good.say(line),
        _ => Tone::Muted.say(line),
    });
    let mut evals = labels(&change.evals);
    let unnamed = change.eval_count.saturating_sub(evals.len());
    evals.extend((unnamed > 0).then(|| format!("… {} in all", change.eval_count)));
    let hint = |line: &String| Tone::Muted.say("if it differs in every run: ") + Tone::Code.say(line);
    Item {
        title: Tone::Warn.say("Δ")
            + " "
            + Tone::Strong.say(brief(&change.tool))
            + " "
            + Tone::Code.say(&change.arguments),
        body: vec![
            Block::Listing(vec![Block::Text(Line::join(diff, "\n"))]),
            Block::Names("seen by".into(), evals),
            Block::Names(
                "after other writes in".into(),
                change.other_writes_in.iter().map(|name| brief(name)).collect(),
            ),
            Block::Text(change.volatile.as_ref().map(hint).unwrap_or_default()),
        ],
    }
}

pub fn uncompared(analysis: &Analysis) -> Option<Section> {
    let tools = &analysis.comparison.as_ref()?.results.uncompared;
    let advice = "The model passed other arguments than in the baseline, so a change in these tools would not show. The \
                  baseline's calls are sent again only where that writes nothing: have the server mark the tools that only \
                  read with `readOnlyHint`, or give the eval a `workspace`; and declare ids that differ in each run under \
                  `volatile`. To leave a tool's results to your checks, add `volatile: [{ tool: NAME }]`.";
    let blocks = vec![
        Block::Names("called in other ways".into(), tools.iter().map(|tool| brief(tool)).collect()),
        Block::Text(Tone::Muted.say_if(!tools.is_empty(), advice)),
    ];
    Section::new("Results not compared", Weight::Notable, blocks)
}

pub fn varying(analysis: &Analysis) -> Option<Section> {
    let varying = &analysis.comparison.as_ref()?.results.varying;
    let lead = "These differ between the baseline's trials, so they are not compared. If that is meant, declare it.";
    let item = |(tool, line): (&String, &String)| Item {
        title: Tone::Strong.say(brief(tool)) + "  " + Tone::Code.say(line),
        body: Vec::new(),
    };
    let blocks = vec![
        Block::Text(Tone::Muted.say_if(!varying.is_empty(), lead)),
        Block::Items(varying.iter().map(item).collect()),
    ];
    Section::new("Results that vary", Weight::Notable, blocks)
}
