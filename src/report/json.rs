//! The JSON report: the run's own fields, and beside them the analysis, which is never read back.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::compare::Analysis;
use crate::record::{Fault, REPORT_VERSION, Result, Run};
use crate::support::files;
use crate::support::text::excerpt;

const MAX_BYTES: u64 = 2048 * files::MEGABYTE;

pub fn write(out: &mut dyn Write, run: &Run, analysis: &Analysis) -> io::Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        run: &'a Run,
        analysis: &'a Analysis,
    }
    // The serializer writes a few bytes at a time, which is slow through a trait object.
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer_pretty(&mut out, &Report { run, analysis })?;
    out.write_all(b"\n")?;
    out.flush()
}

pub fn read(path: &Path) -> Result<Run> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
        generator: String,
    }
    let text = files::read_text(path, MAX_BYTES)?;
    let parsed = serde_json::from_str::<Run>(&text);
    let header = match &parsed {
        Ok(run) => Ok(Header { version: run.version, generator: run.generator.clone() }),
        Err(_) => serde_json::from_str(&text),
    };
    let shown = path.display();
    let remedy = "Write one with --report FILE.json.";
    let message = match (header, parsed) {
        (Ok(Header { version: REPORT_VERSION, .. }), Ok(run)) => return Ok(run),
        (Ok(Header { version, generator }), _) if version > REPORT_VERSION => format!(
            "{shown} is a version {version} report from mcp-evals {generator}, and mcp-evals {} reads only version \
             {REPORT_VERSION}. Upgrade mcp-evals.",
            crate::VERSION
        ),
        (Ok(_), Err(error)) => format!("{shown} is a damaged report: {}. {remedy}", excerpt(&error.to_string(), 200)),
        (Err(error), _) if !error.is_data() => format!("{shown} is not a whole JSON report: {error}. {remedy}"),
        _ => format!("{shown} is not an mcp-evals report. {remedy}"),
    };
    Err(Fault::suite(message))
}
