//! Joins saved runs: the shards of one run, or separate runs that have no outcome in common.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;

use crate::record::{EvalId, EvalKind, EvalOutcome, Fault, Result, Run, Shard};

const MAX_NAMED_SHARDS: usize = 10;

pub fn merge(mut runs: Vec<Run>) -> Result<Run> {
    let are_shards = runs.iter().any(|run| run.shard.is_some());
    if are_shards {
        check_shards(&runs)?;
        runs.sort_by_key(|run| run.shard.as_ref().map(|shard| shard.index));
    }
    let are_separate = !are_shards && runs.len() > 1;
    if are_separate {
        runs.iter_mut().for_each(name_suite_in_rates);
    }
    let mut parts = runs.into_iter();
    let mut merged = parts.next().ok_or_else(|| Fault::suite("Name at least one JSON report."))?;
    merged.shard = None;
    for part in parts {
        join(&mut merged, part)?;
    }
    if are_separate {
        line_up(&mut merged);
    }
    merged.evals.sort_by_key(|eval| eval.index);
    check_no_eval_repeats(&merged)?;
    Ok(merged)
}

/// So that the passes of one suite make up for no failure of another.
fn name_suite_in_rates(run: &mut Run) {
    let file = run.files.first().unwrap_or(&run.subject);
    for rate in run.evals.iter_mut().flat_map(|eval| &mut eval.suite_rates) {
        rate.file.get_or_insert_with(|| file.clone());
    }
}

fn check_no_eval_repeats(merged: &Run) -> Result<()> {
    let mut seen = HashSet::new();
    for eval in &merged.evals {
        if !seen.insert((&eval.name, &eval.model)) {
            return Err(Fault::suite(format!(
                "The eval \"{}\" is in more than one report. To compare two runs, give the earlier one as --baseline.",
                EvalId::of(eval, true)
            )));
        }
    }
    Ok(())
}

/// There is at least one run.
fn check_shards(runs: &[Run]) -> Result<()> {
    let shards: Vec<&Shard> = runs.iter().filter_map(|run| run.shard.as_ref()).collect();
    if shards.len() < runs.len() {
        return Err(Fault::suite(
            "Some of these reports are shards and some are not. Give the shards of one run only.",
        ));
    }
    let first = shards[0];
    let count = first.count;
    let mut present = BTreeSet::new();
    for (run, shard) in runs.iter().zip(shards) {
        let is_same_run = shard.count == count && shard.selection == first.selection && run.models == runs[0].models;
        if !is_same_run || !(1..=count).contains(&shard.index) {
            return Err(Fault::suite(format!(
                "Shards {}/{count} and {}/{} are not of the same run. \
                 Run every shard with the same suite, --filter, --model and number of shards.",
                first.index, shard.index, shard.count
            )));
        }
        if !present.insert(shard.index) {
            return Err(Fault::suite(format!("Shard {}/{count} is given twice. Give each shard once.", shard.index)));
        }
    }
    check_no_shard_is_missing(&present, count)
}

fn check_no_shard_is_missing(present: &BTreeSet<usize>, count: usize) -> Result<()> {
    let missing = (1..=count).filter(|index| !present.contains(index));
    let names: Vec<_> = missing.take(MAX_NAMED_SHARDS).map(|index| format!("{index}/{count}")).collect();
    let names = names.join(", ");
    let which = match count - present.len() {
        0 => return Ok(()),
        1 => format!("Shard {names} is"),
        2..=MAX_NAMED_SHARDS => format!("Shards {names} are"),
        all => format!("Shards {names} and {} more are", all - MAX_NAMED_SHARDS),
    };
    Err(Fault::suite(format!("{which} missing. Give the reports of all {count} shards.")))
}

fn join(whole: &mut Run, part: Run) -> Result<()> {
    if whole.command != part.command {
        return Err(Fault::suite("These reports come from different commands. Merge runs, checks and audits apart."));
    }
    if whole.judges != part.judges {
        whole.judges.clear();
    }
    // A part that was not allowed its stale replays stays incomplete.
    let is_allowed = |run: &Run| run.allows_stale || !run.evals.iter().any(EvalOutcome::is_stale);
    whole.allows_stale = (whole.allows_stale || part.allows_stale) && is_allowed(whole) && is_allowed(&part);
    if part.started_at < whole.started_at {
        whole.started_at = part.started_at;
    }
    // Shards run side by side, so the longest is the time that was waited.
    whole.duration_ms = whole.duration_ms.max(part.duration_ms);
    whole.interrupted |= part.interrupted;
    whole.filtered |= part.filtered;
    whole.stopped = whole.stopped.take().or(part.stopped);
    if !whole.subject.split(", ").any(|subject| subject == part.subject) {
        whole.subject = format!("{}, {}", whole.subject, part.subject);
    }
    let known: HashSet<_> = whole.servers.iter().map(|catalog| catalog.id.clone()).collect();
    whole.servers.extend(part.servers.into_iter().filter(|catalog| !known.contains(&catalog.id)));
    for catalog in part.offered {
        if whole.offered.iter().all(|known| known.id != catalog.id) {
            whole.offered.push(catalog);
        }
    }
    let distinct_findings: IndexSet<_> = whole.findings.drain(..).chain(part.findings).collect();
    whole.findings.extend(distinct_findings);
    for (file, rules) in part.volatile {
        let known = whole.volatile.entry(file).or_default();
        let added: Vec<_> = rules.into_iter().filter(|rule| !known.contains(rule)).collect();
        known.extend(added);
    }
    whole.set_aside.extend(part.set_aside);
    whole.notes.extend(part.notes);
    // Separate runs of single suites keep their evals' own names, and so stay a run of no known file.
    if whole.files != part.files {
        whole.files.clear();
    }
    whole.context.extend(part.context);
    whole.baseline_lists.extend(part.baseline_lists);
    whole.evals.extend(part.evals);
    Ok(())
}

/// Separate runs each count their evals from 0. Where they ran the same evals, they become a comparison of models.
fn line_up(run: &mut Run) {
    let mut indexes = HashMap::new();
    for eval in &mut run.evals {
        let next = indexes.len();
        eval.index = *indexes.entry(eval.name.clone()).or_insert(next);
    }
    let with_model = run.evals.iter().filter(|eval| eval.kind != EvalKind::Call);
    let models: IndexSet<_> = with_model.filter_map(|eval| eval.model.clone()).collect();
    run.models = if indexes.len() < run.evals.len() { models.into_iter().collect() } else { Vec::new() };
}
