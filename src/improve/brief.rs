//! What the rewriter is shown: the tools, and what went wrong in the evals that are not held out.

use std::collections::HashSet;

use super::split::{Split, words_of};
use crate::record::{Catalog, Entry, EvalOutcome, Run, Status, Trial};
use crate::stats::erring_calls;
use crate::support::text;

const MAX_EXAMPLES: usize = 30;
const MAX_STEPS: usize = 12;
const STEP_BYTES: usize = 600;
const TOOL_BYTES: usize = 6000;
/// Beyond so many, a tool that no example calls or expects is shown only by the start of its description.
const MAX_TOOLS_IN_FULL: usize = 40;
/// A shorter prompt, such as "Yes", stands in many a text by chance.
const MIN_TELLING_PROMPT: usize = 12;

pub struct Brief<'a> {
    pub catalog: &'a Catalog,
    pub text: String,
}

/// It failed, or got there only after a wrong pick, bad arguments or an error.
pub fn went_wrong(trial: &Trial) -> bool {
    trial.status == Status::Failed || trial.first_picks.iter().any(|pick| !pick.is_right) || erring_calls(trial) > 0
}

/// None where nothing went wrong that the rewriter may see. `run` is redacted.
pub fn of<'a>(run: &'a Run, split: &Split) -> Option<Brief<'a>> {
    let (held_out, open): (Vec<_>, Vec<_>) =
        run.evals.iter().filter(|eval| eval.model.is_some()).partition(|eval| split.holds_out(&eval.name));
    let unseen: HashSet<_> = held_out.iter().flat_map(|eval| &eval.trials).flat_map(prompts).map(words_of).collect();
    // A `run` function may ask what another asks, and a server may give back what an earlier eval stored.
    let gives_one_away = |trial: &Trial| {
        prompts(trial).any(|prompt| unseen.contains(&words_of(prompt))) || {
            let whole = words_of(&steps(trial, usize::MAX).join("\n"));
            unseen.iter().any(|prompt| prompt.len() >= MIN_TELLING_PROMPT && whole.contains(prompt))
        }
    };
    let has_not_failed = |trial: &Trial| trial.status != Status::Failed;
    let mut wrong = Vec::new();
    for eval in open {
        let worst = eval.trials.iter().filter(|trial| went_wrong(trial)).min_by_key(|trial| has_not_failed(trial));
        wrong.extend(worst.map(|trial| (eval, trial)));
    }
    // Failures come first, so that what the agent recovered from does not crowd them out.
    wrong.sort_by_key(|(_, trial)| has_not_failed(trial));
    let examples: Vec<_> = wrong.into_iter().filter(|(_, trial)| !gives_one_away(trial)).take(MAX_EXAMPLES).collect();

    let server = examples.first()?.1.server.as_ref()?;
    let catalog = run.servers.iter().find(|catalog| catalog.id == *server)?;
    let mut parts = vec![describe_tools(catalog, &examples)];
    parts.extend(examples.iter().map(|(eval, trial)| describe_example(eval, trial)));
    Some(Brief { catalog, text: parts.join("\n\n") })
}

fn prompts(trial: &Trial) -> impl Iterator<Item = &str> {
    trial.transcripts.load().iter().flat_map(|transcript| &transcript.entries).filter_map(|entry| match entry {
        Entry::Prompt { text } => Some(text.as_str()),
        _ => None,
    })
}

fn describe_tools(catalog: &Catalog, examples: &[(&EvalOutcome, &Trial)]) -> String {
    let mut involved = HashSet::new();
    for (_, trial) in examples {
        involved.extend(trial.calls.iter().map(|call| &call.tool));
        involved.extend(trial.first_picks.iter().map(|pick| &pick.expected));
    }
    let mut parts = vec![format!("Instructions: {}", text::cut(&catalog.instructions, TOOL_BYTES))];
    if let Some(dispatcher) = catalog.tools.iter().find(|tool| tool.is_dispatcher()) {
        let listed = catalog.listed();
        let listed = text::cut(&Vec::from_iter(listed.names()).join(", "), TOOL_BYTES).into_owned();
        parts.push(format!(
            "The agent is offered only {listed}. It finds the rest by a search, and calls them through {}.",
            dispatcher.name
        ));
    }
    for tool in catalog.tools.iter().filter(|tool| !tool.is_only_for_app()) {
        parts.push(if catalog.tools.len() <= MAX_TOOLS_IN_FULL || involved.contains(&tool.name) {
            let description = text::cut(&tool.description, TOOL_BYTES);
            let arguments = tool.input_schema.to_string();
            format!("Tool: {}\nDescription: {description}\nArguments: {}", tool.name, text::cut(&arguments, TOOL_BYTES))
        } else {
            format!("Tool: {} ({})", tool.name, text::excerpt(&tool.description, 100))
        });
    }
    parts.join("\n\n")
}

fn describe_example(eval: &EvalOutcome, trial: &Trial) -> String {
    let wrong = eval.trials.iter().filter(|trial| went_wrong(trial)).count();
    let heading = format!("Example, which went wrong in {wrong} of {} trials:", eval.trials.len());
    format!("{heading}\n{}", steps(trial, STEP_BYTES).join("\n"))
}

/// The start of the conversation, then what was wrong with it.
fn steps(trial: &Trial, max_bytes: usize) -> Vec<String> {
    let entries = trial.transcripts.load().iter().flat_map(|transcript| &transcript.entries);
    let said = entries.filter_map(|entry| match entry {
        Entry::Prompt { text } => Some(format!("User: {text}")),
        Entry::Reply { text, .. } if !text.is_empty() => Some(format!("Agent: {text}")),
        Entry::Call(call) if call.result.is_held_back() && !call.rejected => {
            Some(format!("Call: {} {}", call.tool, call.arguments))
        }
        Entry::Call(call) => Some(format!("Call: {} {} gave: {}", call.tool, call.arguments, call.result.text)),
        _ => None,
    });
    let mut lines: Vec<_> = said.take(MAX_STEPS).collect();
    for pick in trial.first_picks.iter().filter(|pick| !pick.is_right) {
        lines.push(match pick.expected.as_str() {
            "" => "Wrong: no tool should have been called.".into(),
            tool if pick.picked.as_deref() == Some(tool) => {
                format!("Wrong: {tool} was the right tool, but its first call had the wrong arguments.")
            }
            tool => format!("Wrong: the first call should have been to {tool}."),
        });
    }
    let bad_calls = trial.calls.iter().filter_map(|call| Some((&call.tool, call.bad_arguments.as_ref()?)));
    lines.extend(bad_calls.take(MAX_STEPS).map(|(tool, how)| format!("Wrong: bad arguments for {tool}: {how}")));
    let errors = trial.calls.iter().filter_map(|call| Some((&call.tool, call.error.as_ref()?)));
    lines.extend(errors.take(MAX_STEPS).map(|(tool, error)| format!("Wrong: a call of {tool} got an error: {error}")));
    let failed = trial.checks.iter().filter(|check| !check.passed);
    lines.extend(failed.take(MAX_STEPS).map(|check| format!("Wrong: {}", check.describe())));
    lines.iter().map(|line| text::cut(line, max_bytes).into_owned()).collect()
}
