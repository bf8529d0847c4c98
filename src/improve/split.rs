//! Which evals the rewriter may learn from, and which are held out. No result has a say in it.

use std::collections::{BTreeMap, HashSet};

use super::evidence::ALPHA;
use crate::record::{Fault, Result, digest};
use crate::runner::Job;
use crate::stats::math::{self, Passes};
use crate::support::text::count;

/// With fewer, a gain would say nothing of other prompts, however many trials show it.
const MIN_HELD_OUT: usize = 3;

pub struct Split {
    pub learned_from: Vec<String>,
    pub held_out: Vec<String>,
    held_out_names: HashSet<String>,
}

impl Split {
    /// `shown` gives an eval's name as a run has it. Fails where no result could show a gain.
    pub fn of<'a>(jobs: impl Iterator<Item = &'a Job>, shown: impl Fn(&str) -> String) -> Result<Self> {
        // Evals with the same prompts stay together.
        let mut by_prompts = BTreeMap::<String, Vec<&Job>>::new();
        for job in jobs.filter(|job| job.eval.call.is_none()) {
            by_prompts.entry(digest(&prompts_of(job))).or_default().push(job);
        }
        let mut groups: Vec<_> = by_prompts.into_values().collect();
        // Each part then gets half of the evals of each tool.
        groups.sort_by_cached_key(|group| first_expected_tool(group[0]));
        let part = |first: usize| groups.iter().skip(first).step_by(2).flatten().copied();
        if groups.len() < 2 * MIN_HELD_OUT {
            return Err(Fault::suite(format!(
                "This suite is too small to prove anything: it has {}, and `improve` needs {} or more, since it \
                 holds half of them out. Add evals; `rows` makes that quick.",
                count(groups.len(), "different prompt"),
                2 * MIN_HELD_OUT
            )));
        }
        ensure_provable(part(0))?;
        let names = |first: usize| part(first).map(|job| shown(&job.name)).collect::<Vec<_>>();
        Ok(Self { learned_from: names(1), held_out_names: names(0).into_iter().collect(), held_out: names(0) })
    }

    pub fn holds_out(&self, name: &str) -> bool {
        self.held_out_names.contains(name)
    }
}

/// Those of a `run` function are not known yet.
fn prompts_of(job: &Job) -> String {
    let prompts: Vec<_> = job.eval.prompts().collect();
    if prompts.is_empty() {
        job.name.clone()
    } else {
        words_of(&serde_json::json!([prompts, job.eval.row]).to_string())
    }
}

/// Prompts that differ only in case, spacing or punctuation are the same.
pub fn words_of(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

fn first_expected_tool(job: &Job) -> Option<String> {
    let mut patterns = job.eval.all_expectations().flat_map(|(_, each)| each.expected_tools.as_deref()).flatten();
    Some(patterns.find(|pattern| pattern.is_required())?.alternatives().first()?.name.to_owned())
}

fn ensure_provable<'a>(held_out: impl Iterator<Item = &'a Job>) -> Result<()> {
    let from_none_to_all = |job: &Job| {
        let trials = job.eval.settings.trials.unwrap_or(1) as usize;
        (Passes { passed: 0, trials }, Passes { passed: trials, trials })
    };
    if math::stratified_fisher_test(&Vec::from_iter(held_out.map(from_none_to_all))) > ALPHA {
        return Err(Fault::suite(
            "This suite is too small to prove anything with so few trials: even a rise from 0% to 100% could be \
             chance. Raise --trials, or add evals.",
        ));
    }
    Ok(())
}
