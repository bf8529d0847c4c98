//! Why a transport has no reply for a request.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::record::Fault;

#[derive(Serialize, Deserialize)]
pub enum Setback {
    /// The server took the request and failed at it.
    Broken(Fault),
    /// Something stood between the request and the tool, so this says nothing about whether the tool works.
    Blocked(Fault),
    /// The request was turned away before any work, with an invitation to come back.
    Busy { fault: Fault, retry_after: Option<Duration> },
    /// A proxy has no answer from the server, which may have carried the request out all the same.
    Gateway(Fault),
    /// The server does not know the session, and so did nothing.
    Expired(Fault),
}

impl Setback {
    pub fn into_fault(self) -> Fault {
        match self {
            Self::Broken(fault)
            | Self::Blocked(fault)
            | Self::Busy { fault, .. }
            | Self::Gateway(fault)
            | Self::Expired(fault) => fault,
        }
    }
}
