//! Notices a TypeScript server that relies on `emitDecoratorMetadata`, which tsx cannot give.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::record::Finding;
use crate::support::files::{self, MEGABYTE};

const FIX: &str = "Run the project's build, and name the built file as the server, such as dist/main.js.";
const MESSAGE: &str = "The server seems to need emitDecoratorMetadata, as NestJS does. A TypeScript file runs here \
                       without it, so what is injected by its type is undefined.";

/// The imports also tell where the setting is in a shared file that the tsconfig extends.
pub fn need_metadata(file: &Path, source: &str) -> bool {
    let is_set = || {
        let text = files::read_text(&nearest_tsconfig(file)?, MEGABYTE).ok()?;
        let tsconfig: Value = jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok()?;
        tsconfig["compilerOptions"]["emitDecoratorMetadata"].as_bool()
    };
    is_set().unwrap_or_else(|| ["@nestjs/", "reflect-metadata"].iter().any(|package| source.contains(package)))
}

/// Bun can give the metadata, but takes that setting from the working directory.
pub fn flag_for_bun(file: &Path) -> Option<String> {
    Some(format!("--tsconfig-override={}", nearest_tsconfig(file)?.display()))
}

fn nearest_tsconfig(file: &Path) -> Option<PathBuf> {
    file.ancestors().map(|folder| folder.join("tsconfig.json")).find(|path| path.is_file())
}

pub fn finding(server: &str) -> Finding {
    Finding::advice("decorator-metadata", server, MESSAGE, FIX)
}

/// A paragraph to append to the fault of a start that failed.
pub fn start_note() -> String {
    format!("\n{MESSAGE} {FIX}")
}
