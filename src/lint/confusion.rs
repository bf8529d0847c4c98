//! Tools that a model can easily take for each other.
//!
//! Names and descriptions are reduced to keys, so that no pair of tools has to be compared.

use std::collections::HashMap;

use crate::record::{Finding, Tool};

/// The first of each group stands for the others.
const SYNONYMS: [&[&str]; 6] = [
    &["get", "fetch", "read", "retrieve", "load"],
    &["search", "find", "lookup", "query"],
    &["create", "add", "new", "make", "insert"],
    &["delete", "remove", "erase"],
    &["update", "edit", "modify", "change"],
    &["run", "execute", "exec"],
];
const FILLERS: [&str; 3] = ["a", "an", "the"];

pub fn findings(tools: &[Tool]) -> Vec<Finding> {
    let (mut by_name, mut by_description) = (HashMap::new(), HashMap::new());
    let of_tool = |tool| {
        let alike =
            earlier(&mut by_name, name_key(tool), tool).map(|other| format!("Its name means the same as {other}."));
        let same = earlier(&mut by_description, words(&tool.description), tool);
        let message = same.map(|other| format!("Its description says the same as that of {other}.")).or(alike)?;
        let fix = "Merge the tools, or say in each name and description when to use it and not the other.";
        Some(Finding::advice("confusable-tools", &tool.name, message, fix))
    };
    tools.iter().filter_map(of_tool).collect()
}

/// The first tool with this key, unless that is `tool`.
fn earlier<'a>(seen: &mut HashMap<Vec<String>, &'a str>, key: Vec<String>, tool: &'a Tool) -> Option<&'a str> {
    let first = if key.is_empty() { return None } else { *seen.entry(key).or_insert(&tool.name) };
    (first != tool.name).then_some(first)
}

/// `user_get` is `get_user`, but `csv_to_json` is not `json_to_csv`: only the verb may move.
fn name_key(tool: &Tool) -> Vec<String> {
    let mut key = words(&tool.name);
    key.sort_by_key(|word| !SYNONYMS.iter().any(|group| group[0] == word));
    key
}

fn words(text: &str) -> Vec<String> {
    let plain =
        |word: String| SYNONYMS.iter().find(|group| group.contains(&&*word)).map_or(word, |group| group[0].into());
    let parted = crate::support::text::split_camel_case(text).to_lowercase();
    let all = parted.split(|letter: char| !letter.is_alphanumeric());
    all.filter(|word| !word.is_empty() && !FILLERS.contains(word)).map(|word| plain(word.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn confused(tools: [(&str, &str); 2]) -> bool {
        let tool = |(name, description): (&str, &str)| Tool {
            name: name.into(),
            description: description.into(),
            ..Tool::default()
        };
        !findings(&tools.map(tool)).is_empty()
    }

    #[test]
    fn flags_tools_that_say_the_same_and_no_others() {
        assert!(confused([("get_user", ""), ("userFetch", "")]));
        assert!(!confused([("read_file", ""), ("get_file_info", "")]));
        assert!(confused([("one", "Search the docs."), ("two", "find docs")]));
        assert!(!confused([("csv_to_json", "CSV to JSON"), ("json_to_csv", "JSON to CSV")]));
        assert!(!confused([("get_user", ""), ("delete_user", "")]));
    }
}
