//! Checks schemas against [`MAX_DEPTH`] and [`MAX_LEAVES`].

use arrow_schema::{DataType, FieldRef};

use crate::error::{Diagnostic, ErrorKind};
use crate::types::{MAX_DEPTH, MAX_LEAVES, Shape};

/// Counts the leaves of a schema, and returns an error as soon as a limit is exceeded.
#[derive(Debug, Default)]
pub(crate) struct LimitChecker {
    leaf_count: usize,
}

impl LimitChecker {
    /// Adds the leaves of `data_type`, which is nested inside `depth` levels.
    ///
    /// The traversal is iterative, because `data_type` may be arbitrarily deep.
    pub(crate) fn add_type(
        &mut self,
        data_type: &DataType,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        let mut pending = Vec::new();
        let mut next = Some((data_type, depth));
        while let Some((data_type, depth)) = next {
            if depth > MAX_DEPTH {
                return Err(build_depth_error());
            }
            let child_types = get_child_types(data_type);
            self.leaf_count += usize::from(child_types.is_empty());
            if self.leaf_count > MAX_LEAVES {
                let message = format!("the schema has more than {MAX_LEAVES} leaves");
                return Err(Diagnostic::new(ErrorKind::Limit, message));
            }
            for child_type in child_types {
                let child_depth = depth + usize::from(adds_level(data_type, child_type));
                pending.push((child_type, child_depth));
            }
            next = pending.pop();
        }
        Ok(())
    }
}

/// Returns an error if the schema with the top-level `fields` is too deep or has too many leaves.
pub(crate) fn check_limits(fields: &[FieldRef]) -> Result<(), Diagnostic> {
    let mut checker = LimitChecker::default();
    for field in fields {
        checker.add_type(field.data_type(), 0)?;
    }
    Ok(())
}

/// Returns the error for a schema that exceeds [`MAX_DEPTH`].
pub(crate) fn build_depth_error() -> Diagnostic {
    let message = format!("the schema is nested deeper than {MAX_DEPTH} levels");
    Diagnostic::new(ErrorKind::Limit, message)
}

/// Returns whether `child_type` is one level deeper than `parent_type`.
///
/// A map and its entries are one level. A dictionary or run-end encoding adds a level only if its
/// values are encoded too.
fn adds_level(parent_type: &DataType, child_type: &DataType) -> bool {
    let is_encoded = |data_type: &DataType| {
        matches!(
            data_type,
            DataType::Dictionary(..) | DataType::RunEndEncoded(..)
        )
    };
    match parent_type {
        DataType::Map(..) => !matches!(child_type, DataType::Struct(_)),
        _ => !is_encoded(parent_type) || is_encoded(child_type),
    }
}

fn get_child_types(data_type: &DataType) -> Vec<&DataType> {
    match data_type {
        DataType::Dictionary(_, values) => vec![values],
        DataType::RunEndEncoded(_, values) => vec![values.data_type()],
        DataType::Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        other => Shape::from_data_type(other)
            .children()
            .iter()
            .map(|field| field.data_type())
            .collect(),
    }
}
