//! What the judge says of a conversation.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fault::Fault;
use super::number;
use super::transcript::Usage;

pub const SCORE_NAMES: [&str; 5] = ["accuracy", "completeness", "relevance", "clarity", "reasoning"];
/// The rubric gives this or less only where the main part of the work is wrong or missing.
pub const POOR_SCORE: f64 = 2.0;

/// The judge gives whole numbers from 1 to 5; a `run` function may return others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub accuracy: f64,
    pub completeness: f64,
    pub relevance: f64,
    pub clarity: f64,
    pub reasoning: f64,
}

impl Scores {
    pub fn from_values([accuracy, completeness, relevance, clarity, reasoning]: [f64; 5]) -> Self {
        Self { accuracy, completeness, relevance, clarity, reasoning }
    }

    /// In the order of `SCORE_NAMES`.
    pub fn values(self) -> [f64; 5] {
        [self.accuracy, self.completeness, self.relevance, self.clarity, self.reasoning]
    }

    pub fn lowest(self) -> f64 {
        self.values().into_iter().fold(f64::INFINITY, f64::min)
    }

    pub fn are_poor(self) -> bool {
        self.lowest() <= POOR_SCORE
    }

    pub fn mean(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        let all: Vec<_> = all.into_iter().map(Self::values).collect();
        if all.is_empty() {
            return None;
        }
        let mean = |at: usize| all.iter().map(|values| values[at]).sum::<f64>() / all.len() as f64;
        Some(Self::from_values(std::array::from_fn(mean)))
    }

    /// The `EvalResult` of the JavaScript API, to two decimal places.
    pub fn eval_result(self, overall_comments: &str) -> Value {
        let mut result = Map::new();
        for (name, score) in SCORE_NAMES.into_iter().zip(self.values()) {
            result.insert(name.into(), to_two_places(score));
        }
        result.insert("overall_comments".into(), overall_comments.into());
        Value::Object(result)
    }
}

/// A whole number is written with no `.0`.
fn to_two_places(score: f64) -> Value {
    let rounded = (score * 100.0).round() / 100.0;
    if rounded.fract() == 0.0 { Value::from(rounded as i64) } else { Value::from(rounded) }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub criterion: String,
    pub met: bool,
    pub reason: String,
}

/// Something that the user asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub need: String,
    pub met: bool,
    /// The call that met it, or failed to, from 1.
    pub call: Option<usize>,
}

/// Whether the job was done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobOutcome {
    NotDone,
    Partly,
    Done,
}

/// Whose fault it was that the job was not done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobCause {
    None,
    Server,
    Agent,
    /// These tools cannot do it.
    Task,
}

/// A claim that a result shows to be false. Both texts are the record's own words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contradiction {
    pub answer: String,
    /// From 1.
    pub call: usize,
    pub result: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub scores: Scores,
    pub overall_comments: String,
    /// What the judge noted before it scored. Only the first rubric asked for it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub findings: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Need>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<JobOutcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<JobCause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contradicted: Vec<Contradiction>,
    /// How many further contradictions the judge claimed, with words that are not in the record.
    #[serde(default, skip_serializing_if = "number::is_zero")]
    pub unverified: usize,
    /// A digest of the rubric. The first rubric's verdicts have none, and nor do scores that no judge had a part in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rubric: Option<String>,
}

impl Verdict {
    pub fn is_not_done(&self) -> bool {
        self.outcome == Some(JobOutcome::NotDone)
    }

    pub fn is_poor(&self) -> bool {
        self.scores.are_poor() || self.is_not_done()
    }
}

/// What one of the further judges of `mcp-eval judge` made of a trial.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    pub judge: String,
    /// The models that a host used as this judge.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_models: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// Why it gave no verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    pub usage: Usage,
    pub cost: Option<f64>,
}
