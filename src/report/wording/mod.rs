//! The words that all formats share.

mod alike;
mod audit;
mod baseline;
mod changed_results;
mod changes;
mod eval;
mod findings;
mod flips;
mod improve;
mod judges;
mod outline;
mod problems;
mod suite_rates;
mod tables;
mod tools;
mod totals;
mod verdict;

pub use audit::noticed;
pub use baseline::baseline;
pub use changes::change_item;
pub use eval::{
    brief, comparison, culprit, eval_line, is_answer, label, lowest_score, mean_duration, reason, remarks, short_label,
    tone,
};
pub use findings::finding_item;
pub use improve::next_step as after_improving;
pub use outline::{document, origin};
pub use problems::{account, notes_of, repeated};
pub use suite_rates::{rate_line, rate_name};
pub use tables::{eval_list, score_rows};
pub use tools::{NO_TOOL, picked_first};
pub use totals::headline;
pub use totals::{SCORES, reliability, spending};
pub use verdict::findings as judge_findings;
