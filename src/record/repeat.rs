//! The calls of an earlier trial, sent again with no model. That shows what the server does, whatever the model wrote.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::transcript::ToolCall;

/// The trial whose calls are repeated, by its number from 1. Extra trials go on from the last regular one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepeatOf {
    Trial(usize),
    BaselineTrial(usize),
}

impl std::fmt::Display for RepeatOf {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Trial(number) => write!(out, "the calls of trial {number}, repeated"),
            Self::BaselineTrial(number) => write!(out, "the calls of the baseline's trial {number}, repeated"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Repeat {
    pub of: RepeatOf,
    /// With their earlier results.
    pub calls: Vec<ToolCall>,
    /// As in the earlier `Transcript`.
    pub varying: BTreeMap<String, String>,
    /// How often a call is sent while it errs.
    pub tries: usize,
}
