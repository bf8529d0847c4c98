//! The block at the end of stdout that CI scripts parse.

use std::fmt::Write;

use super::style::Style;
use super::{safe, wording};
use crate::record::Run;

pub fn results_block(run: &Run, style: &Style) -> String {
    let mut block = String::from("\nEvaluation Results:\n");
    for eval in &run.evals {
        let title = safe::one_line(&wording::label(eval, run.compares_models())) + ":";
        let title = if style.in_github_actions { safe::defuse(&title).into_owned() } else { title };
        let json = escaped(&format!("{:#}", eval.result()), style.in_github_actions);
        let _ = writeln!(block, "\n{title}\n{json}");
    }
    block
}

/// All that this changes can stand only within a JSON string, where an escape means the same.
fn escaped(json: &str, defuses_commands: bool) -> String {
    let json = safe::visible(json);
    if !defuses_commands {
        return json.into_owned();
    }
    let defused = |line: &str| {
        let (mut defused, mut done) = (String::new(), 0);
        for at in safe::command_breaks(line) {
            defused.extend([&line[done..at - 1], "\\u0023"]);
            done = at;
        }
        (defused + &line[done..]).replace("::", ":\\u003a")
    };
    json.lines().map(defused).collect::<Vec<_>>().join("\n")
}
