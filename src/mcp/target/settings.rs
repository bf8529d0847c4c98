//! What the settings of a process and of an HTTP server have in common.

use std::collections::BTreeMap;

use crate::record::{Fault, Result};
use crate::support::environment::Environment;

pub fn expand_values(map: &BTreeMap<String, String>, environment: &Environment) -> Result<BTreeMap<String, String>> {
    let mut expanded = BTreeMap::new();
    for (name, value) in map {
        expanded.insert(name.clone(), environment.expand(value)?);
    }
    Ok(expanded)
}

/// Refuses settings that would be ignored: whoever wrote them believes that they take effect.
/// Each key comes with whether it is set, and `kind` follows "a server".
pub fn refuse_unused(keys: &[(&str, bool)], kind: &str) -> Result<()> {
    match keys.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => Err(Fault::suite(format!("`{key}` has no effect on a server {kind}. Remove it."))),
        None => Ok(()),
    }
}
