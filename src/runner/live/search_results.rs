//! Puts an overlay's wording into a search's result, which is where an agent reads of hidden tools.

use serde_json::Value;

use crate::mcp::dispatcher::{entries_in, schema_key};
use crate::record::{Catalog, Overlay, ToolResult};
use crate::support::text::{replace_spans, whole_words};

/// `catalog` has the server's own wording. Says whether the result has changed, and none where it names no hidden tool
/// that the overlay changes.
pub fn reword(result: &mut ToolResult, overlay: &Overlay, catalog: &Catalog) -> Option<bool> {
    let text = reworded(&result.text, overlay, catalog);
    let structured = result.structured.as_ref().map(|json| reworded(&json.to_string(), overlay, catalog));
    let structured = structured.and_then(|json| serde_json::from_str(&json).ok());
    if text != result.text || structured != result.structured {
        *result = ToolResult { text, structured, raw: None, ..std::mem::take(result) };
        return Some(true);
    }
    let whole = result.text_and_structured();
    let named = catalog.only(|tool| {
        tool.is_hidden() && overlay.tools.contains_key(&tool.name) && whole_words(&whole, &tool.name).next().is_some()
    });
    overlay.rewordings(&named).iter().any(|each| each.place != "instructions").then_some(false)
}

fn reworded(text: &str, overlay: &Overlay, catalog: &Catalog) -> String {
    let entries = entries_in(text);
    if entries.is_empty() {
        return in_other_text(text, overlay, catalog);
    }
    let is_named = |entry: &Value| entry["name"].as_str().is_some_and(|name| overlay.tools.contains_key(name));
    let spans = entries.into_iter().filter(|(_, entry)| is_named(entry)).map(|(span, _)| span).collect();
    replace_spans(text, spans, |written| in_entry(written, overlay).unwrap_or_else(|| written.into()))
}

fn in_entry(written: &str, overlay: &Overlay) -> Option<String> {
    let mut entry: Value = serde_json::from_str(written).ok()?;
    let wording = overlay.tools.get(entry["name"].as_str()?)?;
    if let Some(description) = &wording.description {
        entry["description"] = description.as_str().into();
    }
    if let Some(key) = schema_key(&entry) {
        for (name, description) in &wording.arguments {
            let argument = entry[key].get_mut("properties").and_then(|all| all.get_mut(name)?.as_object_mut());
            argument.map(|argument| argument.insert("description".into(), description.as_str().into()));
        }
    }
    Some(if written.contains('\n') { format!("{entry:#}") } else { entry.to_string() })
}

/// Several tools may share a text, so each loses only the first one after its name.
fn in_other_text(text: &str, overlay: &Overlay, catalog: &Catalog) -> String {
    let is_json = serde_json::from_str::<Value>(text).is_ok();
    let as_written = |words: &str| {
        let quoted = Value::from(words).to_string();
        if is_json { quoted[1..quoted.len() - 1].to_owned() } else { words.to_owned() }
    };
    let mut text = text.to_owned();
    for (name, wording) in &overlay.tools {
        let (Some(tool), Some(start)) = (catalog.tool(name), whole_words(&text, name).next().map(|span| span.end))
        else {
            continue;
        };
        let of_arguments = wording.arguments.iter().map(|(argument, new)| (tool.argument_description(argument), new));
        for (old, new) in wording.description.iter().map(|new| (tool.description.as_str(), new)).chain(of_arguments) {
            // A search often shows only the first line.
            let first_lines = old.lines().next().zip(new.lines().next());
            for (old, new) in [(old, new.as_str())].into_iter().chain(first_lines) {
                let old = as_written(old);
                if let Some(at) = text[start..].find(&old).filter(|_| !old.is_empty()) {
                    text.replace_range(start + at..start + at + old.len(), &as_written(new));
                    break;
                }
            }
        }
    }
    text
}
