//! The items of a suite's `volatile`, which a report keeps so that it can be compared later.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum VolatileRule {
    /// A regular expression for the value.
    Pattern(String),
    Named(NamedVolatile),
}

/// Takes one of `kind`, `field` and `tool`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedVolatile {
    /// Every value of this kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<VolatileKind>,
    /// The value of this field, in JSON at any depth or in a line such as `created_at: value`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Every result of this tool, except an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VolatileKind {
    Uuid,
    Timestamp,
    Hash,
}

impl VolatileRule {
    pub fn kind(kind: VolatileKind) -> Self {
        Self::Named(NamedVolatile { kind: Some(kind), ..NamedVolatile::default() })
    }

    pub fn tool(name: &str) -> Self {
        Self::Named(NamedVolatile { tool: Some(name.into()), ..NamedVolatile::default() })
    }

    pub fn field(name: &str) -> Self {
        Self::Named(NamedVolatile { field: Some(name.into()), ..NamedVolatile::default() })
    }
}

/// As a YAML suite has it.
impl fmt::Display for VolatileRule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        let (key, name) = match self {
            Self::Pattern(pattern) => return out.write_str(&quoted(pattern)),
            Self::Named(NamedVolatile { kind: Some(kind), .. }) => ("kind", format!("{kind:?}").to_lowercase()),
            Self::Named(NamedVolatile { field: Some(field), .. }) => ("field", field.clone()),
            Self::Named(NamedVolatile { tool, .. }) => ("tool", tool.clone().unwrap_or_default()),
        };
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
        write!(out, "{{ {key}: {} }}", if is_plain { name } else { quoted(&name) })
    }
}
