//! `mcp-eval report`: merges, compares and renders saved runs.

use tokio::task::spawn_blocking;

use super::arguments::SavedArguments;
use super::console::{Context, Ending};
use super::output::Output;
use crate::compare::{self, StoredComparisons};
use crate::record::{Command, Fault, Result};
use crate::report;

pub async fn report(context: &Context, arguments: SavedArguments) -> Result<Ending> {
    // Reading is most of the work, so the runs are read beside the baseline.
    let paths: Vec<_> = arguments.runs.iter().map(|path| context.environment.path(path)).collect();
    let reading = spawn_blocking(move || paths.iter().map(|path| report::read(path)).collect::<Result<Vec<_>>>());
    let mut output = Output::prepare(context, &arguments.output, arguments.baseline.as_deref(), &[])?;
    let mut runs = reading.await.map_err(|error| Fault::system(format!("Cannot read the runs: {error}.")))??;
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
