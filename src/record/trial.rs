//! One run of one eval.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::case::Case;
use super::check::{Check, HardFailure, is_default};
use super::fault::{Blame, Fault, Halt};
use super::transcript::{Origin, Usage};
use super::transcripts::Transcripts;
use super::verdict::{JobCause, Opinion, Verdict};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// Judged, with no threshold or check to hold it to.
    Scored,
    Errored,
    #[default]
    Skipped,
}

impl Status {
    pub fn is_passed_or_scored(self) -> bool {
        matches!(self, Self::Passed | Self::Scored)
    }

    /// Passed, failed or scored.
    pub fn is_result(self) -> bool {
        !matches!(self, Self::Errored | Self::Skipped)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Scored => "scored",
            Self::Errored => "errored",
            Self::Skipped => "skipped",
        }
    }
}

/// How far a trial got. Of two that befall one trial, the later in this list stands, so that a failure which a baseline
/// may excuse hides none that it may not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Completed,
    /// The agent was cut off, was filtered or said nothing.
    NoAnswer,
    /// All is done but the verdict.
    Unjudged,
    /// The run stopped first.
    Stopped,
    /// The server crashed or hung.
    Crashed,
    /// It could not be carried out.
    Error,
}

/// One tool call in brief. The scorecard is made of these, so that it needs no transcript.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallFacts {
    pub tool: String,
    pub duration_ms: f64,
    pub result_bytes: usize,
    pub is_error: bool,
    /// As in `ToolResult`.
    #[serde(skip_serializing_if = "is_default")]
    pub was_declined: bool,
    /// The start of an error that the server gave the agent, and that the eval does not expect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// A digest that like errors share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<String>,
    /// A guess at the argument that caused the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_argument: Option<String>,
    /// How the arguments break the tool's `inputSchema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_arguments: Option<String>,
    /// How the result breaks the protocol or the tool's `outputSchema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// It is a look-up of the tools behind a dispatcher.
    #[serde(skip_serializing_if = "is_default")]
    pub is_search: bool,
    /// As in `ToolCall`.
    #[serde(skip_serializing_if = "is_default")]
    pub rejected: bool,
}

/// Whether the agent's first call for a prompt, look-ups aside, was one that `expected_tools` asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FirstPick {
    /// The right tool; empty where the agent was to call none.
    pub expected: String,
    /// Empty where the agent called none, and none in a report that does not say. The right tool with the wrong
    /// arguments is no right pick.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picked: Option<String>,
    pub is_right: bool,
}

/// The agent called a tool that was not expected, in place of an expected one or before it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MixUp {
    pub expected: String,
    pub picked: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replay {
    /// Every model reply came from a recording.
    Replayed,
    /// Replayed although the tool list has changed, so it says nothing about the model.
    Stale,
}

/// A trial by its number from 1. Extra trials go on from the last regular one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepeatOf {
    Trial(usize),
    BaselineTrial(usize),
}

/// What a reader made of a trial.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Pass,
    Fail,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// Only `status::decide` sets it.
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub ending: Ending,
    /// Why it ended as it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// A `run` function got one, and returned other scores.
    #[serde(skip_serializing_if = "is_default")]
    pub has_other_poor_verdict: bool,
    /// Only where another verdict could take the place of this one, or of a missing one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<Case>,
    /// Of the judges after the first, under `mcp-eval judge`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opinions: Vec<Opinion>,
    /// From `--labels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    /// What a `run` function returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returned: Option<Value>,
    /// Things to know that are not faults, such as a `cleanup` step that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// In an extra trial with no model, the trial whose calls it sent. It has no result, unless it
    /// has a hard failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat_of: Option<RepeatOf>,
    /// The `id` of the server's catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The models that a host used as the agent, in its own words. An eval's `model` has only what was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub host_models: Vec<String>,
    /// The same for a host as the judge.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub judge_host_models: Vec<String>,
    /// The agent's model and tool calls, without start-up, queueing and judging.
    pub duration_ms: f64,
    pub usage: Usage,
    pub judge_usage: Usage,
    /// Of the agent's calls that were made ahead and thrown away. They are in `cost`, and not in `usage`.
    #[serde(skip_serializing_if = "Usage::is_zero")]
    pub discarded_usage: Usage,
    /// US dollars for the agent and the judge; null where a price is unknown.
    pub cost: Option<f64>,
    /// The judge's part of `cost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge_cost: Option<f64>,
    pub calls: Vec<CallFacts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mix_ups: Vec<MixUp>,
    /// One for each `expected_tools`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub first_picks: Vec<FirstPick>,
    /// One, or one for each `grade` call of a `run` function. Dropped from passing trials when no report needs them.
    pub transcripts: Transcripts,
}

impl Trial {
    pub fn note_halt(&mut self, halt: Halt) {
        let ending = match halt {
            Halt::Fault(_) => Ending::Error,
            Halt::Crash(_) => Ending::Crashed,
            Halt::NoAnswer(_) => Ending::NoAnswer,
            Halt::Skip => Ending::Stopped,
        };
        self.note_ending(ending, halt.into_fault());
    }

    /// The fault of the ending that does not stand becomes a note.
    pub fn note_ending(&mut self, ending: Ending, mut fault: Option<Fault>) {
        if ending > self.ending {
            std::mem::swap(&mut self.fault, &mut fault);
            if std::mem::replace(&mut self.ending, ending) == Ending::Completed {
                return;
            }
        }
        if let Some(Fault { message, .. }) =
            fault.filter(|other| ending != Ending::Completed && Some(other) != self.fault.as_ref())
            && !self.notes.contains(&message)
        {
            self.notes.push(message);
        }
    }

    /// For a trial in a report, which may be older than `ending`.
    pub fn derive_ending(&mut self) {
        let awaits_verdict = self.case.is_some() && self.verdict.is_none();
        self.ending = match self.fault.as_ref().map(|fault| fault.blame) {
            _ if self.ending != Ending::Completed => self.ending,
            Some(Blame::Server) if self.status == Status::Failed => Ending::Crashed,
            Some(Blame::Agent) if self.status == Status::Failed => Ending::NoAnswer,
            _ if awaits_verdict => Ending::Unjudged,
            Some(_) => Ending::Error,
            None if self.status == Status::Skipped && self.repeat_of.is_none() => Ending::Stopped,
            None => Ending::Completed,
        };
    }

    /// The server and the agent did all that they were going to do, whatever then became of the judge.
    pub fn is_conversation_whole(&self) -> bool {
        !matches!(self.ending, Ending::Stopped | Ending::Error)
    }

    /// An error kept it from a full result.
    pub fn is_incomplete(&self) -> bool {
        self.fault.is_some() && !matches!(self.ending, Ending::Crashed | Ending::NoAnswer)
    }

    /// It passed, failed or was scored.
    pub fn has_result(&self) -> bool {
        self.status.is_result()
    }

    pub fn has_crashed(&self) -> bool {
        self.ending == Ending::Crashed
    }

    pub fn hard_failures(&self) -> impl Iterator<Item = HardFailure> {
        let crash = self.has_crashed().then_some(HardFailure::Crash);
        crash.into_iter().chain(self.checks.iter().filter_map(Check::hard_failure))
    }

    pub fn has_hard_failure(&self) -> bool {
        self.hard_failures().next().is_some()
    }

    /// The calls that were meant for the server under test, and not answered by a stub.
    pub fn own_calls(&self) -> impl Iterator<Item = &CallFacts> {
        self.calls.iter().filter(|call| call.origin.is_none())
    }

    /// It made such calls, and each ended in an error or was declined; or it made only calls to other servers, and each of those did.
    pub fn has_no_working_call(&self) -> bool {
        // A search that works says nothing of the tools that it finds.
        let has_more = self.own_calls().any(|call| !call.is_search);
        let has_own_calls = self.own_calls().next().is_some();
        let counts = |call: &&CallFacts| (!has_own_calls || call.origin.is_none()) && !(has_more && call.is_search);
        // The call that mended the agent's own mistake could not show that it works.
        let is_mended = self.calls.iter().any(|call| call.origin == Some(Origin::HeldBack) && !call.rejected);
        let mut counted = self.calls.iter().filter(counts).filter(|call| !(is_mended && call.rejected)).peekable();
        counted.peek().is_some()
            && counted.all(|call| (call.is_error || call.was_declined) && call.origin != Some(Origin::Stub))
    }

    /// Whether the checks that do not rest on the judge all held. None where there are none.
    pub fn do_own_checks_hold(&self) -> Option<bool> {
        let mut own = self.checks.iter().filter(|check| !check.by_judge).peekable();
        own.peek()?;
        Some(own.all(|check| check.passed))
    }

    /// Its own checks all held, and yet the judge says that the job was not done; or no call worked, and it blames the server.
    pub fn is_disputed(&self) -> bool {
        let Some(verdict) = &self.verdict else { return false };
        (self.do_own_checks_hold() == Some(true) && verdict.is_not_done())
            || (self.status == Status::Passed && self.has_no_working_call() && verdict.cause == Some(JobCause::Server))
    }

    /// None where it was not judged.
    pub fn lowest_score(&self) -> Option<f64> {
        self.verdict.as_ref().map(|verdict| verdict.scores.lowest())
    }
}
