//! The report as one offline page. All of it is written here as HTML; its script only filters, reveals and marks it.
//!
//! maud escapes every text. Text from outside also goes through `safe::visible`, which spells out hidden characters.
//! The script searches only what has the class `text`, so that the page's own labels never match.

mod advice;
mod assets;
mod blocks;
mod charts;
mod choice;
mod difference;
mod evals;
mod filters;
mod json;
mod judgement;
mod links;
mod listing;
mod matrix;
mod page;
mod sections;
mod steps;
mod text;
mod timeline;
mod two_runs;

pub use page::write;
