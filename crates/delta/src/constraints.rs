//! Rejects a plan that could invalidate a constraint, a generated column or an identity column.
//!
//! The SQL expressions are never evaluated. They still hold if the fields that they name keep their
//! paths and values.

use arrow_schema::{DataType, Fields};
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{Expr, FieldIndex, Reshape, Stage};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::schema::visit_origins;
use crate::schema_writer::format_path;
use crate::snapshot::Snapshot;

/// A rule of a table, and the fields that it depends on.
struct Constraint {
    /// The rule's name for messages.
    description: String,
    /// Dotted names that may refer to fields. Keywords and function names are among them.
    references: Vec<Vec<String>>,
    /// Whether the rule is violated if a row is repeated.
    requires_unique_rows: bool,
}

/// Fails if `plan` changes a field that a rule of `snapshot`'s table depends on. Without a plan,
/// every field counts as changed.
pub(crate) fn check_constraints(snapshot: &Snapshot, plan: Option<&Plan>) -> Result<()> {
    let columns = snapshot.schema().annotated_schema().fields();
    for constraint in list_constraints(snapshot) {
        for reference in &constraint.references {
            let path = resolve_reference(columns, reference);
            let is_preserved = |stage: &Stage| match stage {
                Stage::Reshape(reshape) => preserves_field(reshape, &path),
                Stage::Explode(_) if constraint.requires_unique_rows => false,
                _ => {
                    let input = find_field_type(stage.inputs().schema().fields(), &path);
                    input == find_field_type(stage.output().fields(), &path)
                }
            };
            if !path.is_empty() && !plan.is_some_and(|plan| plan.stages().iter().all(is_preserved))
            {
                return Err(Error::ConstraintAffected {
                    constraint: constraint.description,
                    path: format_path(&path),
                });
            }
        }
    }
    Ok(())
}

fn list_constraints(snapshot: &Snapshot) -> Vec<Constraint> {
    let mut constraints = Vec::new();
    for (key, expression) in &snapshot.metadata().configuration {
        if key.starts_with("delta.constraints.") || key == "delta.dataSkippingStatsColumns" {
            constraints.push(Constraint {
                description: format!("the property {key}"),
                references: list_references(expression),
                requires_unique_rows: false,
            });
        }
    }
    visit_origins(
        snapshot.schema().annotated_schema().fields(),
        &mut |origin| {
            for (key, value) in &origin.metadata {
                let text = value.as_str().unwrap_or_default();
                let (kind, mut references) = match key.as_str() {
                    "delta.generationExpression" => ("the generated column", list_references(text)),
                    "delta.identity.start" => ("the identity column", Vec::new()),
                    "delta.invariants" => {
                        let json: Value = serde_json::from_str(text).unwrap_or_default();
                        let expression = json["expression"]["expression"].as_str();
                        (
                            "the invariant of",
                            list_references(expression.unwrap_or_default()),
                        )
                    }
                    _ => continue,
                };
                references.push(origin.path.clone());
                constraints.push(Constraint {
                    description: format!("{kind} {}", format_path(&origin.path)),
                    references,
                    requires_unique_rows: key == "delta.identity.start",
                });
            }
        },
    );
    constraints
}

/// Returns each sequence of identifiers that dots join in the Spark SQL `expression`.
fn list_references(expression: &str) -> Vec<Vec<String>> {
    let is_word_character = |character: &char| character.is_alphanumeric() || *character == '_';
    let mut references: Vec<Vec<String>> = Vec::new();
    let mut follows_dot = false;
    let mut characters = expression.chars().peekable();
    while let Some(first) = characters.next() {
        let mut name = String::new();
        match first {
            // Two backticks inside backticks are one.
            '`' => loop {
                name.extend(
                    characters
                        .by_ref()
                        .take_while(|&character| character != '`'),
                );
                match characters.next_if_eq(&'`') {
                    Some(backtick) => name.push(backtick),
                    None => break,
                }
            },
            '\'' | '"' => {
                while let Some(character) = characters.next().filter(|&next| next != first) {
                    if character == '\\' {
                        characters.next();
                    }
                }
            }
            _ if is_word_character(&first) => {
                name.push(first);
                name.extend(std::iter::from_fn(|| characters.next_if(is_word_character)));
            }
            _ if first.is_whitespace() => continue,
            _ => {}
        }
        match references.last_mut() {
            _ if name.is_empty() => {}
            Some(reference) if follows_dot => reference.push(name),
            _ => references.push(vec![name]),
        }
        follows_dot = first == '.';
    }
    references
}

/// Returns the exact names of the longest prefix of `reference` that is a path through structs.
fn resolve_reference(columns: &Fields, reference: &[String]) -> Vec<String> {
    let mut path = Vec::new();
    let mut siblings = columns;
    for name in reference {
        let lowercase_name = name.to_lowercase();
        let Some(field) = siblings
            .iter()
            .find(|field| field.name().to_lowercase() == lowercase_name)
        else {
            break;
        };
        path.push(field.name().clone());
        match field.data_type() {
            DataType::Struct(children) if field.extension_type_name().is_none() => {
                siblings = children
            }
            _ => break,
        }
    }
    path
}

fn find_field_type<'a>(fields: &'a Fields, path: &[String]) -> Option<&'a DataType> {
    let (name, remaining_path) = path.split_first()?;
    match fields.find(name)?.1.data_type() {
        data_type if remaining_path.is_empty() => Some(data_type),
        DataType::Struct(children) => find_field_type(children, remaining_path),
        _ => None,
    }
}

/// Returns whether the output of `stage` has the input field at `path`, unchanged and at that path.
fn preserves_field(stage: &Reshape, path: &[String]) -> bool {
    let mut nodes = &stage.columns[..];
    let mut parent = FieldIndex::ROW;
    for name in path {
        let node = nodes.iter().find(|node| node.field.name() == name);
        let mut siblings = stage.inputs.children(parent);
        let index = siblings.find(|&index| stage.inputs.field(index).name() == name);
        match (node.map(|node| &node.expr), index) {
            (Some(Expr::Input(source)), Some(index)) => return *source == index,
            (Some(Expr::Struct { children, anchor }), Some(index)) if *anchor == index => {
                nodes = children;
                parent = index;
            }
            _ => return false,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_exclude_strings_and_join_dotted_names() {
        let references = list_references(r"`a``b` . c > abs(d.e) AND f <> 'g\'h'");
        let expected = [&["a`b", "c"][..], &["abs"], &["d", "e"], &["AND"], &["f"]];
        assert_eq!(references, expected);
    }
}
