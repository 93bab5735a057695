//! Commits that this crate writes, as `delta_kernel` replays them.

use nestwright_delta::{AddFile, Error, Revision, Snapshot, TableStorage, Transaction};
use nestwright_io::storage::Location;
use tempfile::TempDir;

fn create_file(relative_path: &str) -> AddFile {
    AddFile {
        path: TableStorage::encode_path(relative_path),
        size: 100,
        ..AddFile::default()
    }
}

/// Creates version 0 of a table with `properties` and the file `a`.
fn create_table(properties: &[(&str, &str)]) -> (TempDir, TableStorage) {
    let directory = tempfile::tempdir().unwrap();
    let root = Location::Local(directory.path().join("100% new #1"));
    let storage = TableStorage::new(&root).unwrap();
    let schema = nestwright_schema_ops::text::parse_ddl("id bigint").unwrap();
    let mut revision = Revision::for_new_table(&schema, Vec::new()).unwrap();
    for &(key, value) in properties {
        revision
            .metadata
            .configuration
            .insert(key.into(), value.into());
    }
    let mut transaction = Transaction::create_table(&storage);
    transaction.set_revision(revision);
    transaction.added_files.push(create_file("a"));
    transaction.commit().unwrap();
    (directory, storage)
}

fn start_update(storage: &TableStorage, removed: &[&str], added: &[&str]) -> Transaction {
    let snapshot = Snapshot::open(storage, None).unwrap();
    let mut transaction = Transaction::update_table(&snapshot).unwrap();
    transaction.removed_files = removed.iter().copied().map(create_file).collect();
    transaction.added_files = added.iter().copied().map(create_file).collect();
    transaction
}

fn list_files(storage: &TableStorage, version: Option<u64>) -> Vec<AddFile> {
    Snapshot::open(storage, version)
        .unwrap()
        .list_files()
        .unwrap()
}

#[test]
fn earlier_version_keeps_its_files() {
    let (_directory, storage) = create_table(&[]);
    let path = "day=a%3Ab c/é+.parquet";
    start_update(&storage, &["a"], &[path]).commit().unwrap();
    assert_eq!(list_files(&storage, Some(0)), [create_file("a")]);
    let files = list_files(&storage, None);
    assert_eq!(files, [create_file(path)]);
    let location = storage.resolve_path(&files[0].path).unwrap();
    assert_eq!(location, storage.root().join(path));
}

#[test]
fn second_commit_of_a_version_has_no_effect() {
    let (_directory, storage) = create_table(&[]);
    let rewrite = start_update(&storage, &["a"], &["b"]);
    start_update(&storage, &[], &["c"]).commit().unwrap();
    assert!(matches!(
        rewrite.commit(),
        Err(Error::ConcurrentCommit { version: 1 })
    ));
    assert_eq!(list_files(&storage, None), ["a", "c"].map(create_file));
}

#[test]
fn appended_files_exclude_compactions_and_reject_deletes() {
    let (_directory, storage) = create_table(&[]);
    let mut append = start_update(&storage, &[], &["b"]);
    append.application_version = Some(("job".into(), 7));
    append.commit().unwrap();
    let mut compaction = start_update(&storage, &["a", "b"], &["c"]);
    compaction.changes_data = false;
    compaction.commit().unwrap();

    let snapshot = Snapshot::open(&storage, None).unwrap();
    assert_eq!(snapshot.list_appended_files(0).unwrap(), [create_file("b")]);
    assert_eq!(snapshot.list_appended_files(2).unwrap(), []);
    assert_eq!(snapshot.get_application_version("job").unwrap(), Some(7));

    start_update(&storage, &["c"], &[]).commit().unwrap();
    let result = Snapshot::open(&storage, None)
        .unwrap()
        .list_appended_files(0);
    assert!(matches!(result, Err(Error::RowsChanged { version: 3 })));
}

#[test]
fn append_only_table_allows_only_compaction() {
    let (_directory, storage) = create_table(&[("delta.appendOnly", "true")]);
    let mut transaction = start_update(&storage, &["a"], &["b"]);
    assert!(matches!(transaction.commit(), Err(Error::AppendOnly)));
    transaction.changes_data = false;
    transaction.commit().unwrap();
    assert_eq!(list_files(&storage, None), [create_file("b")]);
}
