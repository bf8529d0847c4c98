//! Report files, whose extension picks the format.

use std::path::Path;

use super::{html, json, junit, markdown};
use crate::compare::Analysis;
use crate::record::{Fault, Result, Run};
use crate::support::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Junit,
    Markdown,
    Html,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "xml" => Ok(Self::Junit),
            "md" | "markdown" => Ok(Self::Markdown),
            "html" | "htm" => Ok(Self::Html),
            _ => Err(Fault::suite(format!(
                "Cannot tell the format of the report {}. End its name in .json, .xml (JUnit), .md or .html.",
                path.display()
            ))),
        }
    }

    /// It shows the transcripts of passing trials too.
    pub fn needs_transcripts(self) -> bool {
        matches!(self, Self::Json | Self::Html)
    }
}

pub fn write(path: &Path, run: &Run, analysis: &Analysis) -> Result<()> {
    let format = Format::of(path)?;
    files::replace(path, |out| match format {
        Format::Json => json::write(out, run, analysis),
        Format::Junit => junit::write(out, run, analysis),
        Format::Markdown => out.write_all(markdown::markdown(run, analysis, usize::MAX).as_bytes()),
        Format::Html => html::write(out, run, analysis),
    })
}
