//! The JSON report: the run's own fields, and beside them the analysis, of which only the comparison is read back.

use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::compare::Analysis;
use crate::record::{EvalOutcome, Fault, REPORT_VERSION, Result, Run, Store, Trial};
use crate::support::files;
use crate::support::text::excerpt;

/// Of a larger report, the transcripts go to a temporary file.
const MAX_HELD_BYTES: u64 = 32 * files::MEGABYTE;
/// A larger one is read as a stream, which takes twice as long.
const MAX_BYTES_AT_ONCE: u64 = 128 * files::MEGABYTE;
const BUFFER_BYTES: usize = 64 * 1024;
const MAX_ERROR_CHARS: usize = 200;
const REMEDY: &str = "Write one with --report FILE.json.";

pub fn write(out: &mut dyn Write, run: &Run, analysis: &Analysis) -> io::Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        run: &'a Run,
        analysis: WithExit<'a>,
    }
    #[derive(Serialize)]
    struct WithExit<'a> {
        #[serde(flatten)]
        analysis: &'a Analysis,
        exit: u8,
    }
    let analysis = WithExit { analysis, exit: analysis.exit() as u8 };
    // The serializer writes a few bytes at a time, which is slow through a trait object.
    let mut out = io::BufWriter::with_capacity(BUFFER_BYTES, out);
    serde_json::to_writer_pretty(&mut out, &Report { run, analysis })?;
    out.write_all(b"\n")?;
    out.flush()
}

pub fn read(path: &Path) -> Result<Run> {
    let bytes = path.metadata().map_or(0, |file| file.len());
    let parse = || -> Result<serde_json::Result<Run>> {
        Ok(match bytes {
            1..=MAX_BYTES_AT_ONCE => serde_json::from_str(&files::read_text(path, MAX_BYTES_AT_ONCE)?),
            _ => serde_json::from_reader(files::open_text(path)?),
        })
    };
    let parsed = match (bytes > MAX_HELD_BYTES).then(tempfile::tempfile) {
        Some(Ok(file)) => Store::new(file).taking_in(parse),
        _ => parse(),
    }?;
    let problem = match parsed {
        Ok(mut run) if run.version == REPORT_VERSION => {
            run.evals.iter_mut().flat_map(EvalOutcome::every_trial_mut).for_each(Trial::derive_ending);
            return Ok(run);
        }
        Ok(run) if run.version > REPORT_VERSION => too_new(run.version, &run.generator),
        Ok(_) => not_a_report(),
        Err(error) => why_unreadable(files::open_text(path)?, &error),
    };
    Err(Fault::suite(format!("{} {problem}", path.display())))
}

/// `error` came from reading `text` as a run.
fn why_unreadable(text: impl Read, error: &serde_json::Error) -> String {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
        generator: String,
    }
    match serde_json::from_reader::<_, Header>(text) {
        Ok(header) if header.version > REPORT_VERSION => too_new(header.version, &header.generator),
        Ok(_) => format!("is a damaged report: {}. {REMEDY}", excerpt(&error.to_string(), MAX_ERROR_CHARS)),
        Err(syntax) if !syntax.is_data() => format!("is not a whole JSON report: {syntax}. {REMEDY}"),
        Err(_) => not_a_report(),
    }
}

fn too_new(version: u32, generator: &str) -> String {
    format!(
        "is a version {version} report from mcp-evals {generator}, and mcp-evals {} reads only version \
         {REPORT_VERSION}. Upgrade mcp-evals.",
        crate::VERSION
    )
}

fn not_a_report() -> String {
    format!("is not an mcp-evals report. {REMEDY}")
}
