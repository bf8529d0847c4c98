//! `mcp-eval judge`: judges a saved run again, and measures the judge.

use std::time::Instant;

use super::arguments::JudgeArguments;
use super::console::{Context, Ending};
use super::load::load;
use super::operands::files_of;
use super::output::Output;
use crate::compare::{self, StoredComparisons};
use crate::record::{EvalOutcome, Fault, Result, transcript};
use crate::rejudge::{self, JudgeOptions, JudgePlan};
use crate::report;
use crate::runner::{self, Options};
use crate::suite::Suite;
use crate::support::text::count;

pub async fn judge(context: &Context, arguments: JudgeArguments) -> Result<Ending> {
    let environment = &context.environment;
    let mut output = Output::prepare(context, &arguments.output, arguments.baseline.as_deref(), &[])?;
    let mut run = report::read(&environment.path(&arguments.run))?;
    output.name_baseline_as_in(&run.files);
    let stored = StoredComparisons::take_from(std::slice::from_mut(&mut run));
    run.evals.iter_mut().for_each(EvalOutcome::give_trials_ids);
    if let Some(labels) = &arguments.labels {
        context.warn(rejudge::apply_labels(&mut run, &environment.path(labels))?);
    }

    let options = Options { max_cost: arguments.max_cost, interrupt: context.interrupt.clone(), ..Options::default() };
    let mut suite = Suite::default();
    if let Some(shown) = &arguments.suite {
        let while_loading = context.run_context(Suite::default(), options.clone());
        let calls = context.process.calls.register(runner::calls_outside_evals(while_loading));
        let [file] = &files_of(shown, environment)?[..] else {
            return Err(Fault::suite(format!("--suite takes one file, and {shown} holds several.")));
        };
        suite = load(context, file, calls.id).await?.suite;
    }
    let wanted = JudgeOptions {
        judges: &arguments.judges,
        only_missing: arguments.only_missing,
        min_score: arguments.min_score,
    };
    let plan = JudgePlan::new(&run, &context.run_context(suite, options), &wanted)?;
    context.warn(plan.warnings.clone());

    context.say(&format!("Asking {} for {}.", plan.labels().join(" and "), count(plan.questions(), "verdict")));
    let started = Instant::now();
    rejudge::judge_again(&mut run, &plan, arguments.concurrency as usize).await;
    run.duration_ms += transcript::millis(started.elapsed());
    run.interrupted |= context.interrupt.is_cancelled();

    output.carry_history(&mut run);
    let analysis = match output.baseline() {
        Some(baseline) => compare::analyse(&run, Some(baseline)),
        None => compare::analyse_as_outdated(&run, &stored),
    };
    Ok(output.deliver_analysed(context, &run, analysis).await)
}
