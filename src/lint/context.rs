//! How much of a model's context the tool list takes.

use serde_json::json;

use crate::record::{Catalog, Finding, ToolSize};

/// A rule of thumb: providers' tokenizers and their ways of showing tools differ.
const BYTES_PER_TOKEN: usize = 4;
const LARGE_TOOL_TOKENS: usize = 2000;

pub fn context_sizes(catalog: &Catalog) -> Vec<ToolSize> {
    let sizes = catalog.tools.iter().map(|tool| {
        let shown = json!({ "name": tool.name, "description": tool.description, "parameters": tool.input_schema });
        ToolSize { tool: tool.name.clone(), tokens: shown.to_string().len().div_ceil(BYTES_PER_TOKEN) }
    });
    sizes.collect()
}

pub fn findings(catalog: &Catalog) -> impl Iterator<Item = Finding> {
    context_sizes(catalog).into_iter().filter(|size| size.tokens > LARGE_TOOL_TOKENS).map(|size| {
        let message = format!("Its definition adds about {} tokens to every model request.", size.tokens);
        Finding::advice(
            "large-tool",
            size.tool,
            message,
            "Shorten the description, and drop schema parts that it does not use.",
        )
    })
}
