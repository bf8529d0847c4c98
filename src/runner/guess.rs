//! The tool list that a server gave last time, so that an opening model call need not wait for the next process.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use tokio::sync::watch;

use crate::record::Catalog;
use crate::suite::ServerSpec;
use crate::support::sync::locked;

/// Outlives a run, for a script that calls `grade` again and again.
static GUESSES: LazyLock<Mutex<HashMap<(ServerSpec, PathBuf), Guess>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Default)]
pub struct Guess(watch::Sender<Listing>);

#[derive(Default)]
enum Listing {
    #[default]
    Unknown,
    Steady(Arc<Catalog>),
    /// A wrong guess costs a model call, so one is enough.
    Varies,
}

impl Guess {
    pub fn of(server: &ServerSpec, cwd: &Path) -> Self {
        locked(&GUESSES).entry((server.clone(), cwd.into())).or_default().clone()
    }

    /// Waits for as long as there is no good guess.
    pub async fn catalog(&self) -> Arc<Catalog> {
        let mut listings = self.0.subscribe();
        loop {
            if let Listing::Steady(catalog) = &*listings.borrow_and_update() {
                return catalog.clone();
            }
            let _never_closed = listings.changed().await;
        }
    }

    pub fn learn(&self, catalog: &Arc<Catalog>) {
        self.0.send_if_modified(|listing| {
            *listing = match listing {
                Listing::Unknown => Listing::Steady(catalog.clone()),
                Listing::Steady(known) if known.id != catalog.id => Listing::Varies,
                _ => return false,
            };
            true
        });
    }
}
