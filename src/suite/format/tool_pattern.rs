//! An item of `expected_tools` or `forbidden_tools`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::support::pattern;

pub const MAX_TIMES: u32 = 1000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ToolPattern {
    Name(String),
    Detailed(Box<DetailedPattern>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct DetailedPattern {
    /// Under `forbidden_tools`, * stands for any text.
    pub name: Option<String>,
    /// Matched as a subset of the call's arguments. A value may be a matcher.
    #[schemars(with = "Option<super::Arguments>")]
    pub args: Option<Map<String, Value>>,
    /// The call has no arguments but those in `args`, at any depth.
    pub exact: Option<bool>,
    /// true fits only a call that ended in an error, false only one that worked, and `any` both.
    pub is_error: Option<IsError>,
    /// One of these is enough.
    #[serde(default)]
    pub any_of: Vec<ToolPattern>,
    /// The agent may make this call, as a look-up, and need not.
    pub optional: Option<bool>,
    /// How many such calls there must be.
    pub times: Option<Times>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum IsError {
    Is(bool),
    Any(AnyWord),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum AnyWord {
    Any,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Times {
    Exactly(#[schemars(range(max = MAX_TIMES))] u32),
    Between {
        /// 1 by default, and 0 for an optional call.
        #[schemars(range(max = MAX_TIMES))]
        min: Option<u32>,
        #[schemars(range(max = MAX_TIMES))]
        max: Option<u32>,
    },
}

/// What the agent may call besides `expected_tools`. `read_only` goes by a tool's readOnlyHint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OtherCalls {
    None,
    ReadOnly,
    Any,
}

/// How many calls an item of `expected_tools` takes.
#[derive(Debug, Clone, Copy)]
pub struct Count {
    pub min: usize,
    pub max: usize,
    /// `max` was written down, so one more such call is a failure and not just another call.
    pub is_capped: bool,
}

/// One way to fit a `ToolPattern`.
#[derive(Clone, Copy)]
pub struct Alternative<'a> {
    pub name: &'a str,
    pub args: Option<&'a Map<String, Value>>,
    pub exact: Option<bool>,
    pub is_error: Option<IsError>,
}

impl Alternative<'_> {
    pub fn has_wildcard(&self) -> bool {
        self.name.contains('*')
    }

    pub fn names(&self, tool: &str) -> bool {
        pattern::matches_wildcard(self.name, tool)
    }

    pub fn may_end_in_error(&self) -> bool {
        self.is_error.is_some_and(|is_error| is_error != IsError::Is(false))
    }
}

impl ToolPattern {
    /// A call must match one of these.
    pub fn alternatives(&self) -> Vec<Alternative<'_>> {
        let DetailedPattern { name, args, exact, is_error, any_of, .. } = match self {
            Self::Name(name) => return vec![Alternative { name, args: None, exact: None, is_error: None }],
            Self::Detailed(detailed) => &**detailed,
        };
        if let Some(name) = name {
            return vec![Alternative { name, args: args.as_ref(), exact: *exact, is_error: *is_error }];
        }
        let inner = any_of.iter().flat_map(Self::alternatives);
        inner
            .map(|own| Alternative {
                name: own.name,
                args: own.args.or(args.as_ref()),
                exact: own.exact.or(*exact),
                is_error: own.is_error.or(*is_error),
            })
            .collect()
    }

    pub fn count(&self) -> Count {
        let (is_optional, times) = match self {
            Self::Name(_) => (false, None),
            Self::Detailed(detailed) => (detailed.optional == Some(true), detailed.times),
        };
        let (min, max) = match times {
            None if !is_optional => return Count { min: 1, max: 1, is_capped: false },
            None => (None, None),
            Some(Times::Exactly(times)) => (Some(times), Some(times)),
            Some(Times::Between { min, max }) => (min, max),
        };
        Count {
            min: min.map_or(usize::from(!is_optional), |min| min as usize),
            max: max.map_or(usize::MAX, |max| max as usize),
            is_capped: max.is_some(),
        }
    }

    pub fn is_required(&self) -> bool {
        self.count().min > 0
    }
}
