//! Checks the annotations of an output. A reader that ignores the embedded Arrow schema has nothing
//! else to interpret the values by.

use arrow_schema::{DataType, Field, IntervalUnit};
use nestwright_schema_ops::annotation::{
    GEOMETRY_EXTENSION, JSON_EXTENSION, UUID_EXTENSION, VARIANT_EXTENSION,
};
use nestwright_schema_ops::plan::Shape;
use nestwright_schema_ops::{Plan, can_cast_epoch, get_plain_type};

use crate::file::ParquetFile;
use crate::schema::{self, Annotation, NodeKind, SchemaNode};
use crate::types::{LeafType, LogicalType};

/// An output field whose annotation, or the footer metadata that qualifies it, is wrong.
#[derive(Debug)]
pub struct AnnotationMismatch {
    /// The path of the field.
    pub path: String,
    /// What differs, such as "Parquet type".
    pub property: &'static str,
    /// The correct value of the property.
    pub expected: String,
    /// The value in the output.
    pub actual: String,
}

/// Returns the first field of `output` whose annotation does not describe its type in the output
/// schema of `plan`. The caller must have checked that `output` has the fields of that schema.
pub fn find_annotation_mismatch(plan: &Plan, output: &ParquetFile) -> Option<AnnotationMismatch> {
    check_columns(plan, output, Vec::new()).err()
}

/// Like [`find_annotation_mismatch`], but compares each unchanged leaf with its leaf in `input`.
/// `expected_columns` are the result of `plan` for the schema of `input`.
pub(super) fn find_rewrite_mismatch(
    input: &ParquetFile,
    expected_columns: &[SchemaNode],
    plan: &Plan,
    output: &ParquetFile,
) -> Option<AnnotationMismatch> {
    if let Some(mismatch) = find_footer_mismatch(input, expected_columns, output) {
        return Some(mismatch);
    }
    let input_leaves = schema::map_leaves(input.columns(), |ancestors, _| {
        ancestors[ancestors.len() - 1]
    });
    let source_leaves = schema::map_leaves(expected_columns, |_, leaf| {
        leaf.input_index.map(|index| input_leaves[index])
    });
    check_columns(plan, output, source_leaves).err()
}

/// Returns the first unchanged leaf of `expected_columns` whose stored values have a different
/// meaning under the footer of `output` than under that of `input`.
fn find_footer_mismatch(
    input: &ParquetFile,
    expected_columns: &[SchemaNode],
    output: &ParquetFile,
) -> Option<AnnotationMismatch> {
    let has_same_writer = input.footer().created_by == output.footer().created_by;
    let has_same_calendar = input.dialect().calendar == output.dialect().calendar;
    let format_writer = |file: &ParquetFile| match &file.footer().created_by {
        Some(writer) => format!("{:?}", String::from_utf8_lossy(writer)),
        None => "none".to_owned(),
    };
    let mismatches = schema::map_leaves(expected_columns, |ancestors, leaf| {
        leaf.input_index?;
        let node = ancestors[ancestors.len() - 1];
        // Readers derive the time zone of INT96 values from `created_by`.
        if !has_same_writer && Annotation::from_encoded(&node.annotation).is_int96() {
            Some(AnnotationMismatch {
                path: schema::format_path(ancestors),
                property: "created_by",
                expected: format_writer(input),
                actual: format_writer(output),
            })
        } else if !has_same_calendar && node.field.data_type().is_temporal() {
            Some(AnnotationMismatch {
                path: schema::format_path(ancestors),
                property: "calendar",
                expected: format!("{:?}", input.dialect().calendar),
                actual: format!("{:?}", output.dialect().calendar),
            })
        } else {
            None
        }
    });
    mismatches.into_iter().flatten().next()
}

/// Checks all columns of `output`. `source_leaves` has the input leaf of each unchanged output
/// leaf, and may be empty if every leaf is new.
fn check_columns<'a>(
    plan: &Plan,
    output: &'a ParquetFile,
    source_leaves: Vec<Option<&'a SchemaNode>>,
) -> Result<(), AnnotationMismatch> {
    let mut checker = AnnotationChecker {
        source_leaves: source_leaves.into_iter(),
        ancestors: Vec::new(),
    };
    for (column, field) in output.columns().iter().zip(plan.output().fields()) {
        checker.check_node(column, field)?;
    }
    Ok(())
}

/// The state of a depth-first traversal of the output schema.
struct AnnotationChecker<'a> {
    /// For each output leaf that has not been visited, the input leaf whose values it has.
    source_leaves: std::vec::IntoIter<Option<&'a SchemaNode>>,
    /// The nodes from the top-level column to the current node.
    ancestors: Vec<&'a SchemaNode>,
}

impl<'a> AnnotationChecker<'a> {
    /// Checks `node` and its descendants against `expected_field`.
    fn check_node(
        &mut self,
        node: &'a SchemaNode,
        expected_field: &Field,
    ) -> Result<(), AnnotationMismatch> {
        self.ancestors.push(node);
        if let NodeKind::Leaf(_) = node.kind {
            self.check_leaf(node, expected_field)?;
        } else {
            self.check_group(node, expected_field)?;
        }
        let child_fields =
            Shape::from_data_type(get_plain_type(expected_field.data_type())).children();
        for (child, field) in node.children.iter().zip(child_fields) {
            self.check_node(child, field)?;
        }
        self.ancestors.pop();
        Ok(())
    }

    /// Checks that a new Variant group has the VARIANT annotation.
    fn check_group(&self, node: &SchemaNode, field: &Field) -> Result<(), AnnotationMismatch> {
        let is_new = self
            .source_leaves
            .as_slice()
            .first()
            .is_none_or(Option::is_none);
        if is_new
            && field.extension_type_name() == Some(VARIANT_EXTENSION)
            && Annotation::from_encoded(&node.annotation).extension_name()
                != Some(VARIANT_EXTENSION)
        {
            return Err(self.build_mismatch("annotation", "VARIANT".into(), "none".into()));
        }
        Ok(())
    }

    fn check_leaf(&mut self, node: &SchemaNode, field: &Field) -> Result<(), AnnotationMismatch> {
        let actual = node.get_leaf_type();
        if let Some(source_leaf) = self.source_leaves.next().flatten() {
            let expected = source_leaf.get_leaf_type();
            // A step may set another extension type on the same physical values, or reinterpret
            // them with an epoch cast.
            let is_reannotated = (!schema::has_same_annotation_metadata(&source_leaf.field, field)
                || can_cast_epoch(source_leaf.field.data_type(), field.data_type()))
                && expected.physical == actual.physical;
            if !is_reannotated {
                if expected == actual {
                    return Ok(());
                }
                let expected = format!("{expected:?}");
                return Err(self.build_mismatch("Parquet type", expected, format!("{actual:?}")));
            }
        }
        if describes_field(&actual, field) {
            return Ok(());
        }
        let expected = match field.extension_type_name() {
            Some(extension_name) => extension_name.to_owned(),
            None => get_plain_type(field.data_type()).to_string(),
        };
        Err(self.build_mismatch("annotation for", expected, format!("{actual:?}")))
    }

    fn build_mismatch(
        &self,
        property: &'static str,
        expected: String,
        actual: String,
    ) -> AnnotationMismatch {
        AnnotationMismatch {
            path: schema::format_path(&self.ancestors),
            property,
            expected,
            actual,
        }
    }
}

/// Returns whether `leaf_type` has the annotation that the values of `field` require.
///
/// These rules are deliberately independent of the mapping that wrote the annotation.
fn describes_field(leaf_type: &LeafType, field: &Field) -> bool {
    let data_type = get_plain_type(field.data_type());
    let logical = &leaf_type.logical;
    let is_binary = matches!(
        data_type,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView
    );
    match field.extension_type_name() {
        Some(UUID_EXTENSION) if *data_type == DataType::FixedSizeBinary(16) => {
            return *logical == LogicalType::Uuid;
        }
        Some(JSON_EXTENSION) if data_type.is_string() => return *logical == LogicalType::Json,
        Some(GEOMETRY_EXTENSION) if is_binary => return matches!(logical, LogicalType::Spatial(_)),
        _ => {}
    }
    match (data_type, logical) {
        (DataType::Timestamp(_, zone), &LogicalType::Timestamp { is_utc, .. }) => {
            is_utc == zone.as_ref().is_some_and(|zone| !zone.is_empty())
        }
        (DataType::Date32 | DataType::Date64, LogicalType::Date)
        | (DataType::Time32(_) | DataType::Time64(_), LogicalType::Time { .. })
        | (DataType::Interval(_), LogicalType::Interval) => true,
        // Parquet has no duration type, and Spark stores its intervals as plain integers.
        (
            DataType::Duration(_) | DataType::Interval(IntervalUnit::YearMonth),
            LogicalType::None,
        ) => true,
        _ if data_type.is_string() => matches!(logical, LogicalType::String | LogicalType::Enum),
        _ => !data_type.is_temporal(),
    }
}
