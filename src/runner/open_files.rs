//! How many trials can run at once within the process's limit on open files.

/// For Node itself, and for the user's own code.
const RESERVED: usize = 96;
/// A connection to the model and one to the judge, and three pipes for a shell step.
const FOR_EACH_TRIAL: usize = 5;
/// Three pipes, or an HTTP server's two streams.
const FOR_EACH_SERVER: usize = 3;

/// None where there is no limit.
#[cfg(unix)]
pub fn limit() -> Option<usize> {
    let mut limits = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes only to `limits`, which outlives it.
    let is_read = unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limits) } == 0;
    if !is_read || limits.rlim_cur == libc::RLIM_INFINITY {
        return None;
    }
    usize::try_from(limits.rlim_cur).ok()
}

#[cfg(not(unix))]
pub fn limit() -> Option<usize> {
    None
}

pub fn most_trials(limit: usize, shares_server: bool) -> usize {
    let for_each = if shares_server { FOR_EACH_TRIAL } else { FOR_EACH_TRIAL + FOR_EACH_SERVER };
    (limit.saturating_sub(RESERVED) / for_each).max(1)
}
