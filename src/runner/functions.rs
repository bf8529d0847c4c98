//! Loads the functions that a suite names as `file#export`, so that a missing one is found before any cost.

use std::collections::HashMap;
use std::path::PathBuf;

use super::bridge::Bridge;
use crate::record::{Fault, Result};
use crate::suite::{Function, LoadedFunction, Suite};

/// `folders` are where a file is looked for, in turn.
pub async fn load_functions(suite: &mut Suite, folders: &[PathBuf], bridge: &dyn Bridge) -> Result<()> {
    let mut loaded = HashMap::<String, LoadedFunction>::new();
    for (eval, key, function) in suite.functions_mut() {
        let Function::Named(name) = function else { continue };
        if !loaded.contains_key(name) {
            let place = eval.map(|eval| format!("in \"{eval}\", ")).unwrap_or_default();
            let refusal = |problem: &str| Fault::suite(format!("{place}`{key}: {name}` {problem}"));
            let (file, export) = name.rsplit_once('#').unwrap_or((name, "default"));
            let Some(path) = folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file()) else {
                return Err(refusal(if key == "check" {
                    "names no file. Write it as ./checks.ts#name, from the suite's folder."
                } else {
                    "names no file. Write a function as ./mocks.ts#name, from the suite's folder, and a fixed answer \
                     as { result: text }."
                }));
            };
            let found = bridge.load_function(&path, export).await;
            let found = found.map_err(|fault| refusal(&format!("cannot be loaded: {fault}")))?;
            loaded.insert(name.clone(), serde_json::from_value(found).map_err(|error| refusal(&error.to_string()))?);
        }
        *function = Function::Loaded { function: loaded[name].clone() };
    }
    Ok(())
}
