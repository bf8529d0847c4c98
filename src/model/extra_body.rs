//! A model's `extra_body`: fields of the user's own in each request.

use serde_json::{Map, Value};

use crate::record::{Fault, Result, digest};
use crate::suite::ModelSettings;
use crate::support::environment::Environment;
use crate::support::secrets::is_secret_name;

type Fields = Map<String, Value>;

/// Paths in any wire format's request, each group with the reason why it cannot be set.
const RESERVED: [(&[&str], &str); 6] = [
    (&["model", "models", "fallbacks"], "reports must name the model that answered. Use the model's `name`"),
    (
        &["messages", "input", "prompt", "system", "instructions", "previous_response_id", "conversation"],
        "the conversation comes from the eval. Use its `prompt` and `system`",
    ),
    (&["tools", "functions", "mcp_servers"], "the tools come from the server. Use `other_servers` for more"),
    (&["tool_choice", "function_call"], "an eval tests which tools the model chooses, and when it stops. Remove it"),
    (&["stream", "stream_options", "background", "n"], "each request must get one whole reply. Remove it"),
    (
        &["response_format", "output_format", "text.format", "output_config.format"],
        "the judge's verdict has a format of its own. Ask for a format in the eval's `prompt`",
    ),
];
const SET_BY_REASONING: [&str; 6] = [
    "provider.require_parameters",
    "reasoning_effort",
    "reasoning.effort",
    "output_config.effort",
    "thinking.type",
    "thinking.budget_tokens",
];
const SET_BY_MAX_TOKENS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// Refuses what would break the conversation, or replace another setting.
pub fn check(settings: &ModelSettings) -> Result<()> {
    let refuse = |paths: &[&str], reason: &str| match paths.iter().find_map(|path| replaced(&settings.extra_body, path))
    {
        Some(path) => Err(Fault::suite(format!("The model's `extra_body` cannot set `{path}`: {reason}."))),
        None => Ok(()),
    };
    for (paths, reason) in RESERVED {
        refuse(paths, reason)?;
    }
    for (setting, is_set, paths) in [
        ("reasoning", settings.reasoning.is_some(), &SET_BY_REASONING[..]),
        ("max_tokens", settings.max_tokens.is_some(), &SET_BY_MAX_TOKENS),
        ("temperature", settings.temperature.is_some(), &["temperature"]),
    ] {
        if is_set {
            refuse(paths, &format!("the model's `{setting}` sets that too. Remove one or the other"))?;
        }
    }
    Ok(())
}

/// `path` if `extra` has it, or its start if `extra` has something other than an object there.
fn replaced<'a>(extra: &Fields, path: &'a str) -> Option<&'a str> {
    let Some((outer, inner)) = path.split_once('.') else { return extra.get(path).map(|_| path) };
    match extra.get(outer)? {
        Value::Object(fields) => fields.get(inner).map(|_| path),
        _ => Some(outer),
    }
}

/// Objects are merged at every depth, and any other value replaces the one in `body`.
pub fn merge(body: &mut Value, extra: &Fields) {
    for (key, value) in extra {
        match (&mut body[key], value) {
            (own @ Value::Object(_), Value::Object(fields)) => merge(own, fields),
            (own, _) => *own = value.clone(),
        }
    }
}

/// Whether it asks for a tier that the list prices are not for, such as OpenAI's `priority` or Anthropic's `fast`.
pub fn changes_price(extra: &Fields) -> bool {
    let is_usual = |tier: &Value| matches!(tier.as_str(), Some("auto" | "default" | "standard" | "standard_only"));
    ["service_tier", "speed"].into_iter().filter_map(|key| extra.get(key)).any(|tier| !is_usual(tier))
}

/// Replaces `${VAR}`, and makes secrets of the values that are.
pub fn expand(extra: &Fields, environment: &Environment) -> Result<Fields> {
    let mut unset = Ok(());
    let expanded = with_texts_edited(extra, "", &mut |name, text| {
        expand_and_hide(name, text, environment).map_err(|fault| unset = Err(fault)).unwrap_or_default()
    });
    unset.map(|()| expanded)
}

/// Secrets take no part in it, so a recording still replays with a new one, or where its variable is not set.
pub fn fingerprint(extra: &Fields, environment: &Environment) -> String {
    let mut public = Value::from(with_texts_edited(extra, "", &mut |name, text| {
        let names_secret = text.contains("${") && (is_secret_name(name) || is_secret_name(text));
        match expand_and_hide(name, text, environment) {
            Ok(value) if !names_secret && environment.secrets.redact(&value) == value => value,
            _ => String::new(),
        }
    }));
    public.sort_all_objects();
    digest(&public.to_string())
}

fn expand_and_hide(name: &str, text: &str, environment: &Environment) -> Result<String> {
    let value = environment.expand(text)?;
    environment.secrets.add_variable(name, &value);
    Ok(value)
}

/// `edit` is given each text with the keys that lead to it, as one name.
fn with_texts_edited(fields: &Fields, outer: &str, edit: &mut impl FnMut(&str, &str) -> String) -> Fields {
    let name_of = |key: &str| if outer.is_empty() { key.to_owned() } else { format!("{outer}_{key}") };
    fields.iter().map(|(key, value)| (key.clone(), edited(value, &name_of(key), edit))).collect()
}

fn edited(value: &Value, name: &str, edit: &mut impl FnMut(&str, &str) -> String) -> Value {
    match value {
        Value::String(text) => edit(name, text).into(),
        Value::Array(items) => items.iter().map(|item| edited(item, name, edit)).collect(),
        Value::Object(fields) => with_texts_edited(fields, name, edit).into(),
        other => other.clone(),
    }
}
