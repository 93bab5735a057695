//! Changes the types and the values of fields.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field};

use crate::annotation::{LOGICAL_TYPE_KEY, remove_stale_annotation};
use crate::context::StepContext;
use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::{FieldBuilder, IndexPath, Origin};
use crate::plan::Function;

/// The prefix of the metadata key in which Polars lists all values of an enum.
const POLARS_ENUM_KEY_PREFIX: &str = "_PL_ENUM";

/// The prefixes of the metadata keys that make Polars read a field as an enum or a categorical.
const POLARS_KEY_PREFIXES: [&str; 2] = [POLARS_ENUM_KEY_PREFIX, "_PL_CATEGORICAL"];

/// Casts the values of `leaf` to `target_type`, and removes the metadata that described the old
/// type. `lossy` allows rounding and truncation, and `path` identifies `leaf` in errors.
pub(crate) fn convert_leaf(
    leaf: &mut FieldBuilder,
    target_type: &DataType,
    lossy: bool,
    path: &str,
) -> Result<(), Diagnostic> {
    leaf.apply_function(Function::Cast { lossy }, path)?;
    change_data_type(leaf.field_mut(), target_type.clone());
    Ok(())
}

/// Replaces the values of `leaf` with the results of `function`, which have `result_type` and no
/// annotation. `path` identifies `leaf` in errors.
pub(crate) fn replace_leaf_values(
    leaf: &mut FieldBuilder,
    function: Function,
    result_type: DataType,
    path: &str,
) -> Result<(), Diagnostic> {
    leaf.apply_function(function, path)?;
    let field = leaf.field_mut();
    change_data_type(field, result_type);
    for key in [
        EXTENSION_TYPE_NAME_KEY,
        EXTENSION_TYPE_METADATA_KEY,
        LOGICAL_TYPE_KEY,
    ] {
        field.metadata_mut().remove(key);
    }
    Ok(())
}

/// Makes `field` nullable and always null, and removes the metadata that lists its values.
pub(crate) fn nullify_field(field: &mut FieldBuilder) {
    field.set_nullable(true);
    field.visit_mut(&mut |descendant| {
        descendant.origin = Origin::Null;
        let metadata = descendant.field_mut().metadata_mut();
        metadata.retain(|key, _| !key.starts_with(POLARS_ENUM_KEY_PREFIX));
    });
}

/// Sets the type of `field` to `new_type`, and removes the metadata that described the old type.
fn change_data_type(field: &mut Field, new_type: DataType) {
    remove_stale_annotation(field, &new_type);
    field.set_data_type(new_type);
    let is_polars_key = |key: &str| {
        POLARS_KEY_PREFIXES
            .iter()
            .any(|prefix| key.starts_with(prefix))
    };
    field.metadata_mut().retain(|key, _| !is_polars_key(key));
}

/// If `field` has Arrow's null type, replaces it with an always-null field of the type of `target`,
/// which may be nested.
pub(crate) fn replace_null_type(field: &mut FieldBuilder, target: &FieldBuilder) {
    if !field.field.data_type().is_null() || target.field.data_type().is_null() {
        return;
    }
    let mut replacement = target.clone();
    replacement.visit_mut(&mut |descendant| descendant.origin = Origin::Null);
    let mut metadata = field.field.metadata().clone();
    metadata.extend(target.field.metadata().clone());
    replacement.field_mut().set_metadata(metadata);
    replacement.set_name(field.name());
    replacement.set_nullable(true);
    *field = replacement;
}

/// Reports each field under `root` that is non-nullable although it is always null. The back ends
/// check all other non-nullable fields against the data.
pub(crate) fn check_required_fields(root: &FieldBuilder, context: &mut StepContext) {
    check_required_children(root, &mut IndexPath::new(), context);
}

fn check_required_children(
    root: &FieldBuilder,
    index_path: &mut IndexPath,
    context: &mut StepContext,
) {
    for (index, child) in root.get_descendant(index_path).children.iter().enumerate() {
        index_path.push(index);
        if child.get_anchor().is_some() {
            check_required_children(root, index_path, context);
        } else if !child.field.is_nullable() {
            context.report_error(Diagnostic::for_field(
                ErrorKind::Mismatch,
                root.format_path(index_path),
                "is always null, so it cannot be NOT NULL",
            ));
        }
        index_path.pop();
    }
}
