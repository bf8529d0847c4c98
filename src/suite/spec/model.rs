//! How users name a model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::record::number;

/// A server that is given as a command or by configuration does not inherit these.
pub const MODEL_KEY_VARIABLES: &[&str] = &[
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "GEMINI_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_VERTEX_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "CODEX_ACCESS_TOKEN",
    "COPILOT_GITHUB_TOKEN",
    "COPILOT_PROVIDER_API_KEY",
    "COPILOT_PROVIDER_BEARER_TOKEN",
    "OPENAI_ADMIN_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "AZURE_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "GROQ_API_KEY",
    "OLLAMA_API_KEY",
    "OPENAI_CUSTOM_HEADERS",
    "ANTHROPIC_CUSTOM_HEADERS",
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ModelSpec {
    /// `provider/name`. A bare name means OpenAI.
    Name(String),
    Settings(Box<ModelSettings>),
    #[schemars(skip)]
    Object {
        #[serde(rename = "$model")]
        object: ModelObject,
    },
}

impl ModelSpec {
    pub fn settings(&self) -> Option<&ModelSettings> {
        match self {
            Self::Settings(settings) => Some(settings),
            Self::Name(_) | Self::Object { .. } => None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelSettings {
    /// openai, anthropic, gemini, azure, openrouter, groq or ollama; any other name needs `base_url`.
    pub provider: Option<String>,
    /// The provider's name for the model.
    pub name: String,
    /// By default the provider's usual variable, such as OPENAI_API_KEY.
    pub api_key: Option<String>,
    /// In place of `api_key`, for a token that expires.
    pub auth: Option<ModelAuth>,
    pub base_url: Option<String>,
    /// More HTTP headers for each request, such as anthropic-workspace-id. Their values are secrets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// The wire format, where it is not the provider's usual one.
    pub api: Option<Api>,
    /// Sent only when set, since many models refuse it.
    #[schemars(range(min = 0))]
    #[serde(default, deserialize_with = "number::optional_float")]
    pub temperature: Option<f64>,
    /// The most tokens in one reply.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u32>,
    /// How much the model thinks. By default the provider decides.
    pub reasoning: Option<Reasoning>,
    /// More fields for the body of each request, such as service_tier.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra_body: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelAuth {
    /// A shell command that prints a bearer token. It is run again after a 401.
    pub command: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Reasoning {
    /// As suites and providers spell it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Responses,
    Messages,
    Chat,
}

/// An AI SDK model object, which stays in JavaScript and is called by `id`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelObject {
    pub id: u64,
    pub specification_version: String,
    pub provider: String,
    pub model_id: String,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    #[schemars(range(min = 0))]
    pub input: f64,
    #[schemars(range(min = 0))]
    pub output: f64,
    /// By default the input price.
    #[schemars(range(min = 0))]
    pub cache_read: Option<f64>,
    /// By default the input price.
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
}
