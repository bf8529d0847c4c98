//! Which evals a run holds, and under which models.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use serde_json::Value;

use super::checkpoint::Checkpoint;
use super::choice::ModelChoice;
use super::context::RunContext;
use super::job::Job;
use super::journal::Journal;
use super::options::Options;
use super::preflight;
use super::roles::{ModelRoles, RoleRequest};
use super::selection::{Candidate, Selected, Selection};
use super::standalone_model::StandaloneModel;
use crate::mcp::Target;
use crate::record::{Command, Fault, Overlay, Result, Run, SuiteRate, digest, name_in_run};
use crate::suite::{self, Eval, Execute, Isolation, OneOrMany, ServerSpec, Settings};
use crate::support::redact::Redact;
use crate::support::secrets::is_secret_name;

pub struct Plan {
    /// One for each suite that has a selected eval.
    pub(super) parts: Vec<Part>,
    /// The report, before any result.
    pub(super) run: Run,
    pub(super) journal: Option<Arc<Mutex<Journal>>>,
}

pub(super) struct Part {
    pub context: Arc<RunContext>,
    pub jobs: Vec<Job>,
}

/// A suite, with its evals apart from the rest of it.
pub struct SuiteToRun {
    pub context: Arc<RunContext>,
    pub evals: Vec<Eval>,
}

impl SuiteToRun {
    pub fn again(&self, overlay: Option<Arc<Overlay>>) -> Self {
        Self { context: Arc::new(self.context.again(overlay)), evals: self.evals.clone() }
    }
}

/// Takes the evals out of `suites`.
pub fn select(suites: &mut [SuiteToRun], selection: &Selection) -> Result<Selected> {
    let mut candidates = Vec::new();
    for (index, SuiteToRun { context, evals }) in suites.iter_mut().enumerate() {
        for mut eval in std::mem::take(evals) {
            let tags = context.suite.tags.iter().chain(eval.tags.iter()).filter(|tag| !tag.is_empty());
            eval.tags = OneOrMany::Many(tags.cloned().collect::<IndexSet<_>>().into_iter().collect());
            candidates.push(Candidate::new(index, candidates.len(), context.options.file.as_deref(), eval));
        }
    }
    selection.apply(candidates)
}

impl Plan {
    /// `subject` names the suites in reports.
    pub fn new(mut suites: Vec<SuiteToRun>, selection: &Selection, subject: &str) -> Result<Self> {
        for SuiteToRun { context, evals } in &suites {
            context.snapshots.find_unused(&context.suite, evals, &context.environment.secrets);
        }
        let Selected { evals, set_aside, is_filtered, shard } = select(&mut suites, selection)?;
        let mut run = Run { set_aside, filtered: is_filtered, shard, ..Run::begin(Command::Run, subject) };
        let mut parts: Vec<_> =
            suites.into_iter().map(|suite| Part { context: suite.context, jobs: Vec::new() }).collect();
        for Candidate { suite, index, eval, .. } in evals {
            let part = &mut parts[suite];
            part.jobs.extend(jobs_of(&part.context, index, eval));
        }
        for Part { context, jobs } in &parts {
            let models = compared_model_labels(context)?;
            if models.len() > run.models.len() {
                run.models = models;
            }
            run.allows_stale = context.options.allow_stale;
            run.overlay = context.options.overlay.clone();
            run.set_aside.redact(&context.environment.secrets);
            if !context.suite.volatile.is_empty() {
                let mut rules = context.suite.volatile.to_vec();
                rules.redact(&context.environment.secrets);
                run.volatile.insert(context.options.file.clone().unwrap_or_default(), rules);
            }
            let file = context.options.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
            preflight::check(context, jobs).map_err(|fault| Fault { message: file + &fault.message, ..fault })?;
        }
        parts.retain(|part| !part.jobs.is_empty());
        let mut plan = Self { parts, run, journal: None };
        plan.check_threshold()?;
        plan.note_only_server();
        Ok(plan)
    }

    /// Every eval of one suite.
    pub fn of_suite(context: Arc<RunContext>, evals: Vec<Eval>, subject: &str) -> Result<Self> {
        Self::new(vec![SuiteToRun { context, evals }], &Selection::default(), subject)
    }

    /// As `Run::files` holds them.
    pub fn set_files(&mut self, files: Vec<String>) {
        self.run.files = files;
    }

    /// Changes with all that decides what a trial does or how it is kept.
    pub fn digest(&self) -> String {
        let mut digests = Vec::new();
        for Part { context, jobs } in &self.parts {
            let Options { overlay, keep_transcripts, .. } = &context.options;
            // A server inherits these. A key among them may be mended.
            let mut dotenv = context.environment.dotenv.clone();
            dotenv.retain(|name, value| !is_secret_name(name) && context.environment.secrets.redact(value) == *value);
            digests.push(digest(&serde_json::json!([overlay, keep_transcripts, dotenv]).to_string()));
            let mut by_settings = HashMap::new();
            for job in jobs {
                let models: Vec<_> = job.roles.all().map(|model| model.key(&context.environment)).collect();
                // A new token leaves it the same server, and another address does not.
                let settings =
                    by_settings.entry(serde_json::json!(job.eval.settings).to_string()).or_insert_with_key(|written| {
                        let expanded = context.environment.expand(written).unwrap_or_else(|_| written.clone());
                        context.environment.secrets.redact(&expanded).into_owned()
                    });
                digests.push(digest(
                    &serde_json::json!([job.name, job.definition, settings, models, job.eval.isolation]).to_string(),
                ));
            }
        }
        digest(&digests.concat())
    }

    /// Finished trials are written to it, and those that it has already are not run.
    pub fn keep_journal(&mut self, journal: Journal) -> Result<()> {
        let mut indexes = 0..;
        for Part { context, jobs } in &self.parts {
            // Of each trial, whether it finds what earlier ones left in memory or `before_all` made, and whether it is done.
            let mut trials = Vec::new();
            for (job, index) in jobs.iter().zip(&mut indexes) {
                let has_state =
                    !job.is_choice && (context.is_shared(job.eval.isolation) || !context.suite.before_all.is_empty());
                let numbers = 1..=job.eval.settings.trials.unwrap_or(1) as usize;
                trials.extend(numbers.map(|number| (has_state, journal.has_earlier((index, number)))));
            }
            let loses_state = trials.windows(2).any(|pair| matches!(pair, [(true, one), (true, next)] if one != next));
            if loses_state && context.suite.concurrency.is_none() {
                return Err(Fault::suite(
                    "With `isolation: shared` or `before_all`, what the finished evals left for later ones is gone. If \
                     the evals are independent, add --concurrency 1. Otherwise run it again without --resume.",
                ));
            }
        }
        if let Some(part) = self.parts.first() {
            part.context.budget.spend(journal.earlier_cost());
        }
        let journal = Arc::new(Mutex::new(journal));
        self.keep_checkpoints(&Checkpoint::root(journal.clone()));
        self.journal = Some(journal);
        Ok(())
    }

    pub(super) fn keep_checkpoints(&mut self, of_run: &Checkpoint) {
        for (index, job) in self.jobs_mut().enumerate() {
            job.checkpoint = Some(of_run.within(index));
        }
    }

    pub(super) fn jobs_mut(&mut self) -> impl Iterator<Item = &mut Job> {
        self.parts.iter_mut().flat_map(|part| &mut part.jobs)
    }

    pub fn compares_models(&self) -> bool {
        self.run.compares_models()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.parts.iter().flat_map(|part| &part.jobs)
    }

    /// Each server once, with its suite's working directory. A `run` function may have none.
    pub fn servers(&self) -> IndexSet<(&Path, Option<&ServerSpec>)> {
        let mut servers = IndexSet::new();
        for Part { context, jobs } in &self.parts {
            servers
                .extend(jobs.iter().map(|job| (context.environment.cwd.as_path(), job.eval.settings.server.as_ref())));
        }
        servers
    }

    /// The judge of the first eval that has a model, or else its agent; or the model that `name` means in its suite.
    pub fn standalone_model(&self, name: Option<&str>) -> Option<StandaloneModel> {
        self.parts.iter().find_map(|Part { context, jobs }| {
            let job = jobs.iter().find(|job| job.eval.call.is_none())?;
            let roles =
                context.roles(RoleRequest { given: None, replacement: job.replacement.as_deref(), is_judged: true });
            Some(match name {
                Some(name) => StandaloneModel::new(context.clone(), name),
                None => StandaloneModel::of(context.clone(), roles.judge?),
            })
        })
    }

    /// What the user should know before the run.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = IndexSet::new();
        for Part { context, .. } in &self.parts {
            warnings.extend(context.environment.secrets.warnings());
            warnings.extend(context.concurrency_notice());
            warnings.extend(preflight::unused_model_settings(context));
        }
        warnings.into_iter().collect()
    }

    /// Whether the evals will run one at a time, each on a new process.
    pub fn is_in_default_order(&self) -> bool {
        self.parts.iter().all(|part| part.context.suite.concurrency.is_none() && part.context.suite.isolation.is_none())
            && !self.jobs().all(|job| job.is_choice)
    }

    fn note_only_server(&mut self) {
        if let [Part { context, jobs }] = self.parts.as_mut_slice()
            && !context.is_nested
            && jobs.iter().all(|job| job.eval.settings.server == jobs[0].eval.settings.server)
        {
            jobs.iter_mut().for_each(|job| job.is_only_server = true);
        }
    }

    fn check_threshold(&self) -> Result<()> {
        let is_given = self.parts.iter().any(|part| part.context.options.defaults.min_score.is_some());
        // A shard may well hold only the evals that have no judge.
        if is_given && self.run.shard.is_none() && self.jobs().all(|job| job.eval.settings.min_score.is_none()) {
            return Err(Fault::suite(
                "--min-score needs a judge, and none of these evals has one. Remove the option, or `judge: false`.",
            ));
        }
        Ok(())
    }
}

fn compared_model_labels(context: &RunContext) -> Result<Vec<String>> {
    let label = |name: &String| ModelChoice::replacing(context.suite.model.as_ref(), name).label();
    let labels: Vec<_> = context.options.models.iter().map(label).collect();
    if labels.iter().collect::<HashSet<_>>().len() < labels.len() {
        return Err(Fault::suite("--model or --agent names one model twice. To repeat an eval, use --trials."));
    }
    Ok(labels)
}

/// One job for each model that the eval runs under.
fn jobs_of(context: &RunContext, index: usize, mut eval: Eval) -> Vec<Job> {
    let RunContext { suite, options, .. } = context;
    let own_server = eval.settings.server.clone();
    let is_judged = suite.has_judge_for(&eval);
    eval.settings = std::mem::take(&mut eval.settings).or(&suite.defaults);
    eval.has_own_server |=
        own_server.is_some() && suite.defaults.server.is_some() && own_server != suite.defaults.server;
    suite.common.add_to(&mut eval);
    eval.stubs.retain(|_, stub| !stub.is_off());
    // `all` is no other eval than one that does not say.
    eval.settings.execute = Some(eval.execute()).filter(|execute| *execute != Execute::All);
    if eval.execute() == Execute::None {
        eval.verify.clear();
        eval.common_expectations.iter_mut().for_each(|common| common.tool_output = None);
    }
    if eval.call.is_some() || (!is_judged && eval.run.is_none()) {
        eval.settings.min_score = None;
    }
    let json = serde_json::json!(eval);
    let has_workspace = eval.settings.workspace.is_some() || names_workspace(&json);
    let is_choice = !has_workspace && only_chooses(&eval);
    if is_choice {
        eval.isolation = Some(Isolation::Shared);
    }
    let definition: Arc<str> = definition(json, own_server).into();
    let recording = options
        .recordings
        .as_ref()
        .map(|recordings| Arc::new(recordings.of_eval(&eval.name, &context.environment.secrets)));

    let replacements: Vec<Option<&str>> = match &options.only_model {
        _ if eval.call.is_some() => vec![None],
        Some(only) if suite.agent.is_none() => vec![Some(only)],
        // Its suite's own host has taken the outer run's model.
        Some(_) => vec![options.models.first().map(String::as_str)],
        None if options.models.is_empty() => vec![None],
        None => options.models.iter().map(|name| Some(name.as_str())).collect(),
    };
    let eval = Arc::new(eval);
    let mut jobs = Vec::new();
    for replacement in replacements {
        let mut roles = ModelRoles::default();
        if eval.call.is_none() && (eval.run.is_none() || replacement.is_some()) {
            roles = context.roles(RoleRequest { given: None, replacement, is_judged });
        }
        jobs.push(Job {
            eval: eval.clone(),
            name: name_in_run(options.file.as_deref(), &eval.name),
            file: options.file.clone(),
            roles,
            index,
            replacement: replacement.map(str::to_owned),
            has_workspace,
            is_choice,
            suite_rates: suite_rates_of(context, &eval),
            recording: recording.clone(),
            is_only_server: false,
            checkpoint: None,
            retries: None,
            earlier_tools: None,
            definition: definition.clone(),
        });
    }
    jobs
}

fn only_chooses(eval: &Eval) -> bool {
    let Settings { server, other_servers, .. } = &eval.settings;
    let mut servers = server.iter().chain(other_servers.iter().flat_map(|servers| servers.values()));
    eval.execute() == Execute::None
        && eval.run.is_none()
        && !eval.has_steps()
        && !servers.any(Target::needs_trial_values)
}

fn suite_rates_of(context: &RunContext, eval: &Eval) -> Vec<SuiteRate> {
    let rates = context.suite.suite_pass_rate.iter().flat_map(|given| given.rates());
    let own = rates.filter(|(tag, _)| tag.is_none_or(|tag| eval.tags.contains(tag)));
    let redacted = |tag: &String| context.environment.secrets.redact(tag).into_owned();
    own.map(|(tag, rate)| SuiteRate { file: context.options.file.clone(), tag: tag.map(redacted), rate }).collect()
}

/// How often an eval runs, and where the suite's server is today, do not make it another eval.
fn definition(mut eval: Value, own_server: Option<ServerSpec>) -> String {
    for key in ["description", "trials", "pass_rate"] {
        eval[key] = Value::Null;
    }
    eval["server"] = serde_json::json!(own_server);
    // Nor does the order of a table's columns.
    if let Some(row) = eval.get_mut("row") {
        row.sort_all_objects();
    }
    drop_unset(&mut eval);
    eval.to_string()
}

fn names_workspace(value: &Value) -> bool {
    match value {
        Value::String(text) => suite::placeholder_names(text).any(|name| name == "workspace"),
        Value::Array(items) => items.iter().any(names_workspace),
        Value::Object(fields) => fields.values().any(names_workspace),
        _ => false,
    }
}

/// So that a key added to the format later leaves old fingerprints as they are.
fn drop_unset(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(fields) => {
            fields.values_mut().for_each(drop_unset);
            fields.retain(|_, field| !field.is_null());
        }
        _ => {}
    }
}
