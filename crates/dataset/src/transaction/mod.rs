//! Runs whose output is a Delta table. Their tasks write new files, and one commit publishes them.

mod commit;
mod planning;
mod result;
mod target;

pub(crate) use planning::plan_table_run;
pub(crate) use target::find_table_root;
