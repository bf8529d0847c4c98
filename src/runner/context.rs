//! What the trials of one run share: its settings, models, servers and budget.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::bridge::Bridge;
use super::budget::Budget;
use super::choice::ModelChoice;
use super::open_files;
use super::options::{DEFAULT_TIMEOUT_MS, Options};
use super::pool::Pool;
use super::process_state::ProcessState;
use super::queue::TurnQueue;
use super::roles::{self, ModelRoles, RoleRequest};
use super::server_queues::{self, ServerQueues};
use crate::agent::hosts::Host;
use crate::model::{Model, Models};
use crate::record::{Fault, Halt, Overlay, Result, Usage};
use crate::snapshot::{self, Snapshots};
use crate::suite::{Eval, Isolation, ModelSpec, ServerSpec, Suite, Variables};
use crate::support::environment::Environment;
use crate::support::sync::locked;
use crate::support::volatile::Volatile;
use crate::trial::TrialSpec;

pub struct RunContext {
    pub(super) environment: Arc<Environment>,
    /// With the options applied.
    pub(super) suite: Suite,
    pub(super) options: Options,
    pub(super) bridge: Arc<dyn Bridge>,
    pub(super) process: ProcessState,
    pub(super) pool: Arc<Pool>,
    /// For `other_servers`, which are not under test, so that what they show stays out of the report.
    pub(super) other_pool: Arc<Pool>,
    /// It closes the pool's shared processes, unless they belong to the run around it.
    pub(super) owns_pool: bool,
    /// Where its trials take turns on a server.
    queues: ServerQueues,
    /// A shared process outlives its trials, so the whole run takes one turn in these queues.
    pub(super) outer_queues: Option<ServerQueues>,
    open_file_limit: Option<usize>,
    pub(super) volatile: Arc<Volatile>,
    pub(super) snapshots: Snapshots,
    models: Models,
    /// Those that were asked for under `environment`, as each trial does several times.
    resolved_models: Mutex<Vec<(ModelSpec, Arc<Model>)>>,
    pub(super) budget: Arc<Budget>,
    /// What `before_all` has saved.
    pub(super) saved: Mutex<Variables>,
    /// Whether the overlay has changed a search's result. None until one has named a hidden tool that it rewords.
    pub(super) has_reworded_search: Mutex<Option<bool>>,
    /// An eval file started this run from within another.
    pub(super) is_nested: bool,
}

impl RunContext {
    pub fn new(
        suite: Suite,
        mut options: Options,
        environment: Environment,
        bridge: Arc<dyn Bridge>,
        process: ProcessState,
    ) -> Self {
        let mut suite = options.applied_to(suite);
        environment.declare_secrets(&suite.redact, &suite.not_secret);
        roles::prepare_models(&mut suite, &environment);
        options.models = roles::compared_models(&suite, &options);
        Self::assembled(suite, options, Arc::new(environment), bridge, process)
    }

    /// For running the same suite once more, from the same budget.
    pub fn again(&self, overlay: Option<Arc<Overlay>>) -> Self {
        let options = Options { overlay, ..self.options.clone() };
        Self::assembled(
            self.suite.clone(),
            options,
            self.environment.clone(),
            self.bridge.clone(),
            self.process.clone(),
        )
        .sharing_budget_with(self)
    }

    fn assembled(
        suite: Suite,
        options: Options,
        environment: Arc<Environment>,
        bridge: Arc<dyn Bridge>,
        process: ProcessState,
    ) -> Self {
        let folder = environment.path(options.snapshot_folder.as_deref().unwrap_or(snapshot::FOLDER));
        let snapshots = match &suite.path {
            Some(path) => Snapshots::of_suite(path, options.snapshot_mode),
            None => Snapshots::of_api(folder, options.snapshot_mode),
        };
        let mut context = Self {
            environment,
            is_nested: false,
            pool: Arc::default(),
            other_pool: Arc::default(),
            owns_pool: true,
            queues: ServerQueues::default(),
            outer_queues: None,
            open_file_limit: open_files::limit(),
            volatile: Arc::new(Volatile::new(&suite.volatile)),
            snapshots,
            models: Models::new(suite.prices.clone(), bridge.clone()),
            resolved_models: Mutex::default(),
            budget: Arc::new(Budget::new(options.max_cost)),
            saved: Mutex::default(),
            has_reworded_search: Mutex::default(),
            suite,
            options,
            bridge,
            process,
        };
        context.take_turns_in(context.process.queues.clone());
        context
    }

    /// For another suite of the same run.
    pub fn sharing_budget_with(self, other: &Self) -> Self {
        Self { budget: other.budget.clone(), ..self }
    }

    /// For a run that this run's eval file started. It spends from this budget and takes turns with these trials.
    /// `isolation` is that of the eval which started it.
    pub(super) fn nested(
        &self,
        suite: Suite,
        options: Options,
        environment: Environment,
        isolation: Option<Isolation>,
    ) -> Self {
        let mut nested = Self::new(suite, options, environment, self.bridge.clone(), self.process.clone());
        nested.is_nested = true;
        nested.snapshots = self.snapshots.nested();
        nested.budget = self.budget.clone();
        nested.saved = Mutex::new(locked(&self.saved).clone());
        nested.take_turns_in(self.queues.clone());
        if self.is_shared(isolation) {
            nested.pool = self.pool.clone();
            nested.other_pool = self.other_pool.clone();
            nested.owns_pool = false;
        }
        nested
    }

    fn take_turns_in(&mut self, queues: ServerQueues) {
        if self.may_share_servers() {
            self.outer_queues = Some(queues);
        } else {
            self.queues = queues;
        }
    }

    pub(super) fn trial_spec<'a>(&'a self, eval: &'a Eval) -> TrialSpec<'a> {
        TrialSpec {
            eval,
            environment: &self.environment,
            timeout: self.timeout(),
            suite_elicitation: self.suite.defaults.elicitation.as_ref(),
            functions: &*self.bridge,
            volatile: &self.volatile,
            snapshots: &self.snapshots,
            known_errors: None,
            may_repeat_writes: false,
            interrupt: &self.options.interrupt,
            abort: &self.options.interrupt,
        }
    }

    pub(super) async fn close_shared_servers(&self) {
        if self.owns_pool {
            tokio::join!(self.pool.close_shared(), self.other_pool.close_shared());
        }
    }

    /// Also those of the run around it, once no trial holds them. A later trial starts them again.
    pub(super) async fn stop_shared_servers(&self) {
        tokio::join!(self.pool.stop_shared(), self.other_pool.stop_shared());
    }

    /// `isolation` is an eval's own.
    pub(super) fn is_shared(&self, isolation: Option<Isolation>) -> bool {
        isolation.or(self.suite.isolation) == Some(Isolation::Shared)
    }

    pub(super) fn shares_by_default(&self) -> bool {
        self.is_shared(None)
    }

    /// A suite may share its server because that cannot run twice at once.
    pub(super) fn runs_alone(&self, isolation: Option<Isolation>) -> bool {
        self.shares_by_default() && !self.is_shared(isolation)
    }

    pub(super) fn may_share_servers(&self) -> bool {
        self.shares_by_default() || self.suite.has_shared_eval
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.suite.timeout.unwrap_or(DEFAULT_TIMEOUT_MS).into())
    }

    pub(super) fn concurrency(&self) -> usize {
        self.concurrency_or(1)
    }

    pub(super) fn concurrency_or(&self, by_default: usize) -> usize {
        let wanted = self.suite.concurrency.map_or(by_default, |given| given as usize);
        match self.open_file_limit {
            Some(limit) => wanted.min(open_files::most_trials(limit, self.shares_by_default())),
            None => wanted,
        }
    }

    /// Says so where fewer trials run at once than were asked for.
    pub(super) fn concurrency_notice(&self) -> Option<String> {
        let wanted = self.suite.concurrency? as usize;
        let limit = self.open_file_limit?;
        let fitted = self.concurrency();
        if fitted == wanted {
            return None;
        }
        Some(format!(
            "concurrency is {fitted}, not {wanted}, to fit the limit of {limit} open files. `ulimit -n` raises it."
        ))
    }

    pub(super) fn queue_of(&self, server: &ServerSpec, environment: &Environment) -> TurnQueue {
        self.queues.queue(server_queues::identity(server, environment))
    }

    pub(super) fn roles(&self, request: RoleRequest) -> ModelRoles {
        ModelRoles::choose(&self.suite, &self.options, request)
    }

    /// Fails for a missing key or host, or for a price that `--max-cost` needs.
    pub(super) fn model(&self, choice: &ModelChoice, environment: &Arc<Environment>) -> Result<Reachable> {
        let needs_price = self.options.max_cost.is_some();
        let label = choice.label();
        match choice {
            ModelChoice::Api(spec) => {
                let model = self.api_model(spec, environment)?;
                if needs_price && model.cost(Usage::default()).is_none() {
                    let message = format!(
                        "--max-cost needs the price of {label}, which is unknown. Add to the suite \
                         `prices: {{ \"{label}\": {{ input: 1, output: 4 }} }}`, in dollars for a million tokens."
                    );
                    return Err(Fault::suite(message).fatal());
                }
                Ok(Reachable::Api(model))
            }
            ModelChoice::Host(host) if needs_price && !host.reports_cost() => {
                let title = host.title();
                Err(Fault::suite(format!("--max-cost cannot work with {title}, which reports no cost. Remove it."))
                    .fatal())
            }
            ModelChoice::Host(host) => Ok(Reachable::Host(Host::find(host, environment)?)),
        }
    }

    fn api_model(&self, spec: &ModelSpec, environment: &Arc<Environment>) -> Result<Arc<Model>> {
        if !Arc::ptr_eq(environment, &self.environment) {
            return self.models.get(spec, environment);
        }
        let mut resolved = locked(&self.resolved_models);
        if let Some((_, model)) = resolved.iter().find(|(known, _)| known == spec) {
            return Ok(model.clone());
        }
        let model = self.models.get(spec, environment)?;
        resolved.push((spec.clone(), model.clone()));
        Ok(model)
    }

    /// The model, if the run may still call it.
    pub(super) fn admit(&self, choice: &ModelChoice, environment: &Arc<Environment>) -> Result<Reachable, Halt> {
        let label = choice.label();
        self.budget.ensure_open_to(&label)?;
        match self.model(choice, environment) {
            Ok(model) => Ok(model),
            Err(fault) => {
                self.budget.note_fault(&label, &fault);
                Err(fault.into())
            }
        }
    }
}

pub(super) enum Reachable {
    Api(Arc<Model>),
    Host(Host),
}
