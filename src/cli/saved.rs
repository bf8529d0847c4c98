//! `mcp-eval report`: merges, compares and renders saved runs.

use super::arguments::SavedArguments;
use super::console::{Context, Ending};
use super::output::Output;
use crate::compare::{self, StoredComparisons};
use crate::record::{Command, Result};
use crate::report;

pub async fn report(context: &Context, arguments: SavedArguments) -> Result<Ending> {
    let mut output = Output::prepare(context, &arguments.output, arguments.baseline.as_deref(), &[])?;
    let mut runs = Vec::new();
    for path in &arguments.runs {
        runs.push(report::read(&context.environment.path(path))?);
    }
    let stored = StoredComparisons::take_from(&mut runs);
    let mut run = compare::merge(runs)?;
    output.name_baseline_as_in(&run.files);
    run.allows_stale |= arguments.allow_stale;
    output.carry_history(&mut run);
    let analysis = match output.baseline() {
        Some(baseline) => {
            if run.command == Command::Check {
                run.baseline_lists = compare::baseline_lists(&run, baseline)?;
            }
            compare::analyse(&run, Some(baseline))
        }
        None => compare::analyse_as_stored(&run, &stored),
    };
    Ok(output.deliver_analysed(context, &run, analysis).await)
}
