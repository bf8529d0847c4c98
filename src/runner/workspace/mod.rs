//! A trial's own copy of the `workspace` folder.

mod copy;
mod folder;

pub use folder::Workspace;
