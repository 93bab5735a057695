//! Listing of a key prefix as a directory.

use std::collections::BTreeSet;
use std::io;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ListResult, ObjectMeta};

use super::object::{ObjectLocation, to_file_metadata};
use crate::storage::metadata::{Listing, is_hidden_name};

/// The number of subdirectories that are listed concurrently.
const MAX_CONCURRENT_LISTINGS: usize = 16;

/// Lists the objects below `prefix`, without those whose relative paths `predicate` rejects.
pub(crate) fn list_prefix(
    prefix: &ObjectLocation,
    predicate: &dyn Fn(&str) -> bool,
) -> io::Result<Listing> {
    let objects = list_objects(prefix, predicate)?;
    let mut listing = Listing::default();
    let mut hidden_entries = BTreeSet::new();
    for meta in objects {
        let key = meta.location.as_ref();
        let relative_path = key.get(prefix.key.len()..).unwrap_or_default();
        let relative_path = relative_path.trim_start_matches('/');
        let components: Vec<_> = relative_path.split('/').collect();
        let Some(hidden_index) = components.iter().position(|name| is_hidden_name(name)) else {
            if !relative_path.is_empty() && predicate(relative_path) {
                let metadata = to_file_metadata(&meta);
                listing.files.push((relative_path.to_owned(), metadata));
            }
            continue;
        };
        if hidden_index + 1 == components.len() || components[hidden_index].starts_with('_') {
            listing.hidden_files.push(relative_path.to_owned());
        }
        if hidden_index == 0 || predicate(&components[..hidden_index].join("/")) {
            hidden_entries.insert(components[..=hidden_index].join("/"));
        }
    }
    listing.hidden_entries = hidden_entries.into_iter().collect();
    remove_directory_markers(&mut listing);
    Ok(listing)
}

/// Returns the objects below `prefix`, except those in the direct subdirectories that `predicate`
/// rejects. Hidden subdirectories are always listed, because they can mark a table.
fn list_objects(
    prefix: &ObjectLocation,
    predicate: &dyn Fn(&str) -> bool,
) -> io::Result<Vec<ObjectMeta>> {
    let ListResult {
        mut objects,
        common_prefixes: mut directories,
        ..
    } = prefix.send_request(|client, path| async move {
        client.list_with_delimiter(Some(&path)).await
    })?;
    let directory_count = directories.len();
    directories.retain(|directory| {
        directory
            .filename()
            .is_none_or(|name| is_hidden_name(name) || predicate(name))
    });
    if directory_count > 0 && directories.len() == directory_count {
        // One recursive listing takes fewer requests than one for each subdirectory.
        objects.clear();
        directories = vec![prefix.to_object_path()?];
    }
    let nested_objects: Vec<_> = prefix.send_request(|client, _| {
        stream::iter(directories)
            .map(move |directory| client.list(Some(&directory)))
            .flatten_unordered(MAX_CONCURRENT_LISTINGS)
            .try_collect()
    })?;
    objects.extend(nested_objects);
    Ok(objects)
}

/// Removes the empty objects that some tools create to represent directories.
fn remove_directory_markers(listing: &mut Listing) {
    let directories: BTreeSet<_> = listing
        .files
        .iter()
        .flat_map(|(path, _)| path.match_indices('/').map(|(index, _)| &path[..index]))
        .map(str::to_owned)
        .collect();
    listing
        .files
        .retain(|(path, metadata)| metadata.size > 0 || !directories.contains(path));
}
