//! Each finished trial is added to a file at once, so that a run which is killed can go on, and so that the
//! transcripts need not stay in memory. A record is a line of JSON; that of a trial has its transcripts after a tab.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::listings::{Listing, Listings, Sources};
use super::observations::Observations;
use crate::record::{Catalog, Ending, Fault, Finding, Result, Run, Store, Transcripts, Trial, UNSEEN_EXIT, transcript};
use crate::recording::Sample;
use crate::suite::Variables;
use crate::support::secrets::Secrets;

/// The place of a trial's outcome in the run, and its number.
pub(super) type Key = (usize, usize);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Start { identity: String, started_at: String },
    Listing(Listing),
    Sources(Sources),
    Observed { servers: Vec<Arc<Catalog>>, offered: Vec<Arc<Catalog>>, findings: Vec<Finding> },
    Trial { key: Key, trial: Box<Trial>, asked: Option<Asked>, elapsed_ms: f64 },
    Conversation { key: String, conversation: Box<Conversation> },
    LateCrash { key: Key, crash: Fault },
    AwaitedExits { change: isize },
}

/// What an outcome takes from the API calls of a `run` function.
#[derive(Clone, Serialize, Deserialize)]
pub struct Asked {
    pub model: Option<String>,
    pub judge: Option<String>,
    pub fingerprint: String,
}

/// The part of a trial that took place on the server, redacted.
#[derive(Serialize, Deserialize)]
pub struct Conversation {
    pub trial: Trial,
    /// The `id` of each catalog that the agent was offered.
    pub tool_lists: Vec<String>,
    /// What is to go into the recording, once it has the verdict.
    pub sample: Option<Sample>,
    pub stage: Stage,
}

/// How far a conversation's trial had come.
#[derive(Serialize, Deserialize)]
pub enum Stage {
    /// With the values that its `cleanup` needs.
    Conversed(Variables),
    CleanedUp,
    /// Its server has stopped.
    Stopped,
}

pub struct Journal {
    store: Store,
    identity: String,
    listings: Arc<Listings>,
    earlier: Earlier,
    began: Instant,
    /// The catalogs and findings that it holds.
    observed: HashSet<String>,
    has_results: bool,
    failure: Option<io::Error>,
}

/// What the run had done when it stopped.
#[derive(Default)]
struct Earlier {
    started_at: Option<String>,
    elapsed_ms: f64,
    observations: Observations,
    sources: Sources,
    trials: HashMap<Key, (Trial, Option<Asked>)>,
    /// Of the trials that did not finish, by their checkpoint's key.
    conversations: BTreeMap<String, Conversation>,
    late_crashes: HashMap<Key, Fault>,
    /// Of shared processes.
    awaited_exits: isize,
}

impl Earlier {
    fn conversations_of(&self, (job, number): Key) -> Vec<String> {
        let start = format!("{job}/{number}/");
        let from_start = self.conversations.range(start.clone()..).map(|(key, _)| key);
        from_start.take_while(|key| key.starts_with(&start)).cloned().collect()
    }
}

impl Journal {
    /// `file` is empty. `identity` changes with whatever would change a trial.
    pub fn new(file: File, identity: String) -> Self {
        Self {
            store: Store::new(file),
            identity,
            listings: Arc::default(),
            earlier: Earlier::default(),
            began: Instant::now(),
            observed: HashSet::new(),
            has_results: false,
            failure: None,
        }
    }

    /// Reads the journal of an earlier run, and drops a last record that was cut off.
    pub fn resume(file: File, identity: String) -> Result<Self> {
        let unreadable =
            |error: io::Error| Fault::suite(format!("Cannot read the journal: {error}. Leave out --resume."));
        let mut reader = BufReader::new(file.try_clone().map_err(unreadable)?);
        let mut journal = Self::new(file, identity);
        let (mut line, mut start) = (Vec::new(), 0);
        while reader.read_until(b'\n', &mut line).map_err(unreadable)? > 0 && line.ends_with(b"\n") {
            let record_bytes = memchr::memchr(b'\t', &line).unwrap_or(line.len());
            let Ok(record) = serde_json::from_slice(&line[..record_bytes]) else { break };
            let rest = line.len() - record_bytes;
            let transcripts =
                (rest > 0).then(|| Transcripts::stored_at(&journal.store, start + record_bytes as u64, rest));
            journal.take_in(record, transcripts.unwrap_or_default())?;
            start += line.len() as u64;
            line.clear();
        }
        reader.get_ref().set_len(start).map_err(unreadable)?;
        journal.has_results = !(journal.earlier.trials.is_empty() && journal.earlier.conversations.is_empty());
        if journal.has_results && journal.earlier.awaited_exits > 0 {
            let message =
                "The run stopped while a shared server was at work, so a crash or a failed save would not show.";
            let finding = Finding::advice(UNSEEN_EXIT, "--resume", message, "To be sure, run the suite again.");
            journal.earlier.observations.note_findings(vec![finding]);
        }
        Ok(journal)
    }

    fn take_in(&mut self, record: Record, transcripts: Transcripts) -> Result<()> {
        let earlier = &mut self.earlier;
        match record {
            Record::Start { identity, .. } if identity != self.identity => {
                return Err(Fault::suite(
                    "The suite, a variable that it uses, or mcp-evals has changed since the run stopped. Run it again without --resume.",
                ));
            }
            Record::Start { started_at, .. } => earlier.started_at = Some(started_at),
            Record::AwaitedExits { change } => earlier.awaited_exits += change,
            Record::Listing(listing) => self.listings.add_earlier(listing),
            Record::Sources(sources) => earlier.sources.extend(sources),
            Record::Observed { servers, offered, findings } => {
                earlier.observations.adopt(&Run { servers, offered, findings, ..Run::default() });
            }
            Record::Trial { key, trial, asked, elapsed_ms } => {
                earlier.elapsed_ms = elapsed_ms;
                for finished in earlier.conversations_of(key) {
                    earlier.conversations.remove(&finished);
                }
                earlier.trials.insert(key, (Trial { transcripts, ..*trial }, asked));
            }
            Record::Conversation { key, conversation } => {
                earlier.conversations.insert(key, *conversation);
            }
            Record::LateCrash { key, crash } => {
                earlier.late_crashes.insert(key, crash);
            }
        }
        Ok(())
    }

    pub fn earlier_trials(&self) -> usize {
        self.earlier.trials.len()
    }

    /// To the journal of a run that has ended.
    pub fn add_sources(path: &Path, sources: Sources) -> io::Result<()> {
        let line = [line_of(&Record::Sources(sources)), b"\n".to_vec()].concat();
        File::options().append(true).open(path)?.write_all(&line)
    }

    pub fn earlier_sources(&self) -> &Sources {
        &self.earlier.sources
    }

    /// Whether it holds anything that a resumed run would not repeat.
    pub(super) fn has_results(&self) -> bool {
        self.has_results
    }

    pub fn listings(&self) -> Arc<Listings> {
        self.listings.clone()
    }

    pub(super) fn earlier_cost(&self) -> f64 {
        let unfinished = self.earlier.conversations.values().map(|conversation| &conversation.trial);
        self.earlier.trials.values().map(|(trial, _)| trial).chain(unfinished).filter_map(|trial| trial.cost).sum()
    }

    pub(super) fn begin(&mut self, run: &mut Run) {
        match &self.earlier.started_at {
            Some(started_at) => run.started_at = started_at.clone(),
            None => {
                self.add(&Record::Start { identity: self.identity.clone(), started_at: run.started_at.clone() });
            }
        }
    }

    /// Gives what the earlier part of the run saw of its servers, and adds its time.
    pub(super) fn end(&mut self, run: &mut Run) -> Observations {
        run.duration_ms = self.elapsed_ms();
        if let Some(error) = &self.failure {
            run.notes.push(format!("The journal could not be written, so --resume would repeat trials: {error}."));
        }
        std::mem::take(&mut self.earlier.observations)
    }

    pub(super) fn has_earlier(&self, key: Key) -> bool {
        self.earlier.trials.contains_key(&key) || !self.earlier.conversations_of(key).is_empty()
    }

    pub(super) fn earlier_observations(&self) -> &Observations {
        &self.earlier.observations
    }

    pub(super) fn take_earlier(&mut self, key: Key) -> Option<(Trial, Option<Asked>)> {
        self.earlier.trials.remove(&key)
    }

    pub(super) fn take_late_crash(&mut self, key: Key) -> Option<Fault> {
        self.earlier.late_crashes.remove(&key)
    }

    /// With every tool that its agent was offered.
    pub(super) fn take_conversation(&mut self, key: &str) -> Option<(Conversation, Arc<Catalog>)> {
        let conversation = self.earlier.conversations.remove(key)?;
        let lists = conversation.tool_lists.iter().filter_map(|id| self.earlier.observations.catalog(id));
        let tools = Catalog::merged(lists).unwrap_or_default();
        Some((conversation, tools))
    }

    pub(super) fn add_conversation(&mut self, key: String, conversation: Conversation) {
        if self.add_listings() {
            self.has_results |= self.add(&Record::Conversation { key, conversation: conversation.into() }).is_some();
        }
    }

    /// False where the server is no longer that of the earlier trials, so that nothing may join them.
    fn add_listings(&mut self) -> bool {
        if let Some(sources) = self.listings.take_sources() {
            self.add(&Record::Sources(sources));
        }
        for listing in self.listings.take_new() {
            self.add(&Record::Listing(listing));
        }
        self.listings.refusal().is_none()
    }

    /// Moves the trial's transcripts to the file. One that an error or an interrupt has cut short is left to be run again.
    pub(super) fn add_trial(&mut self, key: Key, trial: &mut Trial, asked: Option<Asked>) {
        let is_cut_short = matches!(trial.ending, Ending::Unjudged | Ending::Stopped) || trial.is_incomplete();
        if is_cut_short || !self.add_listings() {
            return;
        }
        let transcripts = std::mem::take(&mut trial.transcripts);
        let mut line =
            line_of(&Record::Trial { key, trial: trial.clone().into(), asked, elapsed_ms: self.elapsed_ms() });
        let record_bytes = line.len();
        if !transcripts.is_empty() {
            line.push(b'\t');
            line.append(&mut line_of(&transcripts));
        }
        let bytes = line.len() - record_bytes;
        let start = self.append(line);
        self.has_results |= start.is_some();
        trial.transcripts = match start.filter(|_| bytes > 0) {
            Some(start) => Transcripts::stored_at(&self.store, start + record_bytes as u64, bytes),
            None => transcripts,
        };
    }

    /// `crash` is redacted.
    pub(super) fn add_late_crash(&mut self, key: Key, crash: Fault) {
        self.add(&Record::LateCrash { key, crash });
    }

    pub(super) fn add_observations(&mut self, observations: &Observations, secrets: &Secrets) {
        let change = observations.awaited_exits.swap(0, Ordering::Relaxed);
        if observations.has_news() && self.listings.refusal().is_none() {
            let Run { mut servers, mut offered, mut findings, .. } = observations.report(secrets);
            servers.retain(|catalog| self.observed.insert(catalog.id.clone()));
            offered.retain(|catalog| self.observed.insert(catalog.id.clone()));
            findings.retain(|finding| self.observed.insert(format!("{} {}", finding.id, finding.place)));
            self.add(&Record::Observed { servers, offered, findings });
        }
        if change != 0 {
            self.add(&Record::AwaitedExits { change });
        }
    }

    fn elapsed_ms(&self) -> f64 {
        self.earlier.elapsed_ms + transcript::millis(self.began.elapsed())
    }

    fn add(&mut self, record: &Record) -> Option<u64> {
        self.append(line_of(record))
    }

    /// After a failure nothing more is written, since half a record hides all that follow it.
    fn append(&mut self, mut line: Vec<u8>) -> Option<u64> {
        if self.failure.is_some() {
            return None;
        }
        line.push(b'\n');
        self.store.append(&line).map_err(|error| self.failure = Some(error)).ok()
    }
}

fn line_of(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}
