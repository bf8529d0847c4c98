//! A trial's transcripts, which are most of a run's size, and so may stay in a file until they are needed.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::transcript::Transcript;

/// A file that is only added to. Clones share it.
#[derive(Debug, Clone)]
pub struct Store(Arc<Mutex<File>>);

/// One line of JSON in a store.
#[derive(Debug, Clone)]
struct Stored {
    store: Store,
    start: u64,
    bytes: usize,
}

/// `load` keeps stored ones in memory. What goes through a whole run uses `read`, or a clone.
#[derive(Debug, Clone, Default)]
pub struct Transcripts {
    held: OnceLock<Vec<Transcript>>,
    stored: Option<Stored>,
}

thread_local! {
    static STORE_FOR_READING: RefCell<Option<Store>> = const { RefCell::new(None) };
}

impl Store {
    pub fn new(file: File) -> Self {
        Self(Arc::new(Mutex::new(file)))
    }

    /// Gives where the bytes start.
    pub fn append(&self, bytes: &[u8]) -> io::Result<u64> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(start)
    }

    /// The transcripts that `work` deserializes go into this store.
    pub fn taking_in<T>(self, work: impl FnOnce() -> T) -> T {
        STORE_FOR_READING.set(Some(self));
        let result = work();
        STORE_FOR_READING.set(None);
        result
    }
}

impl Stored {
    fn load(&self) -> io::Result<Vec<Transcript>> {
        let mut json = vec![0; self.bytes];
        let mut file = self.store.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.start))?;
        file.read_exact(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

impl Transcripts {
    /// The JSON at that place is a list of at least one.
    pub fn stored_at(store: &Store, start: u64, bytes: usize) -> Self {
        Self { held: OnceLock::new(), stored: Some(Stored { store: store.clone(), start, bytes }) }
    }

    pub fn is_empty(&self) -> bool {
        self.stored.is_none() && self.held.get().is_none_or(Vec::is_empty)
    }

    /// Empty if the disk fails. The JSON report, which must be whole, is then not written.
    pub fn read(&self) -> Cow<'_, [Transcript]> {
        self.try_read().unwrap_or_default()
    }

    pub fn load(&self) -> &[Transcript] {
        self.held.get_or_init(|| self.read().into_owned())
    }

    pub fn load_mut(&mut self) -> &mut Vec<Transcript> {
        self.load();
        self.stored = None;
        self.held.get_mut().expect("it was just filled")
    }

    fn try_read(&self) -> io::Result<Cow<'_, [Transcript]>> {
        match (self.held.get(), &self.stored) {
            (None, Some(stored)) => stored.load().map(Cow::Owned),
            (held, _) => Ok(Cow::Borrowed(held.map_or(&[], Vec::as_slice))),
        }
    }
}

impl From<Vec<Transcript>> for Transcripts {
    fn from(all: Vec<Transcript>) -> Self {
        Self { held: all.into(), stored: None }
    }
}

impl PartialEq for Transcripts {
    fn eq(&self, other: &Self) -> bool {
        self.read() == other.read()
    }
}

impl Serialize for Transcripts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.try_read().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Transcripts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = Vec::<Transcript>::deserialize(deserializer)?;
        let Some(store) = STORE_FOR_READING.with_borrow(Clone::clone).filter(|_| !all.is_empty()) else {
            return Ok(all.into());
        };
        let json = serde_json::to_vec(&all).map_err(de::Error::custom)?;
        // Where the disk is full, memory may still do.
        Ok(store.append(&json).map_or_else(|_| all.into(), |start| Self::stored_at(&store, start, json.len())))
    }
}
