//! Rewrites of local files, directories and globs through the library.

mod directories;
mod features;
mod hints;
#[cfg(unix)]
mod in_place;
mod inspect;
mod jobs;
mod lost_edits;
mod missing_paths;
mod partition_keys;
#[cfg(target_os = "linux")]
mod pipes;
mod resume;
mod single_file;
mod stored_journals;
mod support;
