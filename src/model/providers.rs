//! The providers known by name, and what a model's name means.

use crate::suite::{Api, ModelSettings, ModelSpec};

pub const DEFAULT_MODEL: &str = "openai/gpt-6-luna";
/// The provider of a model that has a `base_url` and names none.
const CUSTOM: &str = "custom";

pub struct Preset {
    pub name: &'static str,
    pub api: Api,
    /// Empty where each account has its own.
    pub origin: &'static str,
    pub path: &'static str,
    pub key_variables: &'static [&'static str],
    pub url_variables: &'static [&'static str],
    /// Each with the header that it sets. These and the next are the official SDKs' (openai 7.83, Anthropic's 1.25).
    pub header_variables: &'static [(&'static str, &'static str)],
    /// It holds a `Name: value` on each line.
    pub header_list_variable: Option<&'static str>,
}

pub const PRESETS: [Preset; 7] = [
    Preset {
        name: "openai",
        api: Api::Responses,
        origin: "https://api.openai.com",
        path: "/v1",
        key_variables: &["OPENAI_API_KEY"],
        url_variables: &["OPENAI_BASE_URL"],
        header_variables: &[("OPENAI_ORG_ID", "openai-organization"), ("OPENAI_PROJECT_ID", "openai-project")],
        header_list_variable: Some("OPENAI_CUSTOM_HEADERS"),
    },
    Preset {
        name: "anthropic",
        api: Api::Messages,
        origin: "https://api.anthropic.com",
        path: "/v1",
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        url_variables: &["ANTHROPIC_BASE_URL"],
        header_list_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
        ..COMPATIBLE
    },
    Preset {
        name: "gemini",
        api: Api::Chat,
        origin: "https://generativelanguage.googleapis.com",
        path: "/v1beta/openai",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
        url_variables: &["GEMINI_BASE_URL"],
        ..COMPATIBLE
    },
    Preset {
        name: "azure",
        api: Api::Responses,
        origin: "",
        path: "/openai/v1",
        key_variables: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        url_variables: &["AZURE_BASE_URL", "AZURE_OPENAI_ENDPOINT"],
        ..COMPATIBLE
    },
    Preset {
        name: "openrouter",
        api: Api::Chat,
        origin: "https://openrouter.ai",
        path: "/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        url_variables: &["OPENROUTER_BASE_URL"],
        ..COMPATIBLE
    },
    Preset {
        name: "groq",
        api: Api::Chat,
        origin: "https://api.groq.com",
        path: "/openai/v1",
        key_variables: &["GROQ_API_KEY"],
        url_variables: &["GROQ_BASE_URL"],
        ..COMPATIBLE
    },
    Preset {
        name: "ollama",
        api: Api::Chat,
        origin: "http://127.0.0.1:11434",
        path: "/v1",
        key_variables: &["OLLAMA_API_KEY"],
        url_variables: &["OLLAMA_BASE_URL"],
        ..COMPATIBLE
    },
];

/// Any other server that speaks Chat Completions. It has no variables, so it is sent no other provider's key.
pub const COMPATIBLE: Preset = Preset {
    name: CUSTOM,
    api: Api::Chat,
    origin: "",
    path: "/v1",
    key_variables: &[],
    url_variables: &[],
    header_variables: &[],
    header_list_variable: None,
};

pub fn preset(provider: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == provider)
}

/// The provider, and its name for the model.
pub fn identify(spec: &ModelSpec) -> (String, &str) {
    let (provider, name) = match spec {
        ModelSpec::Name(name) => split_label(name),
        ModelSpec::Settings(settings) => match (&settings.provider, &settings.base_url) {
            (Some(provider), _) => (provider.as_str(), settings.name.as_str()),
            (None, Some(_)) => (CUSTOM, settings.name.as_str()),
            (None, None) => split_label(&settings.name),
        },
        ModelSpec::Object { object } => (object.provider.split('.').next().unwrap_or(CUSTOM), object.model_id.as_str()),
    };
    let mut provider = provider.trim().to_lowercase();
    if provider == "google" {
        provider = "gemini".into();
    }
    (provider, name.trim())
}

/// A bare name is one of OpenAI's.
fn split_label(label: &str) -> (&str, &str) {
    label.split_once('/').unwrap_or(("openai", label))
}

/// How to name the model instead, where `name` is plainly not one of OpenAI's. A gateway behind `OPENAI_BASE_URL` may
/// serve it all the same, so the provider is never changed for the user.
pub fn advice_for_foreign_name(name: &str) -> Option<String> {
    const OWNERS: [(&str, &str); 3] = [("claude", "anthropic"), ("gemini", "gemini"), ("gemma", "gemini")];
    const WITH_MANY_HOSTS: [&str; 9] =
        ["llama", "qwen", "mistral", "mixtral", "deepseek", "grok", "kimi", "glm", "gpt-oss:"];
    if let Some((provider, rest)) = name.split_once(':')
        && (preset(provider).is_some() || provider == "google")
    {
        return Some(format!("Write it as {provider}/{rest}."));
    }
    let lower_case = name.to_lowercase();
    if let Some((_, owner)) = OWNERS.iter().find(|(family, _)| lower_case.starts_with(&format!("{family}-"))) {
        return Some(format!("Write it as {owner}/{name}."));
    }
    let mut families = WITH_MANY_HOSTS.into_iter().chain(OWNERS.map(|(family, _)| family));
    let is_foreign = families.any(|family| lower_case.starts_with(family));
    is_foreign.then(|| format!("Put its provider first, as in ollama/{name}, or give the model a base_url."))
}

/// `provider/name`.
pub fn label(spec: &ModelSpec) -> String {
    let (provider, name) = identify(spec);
    format!("{provider}/{name}")
}

/// The model that `--model` names. It keeps the file's way of reaching the provider if that is the same one. It
/// always keeps `reasoning`, so that models are compared at one level, and never `temperature` or `max_tokens`.
pub fn replaced(in_file: Option<&ModelSpec>, by: &str) -> ModelSpec {
    let named = ModelSpec::Name(by.to_owned());
    let (provider, name) = identify(&named);
    match in_file {
        Some(spec @ ModelSpec::Settings(settings)) if identify(spec).0 == provider => {
            ModelSpec::Settings(Box::new(ModelSettings {
                provider: Some(provider),
                name: name.to_owned(),
                temperature: None,
                max_tokens: None,
                ..*settings.clone()
            }))
        }
        Some(ModelSpec::Settings(settings)) if settings.reasoning.is_some() => {
            let (name, reasoning) = (by.to_owned(), settings.reasoning);
            ModelSpec::Settings(Box::new(ModelSettings { name, reasoning, ..ModelSettings::default() }))
        }
        _ => named,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::suite::MODEL_KEY_VARIABLES;

    fn spec(value: Value) -> ModelSpec {
        from_value(value).unwrap()
    }

    #[test]
    fn labels() {
        let object = json!({ "id": 1, "specificationVersion": "v2", "provider": "openai.responses", "modelId": "m" });
        for (given, expected) in [
            (json!("m"), "openai/m"),
            (json!("openrouter/meta/m"), "openrouter/meta/m"),
            (json!({ "provider": "Google", "name": "m" }), "gemini/m"),
            (json!({ "name": "meta/m", "base_url": "http://localhost" }), "custom/meta/m"),
            (json!({ "$model": object }), "openai/m"),
        ] {
            assert_eq!(label(&spec(given)), expected);
        }
    }

    #[test]
    fn a_replacement_keeps_the_key_and_url_only_for_the_same_provider() {
        let file =
            spec(json!({ "provider": "openai", "name": "a", "api_key": "k", "base_url": "u", "temperature": 0 }));
        let kept = spec(json!({ "provider": "openai", "name": "b", "api_key": "k", "base_url": "u" }));
        assert_eq!(replaced(Some(&file), "b"), kept);
        assert_eq!(replaced(Some(&file), "groq/b"), spec(json!("groq/b")));
    }

    #[test]
    fn every_key_is_withheld_from_servers() {
        let mut names =
            PRESETS.iter().flat_map(|preset| preset.key_variables.iter().chain(&preset.header_list_variable));
        assert!(names.all(|name| MODEL_KEY_VARIABLES.contains(name)));
    }
}
