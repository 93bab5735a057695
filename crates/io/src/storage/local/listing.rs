//! Listing of local directories.

use std::path::{MAIN_SEPARATOR, Path};
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use super::files::{get_file_name, get_metadata, or_current_directory};
use crate::storage::metadata::{Listing, is_hidden_name};

/// Lists `root` recursively, following symbolic links. A missing `root` is empty.
///
/// An entry is skipped, with its descendants, if it is hidden or if `predicate` rejects its path
/// relative to `root`. Errors in skipped entries, such as a dangling link, are ignored.
pub(crate) fn list_directory(root: &Path, predicate: &dyn Fn(&str) -> bool) -> io::Result<Listing> {
    let root = or_current_directory(root);
    let mut listing = Listing::default();
    if get_metadata(root)?.is_none() {
        return Ok(listing);
    }
    let is_skipped = |path: &Path| {
        path != root
            && (is_hidden_name(&get_file_name(path)) || !predicate(&to_relative_path(path, root)))
    };
    let mut entries = WalkDir::new(root)
        .min_depth(1)
        .follow_links(true)
        .into_iter();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Err(error) if error.path().is_some_and(is_skipped) => continue,
            entry => entry?,
        };
        let relative_path = to_relative_path(entry.path(), root);
        let is_hidden = is_hidden_name(&entry.file_name().to_string_lossy());
        let is_selected = predicate(&relative_path);
        if is_selected && !is_hidden {
            add_visible_entry(&mut listing, &entry, relative_path)?;
            continue;
        }
        if entry.file_type().is_dir() {
            entries.skip_current_dir();
        }
        if is_hidden {
            if is_selected {
                add_hidden_files(&mut listing, &entry, root);
            }
            listing.hidden_entries.push(relative_path);
        }
    }
    Ok(listing)
}

/// Returns `path` relative to `root`, with `/` as the separator.
fn to_relative_path(path: &Path, root: &Path) -> String {
    path.strip_prefix(root)
        .unwrap_or(path)
        .to_string_lossy()
        .replace(MAIN_SEPARATOR, "/")
}

fn add_visible_entry(
    listing: &mut Listing,
    entry: &DirEntry,
    relative_path: String,
) -> io::Result<()> {
    if entry.file_name().to_str().is_none() {
        let message = format!("the file name of {relative_path} is not valid UTF-8");
        return Err(io::Error::new(io::ErrorKind::InvalidFilename, message));
    }
    listing.has_symlinks |= entry.path_is_symlink();
    if entry.file_type().is_file() {
        let metadata = fs::metadata(entry.path())?;
        listing.files.push((relative_path, metadata.into()));
    }
    Ok(())
}

/// Adds the hidden `entry` to `listing.hidden_files`, or its files if it is a `_` directory.
fn add_hidden_files(listing: &mut Listing, entry: &DirEntry, root: &Path) {
    if !entry.file_type().is_dir() {
        let relative_path = to_relative_path(entry.path(), root);
        listing.hidden_files.push(relative_path);
    } else if entry.file_name().as_encoded_bytes().starts_with(b"_") {
        let relative_paths = WalkDir::new(entry.path())
            .into_iter()
            .flatten()
            .filter(|descendant| descendant.file_type().is_file())
            .map(|file| to_relative_path(file.path(), root));
        listing.hidden_files.extend(relative_paths);
    }
}

/// Returns whether `directory` is readable and has an entry whose name ends with `suffix`.
pub(crate) fn contains_entry_with_suffix(directory: &Path, suffix: &str) -> bool {
    let Ok(entries) = fs::read_dir(directory) else {
        return false;
    };
    entries.flatten().any(|entry| {
        entry
            .file_name()
            .as_encoded_bytes()
            .ends_with(suffix.as_bytes())
    })
}
