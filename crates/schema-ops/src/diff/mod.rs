//! Compares two schemas.

mod change;
mod compare;
#[cfg(test)]
mod tests;

use arrow_schema::Schema;

pub use change::{Change, ChangeKind, Diff};

/// Returns the differences between the schemas `old` and `new`.
///
/// Two fields match if they have the same field id, or otherwise the same name and parent. The
/// comparison ignores metadata, the names of list and map wrapper fields, and layouts of the same
/// values, such as `Utf8` and `Utf8View`.
///
/// ```
/// use nestwright_schema_ops::{diff::diff, text::parse_ddl};
///
/// let old = parse_ddl("id int, user struct<name: string>")?;
/// let new = parse_ddl("id bigint, user struct<name: string, age: int>")?;
/// assert_eq!(diff(&old, &new).to_string(), "~ id: int -> bigint\n+ user.age: int\n");
/// # Ok::<(), nestwright_schema_ops::text::ParseError>(())
/// ```
pub fn diff(old: &Schema, new: &Schema) -> Diff {
    Diff {
        changes: compare::list_changes(old, new),
    }
}
