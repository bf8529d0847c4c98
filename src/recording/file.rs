//! One eval's recording on disk. A change to these types needs a new `VERSION` and a migration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::record::{Fault, Result, Usage, Verdict};
use crate::support::files::{self, MEGABYTE};
use crate::support::redact::redact_fields;
use crate::support::secrets::Secrets;
use crate::support::sync::locked;
use crate::support::text;

const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 256 * MEGABYTE;

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u64,
    eval: String,
    samples: Vec<Sample>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SampleId {
    pub model: String,
    /// From 1.
    pub trial: usize,
    /// From 1; a `run` function may call `grade` several times.
    pub conversation: usize,
}

/// One conversation.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    #[serde(flatten)]
    pub id: SampleId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// Stands for the model's `reasoning` and `extra_body`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub settings: String,
    /// A digest of the server's tools and instructions.
    pub tools: String,
    /// The suite's `system`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub system: String,
    /// The saved values that stand in the steps, by path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub saved: BTreeMap<String, String>,
    /// The model was shown structured content that a result's text lacks. In the first recordings it was not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shows_structured: bool,
    pub steps: Vec<Step>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judgement: Option<Judgement>,
}

/// One model call: what was new to the model, and what it said.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub given: Vec<Input>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// Why the reply ended, unless it was simply done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<String>,
    pub usage: Usage,
    /// The provider's own form of a reply that holds reasoning, which it wants back if the conversation goes on.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub native: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// `the prompt`, `the result of NAME` or `the error of NAME`.
    pub source: String,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub arguments: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judgement {
    pub judge: String,
    /// A digest of `expected_result` and `success_criteria`.
    pub asked: String,
    pub verdict: Verdict,
    pub usage: Usage,
}

redact_fields!(Sample: system, saved, steps, judgement; except id, temperature, settings, tools, shows_structured);
redact_fields!(Step: given, text, calls, stop, native; except usage);
redact_fields!(Input: text; except source);
redact_fields!(Call: arguments; except id, tool);
redact_fields!(Judgement: verdict; except judge, asked, usage);

pub struct Recording {
    path: PathBuf,
    eval: String,
    /// Its samples are replaced, and not replayed.
    is_made_again: bool,
    samples: Mutex<Samples>,
}

#[derive(Default)]
struct Samples {
    /// Read at first use.
    stored: Option<BTreeMap<SampleId, Sample>>,
    fresh: Vec<Sample>,
}

impl Recording {
    pub fn new(folder: &Path, eval: &str, is_made_again: bool, secrets: &Secrets) -> Self {
        let shown = secrets.redact(eval);
        let path = folder.join(text::file_stem(eval, &shown) + ".json");
        Self { path, eval: shown.into(), is_made_again, samples: Mutex::default() }
    }

    /// Fails where `save` would, so that this is found before any cost.
    pub fn ensure_writable(&self) -> Result<()> {
        files::probe_writable(&self.path).map_err(|error| {
            Fault::suite(format!(
                "--cache cannot write recordings to {}: {error}. Make the folder writable, or use --replay.",
                self.path.parent().unwrap_or(&self.path).display()
            ))
        })
    }

    pub(super) fn take(&self, id: &SampleId) -> Result<Option<Sample>> {
        let mut samples = self.samples();
        if samples.stored.is_none() {
            samples.stored = Some(self.read()?);
        }
        Ok(samples.stored.as_mut().and_then(|stored| stored.remove(id)).filter(|_| !self.is_made_again))
    }

    pub(super) fn add(&self, sample: Sample) {
        self.samples().fresh.push(sample);
    }

    /// Reads the file again first, to keep what other models, trials and runs have put there.
    pub fn save(&self) -> Result<()> {
        let fresh = std::mem::take(&mut *self.samples()).fresh;
        if fresh.is_empty() {
            return Ok(());
        }
        let mut samples = self.read()?;
        for sample in fresh {
            samples.insert(sample.id.clone(), sample);
        }
        let contents = Contents { version: VERSION, eval: self.eval.clone(), samples: samples.into_values().collect() };
        files::replace(&self.path, |file| {
            serde_json::to_writer_pretty(&mut *file, &contents)?;
            file.write_all(b"\n")
        })
    }

    fn read(&self) -> Result<BTreeMap<SampleId, Sample>> {
        if !self.path.exists() {
            return Ok(BTreeMap::new());
        }
        let shown = self.path.display();
        let damaged = |error: serde_json::Error| {
            Fault::suite(format!(
                "The recording {shown} is damaged: {error}. Restore it, or delete it and run with --cache."
            ))
        };
        let json: Value = serde_json::from_str(&files::read_text(&self.path, MAX_FILE_BYTES)?).map_err(damaged)?;
        if json["version"].as_u64().is_some_and(|version| version > VERSION) {
            return Err(Fault::suite(format!("The recording {shown} is from a later mcp-evals. Upgrade to use it.")));
        }
        let contents: Contents = serde_json::from_value(json).map_err(damaged)?;
        Ok(contents.samples.into_iter().map(|sample| (sample.id.clone(), sample)).collect())
    }

    fn samples(&self) -> MutexGuard<'_, Samples> {
        locked(&self.samples)
    }
}
