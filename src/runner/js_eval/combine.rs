//! Merges the facts of several trials: those of a `run` function's calls, or those of a nested run.

use indexmap::IndexSet;

use crate::record::{Ending, EvalOutcome, Status, Trial};

/// The status is left for the caller to decide.
pub fn combine(parts: impl IntoIterator<Item = Trial>) -> Trial {
    let mut whole = Trial { cost: Some(0.0), ..Trial::default() };
    for (index, mut part) in parts.into_iter().enumerate() {
        let earlier_entries: usize = whole.transcripts.load().iter().map(|transcript| transcript.entries.len()).sum();
        for index in part.checks.iter_mut().flat_map(|check| &mut check.broken_by) {
            *index += earlier_entries;
        }
        whole.note_ending(part.ending, part.fault);
        whole.checks.extend(part.checks);
        whole.notes.extend(part.notes);
        whole.has_other_poor_verdict |= part.has_other_poor_verdict;
        whole.calls.extend(part.calls);
        whole.mix_ups.extend(part.mix_ups);
        whole.first_picks.extend(part.first_picks);
        whole.transcripts.load_mut().append(part.transcripts.load_mut());
        let verdicts = part.verdict.into_iter().chain(whole.verdict.take());
        whole.verdict = verdicts.min_by(|one, other| one.scores.lowest().total_cmp(&other.scores.lowest()));
        // One verdict cannot stand for several conversations.
        whole.case = if index == 0 { part.case } else { None };
        whole.server = whole.server.or(part.server);
        // It is a replay only if every part is one.
        whole.replay = match (whole.replay, part.replay) {
            (_, first) if index == 0 => first,
            (Some(so_far), Some(next)) => Some(so_far.max(next)),
            _ => None,
        };
        for (all, more) in
            [(&mut whole.host_models, part.host_models), (&mut whole.judge_host_models, part.judge_host_models)]
        {
            *all = IndexSet::<String>::from_iter(all.drain(..).chain(more)).into_iter().collect();
        }
        whole.duration_ms += part.duration_ms;
        whole.usage = whole.usage + part.usage;
        whole.discarded_usage = whole.discarded_usage + part.discarded_usage;
        whole.judge_usage = whole.judge_usage + part.judge_usage;
        whole.cost = whole.cost.zip(part.cost).map(|(so_far, more)| so_far + more);
        whole.judge_cost = part.judge_cost.map(|more| more + whole.judge_cost.unwrap_or(0.0)).or(whole.judge_cost);
    }
    whole
}

/// An eval that met its `pass_rate` brings no failure of its trials along.
pub fn as_one_trial(evals: &[EvalOutcome]) -> Trial {
    let mut parts = Vec::new();
    for eval in evals {
        for trial in &eval.trials {
            // Its eval has rules of its own, such as a `pass_rate`, that the function's trial does not know.
            let mut part = Trial { case: None, ..trial.clone() };
            if trial.status == Status::Failed && eval.status != Status::Failed && !trial.is_incomplete() {
                part = Trial { checks: Vec::new(), verdict: None, ending: Ending::Completed, fault: None, ..part };
            } else if trial.status == Status::Errored {
                part.ending = Ending::Error;
            }
            parts.push(part);
        }
    }
    combine(parts)
}
