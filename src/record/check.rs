//! The result of one check.

use serde::{Deserialize, Serialize};

/// Starts what a check found where the suite names a tool that the server does not list.
pub const NO_SUCH_TOOL: &str = "the server has no tool named";
/// The names of the checks that every eval has. They are listed only where they fail.
pub const VALID_RESULT: &str = "valid_result";
pub const ONLY_ERRORS: &str = "working_call";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The suite key, such as `output.contains` or `turn 2: expected_tools`.
    pub name: String,
    pub passed: bool,
    pub expected: String,
    pub actual: String,
    /// It rests on the judge's opinion: `min_score` or `success_criteria`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_judge: bool,
}

/// A failure that a model's chance cannot excuse, however seldom it happens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    Crash,
    MissingTool,
    InvalidResult,
    ForbiddenCall,
    /// A result holds what `tool_output.not_contains` rules out.
    ForbiddenText,
}

impl Check {
    pub fn failed(name: &str, expected: impl Into<String>, actual: impl Into<String>) -> Self {
        Self { name: name.into(), passed: false, expected: expected.into(), actual: actual.into(), by_judge: false }
    }

    /// Read from the stored fields, so that it holds for a report of any release.
    pub fn breach(&self) -> Option<Breach> {
        if self.passed {
            None
        } else if self.actual.starts_with(NO_SUCH_TOOL) {
            Some(Breach::MissingTool)
        } else if self.name.ends_with("forbidden_tools") {
            Some(Breach::ForbiddenCall)
        } else if self.name.ends_with("tool_output.not_contains") {
            Some(Breach::ForbiddenText)
        } else if self.name.ends_with(VALID_RESULT) {
            Some(Breach::InvalidResult)
        } else {
            None
        }
    }

    /// It only rules something out, so an agent that does nothing meets it.
    pub fn is_guard(&self) -> bool {
        self.name.ends_with("forbidden_tools") || self.name.ends_with(".not_contains") || self.name.contains("limits.")
    }

    pub fn describe(&self) -> String {
        format!("{}: expected {}, but got {}", self.name, self.expected, self.actual)
    }
}
