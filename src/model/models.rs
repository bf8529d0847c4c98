//! The models of one run, and what they share.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use super::call::{Model, ModelState, SharedState};
use super::endpoint::Endpoint;
use super::prices::Tariff;
use super::transport::{self, ObjectCaller, Transport};
use super::wire::Settings;
use super::{extra_body, headers, providers};
use crate::record::{Fault, Result};
use crate::suite::{ModelObject, ModelSettings, ModelSpec, Price};
use crate::support::environment::Environment;
use crate::support::http;
use crate::support::sync::locked;

pub struct Models {
    prices: BTreeMap<String, Price>,
    objects: Arc<dyn ObjectCaller>,
    shared: Arc<SharedState>,
    /// By model and address, not by object: eval files make a new object for each `grade` call.
    states: Mutex<HashMap<String, Arc<ModelState>>>,
}

/// How a model is reached.
struct Access {
    transport: Transport,
    /// As the wire formats know it.
    provider: String,
    /// Tells apart models of one label that are reached in different ways.
    address: String,
    has_list_price: bool,
}

impl Models {
    /// `prices` overrides the table, by label or by bare name.
    pub fn new(prices: BTreeMap<String, Price>, objects: Arc<dyn ObjectCaller>) -> Self {
        Self { prices, objects, shared: Arc::default(), states: Mutex::default() }
    }

    /// Expands `${VAR}` and registers the key as a secret. Sends nothing.
    pub fn get(&self, spec: &ModelSpec, environment: &Environment) -> Result<Arc<Model>> {
        self.resolve(spec, environment).map(Arc::new).map_err(Fault::fatal)
    }

    fn resolve(&self, spec: &ModelSpec, environment: &Environment) -> Result<Model> {
        let spec = expand_variables(spec, environment)?;
        let (provider, name) = providers::identify(&spec);
        let label = providers::label(&spec);
        let given = match &spec {
            ModelSpec::Settings(settings) => ModelSettings { name: name.into(), ..*settings.clone() },
            _ => ModelSettings { name: name.into(), ..ModelSettings::default() },
        };
        let access = match &spec {
            ModelSpec::Object { object } => self.object_access(object)?,
            _ => http_access(provider, &given, environment)?,
        };
        let state = self.state(&label, name, &access);
        Ok(Model {
            label,
            settings: Settings {
                provider: access.provider,
                name: given.name,
                temperature: given.temperature,
                max_tokens: given.max_tokens,
                reasoning: given.reasoning,
                extra_body: given.extra_body,
            },
            transport: access.transport,
            timeout: transport::timeout(environment)?,
            secrets: environment.secrets.clone(),
            trace: environment.trace.clone(),
            state,
            shared: self.shared.clone(),
        })
    }

    fn object_access(&self, object: &ModelObject) -> Result<Access> {
        let version = specification_version(object)?;
        Ok(Access {
            transport: Transport::Object { caller: self.objects.clone(), id: object.id, version },
            provider: object.provider.clone(),
            address: format!("{} {}", object.provider, object.specification_version),
            has_list_price: true,
        })
    }

    fn state(&self, label: &str, name: &str, access: &Access) -> Arc<ModelState> {
        let key = format!("{label} {}", access.address);
        let new_state = || Arc::new(ModelState::new(self.tariff(label, name, access)));
        locked(&self.states).entry(key).or_insert_with(new_state).clone()
    }

    fn tariff(&self, label: &str, name: &str, access: &Access) -> Option<Tariff> {
        match self.prices.get(label).or_else(|| self.prices.get(name)) {
            Some(&price) => Some(Tariff::flat(price)),
            None if access.has_list_price => Tariff::listed(label),
            None => None,
        }
    }
}

/// Makes secrets of what a model's settings hold even if it is never called, as when it is replaced or replayed, and
/// notes the variables that they come from.
pub fn guard_keys(settings: &ModelSettings, environment: &Environment) {
    headers::hide_headers(Some(settings), environment);
    // A variable that is unset is refused when the model is called.
    let key = settings.api_key.as_deref().unwrap_or_default();
    if let Ok(key) = environment.expand(key) {
        environment.secrets.add_likely(&key);
    }
    _ = extra_body::expand(&settings.extra_body, environment);

    // The other settings may name an ordinary variable, such as USER.
    let all = serde_json::json!(settings).to_string();
    let holds_secret =
        |name: &&str| environment.var(name).is_some_and(|value| environment.secrets.redact(value) != value);
    // JavaScript gives the value of `process.env.KEY`, and not its name.
    let equal = environment.vars.iter().filter(|(_, value)| *value == key).map(|(name, _)| name.as_str());
    for name in variables_in(key).chain(variables_in(&all).chain(equal).filter(holds_secret)) {
        environment.secrets.add_model_variable(name);
    }
}

/// With or without braces, since a shell reads the `auth` command.
fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\{(?:env:)?)?(\w+)").expect("a fixed pattern"));
    VARIABLE.captures_iter(text).map(|found| found.extract::<1>().1[0])
}

/// Stands for `reasoning` and `extra_body` where replies are kept for later. Empty where neither is set.
pub fn settings_key(settings: &ModelSettings, environment: &Environment) -> String {
    let mut parts = Vec::from_iter(settings.reasoning.map(|level| format!("reasoning {}", level.name())));
    if !settings.extra_body.is_empty() {
        parts.push(format!("extra_body {}", extra_body::fingerprint(&settings.extra_body, environment)));
    }
    parts.join(", ")
}

fn http_access(provider: String, settings: &ModelSettings, environment: &Environment) -> Result<Access> {
    if settings.name.is_empty() {
        return Err(Fault::suite(format!("The model has no name. Write it like {}.", providers::DEFAULT_MODEL)));
    }
    extra_body::check(settings)?;
    let endpoint = Endpoint::resolve(&provider, settings, environment)?;
    let url = endpoint.routes[0].url.as_str();
    let client = http::client(environment, url)?;
    let has_list_price = !endpoint.is_elsewhere && !extra_body::changes_price(&settings.extra_body);
    let address = format!("{url} {} {has_list_price}", endpoint.routes.len());
    Ok(Access { transport: Transport::Http { client, endpoint }, provider, address, has_list_price })
}

fn expand_variables(spec: &ModelSpec, environment: &Environment) -> Result<ModelSpec> {
    Ok(match spec {
        ModelSpec::Name(name) => ModelSpec::Name(environment.expand(name)?),
        ModelSpec::Settings(settings) => ModelSpec::Settings(Box::new(ModelSettings {
            provider: expand_optional(settings.provider.as_deref(), environment)?,
            name: environment.expand(&settings.name)?,
            api_key: expand_optional(settings.api_key.as_deref(), environment)?,
            base_url: expand_optional(settings.base_url.as_deref(), environment)?,
            headers: expand_values(&settings.headers, environment)?,
            // The shell expands its variables, so their values never become code.
            auth: settings.auth.clone(),
            extra_body: extra_body::expand(&settings.extra_body, environment)?,
            ..**settings
        })),
        ModelSpec::Object { .. } => spec.clone(),
    })
}

fn expand_values(map: &BTreeMap<String, String>, environment: &Environment) -> Result<BTreeMap<String, String>> {
    map.iter().map(|(name, value)| Ok((name.clone(), environment.expand(value)?))).collect()
}

/// A setting that comes out blank counts as not given.
fn expand_optional(text: Option<&str>, environment: &Environment) -> Result<Option<String>> {
    let Some(text) = text else { return Ok(None) };
    let expanded = environment.expand(text)?;
    Ok(if expanded.trim().is_empty() { None } else { Some(expanded) })
}

fn specification_version(object: &ModelObject) -> Result<u8> {
    let ModelObject { specification_version: given, provider, model_id, .. } = object;
    match given.strip_prefix('v').map(str::parse) {
        Some(Ok(version @ 1..=4)) => Ok(version),
        _ => Err(Fault::suite(format!(
            "The model object for {model_id} ({provider}) follows AI SDK specification \"{given}\", and only v1 to v4 \
             are known. Name the model with a \"provider/name\" string, or with --model."
        ))),
    }
}
