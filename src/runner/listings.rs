//! Which tools each server has listed in a run, and what its sources were then, so that a resumed run can tell that they
//! have changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use serde::{Deserialize, Serialize};

use crate::record::{Catalog, Fault, Result, digest};
use crate::suite::ServerSpec;
use crate::support::sync::locked;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Listing {
    /// A digest of its settings.
    server: String,
    catalog: String,
}

/// By path, a text that changes with the file.
pub type Sources = BTreeMap<String, String>;

#[derive(Default)]
pub struct Listings(Mutex<State>);

#[derive(Default)]
struct State {
    known: HashSet<Listing>,
    /// By server: whether it has been started since the run was resumed.
    is_confirmed: HashMap<String, bool>,
    /// Not yet in the journal.
    new: Vec<Listing>,
    refusal: Option<Fault>,
    read_sources: Option<Box<dyn FnOnce() -> Sources + Send>>,
    /// Not yet in the journal.
    sources: Option<JoinHandle<Sources>>,
}

impl Listings {
    /// `read` is called when the first server has listed its tools, since that has been built by then.
    pub fn read_sources_with(&self, read: impl FnOnce() -> Sources + Send + 'static) {
        locked(&self.0).read_sources = Some(Box::new(read));
    }

    pub(super) fn take_sources(&self) -> Option<Sources> {
        let reading = locked(&self.0).sources.take()?;
        reading.join().ok()
    }

    pub(super) fn add_earlier(&self, listing: Listing) {
        let mut state = locked(&self.0);
        state.is_confirmed.insert(listing.server.clone(), false);
        state.known.insert(listing);
    }

    /// Fails where a server's first list after resuming is none that it gave before.
    pub(super) fn note(&self, server: &ServerSpec, cwd: &Path, catalog: &Catalog) -> Result<()> {
        let server = digest(&serde_json::json!([server, cwd.to_string_lossy()]).to_string());
        let listing = Listing { server: server.clone(), catalog: catalog.id.clone() };
        let mut state = locked(&self.0);
        if let Some(read) = state.read_sources.take() {
            state.sources = thread::Builder::new().spawn(read).ok();
        }
        let is_first = state.is_confirmed.insert(server, true) == Some(false);
        if is_first && !state.known.contains(&listing) {
            let message = "The server's tools have changed since the run stopped. Run it again without --resume.";
            state.refusal = Some(Fault::suite(message));
        }
        if let Some(refusal) = &state.refusal {
            return Err(refusal.clone());
        }
        if state.known.insert(listing.clone()) {
            state.new.push(listing);
        }
        Ok(())
    }

    pub(super) fn take_new(&self) -> Vec<Listing> {
        std::mem::take(&mut locked(&self.0).new)
    }

    pub fn refusal(&self) -> Option<Fault> {
        locked(&self.0).refusal.clone()
    }
}
