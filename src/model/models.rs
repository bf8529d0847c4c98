//! The models of one run, and what they share.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::call::{Memory, Model, Shared};
use super::endpoint::Endpoint;
use super::prices::Tariff;
use super::providers;
use super::transport::{ObjectCaller, Transport};
use super::wire::Settings;
use crate::record::{Fault, Result};
use crate::suite::{ModelObject, ModelSettings, ModelSpec, Price};
use crate::support::environment::Environment;
use crate::support::http;
use crate::support::sync::locked;

pub const TIMEOUT_VARIABLE: &str = "MCP_EVALS_MODEL_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);

pub struct Models {
    prices: BTreeMap<String, Price>,
    objects: Arc<dyn ObjectCaller>,
    shared: Arc<Shared>,
    /// By model and address, not by object: eval files make a new object for each `grade` call.
    memories: Mutex<HashMap<String, Arc<Memory>>>,
}

impl Models {
    /// `prices` overrides the table, by label or by bare name.
    pub fn new(prices: BTreeMap<String, Price>, objects: Arc<dyn ObjectCaller>) -> Self {
        Self { prices, objects, shared: Arc::default(), memories: Mutex::default() }
    }

    /// Expands `${VAR}` and registers the key as a secret. Sends nothing.
    pub fn get(&self, spec: &ModelSpec, environment: &Environment) -> Result<Arc<Model>> {
        self.resolve(spec, environment).map(Arc::new).map_err(Fault::fatal)
    }

    fn resolve(&self, spec: &ModelSpec, environment: &Environment) -> Result<Model> {
        let spec = expanded(spec, environment)?;
        let (provider, name) = providers::identify(&spec);
        let label = providers::label(&spec);
        let given = match &spec {
            ModelSpec::Settings(settings) => ModelSettings { name: name.into(), ..settings.clone() },
            _ => ModelSettings { name: name.into(), ..ModelSettings::default() },
        };
        let (transport, address, has_list_price, provider) = if let ModelSpec::Object { object } = &spec {
            let transport =
                Transport::Object { caller: self.objects.clone(), id: object.id, version: version(object)? };
            (transport, format!("{} {}", object.provider, object.specification_version), true, object.provider.clone())
        } else if name.is_empty() {
            return Err(Fault::suite(format!("The model has no name. Write it like {}.", providers::DEFAULT_MODEL)));
        } else {
            let endpoint = Endpoint::resolve(&provider, &given, environment)?;
            let url = endpoint.routes[0].1.as_str();
            let client = http::client(environment, url)?;
            let has_list_price = !endpoint.is_elsewhere;
            let address = format!("{url} {} {has_list_price}", endpoint.routes.len());
            (Transport::Http { client, endpoint }, address, has_list_price, provider)
        };
        let remember = || {
            let overridden = self.prices.get(&label).or_else(|| self.prices.get(name)).copied().map(Tariff::flat);
            Arc::new(Memory::new(overridden.or_else(|| has_list_price.then(|| Tariff::listed(&label)).flatten())))
        };
        let mut memories = locked(&self.memories);
        let memory = memories.entry(format!("{label} {address}")).or_insert_with(remember).clone();
        Ok(Model {
            label,
            settings: Settings {
                provider,
                name: given.name,
                temperature: given.temperature,
                max_tokens: given.max_tokens,
            },
            transport,
            timeout: timeout(environment)?,
            secrets: environment.secrets.clone(),
            memory,
            shared: self.shared.clone(),
        })
    }
}

fn expanded(spec: &ModelSpec, environment: &Environment) -> Result<ModelSpec> {
    let optional = |text: &Option<String>| -> Result<Option<String>> {
        Ok(text.as_deref().map(|text| environment.expand(text)).transpose()?.filter(|text| !text.trim().is_empty()))
    };
    Ok(match spec {
        ModelSpec::Name(name) => ModelSpec::Name(environment.expand(name)?),
        ModelSpec::Settings(settings) => ModelSpec::Settings(ModelSettings {
            provider: optional(&settings.provider)?,
            name: environment.expand(&settings.name)?,
            api_key: optional(&settings.api_key)?,
            base_url: optional(&settings.base_url)?,
            ..*settings
        }),
        ModelSpec::Object { .. } => spec.clone(),
    })
}

fn version(object: &ModelObject) -> Result<u8> {
    let ModelObject { specification_version: given, provider, model_id, .. } = object;
    given.strip_prefix('v').and_then(|number| number.parse().ok()).filter(|number| (1..=4).contains(number)).ok_or_else(|| {
        Fault::suite(format!(
            "The model object for {model_id} ({provider}) follows AI SDK specification \"{given}\", and only v1 to v4 \
             are known. Name the model with a \"provider/name\" string, or with --model."
        ))
    })
}

fn timeout(environment: &Environment) -> Result<Duration> {
    environment.var(TIMEOUT_VARIABLE).map_or(Ok(DEFAULT_TIMEOUT), |given| {
        let millis = given.parse().ok().filter(|&millis| millis > 0).map(Duration::from_millis);
        millis.ok_or_else(|| Fault::suite(format!("{TIMEOUT_VARIABLE} is \"{given}\". Give it in milliseconds.")))
    })
}
