//! Where a named model is reached, and with which key.

use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};

use super::providers::{self, COMPATIBLE, PRESETS, Preset};
use crate::record::{Fault, Result};
use crate::suite::{Api, ModelSettings};
use crate::support::environment::Environment;
use crate::support::text;

/// The version that compatible servers know too, and the last that takes `temperature`.
const ANTHROPIC_VERSION: &str = "2023-06-01";

pub struct Endpoint {
    /// Tried in order, while the server answers that it has no such path. Never empty.
    pub routes: Vec<(Api, Url)>,
    pub headers: HeaderMap,
    /// Where the key came from, for messages.
    pub key_source: Option<&'static str>,
    /// The suite's `base_url` is not the provider's own, so the provider's prices say nothing about it.
    pub is_elsewhere: bool,
}

impl Endpoint {
    /// `settings` has its variables expanded.
    pub fn resolve(provider: &str, settings: &ModelSettings, environment: &Environment) -> Result<Self> {
        let preset = providers::preset(provider).unwrap_or(&COMPATIBLE);
        let first_set = |names: &[&'static str]| names.iter().find_map(|&name| Some((name, environment.var(name)?)));
        let (url_source, address) = match (&settings.base_url, first_set(preset.url_variables)) {
            (Some(address), _) => ("base_url", address.as_str()),
            (None, Some(variable)) => variable,
            (None, None) if preset.origin.is_empty() => return Err(no_address(provider, preset)),
            (None, None) => ("", preset.origin),
        };
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let base = Url::parse(address.trim()).ok().filter(is_web).ok_or_else(|| {
            Fault::suite(format!("The model's {url_source} is not a URL. Write it as https://host/v1."))
        })?;
        let origin = base.origin().ascii_serialization();
        let is_elsewhere = settings.base_url.is_some() && origin != preset.origin;

        let is_a_rival = is_elsewhere && PRESETS.iter().any(|other| other.origin == origin);
        let given = settings.api_key.as_deref().map(|key| ("api_key", key.trim()));
        let key = given.or_else(|| first_set(preset.key_variables).filter(|_| !is_a_rival));
        if let (None, [variable, ..], false) = (key, preset.key_variables, is_elsewhere || provider == "ollama") {
            return Err(Fault::suite(format!(
                "{provider}/{} needs a key, and {variable} is not set. Set it, add it to .env, or choose another \
                 provider with --model.",
                settings.name
            )));
        }
        environment.secrets.add_address(url_source, address);
        if let Some((source, key)) = key {
            environment.secrets.add_credential(source, key);
        }

        let api = settings.api.unwrap_or(preset.api);
        // What stands in for OpenAI often has only Chat Completions.
        let may_lack_responses = settings.api.is_none() && api == Api::Responses && origin != preset.origin;
        let apis = if may_lack_responses { vec![api, Api::Chat] } else { vec![api] };
        let (routes, headers) = (routes(&base, preset, &apis), headers(provider, api, key)?);
        Ok(Self { routes, headers, key_source: key.map(|(source, _)| source), is_elsewhere })
    }
}

fn no_address(provider: &str, preset: &Preset) -> Fault {
    let names = PRESETS.map(|preset| preset.name);
    Fault::suite(match (preset.url_variables.last(), text::nearest(provider, names)) {
        (Some(variable), _) => format!("{provider} needs your resource's address. Set {variable} or base_url."),
        (None, Some(likely)) => format!("There is no provider \"{provider}\". Did you mean {likely}?"),
        (None, None) => {
            format!(
                "There is no provider \"{provider}\". Use one of {}, or give the model a base_url.",
                names.join(", ")
            )
        }
    })
}

fn routes(base: &Url, preset: &Preset, apis: &[Api]) -> Vec<(Api, Url)> {
    let ending = |api: Api| match api {
        Api::Responses => "/responses",
        Api::Messages => "/messages",
        Api::Chat => "/chat/completions",
    };
    let route = |api: Api, root: &str| {
        let mut url = base.clone();
        url.set_path(&format!("{root}{}", ending(api)));
        (api, url)
    };
    let path = base.path().trim_end_matches('/');
    if let Some(whole) = apis.iter().find_map(|&api| Some(route(api, path.strip_suffix(ending(api))?))) {
        return vec![whole];
    }
    let versioned = format!("{path}/v1");
    let roots = match apis {
        _ if preset.path.strip_prefix(path).is_some_and(|rest| rest.starts_with('/')) => vec![preset.path],
        _ if path == preset.path || path.ends_with("/v1") => vec![path],
        // Anthropic's SDK adds /v1 to a base URL and OpenAI's does not, so each is first read as its SDK would.
        [Api::Messages] => vec![&versioned, path],
        _ => vec![path, &versioned],
    };
    roots.into_iter().flat_map(|root| apis.iter().map(|&api| route(api, root))).collect()
}

fn headers(provider: &str, api: Api, key: Option<(&str, &str)>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if api == Api::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
    }
    let Some((source, key)) = key else { return Ok(headers) };
    let (name, value) = match api {
        Api::Messages if source != "ANTHROPIC_AUTH_TOKEN" => ("x-api-key", key.to_owned()),
        _ if provider == "azure" => ("api-key", key.to_owned()),
        _ => ("authorization", format!("Bearer {key}")),
    };
    let mut value = HeaderValue::from_str(&value).ok().filter(|_| key.is_ascii()).ok_or_else(|| {
        Fault::suite(format!("The key in {source} holds a line break or another stray character. Copy it again."))
    })?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(provider: &str, base_url: Option<&str>) -> Endpoint {
        let vars = PRESETS.iter().map(|preset| (preset.key_variables[0].into(), "key".into())).collect();
        let settings = ModelSettings { base_url: base_url.map(Into::into), ..Default::default() };
        Endpoint::resolve(provider, &settings, &Environment { vars, ..Default::default() }).unwrap()
    }

    #[test]
    fn finds_the_path_with_or_without_a_version() {
        for (provider, base_url, expected) in [
            ("openai", None, "https://api.openai.com/v1/responses"),
            ("gemini", None, "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"),
            ("openai", Some("http://h/"), "http://h/v1/responses http://h/v1/chat/completions"),
            ("openai", Some("http://h/x/chat/completions?v=1"), "http://h/x/chat/completions?v=1"),
            ("anthropic", Some("http://h/v1/"), "http://h/v1/messages"),
            ("anthropic", Some("http://h/x"), "http://h/x/v1/messages http://h/x/messages"),
            ("azure", Some("https://h/openai"), "https://h/openai/v1/chat/completions"),
            ("mine", Some("http://h/x"), "http://h/x/chat/completions http://h/x/v1/chat/completions"),
        ] {
            let urls: Vec<_> = resolve(provider, base_url).routes.iter().map(|(_, url)| url.to_string()).collect();
            assert_eq!(urls.join(" "), expected);
        }
    }

    #[test]
    fn a_key_never_goes_to_another_provider() {
        assert_eq!(resolve("openai", Some("https://gateway.test")).key_source, Some("OPENAI_API_KEY"));
        assert_eq!(resolve("openai", Some("https://api.groq.com/openai/v1")).key_source, None);
        assert_eq!(resolve("mine", Some("https://gateway.test")).key_source, None);
    }
}
