//! Notices a TypeScript server that relies on `emitDecoratorMetadata`, which tsx cannot give. This only words a hint.

use std::path::Path;

use serde_json::Value;

use crate::record::Finding;
use crate::support::files::{self, MEGABYTE};

const FIX: &str = "Run the project's build, and name the built file as the server, such as dist/main.js.";
const MESSAGE: &str = "The server seems to need emitDecoratorMetadata, as NestJS does. A TypeScript file runs here \
                       without it, so what is injected by its type is undefined.";

/// The imports also tell where the setting is in a shared file that the tsconfig extends.
pub fn need_metadata(file: &Path, source: &str) -> bool {
    let is_set = || {
        let nearest = file.ancestors().map(|folder| folder.join("tsconfig.json")).find(|path| path.is_file())?;
        let text = files::read_text(&nearest, MEGABYTE).ok()?;
        let tsconfig: Value = jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok()?;
        tsconfig["compilerOptions"]["emitDecoratorMetadata"].as_bool()
    };
    is_set().unwrap_or_else(|| ["@nestjs/", "reflect-metadata"].iter().any(|package| source.contains(package)))
}

pub fn finding(server: &str) -> Finding {
    Finding::advice("decorator-metadata", server, MESSAGE, FIX)
}

/// A paragraph to append to the fault of a start that failed.
pub fn start_note() -> String {
    format!("\n{MESSAGE} {FIX}")
}
