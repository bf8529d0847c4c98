//! Which evals a run holds, and all that can be found wrong with them before any cost.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::engine::{Cast, Engine};
use super::job::{Job, no_server};
use crate::mcp::Target;
use crate::model;
use crate::record::{Command, Fault, Mutation, Result, Run, Shard, digest};
use crate::recording::Recording;
use crate::suite::{self, Eval, Judge, Settings};
use crate::support::text;

pub struct Plan {
    pub(super) engine: Arc<Engine>,
    pub(super) jobs: Vec<Arc<Job>>,
    /// The report, before any result.
    pub(super) run: Run,
}

impl Plan {
    /// `subject` names the suite in reports.
    pub fn new(engine: Arc<Engine>, evals: Vec<Eval>, subject: &str) -> Result<Self> {
        let options = &engine.options;
        let mut run = Run::begin(if options.audit { Command::Audit } else { Command::Run }, subject);
        run.models = options.models.iter().map(|name| model::label(&model::replaced(None, name))).collect();
        if run.models.iter().collect::<HashSet<_>>().len() < run.models.len() {
            return Err(Fault::suite("--model names one model twice. To repeat an eval, use --trials."));
        }
        let total = evals.len();
        let mut selected = filtered(evals, &options.filters)?;
        run.filtered = selected.len() < total;
        run.allows_stale = options.allow_stale;
        if let Some((index, count)) = options.shard {
            let names: Vec<_> = selected.iter().map(|(_, eval)| &eval.name).collect();
            run.shard = Some(Shard { index, count, selection: digest(&serde_json::json!(names).to_string()) });
            // Neighbours stay together, since one often leaves state for the next.
            let bound = |shard: usize| (shard * selected.len()).div_ceil(count);
            let range = bound(index - 1)..bound(index);
            selected = selected.drain(range).collect();
        }
        let jobs: Vec<_> = selected.into_iter().flat_map(|(index, eval)| jobs_of(&engine, index, eval)).collect();
        let plan = Self { engine, jobs, run };
        plan.check_servers()?;
        plan.check_models()?;
        plan.check_recordings()?;
        Ok(plan)
    }

    /// What the user should know before the run.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.engine.environment.secrets.warnings();
        warnings.extend(self.engine.concurrency_notice());
        warnings
    }

    /// Whether the evals will run one at a time, each on a new process.
    pub fn is_in_default_order(&self) -> bool {
        self.engine.suite.concurrency.is_none() && self.engine.suite.isolation.is_none()
    }

    /// An audit's model calls: if each prompt takes one tool call, and at the most. A `run` function counts as one prompt.
    pub fn audit_calls(&self) -> (usize, usize) {
        let runs = 1 + Mutation::OF_TOOLS.len();
        self.jobs.iter().filter(|job| job.eval.call.is_none()).fold((0, 0), |(usual, most), job| {
            let prompts = job.eval.prompts().count().max(1);
            let judged = usize::from(job.cast.judge.is_some() || job.eval.run.is_some());
            // With no tools there is no second call; an unreadable verdict is asked for twice.
            let steps = job.eval.max_steps() as usize;
            (usual + runs * (prompts * steps.min(2) + judged) - prompts, most + runs * (prompts * steps + 2 * judged))
        })
    }

    fn check_servers(&self) -> Result<()> {
        let (environment, mut seen) = (&self.engine.environment, HashSet::new());
        for job in &self.jobs {
            let Settings { server, workspace, .. } = &job.eval.settings;
            if !seen.insert((server, workspace, job.eval.run.is_some())) {
                continue;
            }
            if let Some(folder) = workspace.as_ref().filter(|folder| !environment.path(folder).is_dir()) {
                return Err(Fault::suite(format!(
                    "The workspace {folder} is not a folder. Paths start from the working directory."
                )));
            }
            match server {
                // Its placeholders have no values yet.
                Some(server) if serde_json::json!(server).to_string().contains("{{") => {
                    Target::add_secrets(server, environment)
                }
                Some(server) => drop(Target::resolve(server, environment)?),
                None if job.eval.run.is_some() => {}
                None => return Err(no_server()),
            }
        }
        Ok(())
    }

    fn check_recordings(&self) -> Result<()> {
        let may_write = self.engine.options.recordings.as_ref().is_some_and(|recordings| !recordings.replay_only);
        if !may_write {
            return Ok(());
        }
        self.jobs.iter().filter_map(|job| job.recording.as_ref()).try_for_each(|recording| recording.ensure_writable())
    }

    fn check_models(&self) -> Result<()> {
        let (engine, mut seen) = (&self.engine, Vec::new());
        let options = &engine.options;
        // With recordings a key is needed only for what they lack; but --max-cost must know its prices first.
        if options.recordings.as_ref().is_some_and(|recordings| recordings.replay_only || options.max_cost.is_none()) {
            return Ok(());
        }
        for job in &self.jobs {
            let is_likely_used = job.eval.run.is_some() && options.max_cost.is_some() && engine.suite.model.is_some();
            let cast = if is_likely_used { &engine.cast(None, job.replacement.as_deref(), true) } else { &job.cast };
            for spec in cast.agent.iter().chain(&cast.judge) {
                if !seen.contains(spec) {
                    engine.model(spec, &engine.environment)?;
                    seen.push(spec.clone());
                }
            }
        }
        Ok(())
    }
}

fn filtered(evals: Vec<Eval>, filters: &[String]) -> Result<Vec<(usize, Eval)>> {
    let wanted: Vec<_> = filters.iter().map(|filter| filter.to_lowercase()).collect();
    let is_wanted =
        |eval: &Eval| wanted.is_empty() || wanted.iter().any(|part| eval.name.to_lowercase().contains(part));
    if !evals.iter().any(is_wanted) {
        let names: Vec<_> = evals.iter().map(|eval| eval.name.as_str()).collect();
        let (filters, names) = (filters.join("\" or \""), text::excerpt(&names.join(", "), 300));
        return Err(Fault::suite(format!(
            "No eval's name contains \"{filters}\". Change --filter. The names are: {names}"
        )));
    }
    Ok(evals.into_iter().enumerate().filter(|(_, eval)| is_wanted(eval)).collect())
}

fn jobs_of(engine: &Engine, index: usize, mut eval: Eval) -> Vec<Arc<Job>> {
    let options = &engine.options;
    let own_server = eval.settings.server.clone();
    eval.settings = std::mem::take(&mut eval.settings).or(&engine.suite.defaults);
    eval.has_own_server |=
        own_server.is_some() && engine.suite.defaults.server.is_some() && own_server != engine.suite.defaults.server;
    engine.suite.common.add_to(&mut eval);
    let is_judged = eval.judge.unwrap_or(!matches!(engine.suite.judge, Some(Judge::Enabled(false))));
    if eval.call.is_some() || (!is_judged && eval.run.is_none()) {
        eval.settings.min_score = None;
    }
    if options.audit {
        eval.settings.trials = None;
    }
    let mut definition = serde_json::json!(eval);
    let has_workspace = eval.settings.workspace.is_some() || names_workspace(&definition);
    // How often it runs, and where the suite's server is today, do not make it another eval.
    for key in ["description", "trials", "pass_rate"] {
        definition[key] = Value::Null;
    }
    definition["server"] = serde_json::json!(own_server);
    drop_unset(&mut definition);

    let recording = options
        .recordings
        .as_ref()
        .map(|recordings| Arc::new(Recording::new(&recordings.folder, &format!("{}{}", recordings.prefix, eval.name))));
    let eval = Arc::new(eval);
    let replacements: Vec<_> = match &options.only_model {
        _ if eval.call.is_some() => Vec::new(),
        Some(only) => vec![Some(only)],
        None => options.models.iter().map(Some).collect(),
    };
    let job = |replacement: Option<&String>| {
        let is_known = eval.call.is_none() && (eval.run.is_none() || replacement.is_some());
        let cast =
            if is_known { engine.cast(None, replacement.map(String::as_str), is_judged) } else { Cast::default() };
        let (eval, recording, definition) = (eval.clone(), recording.clone(), definition.to_string());
        Arc::new(Job { index, eval, replacement: replacement.cloned(), cast, has_workspace, recording, definition })
    };
    if replacements.is_empty() { vec![job(None)] } else { replacements.into_iter().map(job).collect() }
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
        Value::Object(fields) => fields.retain(|_, field| {
            drop_unset(field);
            !field.is_null()
        }),
        _ => {}
    }
}
