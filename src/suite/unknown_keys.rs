//! Tells a key that is misspelt or misplaced from one that is only a file's own note.

use serde_json::{Map, Value};

use super::tree::Field;
use crate::support::text;

/// Words that people write for one of our keys.
const SYNONYMS: [(&str, &str); 9] = [
    ("input", "args"),
    ("inputs", "args"),
    ("arguments", "args"),
    ("parameters", "args"),
    ("params", "args"),
    ("includes", "contains"),
    ("regex", "matches"),
    ("teardown", "cleanup"),
    ("one_of", "any_of"),
];
/// Known elsewhere in the format, but too common as a file's own notes to count as misplaced.
const EVERYDAY_KEYS: [&str; 10] =
    ["directory", "agent", "name", "description", "timeout", "input", "path", "api", "protocol", "max_tokens"];
/// At the top of a suite, these look as if they applied to every eval.
const OWN_CHECK_KEYS: [&str; 4] = ["rows", "expected_tools", "success_criteria", "ordered"];
/// Where in the suite's schema a key may be defined, and how to tell a user.
const HOMES: [(&str, &str); 10] = [
    ("/$defs/Eval", "in the eval itself"),
    ("", "at the top of the suite"),
    ("/$defs/TextCheck", "under `output` or `tool_output`"),
    ("/$defs/Limits", "under `limits`"),
    ("/$defs/Marks", "under `min_score`"),
    ("/$defs/Call", "under `call`, or in a step"),
    ("/$defs/Step", "in a step of `setup`, `verify` or `cleanup`"),
    ("/$defs/DetailedPattern", "in an item of `expected_tools` or `forbidden_tools`"),
    ("/$defs/ServerSettings", "under `server`"),
    ("/$defs/ModelSettings", "under the suite's `model`"),
];

/// The known key that `key` is a slip or another word for.
pub fn meant<'a>(key: &str, known: &'a Map<String, Value>) -> Option<&'a str> {
    let synonym = SYNONYMS.iter().find(|(said, meant)| *said == key && known.contains_key(*meant));
    text::nearest(key, known.keys().map(String::as_str)).or(synonym.map(|(_, meant)| *meant))
}

/// Where a field belongs that the format knows elsewhere. `root` is the suite's schema.
pub fn home_of(field: &Field, in_eval: bool, root: &Value) -> Option<&'static str> {
    let key = field.key.as_str();
    let may_be_misplaced = if in_eval { !EVERYDAY_KEYS.contains(&key) } else { is_check(field, root) };
    if !may_be_misplaced {
        return None;
    }
    let has_key = |path: &str| root.pointer(path).is_some_and(|form| form["properties"].get(key).is_some());
    HOMES.into_iter().find(|(path, _)| has_key(path)).map(|(_, home)| home)
}

/// Files written for 2.x keep settings of their own under `output`, so only its content can tell.
fn is_check(field: &Field, root: &Value) -> bool {
    let mut text_checks = root["$defs"]["TextCheck"]["properties"].as_object().into_iter().flat_map(Map::keys);
    OWN_CHECK_KEYS.contains(&field.key.as_str())
        || (field.key == "output" && text_checks.any(|key| field.value.get(key).is_some()))
}
