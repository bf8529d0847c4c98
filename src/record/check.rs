//! The result of one check.

use serde::{Deserialize, Serialize};

/// Starts what a check found where the suite names a tool that the server does not list.
pub const NO_SUCH_TOOL: &str = "the server has no tool named";
/// The names of the checks that every eval has. They are listed only where they fail.
pub const VALID_RESULT: &str = "valid_result";
pub const WORKING_CALL: &str = "working_call";
/// The method by which a server shows its user a form.
pub const ELICITATION: &str = "elicitation/create";
/// What a check found in a call that `was_declined`.
pub const DECLINED_UNASKED: &str = "a question from the server, which mcp-evals declined since the suite gives no answer. \
    Set `elicitation` to `accept`, `{ accept: { field: value } }`, `decline` or `cancel`";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredCheck")]
pub struct Check {
    /// The suite key, such as `output.contains` or `turn 2: expected_tools`.
    pub name: String,
    pub passed: bool,
    pub expected: String,
    pub actual: String,
    pub kind: CheckKind,
    #[serde(skip_serializing_if = "is_default")]
    pub scope: Scope,
    /// It rests on the judge's opinion.
    #[serde(skip_serializing_if = "is_default")]
    pub by_judge: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub role: Role,
    /// What broke it, as indexes among the entries of the trial's transcripts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub broken_by: Vec<usize>,
}

/// What a check looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    /// `expected_tools` or `ordered`.
    ExpectedCall,
    ForbiddenCall,
    /// The agent's answer; or the result of a `call` or a step.
    Output,
    /// A snapshot that had no file, so that nothing was compared.
    NewSnapshot,
    /// The results of the agent's calls.
    ToolOutput,
    /// `tool_output.not_contains`.
    ForbiddenText,
    Limit,
    MinScore,
    Criterion,
    /// A `check` function, or what a `run` function returned.
    Code,
    /// Any check that failed because the server does not list a tool that it names.
    MissingTool,
    ValidResult,
    WorkingCall,
    /// A call that had to work `was_declined`.
    DeclinedCall,
    /// The server did not ask what the eval's `elicitation` answers.
    MissingForm,
}

/// The part of a trial that a check is on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Eval,
    Turn,
    Setup,
    Verify,
    Cleanup,
}

/// What it says about a trial that a check held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It asks something of the answer, the calls or the scores.
    #[default]
    Demand,
    /// It asks for a call that ends in an error.
    ExpectedError,
    /// It asks for a call, which may end in an error.
    ToleratedError,
    /// It asks for a state afterwards, which may have been there all along.
    State,
    /// It only rules something out, so an agent that does nothing meets it.
    Guard,
}

/// A failure that a model's chance cannot excuse, however seldom it happens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HardFailure {
    Crash,
    MissingTool,
    InvalidResult,
    ForbiddenCall,
    ForbiddenText,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Check {
    pub fn failed(kind: CheckKind, name: &str, expected: impl Into<String>, actual: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            passed: false,
            expected: expected.into(),
            actual: actual.into(),
            kind,
            scope: Scope::Eval,
            by_judge: false,
            role: Role::Demand,
            broken_by: Vec::new(),
        }
    }

    pub fn hard_failure(&self) -> Option<HardFailure> {
        match self.kind {
            _ if self.passed => None,
            CheckKind::MissingTool => Some(HardFailure::MissingTool),
            CheckKind::ValidResult => Some(HardFailure::InvalidResult),
            CheckKind::ForbiddenCall => Some(HardFailure::ForbiddenCall),
            CheckKind::ForbiddenText => Some(HardFailure::ForbiddenText),
            _ => None,
        }
    }

    pub fn is_guard(&self) -> bool {
        self.role == Role::Guard
    }

    pub fn allows_error(&self) -> bool {
        matches!(self.role, Role::ExpectedError | Role::ToleratedError)
    }

    pub fn describe(&self) -> String {
        format!("{}: expected {}, but got {}", self.name, self.expected, self.actual)
    }
}

/// A check in a report, which may be older than `kind` and `scope`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredCheck {
    name: String,
    passed: bool,
    expected: String,
    actual: String,
    kind: Option<CheckKind>,
    scope: Scope,
    by_judge: bool,
    role: Role,
    broken_by: Vec<usize>,
}

impl From<StoredCheck> for Check {
    fn from(stored: StoredCheck) -> Self {
        let (kind, scope) = stored.kind.map_or_else(|| stored.derived(), |kind| (kind, stored.scope));
        let StoredCheck { name, passed, expected, actual, by_judge, role, broken_by, .. } = stored;
        Self { name, passed, expected, actual, kind, scope, by_judge, role, broken_by }
    }
}

impl StoredCheck {
    /// From a name such as `verify 1 (count): output.equals`.
    fn derived(&self) -> (CheckKind, Scope) {
        let scope = match self.name.split(' ').next() {
            Some("check" | "run") => return (CheckKind::Code, Scope::Eval),
            Some("turn") => Scope::Turn,
            Some("setup") => Scope::Setup,
            Some("verify") => Scope::Verify,
            Some("cleanup") => Scope::Cleanup,
            _ => Scope::Eval,
        };
        let key = self.name.rsplit(' ').next().unwrap_or_default();
        let kind = match key.split('.').next().unwrap_or_default() {
            _ if !self.passed && self.actual.starts_with(NO_SUCH_TOOL) => CheckKind::MissingTool,
            "expected_tools" | "ordered" => CheckKind::ExpectedCall,
            "forbidden_tools" => CheckKind::ForbiddenCall,
            "tool_output" if key == "tool_output.not_contains" => CheckKind::ForbiddenText,
            "tool_output" => CheckKind::ToolOutput,
            "limits" => CheckKind::Limit,
            "min_score" => CheckKind::MinScore,
            "success_criteria" => CheckKind::Criterion,
            VALID_RESULT => CheckKind::ValidResult,
            WORKING_CALL => CheckKind::WorkingCall,
            _ => CheckKind::Output,
        };
        (kind, scope)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_check_with_no_kind_gets_one_from_its_name() {
        let table = [
            ("turn 2: forbidden_tools", "", CheckKind::ForbiddenCall, Scope::Turn),
            ("verify 1 (count): output.equals", "", CheckKind::Output, Scope::Verify),
            ("cleanup 1 (reset): valid_result", "", CheckKind::ValidResult, Scope::Cleanup),
            ("tool_output.not_contains", "", CheckKind::ForbiddenText, Scope::Eval),
            ("tool_output.contains", "", CheckKind::ToolOutput, Scope::Eval),
            ("expected_tools", "the server has no tool named x", CheckKind::MissingTool, Scope::Eval),
            ("min_score.clarity", "", CheckKind::MinScore, Scope::Eval),
            ("check has_valid_result", "", CheckKind::Code, Scope::Eval),
        ];
        for (name, actual, kind, scope) in table {
            let stored = serde_json::json!({ "name": name, "passed": false, "expected": "", "actual": actual });
            let check: Check = serde_json::from_value(stored).unwrap();
            assert_eq!((check.kind, check.scope), (kind, scope), "{name}");
        }
    }
}
