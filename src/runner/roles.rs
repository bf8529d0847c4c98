//! Which model is the agent, and which the judge.

use super::choice::{BUILTIN, ModelChoice};
use super::options::Options;
use crate::agent::hosts::HostChoice;
use crate::model;
use crate::process::TokenCommand;
use crate::suite::{Judge, ModelSpec, Suite};
use crate::support::environment::Environment;
use crate::support::text;

/// The models of one conversation.
#[derive(Clone, Default)]
pub struct ModelRoles {
    pub agent: Option<ModelChoice>,
    pub judge: Option<ModelChoice>,
}

/// What one eval or call says of its models.
#[derive(Clone, Copy)]
pub struct RoleRequest<'a> {
    /// The model that was passed to `grade`.
    pub given: Option<&'a ModelSpec>,
    /// The `--model` value that it runs under.
    pub replacement: Option<&'a str>,
    pub is_judged: bool,
}

impl ModelRoles {
    pub(super) fn choose(suite: &Suite, options: &Options, request: RoleRequest) -> Self {
        let in_file = request.given.or(suite.model.as_ref());
        let agent = Some(replaced_or_default(in_file, request.replacement));
        if !request.is_judged {
            return Self { agent, judge: None };
        }
        let judge = match (&options.judge, judge_of(suite)) {
            (Some(name), of_suite) => other_judge(of_suite, in_file, name),
            (None, Some(of_suite)) => ModelChoice::of(Some(of_suite)),
            // Models that are compared need the same judge.
            (None, None) => replaced_or_default(in_file, options.models.first().map(String::as_str)),
        };
        Self { agent, judge: Some(judge) }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &ModelChoice> {
        [&self.agent, &self.judge].into_iter().flatten()
    }
}

fn replaced_or_default(in_file: Option<&ModelSpec>, replacement: Option<&str>) -> ModelChoice {
    ModelChoice::replacing(in_file, replacement.unwrap_or(BUILTIN))
}

/// What each eval runs under: every agent with every `--model`, as names for `ModelChoice::replacing`.
pub fn compared_models(suite: &Suite, options: &Options) -> Vec<String> {
    let of_suite = suite.agent.map(|agent| text::of_json(&serde_json::json!(agent)).into_owned());
    let agents = if options.agents.is_empty() { Vec::from_iter(of_suite.clone()) } else { options.agents.clone() };
    if agents.iter().all(|agent| agent == BUILTIN) {
        return options.models.clone();
    }
    let mut names = Vec::new();
    for agent in &agents {
        let host = HostChoice::parse(agent);
        match host {
            Some(host) if host.model.is_some() => names.push(host.to_string()),
            Some(host) if options.models.is_empty() => {
                // The suite's model was chosen for the suite's agent, and another host may not have it.
                let is_of_suite = of_suite.as_deref() == Some(&host.to_string());
                let model = suite.model.as_ref().filter(|_| is_of_suite).map(name_for_host);
                names.push(host.with_model(&model.unwrap_or_default()).to_string());
            }
            Some(host) => names.extend(options.models.iter().map(|model| match HostChoice::parse(model) {
                Some(named) => named.to_string(),
                None => host.clone().with_model(model).to_string(),
            })),
            None if options.models.is_empty() => names.push(BUILTIN.into()),
            None => names.extend(options.models.iter().cloned()),
        }
    }
    names
}

/// A bare name such as `sonnet` is the host's own, and not one of OpenAI's.
fn name_for_host(spec: &ModelSpec) -> String {
    match spec {
        ModelSpec::Name(name) => name.clone(),
        ModelSpec::Settings(settings) if settings.provider.is_none() => settings.name.clone(),
        _ => model::label(spec),
    }
}

/// The judge that `name` means beside this suite: it keeps the suite's way of reaching that provider.
pub fn named_judge(suite: &Suite, name: &str) -> ModelChoice {
    let in_file = judge_of(suite).or(suite.model.as_ref());
    match in_file {
        Some(spec) if model::label(spec) == name => ModelChoice::of(in_file),
        _ => other_judge(judge_of(suite), suite.model.as_ref(), name),
    }
}

/// A judge that is named apart from the agent may be reached as the agent is, but does not take its `reasoning`.
fn other_judge(of_suite: Option<&ModelSpec>, agent: Option<&ModelSpec>, name: &str) -> ModelChoice {
    let mut agent = agent.cloned();
    if let Some(ModelSpec::Settings(settings)) = &mut agent {
        settings.reasoning = None;
    }
    ModelChoice::replacing(of_suite.or(agent.as_ref()), name)
}

fn judge_of(suite: &Suite) -> Option<&ModelSpec> {
    match &suite.judge {
        Some(Judge::Model(spec)) => Some(spec),
        _ => None,
    }
}

/// Runs the `auth` commands of the suite's model and judge. What is hidden must not depend on which evals were
/// selected, or on `--model`.
pub async fn make_tokens_secret(suite: &Suite, environment: &Environment) {
    for spec in [suite.model.as_ref(), judge_of(suite)] {
        if let Some(auth) = spec.and_then(|spec| spec.settings()?.auth.as_ref()) {
            TokenCommand::new("model", &auth.command, environment).make_token_secret().await;
        }
    }
}

/// Expands the variables in the names of the suite's models, and makes their keys secret.
pub fn prepare_models(suite: &mut Suite, environment: &Environment) {
    model::hide_headers(None, environment);
    if let Some(spec) = &mut suite.model {
        prepare(spec, environment);
    }
    if let Some(Judge::Model(spec)) = &mut suite.judge {
        prepare(spec, environment);
    }
}

fn prepare(spec: &mut ModelSpec, environment: &Environment) {
    // Reports and recordings must name the model that a variable stands for. One that is unset is refused when the
    // model is called.
    let expand = |part: &mut String| {
        if let Ok(expanded) = environment.expand(part) {
            *part = expanded;
        }
    };
    match spec {
        ModelSpec::Name(name) => expand(name),
        ModelSpec::Settings(settings) => {
            expand(&mut settings.name);
            if let Some(provider) = &mut settings.provider {
                expand(provider);
            }
            model::guard_keys(settings, environment);
        }
        ModelSpec::Object { .. } => {}
    }
}
