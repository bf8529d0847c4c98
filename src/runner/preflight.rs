//! All that can be found wrong with a run's jobs before any cost.

use std::collections::HashSet;
use std::sync::Arc;

use super::context::RunContext;
use super::job::{Job, no_server};
use super::roles::RoleWishes;
use crate::mcp::Target;
use crate::record::{Fault, Result};
use crate::suite::Settings;

pub fn check(context: &RunContext, jobs: &[Arc<Job>]) -> Result<()> {
    check_threshold(context, jobs)?;
    check_servers(context, jobs)?;
    check_models(context, jobs)?;
    check_recordings(context, jobs)
}

fn check_threshold(context: &RunContext, jobs: &[Arc<Job>]) -> Result<()> {
    // A shard may well hold only the evals that have no judge.
    let must_apply = context.options.defaults.min_score.is_some() && context.options.shard.is_none();
    if must_apply && jobs.iter().all(|job| job.eval.settings.min_score.is_none()) {
        return Err(Fault::suite(
            "--min-score needs a judge, and none of these evals has one. Remove the option, or `judge: false`.",
        ));
    }
    Ok(())
}

fn check_servers(context: &RunContext, jobs: &[Arc<Job>]) -> Result<()> {
    let environment = &context.environment;
    let mut seen = HashSet::new();
    for job in jobs {
        let Settings { server, workspace, .. } = &job.eval.settings;
        if !seen.insert((server, workspace, job.eval.run.is_some())) {
            continue;
        }
        if let Some(folder) = workspace
            && !environment.path(folder).is_dir()
        {
            return Err(Fault::suite(format!(
                "The workspace {folder} is not a folder. Paths start from the working directory."
            )));
        }
        match server {
            // Its placeholders have no values yet.
            Some(server) if serde_json::json!(server).to_string().contains("{{") => {
                Target::add_secrets(server, environment);
            }
            Some(server) => {
                Target::resolve(server, environment)?;
            }
            None if job.eval.run.is_some() => {}
            None => return Err(no_server()),
        }
    }
    Ok(())
}

fn check_models(context: &RunContext, jobs: &[Arc<Job>]) -> Result<()> {
    let options = &context.options;
    // With recordings a key is needed only for what they lack; but --max-cost must know its prices first.
    if options.replay_only().is_some() || (options.recordings.is_some() && options.max_cost.is_none()) {
        return Ok(());
    }
    let mut seen = Vec::new();
    for job in jobs {
        let likely_uses_suite_model = job.eval.run.is_some() && context.suite.model.is_some();
        let roles = if likely_uses_suite_model && options.max_cost.is_some() {
            &context.roles(RoleWishes { given: None, replacement: job.replacement.as_deref(), is_judged: true })
        } else {
            &job.roles
        };
        for spec in roles.all() {
            if !seen.contains(spec) {
                context.model(spec, &context.environment)?;
                seen.push(spec.clone());
            }
        }
    }
    Ok(())
}

fn check_recordings(context: &RunContext, jobs: &[Arc<Job>]) -> Result<()> {
    if context.options.replay_only().is_some() {
        return Ok(());
    }
    // All of a suite's recordings share a folder.
    match jobs.iter().find_map(|job| job.recording.as_ref()) {
        Some(recording) => recording.ensure_writable(),
        None => Ok(()),
    }
}
