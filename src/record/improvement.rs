//! What `mcp-eval improve` proposed, and how that did.

use serde::{Deserialize, Serialize};

use super::overlay::Rewording;
use super::transcript::Usage;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Improvement {
    /// The new wording did better on the held-out evals, and nothing regressed.
    #[serde(rename = "is_shown")]
    pub is_significant: bool,
    /// Why, in a sentence or two.
    pub reason: String,
    pub rewriter: String,
    /// The evals whose failures the rewriter could see.
    pub learned_from: Vec<String>,
    pub held_out: Vec<String>,
    pub rewordings: Vec<Rewording>,
    /// Of the held-out evals under the server's own wording.
    pub before: Option<Measures>,
    /// Of the same under the new wording.
    pub after: Option<Measures>,
    /// The chance of so large a gain in passes if the wording made no difference.
    pub p_passes: Option<f64>,
    pub p_first_picks: Option<f64>,
    pub regressed: Vec<String>,
    /// Where the overlay was written.
    pub file: Option<String>,
    /// Of all runs, their judges and the rewriter.
    pub usage: Usage,
    pub cost: Option<f64>,
}

/// Each is a mean over evals, of a share of trials or of a number in one trial.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    pub passes: Option<f64>,
    pub first_picks: Option<f64>,
    pub calls: Option<f64>,
    pub bad_arguments: Option<f64>,
    pub tokens: Option<f64>,
}
