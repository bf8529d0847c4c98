//! All that can be found wrong with a run's jobs before any cost.

use std::collections::{BTreeMap, HashSet};

use super::choice::{ModelChoice, cannot_record};
use super::context::RunContext;
use super::job::{Job, no_server};
use super::roles::RoleRequest;
use crate::mcp::Target;
use crate::record::{Fault, Result};
use crate::suite::{AgentName, ModelSpec, Settings};

pub fn check(context: &RunContext, jobs: &[Job]) -> Result<()> {
    check_servers(context, jobs)?;
    check_hosts(context, jobs)?;
    check_models(context, jobs)?;
    check_recordings(context, jobs)
}

fn check_servers(context: &RunContext, jobs: &[Job]) -> Result<()> {
    let environment = &context.environment;
    let mut hook_steps = context.suite.before_all.iter().chain(&context.suite.after_all);
    if context.suite.defaults.server.is_none() && hook_steps.any(|step| step.tool.is_some()) {
        return Err(Fault::suite(
            "A `tool` step in `before_all` or `after_all` needs a `server` at the top of the suite.",
        ));
    }
    let mut seen = HashSet::new();
    for job in jobs {
        let Settings { server, other_servers, workspace, .. } = &job.eval.settings;
        if !seen.insert((server, other_servers, workspace, job.eval.run.is_some())) {
            continue;
        }
        if let Some(folder) = workspace
            && !environment.path(folder).is_dir()
        {
            return Err(Fault::suite(format!(
                "The workspace {folder} is not a folder. Paths start from the working directory."
            )));
        }
        if server.is_none() && job.eval.run.is_none() {
            return Err(no_server());
        }
        for server in server.iter().chain(other_servers.iter().flat_map(BTreeMap::values)) {
            // Its placeholders have no values yet.
            if Target::needs_trial_values(server) {
                Target::add_secrets(server, environment);
            } else {
                Target::resolve(server, environment)?;
            }
        }
    }
    Ok(())
}

fn check_hosts(context: &RunContext, jobs: &[Job]) -> Result<()> {
    let mut agents = jobs.iter().filter_map(|job| job.roles.agent.as_ref());
    let Some(ModelChoice::Host(host)) = agents.find(|agent| matches!(agent, ModelChoice::Host(_))) else {
        return Ok(());
    };
    if context.options.recordings.is_some() {
        return Err(cannot_record(host));
    }
    // The prompts would go to the provider's public address, and not to the one that the suite names.
    if matches!(model_for_host(context), Some(ModelSpec::Settings(settings)) if settings.base_url.is_some()) {
        let title = host.title();
        return Err(Fault::suite(format!(
            "{title} reaches its model in its own way, so the model's `base_url` cannot apply. Remove it, and set the \
             address as {title} takes it."
        )));
    }
    Ok(())
}

/// The suite's model, where the suite's own host is to use it.
fn model_for_host(context: &RunContext) -> Option<&ModelSpec> {
    let RunContext { suite, options, .. } = context;
    let has_host = options.agents.is_empty() && suite.agent.is_some_and(|agent| agent != AgentName::Builtin);
    suite.model.as_ref().filter(|_| has_host)
}

pub fn unused_model_settings(context: &RunContext) -> Option<String> {
    let has_settings = ModelChoice::of(Some(model_for_host(context)?)).has_own_settings();
    has_settings.then(|| "a host takes only the model's name from `model`, and uses its own login and settings.".into())
}

fn check_models(context: &RunContext, jobs: &[Job]) -> Result<()> {
    let options = &context.options;
    // With recordings a key is needed only for what they lack; but --max-cost must know its prices first.
    if options.replay_only().is_some() || (options.recordings.is_some() && options.max_cost.is_none()) {
        return Ok(());
    }
    let mut seen = HashSet::new();
    for job in jobs {
        let likely_uses_suite_model = job.eval.run.is_some() && context.suite.model.is_some();
        let roles = if likely_uses_suite_model && options.max_cost.is_some() {
            &context.roles(RoleRequest { given: None, replacement: job.replacement.as_deref(), is_judged: true })
        } else {
            &job.roles
        };
        for (role, choice) in roles.all().enumerate() {
            if seen.insert((role, &job.replacement, job.eval.run.is_some())) {
                context.model(choice, &context.environment)?;
            }
        }
    }
    Ok(())
}

fn check_recordings(context: &RunContext, jobs: &[Job]) -> Result<()> {
    if context.options.replay_only().is_some() {
        return Ok(());
    }
    // All of a suite's recordings share a folder.
    match jobs.iter().find_map(|job| job.recording.as_ref()) {
        Some(recording) => recording.ensure_writable(),
        None => Ok(()),
    }
}
