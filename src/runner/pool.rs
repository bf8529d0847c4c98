//! The server processes of one run.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::observations::Observations;
use crate::mcp::{Session, Target};
use crate::record::{Fault, Result};
use crate::suite::ServerSpec;
use crate::support::environment::Environment;
use crate::support::sync::locked;

/// Filled if a shared server is found dead after the trial that last used it has ended.
pub type LateCrash = Arc<OnceLock<Fault>>;

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    pub observations: Observations,
    /// The id of each tool list to which a server added nothing when it was given the time.
    pub full_lists: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct State {
    shared_targets: HashMap<(ServerSpec, PathBuf), Target>,
    shared: HashMap<Target, Arc<Slot>>,
}

#[derive(Default)]
struct Slot {
    /// Leases hold the read lock, so a restart waits until no eval is using the old process.
    process: Arc<RwLock<Option<Running>>>,
    /// One caller at a time looks, or all who found no process would queue to restart it.
    looking: tokio::sync::Mutex<()>,
}

pub struct Running {
    pub session: Session,
    /// A call crashed or hung, so later evals should not be handed this process.
    pub is_suspect: AtomicBool,
    /// Of the trial that used this process last.
    pub last_user: Mutex<Option<LateCrash>>,
}

impl Running {
    fn is_sound(&self) -> bool {
        self.session.is_alive() && !self.is_suspect.load(Ordering::Relaxed)
    }
}

pub enum Lease {
    Own(Box<Running>),
    Shared(OwnedRwLockReadGuard<Option<Running>, Running>),
}

impl std::ops::Deref for Lease {
    type Target = Running;

    fn deref(&self) -> &Running {
        match self {
            Self::Own(running) => running,
            Self::Shared(running) => running,
        }
    }
}

impl Pool {
    /// Finds its files once, since one process serves all evals anyway.
    pub fn shared_target(&self, server: ServerSpec, environment: &Environment) -> Result<Target> {
        Ok(match self.state().shared_targets.entry((server, environment.cwd.clone())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                let target = Target::resolve(&new.key().0, environment)?;
                new.insert(target).clone()
            }
        })
    }

    pub async fn lease(
        &self,
        target: &Target,
        shared: bool,
        environment: &Environment,
        timeout: Duration,
    ) -> Result<Lease> {
        if !shared {
            return Ok(Lease::Own(self.start(target, environment, timeout).await?.into()));
        }
        let slot = self.state().shared.entry(target.clone()).or_default().clone();
        let _looking = slot.looking.lock().await;
        if !slot.process.read().await.as_ref().is_some_and(Running::is_sound) {
            let mut process = slot.process.write().await;
            if let Some(old) = process.take() {
                self.close_for_last_user(&old).await;
            }
            let running = process.insert(self.start(target, environment, timeout).await?);
            self.observations.awaited_exits.fetch_add(running.session.has_process().into(), Ordering::Relaxed);
        }
        let lease = OwnedRwLockReadGuard::try_map(slot.process.clone().read_owned().await, Option::as_ref);
        lease.map(Lease::Shared).map_err(|_| Fault::server("The run has ended, and its server with it."))
    }

    /// Returns once a process of the lease's own has exited. Gives its crash, if no call has met that.
    pub async fn release(&self, lease: Lease) -> Option<Fault> {
        match lease {
            Lease::Own(running) => self.close(&running).await,
            Lease::Shared(running) => {
                let crash = running.session.crash().await?;
                let is_known = running.is_suspect.swap(true, Ordering::Relaxed);
                if is_known { None } else { Some(crash) }
            }
        }
    }

    pub async fn close_shared(&self) {
        let slots = std::mem::take(&mut self.state().shared);
        let close = async |slot: Arc<Slot>| {
            if let Some(running) = slot.process.read().await.as_ref() {
                self.close_for_last_user(running).await;
            }
        };
        futures::future::join_all(slots.into_values().map(close)).await;
    }

    /// As `close_shared`, but waits for those who hold a process.
    pub async fn stop_shared(&self) {
        let slots: Vec<_> = self.state().shared.values().cloned().collect();
        let stop = async |slot: Arc<Slot>| {
            let _looking = slot.looking.lock().await;
            let mut process = slot.process.write().await;
            if let Some(running) = process.take() {
                self.close_for_last_user(&running).await;
            }
        };
        futures::future::join_all(slots.into_iter().map(stop)).await;
    }

    async fn start(&self, target: &Target, environment: &Environment, timeout: Duration) -> Result<Running> {
        let session = Session::open(target, environment, timeout).await?;
        Ok(Running { session, is_suspect: AtomicBool::new(false), last_user: Mutex::default() })
    }

    async fn close(&self, running: &Running) -> Option<Fault> {
        let crash = running.session.close().await;
        self.observations.note_findings(running.session.findings());
        if running.is_suspect.load(Ordering::Relaxed) { None } else { crash }
    }

    async fn close_for_last_user(&self, running: &Running) {
        let session = &running.session;
        let is_seen = session.has_process() && (session.is_idle() || running.is_suspect.load(Ordering::Relaxed));
        let crash = self.close(running).await;
        self.observations.awaited_exits.fetch_sub(is_seen.into(), Ordering::Relaxed);
        if let Some(crash) = crash
            && let Some(last_user) = &*locked(&running.last_user)
        {
            last_user.get_or_init(|| crash);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}
