//! How much of a result a host gives its model, so that checks and the judge do not take it for more.

use super::limits::{Limits, Unit};
use crate::record::{Tool, ToolResult};
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::{structured, text};

const MAX_QUOTED_CHARS: usize = 1000;

/// Changes the record of a result to say what became of it. `was_awaited` is false where the host had given up.
pub fn record(host: &Limits, tool: Option<&Tool>, result: &mut ToolResult, was_awaited: bool, secrets: &Secrets) {
    let title = host.title();
    if !was_awaited {
        let why = format!("{title} gave up on this call before its result came: it timed out, cancelled it or ended.");
        return turn_into_error(result, tool, why);
    }
    let Some(tool) = tool else { return };
    if !host.takes_any_json_text && is_json_but_no_object(result) {
        let why = format!("{title} refused the result, since its text is JSON but no object.");
        return turn_into_error(result, Some(tool), why);
    }
    let cut = exceeded_limit(host, tool, result)
        .map(|limit| format!("cut this result, since it is above {limit}. The agent got a part of it at most"));
    let effects = hidden_part(host, result, secrets).into_iter().chain(cut);
    let sentences: Vec<_> = effects.map(|effect| format!("{title} {effect}.")).collect();
    result.host_note = (!sentences.is_empty()).then(|| sentences.join(" "));
}

/// What `valid_result` looks at stays, so that the error hides no breach of the protocol or the schema.
fn turn_into_error(result: &mut ToolResult, tool: Option<&Tool>, why: String) {
    let owes_structured = !result.is_error && tool.is_some_and(|tool| tool.output_schema.is_some());
    let missing = (owes_structured && result.structured.is_none()).then(|| "no structuredContent".into());
    *result = ToolResult {
        structured: result.structured.take(),
        flaw: result.flaw.take().or(missing),
        origin: result.origin,
        host_note: Some("The agent got an error from its host, and nothing of the server's result.".into()),
        ..ToolResult::error(why)
    };
}

fn hidden_part(host: &Limits, result: &ToolResult, secrets: &Secrets) -> Option<String> {
    if is_structured_alone(result) {
        let effect = "showed the agent nothing of this structured content, since no text came with it";
        return (!host.shows_structured_alone).then(|| effect.into());
    }
    if !host.shows_text_beside_structured && text_beyond_structured(result).is_some() {
        // The judge is shown structured content only where that adds to the text.
        let mut shown = result.structured.clone()?;
        shown.redact(secrets);
        let shown = text::excerpt(&shown.to_string(), MAX_QUOTED_CHARS);
        return Some(format!("hid the text of this result, and showed the agent only its structured content: {shown}"));
    }
    let hides_structured = !host.shows_structured_beside_text && structured::beyond_text(result).is_some();
    hides_structured.then(|| "hid the structured content of this result, and showed the agent only its text".into())
}

/// The server's text, if it has words that the structured content lacks.
pub fn text_beyond_structured(result: &ToolResult) -> Option<String> {
    // Hosts show the text of an error, and the note that stands for an image is ours.
    if result.is_error || result.structured.is_none() {
        return None;
    }
    let own = ToolResult { text: sent_text(result), structured: result.structured.clone(), ..ToolResult::default() };
    (!structured::words_only_in_text(&own).is_empty()).then_some(own.text)
}

pub fn is_structured_alone(result: &ToolResult) -> bool {
    result.structured.is_some() && result.raw.is_some() && sent_text(result).trim().is_empty()
}

/// Gemini CLI takes the first block's JSON for the structured content, where there is none.
pub fn is_json_but_no_object(result: &ToolResult) -> bool {
    let first = result.raw.as_ref().map_or(Some(result.text.as_str()), |raw| raw["content"][0]["text"].as_str());
    let is_other_json =
        |text: &str| !text.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    result.structured.is_none() && !result.is_error && first.is_some_and(is_other_json)
}

/// Such as `20480 bytes`, if the host cuts this result.
pub fn exceeded_limit(host: &Limits, tool: &Tool, result: &ToolResult) -> Option<String> {
    let json = result.structured.as_ref().filter(|_| !host.shows_text_beside_structured).map(ToString::to_string);
    let shown = json.as_ref().unwrap_or(&result.text);
    // Claude Code lets a tool raise its own limit.
    let raised = tool.extras.get("_meta").and_then(|meta| meta["anthropic/maxResultSizeChars"].as_u64());
    let most = raised.filter(|_| host.host == "claude-code").map_or(host.result.most, |most| most as usize);
    match host.result.unit {
        _ if shown.len() <= most => None,
        Unit::Bytes => Some(format!("{most} bytes")),
        Unit::Characters => (shown.chars().count() > most).then(|| format!("{most} characters")),
    }
}

/// The text of the server's own blocks.
fn sent_text(result: &ToolResult) -> String {
    let Some(raw) = &result.raw else { return result.text.clone() };
    let blocks = raw["content"].as_array().into_iter().flatten();
    blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}
