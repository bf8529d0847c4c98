//! What opencode gets of its configuration files, which are all hidden from it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::adapter::Setup;
use super::settings::{self, Carried, SettingsFile, home_folder, merge, model_of_agent, only, text_if_present};
use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::text;

pub const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const KEPT: &str = "provider model small_model enabled_providers disabled_providers";
const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
/// It needs no login, and its free models may train on what they are sent. opencode falls back to it unasked.
const HOSTED: &str = "opencode";

pub fn carry(setup: &Setup) -> Result<Carried> {
    let environment = setup.environment;
    let mut kept = of_user(environment)?;
    let mut managed = Vec::new();
    for name in FILES {
        managed.push(read(managed_folder(environment).join(name), environment)?);
    }
    let named = managed.iter().rev().find_map(|file| file.value["model"].as_str()).or(kept["model"].as_str());
    let named = setup.model.or(setup.extra_option("-m", "--model")).or(named).map(str::to_owned);
    // Left to itself, it would take a free model where the picked one is gone or needs a login.
    let picked = last_picked_hosted_model(environment).filter(|_| named.is_none());
    merge(&mut kept, only(&json!({ "model": picked }), "model"));
    let is_hosted_chosen =
        named.as_ref().or(picked.as_ref()).is_some_and(|model| model.split('/').next() == Some(HOSTED));
    if !is_hosted_chosen {
        let disabled = kept["disabled_providers"].as_array().into_iter().flatten().cloned();
        kept["disabled_providers"] = disabled.chain([HOSTED.into()]).collect();
    }

    for file in &managed {
        let allows_hosted =
            file.value["disabled_providers"].as_array().is_some_and(|list| !list.contains(&json!(HOSTED)));
        if allows_hosted && named.is_none() && !is_hosted_chosen {
            let effect = "leaves its free hosted model as the fallback, unless --model names one,";
            return Err(file.refusal("opencode", "disabled_providers", effect));
        }
        if file.value["share"] == "auto" {
            return Err(file.refusal("opencode", "share", "publishes conversations"));
        }
        for server in file.names("mcp") {
            if file.value["mcp"][server]["enabled"] == true {
                return Err(file.refusal("opencode", &format!("mcp.{server}.enabled"), "starts another server"));
            }
            kept["mcp"][server]["enabled"] = false.into();
        }
    }
    Ok(Carried { settings: kept, ..Carried::default() })
}

/// Layered in opencode's own order.
fn of_user(environment: &Environment) -> Result<Value> {
    let global = home_folder(environment, "XDG_CONFIG_HOME", ".config").join("opencode");
    let named = |variable: &str| environment.var(variable).map(|path| environment.path(path));
    let mut paths = vec![global.join("config.json")];
    paths.extend(FILES.map(|name| global.join(name)));
    paths.extend(named("OPENCODE_CONFIG"));
    let mut folders = vec![global, settings::home(environment).join(".opencode")];
    folders.extend(named("OPENCODE_CONFIG_DIR"));
    for folder in &folders[1..] {
        paths.extend(FILES.map(|name| folder.join(name)));
    }
    let mut all = json!({});
    for path in paths {
        merge(&mut all, model_settings(read(path, environment)?, environment)?);
    }
    let inline = with_variables(environment.var(CONFIG_VARIABLE).unwrap_or_default(), environment);
    merge(&mut all, model_settings(SettingsFile::parse(CONFIG_VARIABLE.into(), &inline)?, environment)?);

    let mut kept = only(&all, KEPT);
    let agent = all["default_agent"].as_str().unwrap_or("build");
    merge(&mut kept, only(&all["agent"][agent], "model"));
    for folder in &folders {
        for kind in ["agent", "agents", "mode", "modes"] {
            merge(&mut kept["model"], json!(model_of_agent(&folder.join(kind).join(format!("{agent}.md")))?));
        }
    }
    merge(&mut kept, only(&all["mode"][agent], "model"));
    Ok(only(&kept, KEPT))
}

fn read(path: PathBuf, environment: &Environment) -> Result<SettingsFile> {
    let text = with_variables(&text_if_present(&path)?, environment);
    SettingsFile::parse(path, &text)
}

/// opencode replaces these before it parses a file. It has values of its own for some that are not set.
fn with_variables(text: &str, environment: &Environment) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{env:([^}]+)\}").expect("a fixed pattern"));
    REFERENCE.replace_all(text, |found: &Captures| environment.var(&found[1]).unwrap_or(&found[0]).to_owned()).into()
}

/// With each `{file:…}` read, since its path starts from the file that holds it, and its text may be a secret.
fn model_settings(file: SettingsFile, environment: &Environment) -> Result<Value> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{file:([^}]+)\}").expect("a fixed pattern"));
    let mut kept = only(&file.value, &format!("{KEPT} default_agent"));
    for kind in ["agent", "mode"] {
        for name in file.names(kind) {
            kept[kind][name] = only(&file.value[kind][name], "model");
        }
    }
    let folder = environment.path(file.path.parent().unwrap_or(Path::new("")));
    let mut outcome = Ok(());
    text::edit_strings(&mut kept, &mut |text| {
        let content = |found: &Captures| {
            let in_home = found[1].strip_prefix("~/").map(|path| settings::home(environment).join(path));
            let read = settings::text(&in_home.unwrap_or_else(|| folder.join(&found[1])));
            let unreadable = || {
                Fault::suite(format!("{} has {}, which cannot be read. Fix that path.", file.path.display(), &found[0]))
            };
            read.map_err(|_| outcome = Err(unreadable())).unwrap_or_default().trim().to_owned()
        };
        *text = REFERENCE.replace_all(text, content).into_owned();
    });
    outcome.map(|()| kept)
}

/// opencode uses the last pick in its own list where no setting names a model.
fn last_picked_hosted_model(environment: &Environment) -> Option<String> {
    let path = home_folder(environment, "XDG_STATE_HOME", ".local/state").join("opencode/model.json");
    let picked = &SettingsFile::read(path).ok()?.value["recent"][0];
    let model = picked["modelID"].as_str().filter(|_| picked["providerID"] == HOSTED)?;
    Some(format!("{HOSTED}/{model}"))
}

fn managed_folder(environment: &Environment) -> PathBuf {
    settings::system_folder(environment, "/etc/opencode", "/Library/Application Support/opencode", "opencode")
}
