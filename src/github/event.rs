//! What started the workflow, and what that means for its secrets.

use serde_json::Value;

use crate::record::{Blame, Fault};
use crate::suite::MODEL_KEY_VARIABLES;
use crate::support::environment::Environment;
use crate::support::files::{self, MEGABYTE};

/// GitHub caps a payload at 25 MB.
const MAX_EVENT_BYTES: u64 = 32 * MEGABYTE;

pub(super) struct Event {
    pub pull_request: Option<u64>,
    /// From a fork or from Dependabot, so the job has no secrets and a read-only token.
    pub is_restricted: bool,
}

impl Event {
    pub fn read(environment: &Environment) -> Self {
        let payload = payload(environment).unwrap_or_default();
        let pull = &payload["pull_request"];
        let issue = &payload["issue"];
        // A comment on a pull request comes as one on an issue.
        let commented_on = if issue["pull_request"].is_object() { issue["number"].as_u64() } else { None };
        let source = pull["head"]["repo"]["full_name"].as_str();
        let from_fork = pull["head"].is_object() && source != environment.var("GITHUB_REPOSITORY");
        Self {
            pull_request: pull["number"].as_u64().or(commented_on),
            is_restricted: from_fork || environment.var("GITHUB_ACTOR") == Some("dependabot[bot]"),
        }
    }
}

fn payload(environment: &Environment) -> Option<Value> {
    let path = environment.path(environment.var("GITHUB_EVENT_PATH")?);
    let text = files::read_text(&path, MAX_EVENT_BYTES).ok()?;
    serde_json::from_str(&text).ok()
}

/// What to change in the workflow, where the fault is a key that never reached the job.
pub(super) fn advice(environment: &Environment, fault: &Fault) -> Option<String> {
    let is_unset = |name: &&str| environment.var(name).is_none();
    let names_unset_key = MODEL_KEY_VARIABLES.iter().filter(|name| fault.message.contains(**name)).any(is_unset);
    // An AI SDK model words the refusal itself.
    let speaks_of_key = fault.message.to_lowercase().contains("api key") && MODEL_KEY_VARIABLES.iter().all(is_unset);
    if fault.blame == Blame::Server || !(names_unset_key || speaks_of_key) {
        return None;
    }
    let advice = if Event::read(environment).is_restricted {
        "GitHub gives no secrets to a pull request from a fork or from Dependabot, so this job has no model key. \
         Commit recordings made with --cache, and give such pull requests `args: --replay`, which needs no key. \
         Or have a maintainer push the branch to this repository."
    } else {
        "Store the key as a repository secret, and pass it as the Action's `openai_api_key` or `anthropic_api_key`, \
         or in the job's `env`. A secret that does not exist arrives as an empty value."
    };
    Some(advice.to_owned())
}
