//! What keeps a host's tool search from finding a tool. docs/check.md says how each host searches.
//!
//! The model's query decides what is found, so these are guesses. They know only English, and keep quiet in doubt.

use std::collections::{HashMap, HashSet};

use super::words::{SYNONYMS, base_forms, plain_words};
use crate::record::{Catalog, Finding, Tool};
use crate::support::text::{count, excerpt};

/// Codex's search gives this many tools, so no tool of a server with no more can be crowded out by the others.
const SEARCH_RESULTS: usize = 8;
const MAX_EXAMPLES: usize = 8;
const QUOTED_CHARS: usize = 80;
/// Two words that start with so many of the same letters are taken for forms of one.
const STEM_LETTERS: usize = 4;

/// Beside `SYNONYMS`. So many tools have them that a search does not turn on them.
const COMMON_VERBS: &str = "list set show return give view check call use put post send trigger toggle manage perform";
const COMMON_NOUNS: &str = "all and for from with into info data detail item tool mcp api";
/// No other language has these.
const ENGLISH_WORDS: &str = "the and with from that this its which when";
const HEADING_WORDS: &str = "a an the this these to for of and how use using usage mcp server tool instruction guide \
    guideline guidance rule note important overview introduction welcome readme general about system prompt please read";
const ORDERS: [&str; 7] = ["always ", "never ", "do not ", "don t ", "you must ", "important ", "warning "];

pub fn findings(catalog: &Catalog) -> Vec<Finding> {
    let tools: Vec<_> = catalog.tools.iter().filter(|tool| !tool.is_only_for_app()).collect();
    [name_words(catalog, &tools), first_line(catalog, &tools)].into_iter().flatten().collect()
}

fn is_among(word: &str, list: &str) -> bool {
    base_forms(word).any(|form| list.split(' ').any(|listed| listed == form))
}

fn is_common_verb(word: &str) -> bool {
    is_among(word, COMMON_VERBS) || base_forms(word).any(|form| SYNONYMS.iter().any(|group| group.contains(&&*form)))
}

fn name_words(catalog: &Catalog, tools: &[&Tool]) -> Option<Finding> {
    if tools.len() <= SEARCH_RESULTS || !are_mostly_english(tools) {
        return None;
    }
    let shared = shared_words(catalog, tools);
    let mut gaps = Vec::new();
    for tool in tools {
        let mut lacking = lacking_words(tool);
        lacking.retain(|word| !shared.contains(word));
        if !lacking.is_empty() {
            gaps.push(format!(
                "{} ({})",
                excerpt(&tool.name, QUOTED_CHARS),
                excerpt(&lacking.join(", "), QUOTED_CHARS)
            ));
        }
    }
    if gaps.is_empty() {
        return None;
    }
    let message = format!(
        "Codex's tool search does not split a name into words, and the description lacks a word of the name in {}: {}{}.",
        count(gaps.len(), "tool"),
        gaps[..gaps.len().min(MAX_EXAMPLES)].join(", "),
        if gaps.len() > MAX_EXAMPLES { ", and more" } else { "" }
    );
    let fix = "Where a user might ask with such a word, use it in the tool's description or title.";
    Some(Finding::advice("search-name-words", "tools", message, fix))
}

/// A short description may show no sign of its language, so a third of them is enough.
fn are_mostly_english(tools: &[&Tool]) -> bool {
    let is_english = |tool: &&&Tool| {
        let words = plain_words(&tool.description);
        words.first().is_some_and(|word| is_common_verb(word)) || words.iter().any(|word| is_among(word, ENGLISH_WORDS))
    };
    3 * tools.iter().filter(is_english).count() >= tools.len()
}

/// The server's name, and a prefix or a suffix of most tools, tell no tool from another.
fn shared_words(catalog: &Catalog, tools: &[&Tool]) -> HashSet<String> {
    let mut uses = HashMap::<String, usize>::new();
    for word in tools.iter().flat_map(|tool| plain_words(&tool.name)) {
        *uses.entry(word).or_default() += 1;
    }
    uses.retain(|_, times| 2 * *times > tools.len());
    uses.into_keys().chain(plain_words(&catalog.name)).collect()
}

fn lacking_words(tool: &Tool) -> Vec<String> {
    let mut name = plain_words(&tool.name);
    let is_other_language = tool.description.chars().any(|letter| letter.is_alphabetic() && !letter.is_ascii());
    // A name of one word is searched as it is, and `no-description` covers an empty description.
    if name.len() < 2 || tool.description.trim().is_empty() || is_other_language {
        return Vec::new();
    }
    let titles = [tool.extras.get("title"), tool.annotations.as_ref().map(|all| &all["title"])];
    let titles = titles.into_iter().flatten().filter_map(|title| title.as_str());
    let arguments = tool.input_schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let searched: Vec<_> = titles.chain(arguments).chain([&*tool.description]).flat_map(plain_words).collect();
    // Without spaces, `healthcheck` is found in "health check", and `repo` in "repository".
    let letters = searched.concat();
    let is_searched = |word: &str| {
        base_forms(word).any(|form| letters.contains(&form))
            || word.get(..STEM_LETTERS).is_some_and(|stem| searched.iter().any(|other| other.starts_with(stem)))
    };
    name.retain(|word| is_telling(word) && !is_searched(word));
    name
}

/// Nobody searches by a version, an abbreviation such as `msg`, or a word that fits any tool.
fn is_telling(word: &str) -> bool {
    let is_whole_word = word.len() > 3 && word.chars().all(|letter| letter.is_ascii_lowercase());
    is_whole_word && word.contains(['a', 'e', 'i', 'o', 'u']) && !is_common_verb(word) && !is_among(word, COMMON_NOUNS)
}

fn first_line(catalog: &Catalog, tools: &[&Tool]) -> Option<Finding> {
    let problem = match catalog.instructions.trim().lines().next() {
        None if tools.len() > SEARCH_RESULTS => "There are no instructions.".to_owned(),
        Some(line) if !tools.is_empty() && says_no_purpose(line, catalog) => {
            format!("That line is \"{}\".", excerpt(line, QUOTED_CHARS))
        }
        _ => return None,
    };
    let message = format!(
        "Until it searches for tools, a model in Codex sees only the server's name and the first line of its \
         instructions. {problem}"
    );
    let fix = "Open the instructions with one line that says what the server is for.";
    Some(Finding::advice("search-first-line", "instructions", message, fix))
}

/// It is a heading that adds nothing to the server's name, or an order that names nothing which the server deals with.
fn says_no_purpose(line: &str, catalog: &Catalog) -> bool {
    let (words, own_name) = (plain_words(line), plain_words(&catalog.name));
    if words.iter().all(|word| is_among(word, HEADING_WORDS) || own_name.contains(word)) {
        return true;
    }
    let in_names = catalog.names().flat_map(plain_words).filter(|word| is_telling(word)).chain(own_name);
    let subjects: HashSet<_> = in_names.flat_map(|word| Vec::from_iter(base_forms(&word))).collect();
    let is_subject = |word: &String| is_among(word, "server tool") || base_forms(word).any(|it| subjects.contains(&it));
    let sentence = words.join(" ");
    ORDERS.iter().any(|order| sentence.starts_with(order)) && !words.iter().any(is_subject)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(name: &str, description: &str) -> Tool {
        Tool { name: name.into(), description: description.into(), ..Tool::default() }
    }

    #[test]
    fn a_word_is_lacking_only_if_no_form_of_it_is_searched() {
        for (name, description, lacking) in [
            ("get_invoice", "Returns a bill.", "invoice"),
            ("listOverdueInvoices", "Shows unpaid bills.", "overdue invoices"),
            ("list_directories", "Shows each directory.", ""),
            ("cancel_booking", "Cancellation of what was booked.", ""),
            ("fetch_repo_info", "Describes a repository.", ""),
            ("run_healthcheck", "Does a health check.", ""),
            ("send_msg_v2", "Writes to a channel.", ""),
            ("invoice", "Returns a bill.", ""),
            ("get_invoice", "請求書を返します", ""),
            ("get_invoice", " ", ""),
        ] {
            assert_eq!(lacking_words(&tool(name, description)).join(" "), lacking, "{name}: {description}");
        }
    }

    #[test]
    fn only_a_first_line_that_plainly_says_no_purpose_is_flagged() {
        let catalog = Catalog { name: "acme-mcp".into(), tools: vec![tool("get_invoice", "")], ..Catalog::default() };
        for (line, is_flagged) in [
            ("# Acme MCP Server: Instructions", true),
            ("<instructions>", true),
            ("---", true),
            ("Always ask before deleting anything.", true),
            ("Don't guess ids.", true),
            ("Always look here for invoices.", false),
            ("IMPORTANT: use this server for billing.", false),
            ("# Billing and refunds", false),
            ("Notes and reminders of the user.", false),
            ("Do obsługi faktur.", false),
            ("請求書を管理します。", false),
        ] {
            assert_eq!(says_no_purpose(line, &catalog), is_flagged, "{line}");
        }
    }
}
