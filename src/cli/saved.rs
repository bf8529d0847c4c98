//! `mcp-eval report`: merges, compares and renders saved runs.

use super::arguments::SavedArguments;
use super::console::{Context, Ending};
use super::output::Output;
use crate::record::Result;
use crate::{compare, report};

pub async fn report(context: &Context, arguments: SavedArguments) -> Result<Ending> {
    let output = Output::prepare(context, &arguments.output, arguments.baseline.as_deref(), &[])?;
    let runs = arguments.runs.iter().map(|path| report::read(&context.environment.path(path)));
    let mut run = compare::merge(runs.collect::<Result<_>>()?)?;
    run.allows_stale |= arguments.allow_stale;
    if let Some(baseline) = output.baseline() {
        compare::carry_history(&mut run, baseline);
    }
    Ok(output.deliver(context, &run, None).await)
}
