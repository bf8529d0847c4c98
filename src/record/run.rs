//! A whole run, as the JSON report holds it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::catalog::Catalog;
use super::fault::Fault;
use super::finding::Finding;
use super::improvement::Improvement;
use super::outcome::EvalOutcome;
use super::overlay::Overlay;
use super::volatile::VolatileRule;

pub const REPORT_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    Incomplete = 3,
    Interrupted = 130,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    #[default]
    Run,
    Check,
    Audit,
    Improve,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// A digest of the evals selected before sharding, equal in all shards of one run.
    pub selection: String,
}

/// An eval that has `skip`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SetAside {
    pub name: String,
    pub reason: String,
}

/// A tool's estimated share of the model's context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSize {
    pub tool: String,
    pub tokens: usize,
}

/// The earlier tool list with which a check compared its server's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaselineList {
    /// When the baseline's run started.
    pub started_at: String,
    pub server: Arc<Catalog>,
    /// The `id` of the list in `Run::servers`.
    pub compared_with: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub version: u32,
    /// The version of mcp-evals.
    pub generator: String,
    pub command: Command,
    /// The suite's path as it was given; under `check`, the server's.
    pub subject: String,
    /// The suites' paths from the root of their repository, which do not depend on the working directory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// RFC 3339, in UTC.
    pub started_at: String,
    pub duration_ms: f64,
    #[serde(default)]
    pub interrupted: bool,
    /// What ended the run early, such as a wrong key or `--max-cost`; under `check`, why the server did not start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Selected, but skipped on purpose. They are not among `evals`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<SetAside>,
    /// Things to know that belong to no eval, such as an `after_all` step that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// An option such as `--filter` left evals out, so one that is missing here was not removed.
    #[serde(default)]
    pub filtered: bool,
    /// `--allow-stale` was given. Without it, a stale replay makes the run incomplete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allows_stale: bool,
    /// The models that `--model` named; with two or more, each eval has an outcome for each.
    #[serde(default)]
    pub models: Vec<String>,
    /// Only in a run that `mcp-eval judge` has judged again: the judges, of which the first gave the verdicts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judges: Vec<String>,
    /// The wording that agents got in place of the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overlay: Option<Arc<Overlay>>,
    /// Only under `improve`. `evals` are then those of its run with the overlay, or of its first run if it made none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub improvement: Option<Improvement>,
    /// Each suite's `volatile`, by its evals' `file`, or by "" where they have none. Every shard holds all of them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub volatile: BTreeMap<String, Vec<VolatileRule>>,
    /// Each distinct tool list that was seen.
    pub servers: Vec<Arc<Catalog>>,
    /// The lists that agents were offered, where those were not the server's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offered: Vec<Arc<Catalog>>,
    pub findings: Vec<Finding>,
    /// Only under `check`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<ToolSize>,
    /// Only under `check` with a baseline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub baseline_lists: Vec<BaselineList>,
    /// In suite order, then in the order of `models`.
    pub evals: Vec<EvalOutcome>,
    /// Only in a run that was read from a report. It is not written back, since each report gets an analysis of its own.
    #[serde(default, rename = "analysis", skip_serializing)]
    pub stored: Option<StoredAnalysis>,
}

/// The part of a report's analysis that cannot be worked out again from the run.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct StoredAnalysis {
    /// Left as JSON, since a report must open whatever release wrote this.
    pub comparison: Option<Value>,
}

impl Run {
    pub fn compares_models(&self) -> bool {
        self.models.len() > 1
    }

    /// Some of the suite's evals may be missing from the run.
    pub fn is_partial(&self) -> bool {
        self.filtered || self.shard.as_ref().is_some_and(|shard| shard.count > 1) || self.evals.is_empty()
    }

    pub fn begin(command: Command, subject: impl Into<String>) -> Self {
        Self {
            version: REPORT_VERSION,
            generator: crate::VERSION.to_owned(),
            command,
            subject: subject.into(),
            started_at: chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
            ..Self::default()
        }
    }
}

/// The one stream from the runner to whatever shows progress.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// `outcomes` counts each eval once for each model.
    RunStarted {
        outcomes: usize,
        compares_models: bool,
    },
    EvalStarted {
        name: &'a str,
    },
    EvalFinished(&'a EvalOutcome),
    /// It did clearly worse than its baseline, and gets extra trials.
    ExtraTrialsStarted {
        name: &'a str,
    },
}
