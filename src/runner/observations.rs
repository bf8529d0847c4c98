//! What the servers of a run showed of themselves, for its report.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;

use crate::agent::hosts;
use crate::model;
use crate::record::{Catalog, Finding, Run};
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::sync::locked;

#[derive(Default)]
pub struct Observations {
    /// Redacted, by id.
    catalogs: Mutex<IndexMap<String, Arc<Catalog>>>,
    /// The same for the lists that agents were offered in their place.
    offered: Mutex<IndexMap<String, Arc<Catalog>>>,
    /// By id and place, since the message may differ between processes.
    findings: Mutex<BTreeMap<(String, String), Finding>>,
    count_when_asked: AtomicUsize,
    /// Shared processes that have started, less those whose exit was seen, since the journal last took this.
    pub awaited_exits: AtomicIsize,
}

impl Observations {
    /// Notes a catalog, and gives it as models and reports may see it.
    pub fn note_catalog(&self, catalog: Arc<Catalog>, secrets: &Secrets) -> Arc<Catalog> {
        if let Some(known) = locked(&self.catalogs).get(&catalog.id) {
            return known.clone();
        }
        let mut shown = Arc::unwrap_or_clone(catalog);
        shown.redact(secrets);
        let listed = shown.listed();
        self.note_findings(model::portability_findings(&listed));
        self.note_findings(hosts::catalog_findings(&listed));
        locked(&self.catalogs).entry(shown.id.clone()).or_insert(shown.into()).clone()
    }

    /// It is made of redacted catalogs.
    pub fn note_offered(&self, catalog: Catalog) -> Arc<Catalog> {
        locked(&self.offered).entry(catalog.id.clone()).or_insert_with(|| catalog.into()).clone()
    }

    pub fn offered(&self) -> Vec<Arc<Catalog>> {
        locked(&self.offered).values().cloned().collect()
    }

    pub fn note_findings(&self, findings: Vec<Finding>) {
        let mut known = locked(&self.findings);
        for finding in findings {
            known.entry((finding.id.clone(), finding.place.clone())).or_insert(finding);
        }
    }

    /// Takes in what another run's servers showed.
    pub fn adopt(&self, run: &Run) {
        for (known, catalogs) in [(&self.catalogs, &run.servers), (&self.offered, &run.offered)] {
            for catalog in catalogs {
                locked(known).entry(catalog.id.clone()).or_insert_with(|| catalog.clone());
            }
        }
        self.note_findings(run.findings.clone());
    }

    /// As a run that holds nothing else, redacted.
    pub fn report(&self, secrets: &Secrets) -> Run {
        let mut findings = self.findings();
        findings.redact(secrets);
        Run { servers: self.catalogs(), offered: self.offered(), findings, ..Run::default() }
    }

    /// Whether anything was noted since this was last asked.
    pub fn has_news(&self) -> bool {
        let count = locked(&self.catalogs).len() + locked(&self.offered).len() + locked(&self.findings).len();
        self.count_when_asked.swap(count, Ordering::Relaxed) != count
    }

    pub fn catalog(&self, id: &str) -> Option<Arc<Catalog>> {
        locked(&self.catalogs).get(id).cloned().or_else(|| locked(&self.offered).get(id).cloned())
    }

    pub fn catalogs(&self) -> Vec<Arc<Catalog>> {
        locked(&self.catalogs).values().cloned().collect()
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<_> = locked(&self.findings).values().cloned().collect();
        findings.sort();
        findings
    }
}
