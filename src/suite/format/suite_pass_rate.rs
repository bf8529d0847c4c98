//! The share of a suite's evals that must pass.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::record::number;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum SuitePassRate {
    OfAll(Share),
    ByTag(BTreeMap<String, Share>),
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct Share(
    #[serde(deserialize_with = "number::float")]
    #[schemars(range(min = 0, max = 1))]
    pub f64,
);

impl SuitePassRate {
    /// Each rate with its tag, if it has one.
    pub fn rates(&self) -> Vec<(Option<&String>, f64)> {
        match self {
            Self::OfAll(share) => vec![(None, share.0)],
            Self::ByTag(shares) => shares.iter().map(|(tag, share)| (Some(tag), share.0)).collect(),
        }
    }
}
