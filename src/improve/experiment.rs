//! The steps of `improve`, of which each may end it with a reason.

use std::sync::Arc;

use async_trait::async_trait;

use super::evidence::Outcome;
use super::split::Split;
use super::{brief, estimate, evidence, rewriter};
use crate::compare::{self, Analysis};
use crate::record::{Command, EvalOutcome, Exit, Fault, Halt, HardFailure, Improvement, Overlay, Result, Run, Trial};
use crate::runner::{Plan, Selection, StandaloneModel, SuiteToRun};
use crate::support::secrets::Secrets;
use crate::support::text::count;

/// How the command runs a plan, and talks to its user.
#[async_trait]
pub trait Runs: Sync {
    async fn run(&self, plan: Plan, baseline: Option<&Run>) -> Run;

    fn say(&self, message: &str);
}

pub struct Experiment {
    suites: Vec<SuiteToRun>,
    selection: Selection,
    subject: String,
    secrets: Secrets,
    split: Split,
    rewriter: StandaloneModel,
    model_calls: usize,
    result: Improvement,
}

/// Why no gain is shown.
type NotShown = String;

impl Experiment {
    /// Finds all that is wrong before any cost.
    pub fn new(
        suites: Vec<SuiteToRun>,
        selection: Selection,
        subject: String,
        rewriter: Option<&str>,
        secrets: Secrets,
    ) -> Result<Self> {
        let plan = Plan::new(suites.iter().map(|suite| suite.again(None)).collect(), &selection, &subject)?;
        if plan.compares_models() {
            return Err(Fault::suite("`improve` tests wording on one agent. Give --model or --agent once."));
        }
        let split = Split::of(plan.jobs(), |name| secrets.redact(name).into_owned())?;
        let rewriter = plan.standalone_model(rewriter).ok_or_else(|| Fault::suite("No eval has a prompt."))?;
        rewriter.ensure_usable()?;
        let model_calls = estimate::before_any_run(plan.jobs(), &split);
        let result = Improvement {
            rewriter: rewriter.label(),
            learned_from: split.learned_from.clone(),
            held_out: split.held_out.clone(),
            cost: Some(0.0),
            ..Improvement::default()
        };
        Ok(Self { suites, selection, subject, secrets, split, rewriter, model_calls, result })
    }

    /// Gives the run under the new wording, or the first run where it never came to that.
    pub async fn run(mut self, runs: &dyn Runs) -> Result<Run> {
        runs.say(&format!(
            "This will make about {} model calls, if each prompt takes one tool call and new wording is tested to the \
             end. --max-cost sets a budget.\n\n1. The server's own wording.",
            self.model_calls
        ));
        let mut shown = runs.run(self.plan(None, &self.selection)?, None).await;
        match self.test(runs, &mut shown).await {
            Ok(reason) => (self.result.is_significant, self.result.reason) = (true, reason),
            Err(reason) => self.result.reason = reason,
        }
        Ok(Run { command: Command::Improve, improvement: Some(self.result), ..shown })
    }

    fn plan(&self, overlay: Option<&Arc<Overlay>>, selection: &Selection) -> Result<Plan> {
        Plan::new(self.suites.iter().map(|suite| suite.again(overlay.cloned())).collect(), selection, &self.subject)
    }

    /// `shown` is the first run, and is replaced by the one under the new wording. Gives the reason for a gain.
    async fn test(&mut self, runs: &dyn Runs, shown: &mut Run) -> Result<String, NotShown> {
        self.account_for(shown, None)?;
        self.result.before = Some(evidence::measures(shown, &|eval| self.is_held_out(eval)));
        let is_servers = |failure| !matches!(failure, HardFailure::ForbiddenCall);
        if let Some(eval) =
            shown.evals.iter().find(|eval| eval.trials.iter().flat_map(Trial::hard_failures).any(is_servers))
        {
            return Err(format!("\"{}\" fails in a way that no wording mends. Fix the server first.", eval.name));
        }
        let overlay = Arc::new(self.propose(runs, shown).await?);

        runs.say("\n3. The new wording.");
        let plan = self.plan(Some(&overlay), &self.selection).map_err(|fault| stop(shown, fault))?;
        let reworded = runs.run(plan, Some(shown)).await;
        let first = std::mem::replace(shown, reworded);
        let analysis = self.account_for(shown, Some(&first))?;
        self.result.after = Some(evidence::measures(shown, &|eval| self.is_held_out(eval)));
        let over_first = self.weigh(&[&first], shown);
        if let Some(comparison) = analysis.comparison.filter(|all| all.verdict == compare::Conclusion::Regressed) {
            self.result.regressed = comparison.counted.iter().map(|one| one.eval.to_string()).collect();
            return Err(format!(
                "With the new wording, some evals regressed; their failures say why. {}",
                comparison.reason
            ));
        }
        over_first?;

        // What the first run left on the server could pass for a gain.
        runs.say("\n4. The server's own wording again, on the held-out evals.");
        let held_out = Selection { only: Some(self.split.held_out.iter().cloned().collect()), ..Selection::default() };
        let last = runs.run(self.plan(None, &held_out).map_err(|fault| stop(shown, fault))?, None).await;
        if let Err(reason) = self.account_for(&last, None) {
            let error = last.evals.iter().flat_map(|eval| &eval.trials).find(|trial| trial.is_incomplete());
            shown.interrupted = last.interrupted;
            shown.stopped = last.stopped.clone().or_else(|| error?.fault.clone());
            return Err(reason);
        }
        self.result.before = Some(evidence::measures(&last, &|_| true));
        self.weigh(&[&first, &last], shown)
    }

    async fn propose(&mut self, runs: &dyn Runs, first: &mut Run) -> Result<Overlay, NotShown> {
        let held_out = first.evals.iter().filter(|eval| self.is_held_out(eval));
        if !held_out.flat_map(|eval| &eval.trials).any(brief::went_wrong) {
            return Err(
                "The held-out evals went well in every trial, so no wording could do better. Add harder evals.".into(),
            );
        }
        let Some(brief) = brief::of(first, &self.split) else {
            return Err(
                "Nothing went wrong in the evals that the rewriter may see. Add more like those that fail.".into()
            );
        };
        runs.say(&format!("\n{}", estimate::after_first_run(first, &self.split, self.result.cost)));
        runs.say(&format!("\n2. {} writes new wording.", self.rewriter.label()));
        let (mut model, cost) = self.rewriter.metered_client();
        let asking = rewriter::rewrite(&mut *model, &brief, &self.secrets, &mut self.result.usage);
        let written = self.rewriter.unless_interrupted(asking).await;
        self.add_cost(cost());
        let proposal = match written {
            Some(Ok(proposal)) => proposal,
            Some(Err(Halt::Fault(fault) | Halt::Crash(fault) | Halt::NoAnswer(fault))) => {
                return Err(stop(first, Fault::new(fault.blame, self.secrets.redact(&fault.message))));
            }
            Some(Err(Halt::Skip)) | None => {
                (first.interrupted, first.stopped) = (written.is_none(), self.rewriter.stopped());
                return Err(INCOMPLETE.into());
            }
        };
        self.result.rewordings = proposal.overlay.rewordings(brief.catalog);
        self.result.schema_advice = proposal.schema_advice;
        if !self.result.rewordings.is_empty() {
            return Ok(proposal.overlay);
        }
        Err(if proposal.has_unusable_part {
            "The rewriter proposed no usable change. Read the failures, or try another --rewriter.".into()
        } else if !self.result.schema_advice.is_empty() {
            "The rewriter says that wording is not the cause, so no more trials were run.".into()
        } else {
            "The rewriter changed nothing, or only punctuation, case or spacing, so no more trials were run. Read the \
             failures, or try another --rewriter."
                .into()
        })
    }

    fn weigh(&mut self, earlier: &[&Run], reworded: &Run) -> Result<String, NotShown> {
        let gain = evidence::gain(earlier, reworded, &|eval| self.is_held_out(eval));
        self.result.p_passes = Some(gain.p_passes);
        self.result.p_first_picks = Some(gain.p_first_picks);
        self.result.p_errors = Some(gain.p_errors);
        let unseen = format!("On {} that the rewriter never saw", count(self.split.held_out.len(), "eval"));
        match evidence::outcome(gain) {
            Outcome::Better(what) => Ok(format!("{unseen}, {what} by more than chance explains. Nothing regressed.")),
            Outcome::Worse(what) => Err(format!("{unseen}, {what}, and passes did not clearly rise.")),
            Outcome::Level => Err(format!(
                "{unseen}, neither passes nor right first picks rose, nor did errors fall, by more than chance \
                 explains. A small gain needs more evals or --trials."
            )),
        }
    }

    fn is_held_out(&self, eval: &EvalOutcome) -> bool {
        self.split.holds_out(&eval.name)
    }

    /// Adds what a run has cost. Fails if it is incomplete.
    fn account_for(&mut self, run: &Run, baseline: Option<&Run>) -> Result<Analysis, NotShown> {
        let analysis = compare::analyse(run, baseline);
        self.result.usage = self.result.usage + analysis.summary.usage + analysis.summary.judge_usage;
        self.add_cost(analysis.summary.cost);
        if analysis.exit() > Exit::Failed { Err(INCOMPLETE.into()) } else { Ok(analysis) }
    }

    fn add_cost(&mut self, cost: Option<f64>) {
        self.result.cost = self.result.cost.zip(cost).map(|(so_far, more)| so_far + more);
    }
}

const INCOMPLETE: &str = "It did not run to its end, so nothing can be said of new wording.";

fn stop(run: &mut Run, fault: Fault) -> NotShown {
    run.stopped = Some(fault);
    INCOMPLETE.into()
}
