//! The block at the end of stdout that CI scripts parse.

use super::style::Style;
use super::{safe, wording};
use crate::record::Run;
use crate::support::text::replace_spans;

pub fn results_block(run: &Run, style: &Style) -> String {
    let mut block = String::from("\nEvaluation Results:\n");
    for eval in &run.evals {
        let title = safe::defuse(&(safe::one_line(&wording::label(eval, run.compares_models())) + ":"));
        let json = escaped(&format!("{:#}", eval.result()), style.in_github_actions);
        block += &format!("\n{title}\n{json}\n");
    }
    block
}

/// All that this changes can stand only within a JSON string, where an escape means the same.
fn escaped(json: &str, in_github_actions: bool) -> String {
    let json = safe::visible(json).lines().map(without_commands).collect::<Vec<_>>().join("\n");
    if in_github_actions { json.replace("::", r":\u003a") } else { json }
}

fn without_commands(line: &str) -> String {
    // No line of JSON starts with `::`, so each break follows a `#`.
    let hash_signs = safe::command_breaks(line).into_iter().map(|at| at - 1..at).collect();
    replace_spans(line, hash_signs, |_| r"\u0023".to_owned())
}
