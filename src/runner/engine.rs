//! What the trials of one run share: its settings, models, servers and budget.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::line::Line;
use super::open_files;
use super::options::{DEFAULT_TIMEOUT_MS, Host, Options};
use super::server_lines::{self, ServerLines};
use super::servers::Servers;
use crate::checks::Schemas;
use crate::model::{self, DEFAULT_MODEL, Model, Models, Reply, Request};
use crate::record::{Fault, Halt, Result, Usage};
use crate::suite::{Isolation, Judge, ModelSpec, ServerSpec, Suite};
use crate::support::environment::Environment;
use crate::support::sync::locked;

pub struct Engine {
    pub(super) environment: Environment,
    /// With the options applied.
    pub(super) suite: Suite,
    pub(super) options: Options,
    pub(super) host: Arc<dyn Host>,
    pub(super) servers: Arc<Servers>,
    /// Where its trials take turns on a server.
    lines: ServerLines,
    /// A shared process outlives its trials, so the whole run takes one turn in these lines.
    pub(super) outer_lines: Option<ServerLines>,
    /// It closes its shared processes, unless they belong to the run around it.
    pub(super) owns_servers: bool,
    open_file_limit: Option<usize>,
    pub(super) schemas: Schemas,
    pub(super) volatile: Arc<[fancy_regex::Regex]>,
    models: Models,
    ledger: Arc<Mutex<Ledger>>,
}

#[derive(Default)]
struct Ledger {
    spent: f64,
    stopped: Option<Fault>,
    /// Models that will never answer. Evals that need none of them still run.
    retired: HashSet<String>,
}

/// The models of one conversation.
#[derive(Clone, Default)]
pub(super) struct Cast {
    pub agent: Option<ModelSpec>,
    pub judge: Option<ModelSpec>,
}

impl Engine {
    pub fn new(suite: Suite, options: Options, environment: Environment, host: Arc<dyn Host>) -> Arc<Self> {
        Self::within(None, suite, options, environment, host)
    }

    /// A run that `outer`'s eval file started spends from its budget and takes turns with its trials.
    pub(super) fn within(
        outer: Option<&Self>,
        suite: Suite,
        options: Options,
        environment: Environment,
        host: Arc<dyn Host>,
    ) -> Arc<Self> {
        let mut suite = options.applied_to(suite);
        let judge = if let Some(Judge::Model(spec)) = &mut suite.judge { Some(spec) } else { None };
        suite.model.iter_mut().chain(judge).for_each(|spec| expand_label(spec, &environment));
        environment.declare_secrets(&suite.redact, &suite.not_secret);
        let volatile = suite.volatile.iter().filter_map(|pattern| fancy_regex::Regex::new(pattern).ok()).collect();
        let models = Models::new(suite.prices.clone(), host.clone());
        let mut lines = outer.map_or_else(ServerLines::of_process, |outer| outer.lines.clone());
        let mut outer_lines = None;
        if suite.isolation == Some(Isolation::Shared) {
            outer_lines = Some(std::mem::take(&mut lines));
        }
        let sharing = outer.filter(|outer| outer.suite.isolation == Some(Isolation::Shared));
        let engine = Self {
            environment,
            suite,
            options,
            host,
            servers: sharing.map(|outer| outer.servers.clone()).unwrap_or_default(),
            lines,
            outer_lines,
            owns_servers: sharing.is_none(),
            open_file_limit: open_files::limit(),
            schemas: Schemas::default(),
            volatile,
            models,
            ledger: outer.map(|outer| outer.ledger.clone()).unwrap_or_default(),
        };
        // A key in the file is secret even when its model is replaced or replayed.
        for spec in engine.suite.model.iter().chain(engine.suite_judge()) {
            if let ModelSpec::Settings(settings) = spec
                && let Some(Ok(key)) = settings.api_key.as_deref().map(|key| engine.environment.expand(key))
            {
                engine.environment.secrets.add_likely(&key);
            }
        }
        Arc::new(engine)
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.suite.timeout.unwrap_or(DEFAULT_TIMEOUT_MS).into())
    }

    pub(super) fn concurrency(&self) -> usize {
        let wanted = self.suite.concurrency.unwrap_or(1) as usize;
        let shares_server = self.suite.isolation == Some(Isolation::Shared);
        self.open_file_limit.map_or(wanted, |limit| wanted.min(open_files::most_trials(limit, shares_server)))
    }

    /// Says so where fewer trials run at once than were asked for.
    pub(super) fn concurrency_notice(&self) -> Option<String> {
        let wanted = self.suite.concurrency? as usize;
        let limit = self.open_file_limit?;
        let fitted = self.concurrency();
        (fitted < wanted).then(|| {
            format!(
                "concurrency is {fitted}, not {wanted}, to fit the limit of {limit} open files. `ulimit -n` raises it."
            )
        })
    }

    pub(super) fn line_of(&self, server: &ServerSpec, environment: &Environment) -> Line {
        self.lines.line(server_lines::identity(server, environment))
    }

    /// `given` is a `grade` call's model, and `replacement` one that `--model` named.
    pub(super) fn cast(&self, given: Option<&ModelSpec>, replacement: Option<&str>, judged: bool) -> Cast {
        let in_file = given.or(self.suite.model.as_ref());
        let chosen = |name: Option<&str>| match name {
            Some(name) => model::replaced(in_file, name),
            None => in_file.cloned().unwrap_or_else(|| ModelSpec::Name(DEFAULT_MODEL.into())),
        };
        let judge = judged.then(|| match (&self.options.judge, self.suite_judge()) {
            (Some(name), of_suite) => model::replaced(of_suite.or(in_file), name),
            (None, Some(of_suite)) => of_suite.clone(),
            (None, None) => chosen(self.options.models.first().map(String::as_str)),
        });
        Cast { agent: Some(chosen(replacement)), judge }
    }

    fn suite_judge(&self) -> Option<&ModelSpec> {
        match &self.suite.judge {
            Some(Judge::Model(spec)) => Some(spec),
            _ => None,
        }
    }

    /// Fails for a missing key, or for a price that `--max-cost` needs.
    pub(super) fn model(&self, spec: &ModelSpec, environment: &Environment) -> Result<Arc<Model>> {
        let model = self.models.get(spec, environment)?;
        if self.options.max_cost.is_some() && model.cost(Usage::default()).is_none() {
            let label = model.label();
            let way_out = format!(
                "Add to the suite `prices: {{ \"{label}\": {{ input: 1, output: 4 }} }}`, in dollars for a million tokens."
            );
            return Err(
                Fault::suite(format!("--max-cost needs the price of {label}, which is unknown. {way_out}")).fatal()
            );
        }
        Ok(model)
    }

    /// The model, if the run may still call it.
    pub(super) fn admit(&self, spec: &ModelSpec, environment: &Environment) -> Result<Arc<Model>, Halt> {
        let mut ledger = self.ledger();
        if let Some(limit) = self.options.max_cost.filter(|limit| ledger.spent >= *limit) {
            let message = format!("The run reached its --max-cost of ${limit}. Raise it, or run fewer evals.");
            ledger.stopped.get_or_insert(Fault::suite(message));
            return Err(Halt::Skip);
        }
        if !ledger.retired.is_empty() && ledger.retired.contains(&model::label(spec)) {
            return Err(Halt::Skip);
        }
        drop(ledger);
        self.model(spec, environment).map_err(|fault| self.noted(spec, fault))
    }

    /// A reply and its cost.
    pub(super) async fn generate(
        &self,
        spec: &ModelSpec,
        environment: &Environment,
        request: &Request<'_>,
    ) -> Result<(Reply, Option<f64>), Halt> {
        let model = self.admit(spec, environment)?;
        let reply = model.generate(request).await.map_err(|fault| self.noted(spec, fault))?;
        let cost = model.cost(reply.usage);
        self.ledger().spent += cost.unwrap_or(0.0);
        Ok((reply, cost))
    }

    pub(super) fn stopped(&self) -> Option<Fault> {
        self.ledger().stopped.clone()
    }

    fn noted(&self, spec: &ModelSpec, fault: Fault) -> Halt {
        if fault.fatal {
            let mut ledger = self.ledger();
            ledger.retired.insert(model::label(spec));
            ledger.stopped.get_or_insert_with(|| fault.clone());
        }
        Halt::Fault(fault)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        locked(&self.ledger)
    }
}

/// Reports and recordings must name the model that a variable stands for. One that is unset is refused when the model
/// is called.
fn expand_label(spec: &mut ModelSpec, environment: &Environment) {
    let parts = match spec {
        ModelSpec::Name(name) => vec![name],
        ModelSpec::Settings(settings) => settings.provider.iter_mut().chain([&mut settings.name]).collect(),
        ModelSpec::Object { .. } => Vec::new(),
    };
    for part in parts {
        if let Ok(expanded) = environment.expand(part) {
            *part = expanded;
        }
    }
}
