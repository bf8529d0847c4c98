//! Where a named model is reached, and with which key.

use reqwest::Url;
use reqwest::header::HeaderMap;

use super::headers::{self, Sourced};
use super::providers::{self, COMPATIBLE, PRESETS, Preset};
use crate::process::TokenCommand;
use crate::record::{Fault, Result};
use crate::suite::{Api, ModelSettings};
use crate::support::environment::Environment;
use crate::support::text;

pub struct Endpoint {
    /// Tried in order, while the server answers that it has no such path. Never empty.
    pub routes: Vec<Route>,
    pub headers: HeaderMap,
    /// Gives a token in place of a key.
    pub auth: Option<Box<TokenCommand>>,
    /// Where the key came from, for messages.
    pub key_source: Option<&'static str>,
    /// The suite's `base_url` is not the provider's own, so the provider's prices say nothing about it.
    pub is_elsewhere: bool,
}

pub struct Route {
    pub api: Api,
    pub url: Url,
}

impl Endpoint {
    /// `settings` has its variables expanded.
    pub fn resolve(provider: &str, settings: &ModelSettings, environment: &Environment) -> Result<Self> {
        let preset = providers::preset(provider).unwrap_or(&COMPATIBLE);
        let address = find_address(preset, settings, environment).ok_or_else(|| no_address(provider, preset))?;
        let base = parse_address(address)?;
        let origin = base.origin().ascii_serialization();
        let is_elsewhere = settings.base_url.is_some() && origin != preset.origin;
        let is_another_provider = is_elsewhere && PRESETS.iter().any(|other| other.origin == origin);
        if provider == "openai"
            && origin == preset.origin
            && let Some(advice) = providers::advice_for_foreign_name(&settings.name)
        {
            let name = &settings.name;
            return Err(Fault::suite(format!("OpenAI has no model {name}, and a name alone means OpenAI. {advice}")));
        }

        let auth = token_command(settings, environment)?;
        let key = match &settings.api_key {
            Some(key) => Some(Sourced { source: "api_key", value: key.trim() }),
            None if is_another_provider || auth.is_some() => None,
            None => first_variable(preset.key_variables, environment),
        };
        // A header from a variable may hold a key, so it goes to no host that the provider's key is kept from.
        let has_own_key = settings.api_key.is_some() || auth.is_some();
        let keeps_variables_out = is_another_provider || (is_elsewhere && has_own_key);
        let mut added = if keeps_variables_out { Vec::new() } else { headers::from_variables(preset, environment) };
        added.extend(headers::from_settings(&settings.headers));
        let key_source = headers::key_source(&added).or(key.map(|key| key.source));
        let needs_key = !is_elsewhere && provider != "ollama" && auth.is_none();
        if needs_key
            && key_source.is_none()
            && let Some(variable) = preset.key_variables.first()
        {
            return Err(Fault::suite(format!(
                "{provider}/{} needs a key, and {variable} is not set. Set it, add it to .env, or choose another \
                 provider with --model.",
                settings.name
            )));
        }
        environment.secrets.add_address(address.source, address.value);
        if let Some(key) = key {
            environment.secrets.add_credential(key.source, key.value);
        }
        for header in &added {
            header.hide(environment);
        }

        let api = settings.api.unwrap_or(preset.api);
        // What stands in for OpenAI often has only Chat Completions, and so do other makers' models on Azure.
        let may_lack_responses = settings.api.is_none() && api == Api::Responses && origin != preset.origin;
        let apis = if may_lack_responses { vec![api, Api::Chat] } else { vec![api] };
        Ok(Self {
            routes: routes(&base, preset, &apis),
            headers: headers::build(provider, api, key, &added)?,
            auth,
            key_source,
            is_elsewhere,
        })
    }
}

fn token_command(settings: &ModelSettings, environment: &Environment) -> Result<Option<Box<TokenCommand>>> {
    let Some(auth) = &settings.auth else { return Ok(None) };
    if settings.api_key.is_some() {
        return Err(Fault::suite("The model has both `api_key` and `auth`. Remove one or the other."));
    }
    if settings.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
        return Err(Fault::suite("The model has both an Authorization header and `auth`. Remove one or the other."));
    }
    Ok(Some(TokenCommand::new("model", &auth.command, environment).into()))
}

fn first_variable<'a>(names: &[&'static str], environment: &'a Environment) -> Option<Sourced<'a>> {
    names.iter().find_map(|&name| environment.var(name).map(|value| Sourced { source: name, value }))
}

fn find_address<'a>(preset: &Preset, settings: &'a ModelSettings, environment: &'a Environment) -> Option<Sourced<'a>> {
    if let Some(base_url) = &settings.base_url {
        return Some(Sourced { source: "base_url", value: base_url });
    }
    if let Some(variable) = first_variable(preset.url_variables, environment) {
        return Some(variable);
    }
    if preset.origin.is_empty() { None } else { Some(Sourced { source: "", value: preset.origin }) }
}

fn parse_address(address: Sourced) -> Result<Url> {
    match Url::parse(address.value.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Fault::suite(format!("The model's {} is not a URL. Write it as https://host/v1.", address.source))),
    }
}

fn no_address(provider: &str, preset: &Preset) -> Fault {
    if let Some(variable) = preset.url_variables.last() {
        return Fault::suite(format!("{provider} needs your resource's address. Set {variable} or base_url."));
    }
    let names = PRESETS.map(|preset| preset.name);
    let advice = match text::nearest(provider, names) {
        Some(likely) => format!("Did you mean {likely}?"),
        None => format!("Use one of {}, or give the model a base_url.", names.join(", ")),
    };
    Fault::suite(format!("There is no provider \"{provider}\". {advice}"))
}

fn routes(base: &Url, preset: &Preset, apis: &[Api]) -> Vec<Route> {
    let path = base.path().trim_end_matches('/');
    // The address may be a whole endpoint already.
    for &api in apis {
        if let Some(root) = path.strip_suffix(path_ending(api)) {
            return vec![route(base, root, api)];
        }
    }
    let versioned = format!("{path}/v1");
    let is_start_of_usual_path = preset.path.strip_prefix(path).is_some_and(|rest| rest.starts_with('/'));
    let roots = if is_start_of_usual_path {
        vec![preset.path]
    } else if path == preset.path || path.ends_with("/v1") {
        vec![path]
    } else if apis == [Api::Messages] {
        // Anthropic's SDK adds /v1 to a base URL and OpenAI's does not, so each is first read as its SDK would.
        vec![&versioned, path]
    } else {
        vec![path, &versioned]
    };
    let mut routes = Vec::new();
    for root in roots {
        routes.extend(apis.iter().map(|&api| route(base, root, api)));
    }
    routes
}

fn route(base: &Url, root: &str, api: Api) -> Route {
    let mut url = base.clone();
    url.set_path(&format!("{root}{}", path_ending(api)));
    Route { api, url }
}

fn path_ending(api: Api) -> &'static str {
    match api {
        Api::Responses => "/responses",
        Api::Messages => "/messages",
        Api::Chat => "/chat/completions",
    }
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
            ("azure", Some("https://h/openai"), "https://h/openai/v1/responses https://h/openai/v1/chat/completions"),
            ("mine", Some("http://h/x"), "http://h/x/chat/completions http://h/x/v1/chat/completions"),
        ] {
            let urls: Vec<_> = resolve(provider, base_url).routes.iter().map(|route| route.url.to_string()).collect();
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
