//! The report as one offline page. All of it is written here as HTML; its script only filters and reveals it.
//!
//! maud escapes every text. Text from outside also goes through `safe::visible`, which spells out hidden characters.

mod blocks;
mod charts;
mod evals;
mod page;
mod timeline;

pub use page::write;
