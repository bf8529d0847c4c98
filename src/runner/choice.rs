//! What fills a role: a provider's model, or a host.

use crate::agent::hosts::HostChoice;
use crate::model::{self, DEFAULT_MODEL};
use crate::record::Fault;
use crate::suite::{ModelSettings, ModelSpec};
use crate::support::environment::Environment;

/// As `--agent` takes it: our own tool loop, with the suite's model.
pub const BUILTIN: &str = "builtin";

#[derive(Clone)]
pub enum ModelChoice {
    Api(ModelSpec),
    Host(HostChoice),
}

impl ModelChoice {
    /// What a suite or a `grade` call names.
    pub fn of(spec: Option<&ModelSpec>) -> Self {
        match spec {
            Some(ModelSpec::Name(name)) if let Some(host) = HostChoice::parse(name) => Self::Host(host),
            Some(spec) => Self::Api(spec.clone()),
            None => Self::Api(ModelSpec::Name(DEFAULT_MODEL.into())),
        }
    }

    /// What an option names in place of the file's model.
    pub fn replacing(in_file: Option<&ModelSpec>, name: &str) -> Self {
        match HostChoice::parse(name) {
            Some(host) => Self::Host(host),
            None if name == BUILTIN => Self::of(in_file),
            None => Self::Api(model::replaced(in_file, name)),
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Api(spec) => model::label(spec),
            Self::Host(host) => host.to_string(),
        }
    }

    /// See `model::settings_key`.
    pub fn settings_key(&self, environment: &Environment) -> String {
        match self {
            Self::Api(ModelSpec::Settings(settings)) => model::settings_key(settings, environment),
            _ => String::new(),
        }
    }

    /// The label, followed by the settings' key if there is one.
    pub fn key(&self, environment: &Environment) -> String {
        format!("{} {}", self.label(), self.settings_key(environment)).trim_end().to_owned()
    }

    pub fn has_auth_command(&self) -> bool {
        matches!(self, Self::Api(ModelSpec::Settings(settings)) if settings.auth.is_some())
    }

    /// Whether there is more to it than its label says.
    pub fn has_own_settings(&self) -> bool {
        match self {
            Self::Host(_) | Self::Api(ModelSpec::Name(_)) => false,
            Self::Api(ModelSpec::Settings(settings)) => {
                let ModelSettings { provider, name, .. } = *settings.clone();
                **settings != ModelSettings { provider, name, ..ModelSettings::default() }
            }
            Self::Api(ModelSpec::Object { .. }) => true,
        }
    }
}

pub fn cannot_record(host: &HostChoice) -> Fault {
    let title = host.title();
    Fault::suite(format!(
        "{title} talks to its model itself, so --cache and --replay cannot work. Use --agent builtin."
    ))
}
