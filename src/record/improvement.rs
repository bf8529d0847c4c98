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
    /// What the rewriter says that no wording mends. No trial has tested it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub schema_advice: Vec<SchemaAdvice>,
    /// Of the held-out evals under the server's own wording.
    pub before: Option<Measures>,
    /// Of the same under the new wording.
    pub after: Option<Measures>,
    /// The chance of so large a gain in passes if the wording made no difference.
    pub p_passes: Option<f64>,
    pub p_first_picks: Option<f64>,
    pub p_errors: Option<f64>,
    pub regressed: Vec<String>,
    /// Where the overlay was written.
    pub file: Option<String>,
    /// Of all runs, their judges and the rewriter.
    pub usage: Usage,
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SchemaAdvice {
    /// `tools`, a tool's name, or `TOOL.ARGUMENT`.
    pub place: String,
    pub text: String,
}

/// As in a run's summary.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    pub passes: Option<f64>,
    pub first_picks: Option<f64>,
    pub calls: Option<f64>,
    /// Calls in a trial that had bad arguments or got an unexpected error.
    pub errors: Option<f64>,
    pub bad_arguments: Option<f64>,
    pub tokens: Option<f64>,
}
