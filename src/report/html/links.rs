//! Finds the place in the page that a name in the shared document stands for.

use std::collections::{HashMap, HashSet};

use crate::record::{EvalOutcome, Run};
use crate::report::wording;

const MAX_SLUG_BYTES: usize = 80;

/// Lower-case letters and digits of ASCII, with a hyphen for whatever stands between them.
pub fn slug(text: &str) -> String {
    let words: Vec<_> =
        text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-").to_ascii_lowercase();
    slug.truncate(MAX_SLUG_BYTES);
    slug
}

/// `place` counts the eval's trials, then its extra ones, from 0. The script finds the eval before the first dot.
pub fn trial_anchor(eval_anchor: &str, index: usize) -> String {
    format!("{eval_anchor}.trial-{}", index + 1)
}

#[derive(Default)]
pub struct Links<'a> {
    evals: HashMap<String, &'a str>,
    trials: HashMap<&'a str, (&'a str, usize)>,
    tools: HashSet<&'a str>,
}

impl<'a> Links<'a> {
    /// Where several evals have one name, it stands for the first.
    pub fn new(run: &'a Run, evals: impl Iterator<Item = (&'a EvalOutcome, &'a str)>) -> Self {
        let tools = run.servers.iter().flat_map(|server| &server.tools).map(|tool| tool.name.as_str()).collect();
        let mut links = Self { tools, ..Self::default() };
        for (eval, anchor) in evals {
            for with_model in [true, false] {
                for name in [wording::short_label(eval, with_model), wording::brief(&wording::label(eval, with_model))]
                {
                    links.evals.entry(name).or_insert(anchor);
                }
            }
            for (index, trial) in eval.all_trials().enumerate() {
                links.trials.insert(&trial.id, (anchor, index));
            }
        }
        links
    }

    pub fn to_eval(&self, name: &str) -> Option<String> {
        self.evals.get(name).map(|anchor| format!("#{anchor}"))
    }

    pub fn to_trial(&self, id: &str) -> Option<String> {
        self.trials.get(id).map(|(anchor, index)| format!("#{}", trial_anchor(anchor, *index)))
    }

    pub fn is_tool(&self, name: &str) -> bool {
        self.tools.contains(name)
    }
}
