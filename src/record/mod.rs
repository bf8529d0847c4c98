//! The values that all parts share. They are the JSON report: a field with a default may be added, and any other change
//! needs a new `REPORT_VERSION` and a migration.

mod case;
mod catalog;
mod check;
mod digest;
mod dispatch;
mod fault;
mod finding;
mod improvement;
pub mod number;
mod outcome;
mod overlay;
mod run;
pub mod transcript;
mod transcripts;
mod trial;
mod trial_id;
mod verdict;
mod volatile;

pub use case::Case;
pub use catalog::{Catalog, Dispatch, Tool, name_beside};
pub use check::{
    Check, CheckKind, DECLINED_UNASKED, ELICITATION, HardFailure, NO_SUCH_TOOL, Role, Scope, VALID_RESULT, WORKING_CALL,
};
pub use digest::digest;
pub use dispatch::OTHER_ARGUMENTS;
pub use fault::{Blame, Fault, Halt, Result};
pub use finding::{Finding, Severity, UNCLEAN_EXIT, UNSEEN_EXIT};
pub use improvement::{Improvement, Measures, SchemaAdvice};
pub use outcome::{
    EvalId, EvalKind, EvalOutcome, History, Mutant, Mutation, Noticed, SuiteRate, Tally, name_in_run, with_host_models,
};
pub use overlay::{Overlay, Rewording};
pub use run::{BaselineList, Command, Event, Exit, REPORT_VERSION, Run, SetAside, Shard, ToolSize};
pub use transcript::{
    Entry, Image, MAX_SHOWN_BYTES, Origin, OuterCall, Phase, SentAgain, ToolCall, ToolResult, Transcript, Usage,
};
pub use transcripts::{Store, Transcripts};
pub use trial::{CallFacts, Ending, FirstPick, Label, MixUp, RepeatOf, Replay, Status, Trial};
pub use verdict::{
    Contradiction, Criterion, JobCause, JobOutcome, Need, Opinion, POOR_SCORE, SCORE_NAMES, Scores, Verdict,
};
pub use volatile::{NamedVolatile, VolatileKind, VolatileRule};
