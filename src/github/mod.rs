//! `--github`: the Action's inputs on the way in; the job summary, outputs and pull request comment on the way out.
//!
//! action.yml runs install.mjs, in this folder, to get a copy of the package before any of this can run.

mod api;
mod comment;
mod event;
mod inputs;
mod outputs;
mod publish;

pub use inputs::{WITHHELD, action_arguments, wants_baseline};
pub use publish::publish;
