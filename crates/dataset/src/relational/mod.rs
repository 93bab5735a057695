//! Writes a root table and its child tables.
//!
//! Each table is an ordinary run, whose plans a `Derivation` computes from those of the recipe. It
//! therefore has its own journal, stamps and merges. The tasks of all tables that read the same
//! inputs are executed and committed together.
//!
//! | Module | Job |
//! |---|---|
//! | `spool`, `splitter` | The plans of the tables, and the rows of an input that is decoded once |
//! | `numbering` | The first row ids of each input |
//! | `layout`, `planning` | The names and locations of the tables, and their runs |
//! | `group`, `execution` | Runs the tasks, and merges the reports |
//! | `job`, `rewrite` | The public interface |

mod execution;
mod group;
mod job;
mod layout;
mod numbering;
mod planning;
mod rewrite;
mod splitter;
mod spool;

pub use job::{TableJob, TableTask};
pub use rewrite::TableRewrite;
