//! Descriptions that say no more than the tool's name.

use std::collections::HashSet;

use super::words::{base_forms, canonical_word, words};
use crate::record::{Finding, Tool};

/// These tell a model nothing about any tool.
const EMPTY_WORDS: [&str; 14] =
    ["this", "tool", "function", "use", "used", "to", "for", "of", "that", "it", "is", "given", "specified", "will"];

pub fn finding(tool: &Tool) -> Option<Finding> {
    // `no-description` covers that.
    if tool.description.trim().is_empty() {
        return None;
    }
    let in_name: HashSet<_> = words(&tool.name).iter().flat_map(|word| meanings(word)).collect();
    let is_known =
        |word: &String| EMPTY_WORDS.contains(&word.as_str()) || meanings(word).any(|form| in_name.contains(&form));
    if !words(&tool.description).iter().all(is_known) {
        return None;
    }
    let message = "Its description says no more than its name.";
    let fix = "Say when to use the tool, what it returns, and how it differs from tools like it.";
    Some(Finding::advice("description-repeats-name", &tool.name, message, fix))
}

fn meanings(word: &str) -> impl Iterator<Item = String> {
    base_forms(word).map(|base| canonical_word(&base))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeats(name: &str, description: &str) -> bool {
        finding(&Tool { name: name.into(), description: description.into(), ..Tool::default() }).is_some()
    }

    #[test]
    fn flags_a_description_that_adds_no_word() {
        assert!(repeats("get_user", "Gets a user."));
        assert!(repeats("searchIssues", "Use this tool to search for an issue"));
        assert!(repeats("get_category", "Tool for retrieving categories"));
        assert!(repeats("ping", "..."));
        assert!(!repeats("get_user", "Gets a user by email."));
        assert!(!repeats("add", "Adds two numbers."));
        assert!(!repeats("get_user", "ユーザーを取得します"));
        assert!(!repeats("get_user", " "));
    }
}
