//! Asks the judges, and decides each trial again with the first one's verdict.

use futures::stream::{self, StreamExt};

use super::plan::{JudgePlan, Task, stored_opinion};
use crate::judge::Question;
use crate::record::{EvalOutcome, Fault, Opinion, Run, Status, Trial};
use crate::support::text::count;
use crate::{stats, status};

/// Asks `concurrency` questions at once.
pub async fn judge_again(run: &mut Run, plan: &JudgePlan, concurrency: usize) {
    let labels = plan.labels();
    let was_whole = is_whole(run);
    let was_stopped_by_trial = is_stopped_by_trial(run);
    let mut questions = Vec::new();
    for (task_index, task) in plan.tasks.iter().enumerate() {
        for judge in 0..plan.judges.len() {
            let asking = opinion_of(run, plan, task, judge);
            questions.push(async move { ((task_index, judge), asking.await) });
        }
    }
    let mut answers: Vec<_> = stream::iter(questions).buffer_unordered(concurrency).collect().await;
    answers.sort_by_key(|(index, _)| *index);
    let mut answers = answers.into_iter().map(|(_, opinion)| opinion);

    for tasks in plan.tasks.chunk_by(|one, next| one.eval == next.eval) {
        let opinions = tasks.iter().map(|_| answers.by_ref().take(labels.len()).flatten().collect()).collect();
        take_opinions(&mut run.evals[tasks[0].eval], plan, tasks, opinions);
    }

    // What stopped the saved run no longer matters once every trial has a result.
    if !was_whole && is_whole(run) {
        run.stopped = None;
        run.interrupted = false;
    } else if run.stopped.is_some() && !is_stopped_by_trial(run) {
        // An error that is mended must not be shown as a present one, but the run still lacks what it then skipped.
        run.stopped = never_ran(run).or(run.stopped.take().filter(|_| !was_stopped_by_trial));
    }
    run.stopped = plan.judges[0].stopped().or(run.stopped.take());
    run.judges = labels;
}

fn is_whole(run: &Run) -> bool {
    let has_opinions = |trial: &Trial| trial.opinions.iter().all(|opinion| opinion.verdict.is_some());
    let mut trials = run.evals.iter().flat_map(EvalOutcome::all_trials).filter(|trial| trial.repeat_of.is_none());
    trials.all(|trial| trial.has_result() && !trial.is_incomplete() && has_opinions(trial))
}

/// Whether a trial has the error that stopped the run.
fn is_stopped_by_trial(run: &Run) -> bool {
    let mut faults = run.evals.iter().flat_map(EvalOutcome::all_trials).filter_map(|trial| trial.fault.as_ref());
    run.stopped.as_ref().is_some_and(|stopped| faults.any(|fault| fault.message == stopped.message))
}

fn never_ran(run: &Run) -> Option<Fault> {
    let lacks_conversation =
        |trial: &Trial| trial.status == Status::Skipped && trial.case.is_none() && trial.repeat_of.is_none();
    let is_skipped = |eval: &&EvalOutcome| eval.trials.is_empty() || eval.all_trials().any(lacks_conversation);
    let skipped = run.evals.iter().filter(is_skipped).count();
    let (were, need) = if skipped == 1 { ("was", "needs") } else { ("were", "need") };
    (skipped > 0).then(|| {
        Fault::suite(format!(
            "{} {were} skipped when the saved run stopped, and {need} a new run: a skipped trial has no conversation \
             to judge.",
            count(skipped, "eval")
        ))
    })
}

async fn opinion_of(run: &Run, plan: &JudgePlan, task: &Task, judge: usize) -> Option<Opinion> {
    let eval = &run.evals[task.eval];
    let trial = eval.all_trials().nth(task.trial)?;
    if !task.judges.contains(&judge) {
        return stored_opinion(eval, trial, &plan.judges[judge].label());
    }
    let transcripts = trial.transcripts.read();
    let entries = &transcripts.first()?.entries;
    let question = Question { case: trial.case.as_ref()?, catalog: &task.catalog, entries, id: &trial.id };
    Some(plan.judges[judge].judge(&question).await)
}

/// `all` has the opinions for each task, in the order of the judges. A verdict that was paid for is not lost to an
/// error, and an eval never mixes the verdicts of two judges. So an opinion that cannot replace one stands beside it.
fn take_opinions(eval: &mut EvalOutcome, plan: &JudgePlan, tasks: &[Task], all: Vec<Vec<Opinion>>) {
    let label = plan.judges[0].label();
    let mut trials: Vec<_> = eval.trials.iter_mut().chain(&mut eval.extra_trials).collect();
    let would_lose = |trial: &Trial, opinions: &[Opinion]| trial.verdict.is_some() && opinions[0].verdict.is_none();
    let keeps_judge = eval.judge.as_ref() != Some(&label)
        && tasks.iter().zip(&all).any(|(task, opinions)| would_lose(trials[task.trial], opinions));
    for (task, mut opinions) in tasks.iter().zip(all) {
        let trial = &mut *trials[task.trial];
        if keeps_judge || would_lose(trial, &opinions) {
            trial.opinions.retain(|earlier| earlier.verdict.is_some());
            opinions.retain(|new| new.verdict.is_some() || trial.opinions.iter().all(|kept| kept.judge != new.judge));
            trial.opinions.retain(|earlier| opinions.iter().all(|new| new.judge != earlier.judge));
            trial.opinions.extend(opinions);
            continue;
        }
        if let Some(case) = &mut trial.case {
            if let Some(mark) = plan.min_score {
                case.min_score = mark.into();
            }
            if task.judges.contains(&0) {
                case.has_judge_settings = plan.judges[0].has_own_settings();
            }
        }
        take_opinion(trial, task, opinions.remove(0));
        trial.opinions = opinions;
    }
    if !keeps_judge {
        eval.judge = Some(label);
    }
    eval.status = status::of_eval(&eval.trials, eval.pass_rate);
}

fn take_opinion(trial: &mut Trial, task: &Task, opinion: Opinion) {
    let agent_cost = trial.cost.map(|whole| (whole - trial.judge_cost.unwrap_or(0.0)).max(0.0));
    trial.cost = stats::math::sum_if_all_known([agent_cost, opinion.cost]);
    trial.judge_cost = opinion.cost;
    trial.judge_usage = opinion.usage;
    trial.judge_host_models.clone_from(&opinion.host_models);
    if let (Some(returned), Some(verdict)) = (&mut trial.returned, &opinion.verdict)
        && !returned.is_null()
    {
        *returned = verdict.scores.eval_result(&verdict.overall_comments);
    }
    status::take_verdict(trial, opinion.verdict.ok_or(opinion.fault), &task.catalog);
}
