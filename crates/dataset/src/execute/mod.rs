//! The execute stage: runs tasks in parallel, each from its inputs to its committed outputs.

mod content;
mod conversion;
mod description;
mod merge;
mod output;
mod patch;
mod progress;
pub(crate) mod runner;
pub(crate) mod stage;
