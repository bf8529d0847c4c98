//! What answers the agent's calls of one tool, in place of the server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::function::Function;

/// An answer, a list of them, a function as file#export, or false to turn off the suite's stub.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Stub {
    On(bool),
    Function(Function),
    List(Vec<StubAnswer>),
    One(Box<StubAnswer>),
}

/// Takes `result`, `error`, or either or both of `text` and `structured`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StubAnswer {
    /// The arguments that it is for, matched as `args` are. Answers with the same `when` come in turn, and the last repeats.
    #[schemars(with = "Option<super::Arguments>")]
    pub when: Option<Map<String, Value>>,
    /// The call has no arguments but those in `when`, at any depth.
    pub exact: Option<bool>,
    /// Text, or any other value to give as JSON.
    pub result: Option<Value>,
    /// The text of an error.
    pub error: Option<String>,
    /// The result's text.
    pub text: Option<String>,
    /// The result's structured content.
    pub structured: Option<Value>,
}

impl Stub {
    pub fn answers(&self) -> &[StubAnswer] {
        match self {
            Self::List(answers) => answers,
            Self::One(answer) => std::slice::from_ref(answer),
            Self::On(_) | Self::Function(_) => &[],
        }
    }

    pub fn answers_mut(&mut self) -> &mut [StubAnswer] {
        match self {
            Self::List(answers) => answers,
            Self::One(answer) => std::slice::from_mut(answer),
            Self::On(_) | Self::Function(_) => &mut [],
        }
    }

    pub fn is_off(&self) -> bool {
        matches!(self, Self::On(false))
    }
}

impl StubAnswer {
    pub const FORMS: &str = "takes `result`, `error`, or either or both of `text` and `structured`";

    pub fn has_one_form(&self) -> bool {
        let forms = [self.result.is_some(), self.error.is_some(), self.text.is_some() || self.structured.is_some()];
        forms.into_iter().filter(|is_given| *is_given).count() == 1
    }

    pub fn is_for_any_call(&self) -> bool {
        self.when.as_ref().is_none_or(Map::is_empty) && self.exact != Some(true)
    }
}
