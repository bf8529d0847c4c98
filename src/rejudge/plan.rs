//! Which trials of a saved run go to which judge, and all that can be found wrong with that before any cost.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

use crate::record::{Case, Catalog, Command, EvalKind, EvalOutcome, Fault, Opinion, Result, Run, Trial};
use crate::runner::{RunContext, StandaloneModel};
use crate::support::text::count;

pub struct JudgeOptions<'a> {
    /// As `--judge` takes them. With none, it is the run's own.
    pub judges: &'a [String],
    /// A verdict stands where the same judge gave it.
    pub only_missing: bool,
    /// Replaces every trial's threshold.
    pub min_score: Option<f64>,
}

pub struct JudgePlan {
    /// The first gives the verdicts.
    pub(super) judges: Vec<StandaloneModel>,
    pub(super) tasks: Vec<Task>,
    pub(super) min_score: Option<f64>,
    pub warnings: Vec<String>,
}

/// One trial that can be judged.
pub(super) struct Task {
    /// Its eval's place in the run.
    pub eval: usize,
    /// Its index in `EvalOutcome::all_trials`.
    pub trial: usize,
    pub catalog: Arc<Catalog>,
    /// The places of the judges that are to be asked.
    pub judges: Vec<usize>,
}

impl JudgePlan {
    pub fn new(run: &Run, context: &Arc<RunContext>, wanted: &JudgeOptions) -> Result<Self> {
        if run.command != Command::Run {
            return Err(Fault::suite("This report is of a check or an audit. Give the report of a run."));
        }
        let judges = choose_judges(run, context, wanted)?;
        let labels: Vec<_> = judges.iter().map(StandaloneModel::label).collect();
        let catalogs: HashMap<_, _> =
            run.servers.iter().chain(&run.offered).map(|catalog| (catalog.id.as_str(), catalog)).collect();

        let mut tasks = Vec::new();
        let mut left_alone = Vec::new();
        for (eval_index, eval) in run.evals.iter().enumerate().filter(|(_, eval)| eval.judge.is_some()) {
            if !can_take_new_verdicts(eval) {
                left_alone.push(eval);
                continue;
            }
            for (trial_index, trial) in eval.all_trials().enumerate() {
                let Some(case) = &trial.case else { continue };
                let is_wanted = |&judge: &usize| !(wanted.only_missing && has_verdict(eval, trial, &labels, judge));
                let asked = (0..labels.len()).filter(is_wanted).collect();
                let catalog = catalog_of(case, trial, &catalogs).ok_or_else(|| damaged(eval))?;
                tasks.push(Task { eval: eval_index, trial: trial_index, catalog, judges: asked });
            }
        }
        // Such verdicts can still be measured as they are.
        let is_measuring = wanted.only_missing && labels.len() == 1 && wanted.min_score.is_none();
        let has_own_verdicts =
            |eval: &&EvalOutcome| eval.kind == EvalKind::Prompt && eval.judge.as_ref() == labels.first();
        if tasks.is_empty() && !(is_measuring && left_alone.iter().any(has_own_verdicts)) {
            return Err(nothing_to_judge(&left_alone));
        }
        if is_measuring {
            left_alone
                .retain(|eval| eval.all_trials().any(Trial::is_incomplete) || eval.judge.as_ref() != labels.first());
        }

        let plan = Self { judges, tasks, min_score: wanted.min_score, warnings: warnings(&left_alone) };
        plan.ensure_judges_usable(run, wanted)?;
        Ok(plan)
    }

    /// How many verdicts will be asked for.
    pub fn questions(&self) -> usize {
        self.tasks.iter().map(|task| task.judges.len()).sum()
    }

    pub fn labels(&self) -> Vec<String> {
        self.judges.iter().map(StandaloneModel::label).collect()
    }

    fn ensure_judges_usable(&self, run: &Run, wanted: &JudgeOptions) -> Result<()> {
        for (index, judge) in self.judges.iter().enumerate() {
            if !self.tasks.iter().any(|task| task.judges.contains(&index)) {
                continue;
            }
            // The conversations must not go to a provider's public address where the suite had named a private one.
            if wanted.judges.is_empty() && cases(run).any(|case| case.has_judge_settings) && !judge.has_own_settings() {
                let label = judge.label();
                return Err(Fault::suite(format!(
                    "This run's judge, {label}, had settings that a report does not hold, such as a `base_url`. Take \
                     them from the suite with --suite FILE, or name a judge with --judge."
                )));
            }
            judge.ensure_usable()?;
        }
        Ok(())
    }
}

fn cases(run: &Run) -> impl Iterator<Item = &Case> {
    run.evals.iter().flat_map(EvalOutcome::all_trials).filter_map(|trial| trial.case.as_ref())
}

fn choose_judges(run: &Run, context: &Arc<RunContext>, wanted: &JudgeOptions) -> Result<Vec<StandaloneModel>> {
    let names = if wanted.judges.is_empty() { vec![own_judge(run)?] } else { wanted.judges.to_vec() };
    let judges: Vec<_> = names.iter().map(|name| StandaloneModel::new(context.clone(), name)).collect();
    if judges.iter().map(StandaloneModel::label).collect::<IndexSet<_>>().len() < judges.len() {
        return Err(Fault::suite("--judge names one judge twice. Name each once."));
    }
    Ok(judges)
}

fn own_judge(run: &Run) -> Result<String> {
    let (open, closed): (Vec<_>, Vec<_>) = run.evals.iter().partition(|eval| can_take_new_verdicts(eval));
    let labels_of =
        |evals: &[&EvalOutcome]| evals.iter().filter_map(|eval| eval.judge.clone()).collect::<IndexSet<_>>();
    let mut labels = Vec::from_iter(labels_of(&open));
    if labels.is_empty() {
        labels.extend(labels_of(&closed).into_iter().next());
    }
    match labels.as_slice() {
        [] => Err(nothing_to_judge(&[])),
        [only] => Ok(only.clone()),
        _ => Err(Fault::suite(format!("This run had several judges: {}. Name one with --judge.", labels.join(", ")))),
    }
}

/// One eval never mixes the verdicts of two judges.
fn can_take_new_verdicts(eval: &EvalOutcome) -> bool {
    let is_cut_short_function = |trial: &Trial| eval.kind == EvalKind::Function && trial.is_incomplete();
    eval.all_trials().all(|trial| trial.case.is_some() || (trial.verdict.is_none() && !is_cut_short_function(trial)))
}

fn has_verdict(eval: &EvalOutcome, trial: &Trial, labels: &[String], judge: usize) -> bool {
    stored_opinion(eval, trial, &labels[judge]).is_some()
}

/// The verdict that the report already has from this judge.
pub(super) fn stored_opinion(eval: &EvalOutcome, trial: &Trial, judge: &str) -> Option<Opinion> {
    if eval.judge.as_deref() == Some(judge) && trial.verdict.is_some() {
        let verdict = trial.verdict.clone();
        return Some(Opinion {
            judge: judge.into(),
            host_models: trial.judge_host_models.clone(),
            verdict,
            fault: None,
            usage: trial.judge_usage,
            cost: trial.judge_cost,
        });
    }
    trial.opinions.iter().find(|opinion| opinion.judge == judge && opinion.verdict.is_some()).cloned()
}

/// None where the report lacks a part of the case.
fn catalog_of(case: &Case, trial: &Trial, catalogs: &HashMap<&str, &Arc<Catalog>>) -> Option<Arc<Catalog>> {
    if trial.transcripts.is_empty() {
        return None;
    }
    let lists: Option<Vec<_>> = case.tool_lists.iter().map(|id| catalogs.get(id.as_str()).copied().cloned()).collect();
    Catalog::merged(lists?)
}

fn damaged(eval: &EvalOutcome) -> Fault {
    let name = &eval.name;
    Fault::suite(format!("The report lacks the transcript or the tool list of \"{name}\". Give it as it was written."))
}

fn nothing_to_judge(left_alone: &[&EvalOutcome]) -> Fault {
    let why = match left_alone.first().map(|eval| eval.kind) {
        None => "no conversation in it came before a judge. Run the suite with a judge, and with --report FILE.json",
        Some(EvalKind::Function) => {
            "its `run` functions decide their own results, or did not run to their end. Run the suite again, with \
             --judge"
        }
        Some(_) => {
            "it was written before reports held what the judge is asked. Write it again; with recordings, --replay \
             does that with no model. --only-missing measures the verdicts that it has"
        }
    };
    Fault::suite(format!("Nothing in this report can be judged again: {why}."))
}

fn warnings(left_alone: &[&EvalOutcome]) -> Vec<String> {
    let Some(first) = left_alone.first() else { return Vec::new() };
    vec![format!(
        "{} will not be judged again, such as \"{}\". That takes a `prompt`, or a `run` function that returned what one \
         `grade` call gave it.",
        count(left_alone.len(), "eval"),
        first.name
    )]
}
