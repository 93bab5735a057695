//! One schema with the fields of several, matched by name.
//!
//! Adding a schema takes time in proportion to that schema, not to the union so far.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use nestwright_schema_ops::plan::{Shape, with_children};
use nestwright_schema_ops::text::format_type;
use nestwright_schema_ops::{can_widen, quote_name};

use super::type_name::format_conflicting_types;
use crate::reason::RejectionReason;

/// The union of schemas. Fields are in order of first appearance, and a field is nullable if it is
/// nullable or missing in any schema. A leaf has the type that `conform` widens its others to.
#[derive(Default)]
pub(crate) struct SchemaUnion {
    first_schema: Option<SchemaRef>,
    /// The file that has `first_schema`.
    first_file: Rc<str>,
    /// Created once a schema differs from `first_schema`.
    columns: Option<StructUnion>,
}

impl SchemaUnion {
    /// Adds the `schema` of `file`. Fails if the type of a field conflicts with an earlier one.
    pub(crate) fn add_schema(
        &mut self,
        schema: &SchemaRef,
        file: &str,
    ) -> Result<(), RejectionReason> {
        if let Some(columns) = self.get_columns_if_different(schema, file) {
            columns
                .check_fields(schema.fields())
                .map_err(TypeConflict::into_reason)?;
            columns.merge_fields(schema.fields(), &file.into(), |_, _| true);
        }
        Ok(())
    }

    /// Adds the `schema` of `file`, except for the columns that contain a conflicting type.
    pub(crate) fn add_compatible_columns(&mut self, schema: &SchemaRef, file: &str) {
        if let Some(columns) = self.get_columns_if_different(schema, file) {
            columns.merge_fields(schema.fields(), &file.into(), |column, field| {
                column.check_field(field).is_ok()
            });
        }
    }

    /// Returns the union. It is the first schema, with its metadata, if no other one changed it.
    pub(crate) fn into_schema(self) -> SchemaRef {
        let first_schema = self
            .first_schema
            .unwrap_or_else(|| Arc::new(Schema::empty()));
        match self.columns.map(|columns| columns.build_fields()) {
            Some(fields) if fields != first_schema.fields().as_ref() => {
                Arc::new(Schema::new(fields))
            }
            _ => first_schema,
        }
    }

    /// Returns the columns to merge `schema` into, or `None` if it has the first schema's fields.
    fn get_columns_if_different(
        &mut self,
        schema: &SchemaRef,
        file: &str,
    ) -> Option<&mut StructUnion> {
        let first_fields = self
            .first_schema
            .get_or_insert_with(|| {
                self.first_file = file.into();
                schema.clone()
            })
            .fields();
        if first_fields == schema.fields() {
            return None;
        }
        Some(
            self.columns
                .get_or_insert_with(|| StructUnion::new(first_fields, &self.first_file)),
        )
    }
}

/// The union of the fields of several structs or schemas.
#[derive(Default)]
struct StructUnion {
    fields: Vec<FieldUnion>,
    /// The indices in `fields` of each name. A struct may repeat a name.
    indices_by_name: HashMap<String, Vec<usize>>,
    /// The number of structs that were merged.
    struct_count: usize,
}

impl StructUnion {
    fn new(fields: &[FieldRef], file: &Rc<str>) -> Self {
        let mut union = Self::default();
        union.merge_fields(fields, file, |_, _| true);
        union
    }

    /// Returns the index in `self.fields` of each of `fields`. The nth occurrence of a name matches
    /// its nth occurrence here.
    fn match_fields(&self, fields: &[FieldRef]) -> Vec<Option<usize>> {
        let mut occurrence_counts = HashMap::new();
        let mut matches = Vec::with_capacity(fields.len());
        for field in fields {
            let occurrence_count = occurrence_counts.entry(field.name()).or_insert(0);
            let indices = self.indices_by_name.get(field.name());
            matches.push(
                indices
                    .and_then(|indices| indices.get(*occurrence_count))
                    .copied(),
            );
            *occurrence_count += 1;
        }
        matches
    }

    /// Fails if one of `fields` cannot be merged.
    fn check_fields(&mut self, fields: &[FieldRef]) -> Result<(), TypeConflict> {
        for (field, index) in fields.iter().zip(self.match_fields(fields)) {
            if let Some(index) = index {
                self.fields[index]
                    .check_field(field)
                    .map_err(|conflict| conflict.with_parent_field(field.name()))?;
            }
        }
        Ok(())
    }

    /// Merges the `fields` of one struct. A matched field is left unchanged unless `is_compatible`.
    fn merge_fields(
        &mut self,
        fields: &[FieldRef],
        file: &Rc<str>,
        is_compatible: fn(&mut FieldUnion, &Field) -> bool,
    ) {
        self.struct_count += 1;
        for (field, index) in fields.iter().zip(self.match_fields(fields)) {
            let Some(index) = index else {
                let indices = self
                    .indices_by_name
                    .entry(field.name().clone())
                    .or_default();
                indices.push(self.fields.len());
                self.fields.push(FieldUnion::new(field, file));
                continue;
            };
            let union = &mut self.fields[index];
            union.occurrence_count += 1;
            if is_compatible(union, field) {
                union.merge_field(field, file);
            }
        }
    }

    fn build_fields(&self) -> Vec<FieldRef> {
        self.fields
            .iter()
            .map(|field| field.build_field(field.occurrence_count < self.struct_count))
            .collect()
    }
}

/// The union of the fields with one path.
struct FieldUnion {
    /// The first field, with the widest type so far.
    first_field: FieldRef,
    /// The first file in which the field has that type.
    file: Rc<str>,
    is_nullable: bool,
    /// The number of merged structs that have this field.
    occurrence_count: usize,
    /// Created once a struct, list or map differs from that of `first_field`.
    children: Option<ChildUnion>,
}

enum ChildUnion {
    Struct(StructUnion),
    /// The element of a list, or the entries of a map.
    Element(Box<FieldUnion>),
}

/// How the type of a new field combines with a [`FieldUnion`].
enum TypeMerge<'a> {
    Keep,
    /// The union has only had the null type, or types that widen to the new one.
    Replace,
    Struct(&'a mut StructUnion, &'a [FieldRef]),
    Element(&'a mut FieldUnion, &'a Field),
    Conflict,
}

impl FieldUnion {
    fn new(field: &FieldRef, file: &Rc<str>) -> Self {
        Self {
            first_field: field.clone(),
            file: file.clone(),
            is_nullable: field.is_nullable(),
            occurrence_count: 1,
            children: None,
        }
    }

    fn compare_type<'a>(&'a mut self, field: &'a Field) -> TypeMerge<'a> {
        let first_type = self.first_field.data_type();
        let new_type = field.data_type();
        if first_type == new_type || new_type.is_null() {
            return TypeMerge::Keep;
        }
        if first_type.is_null() {
            return TypeMerge::Replace;
        }
        if self.children.is_none() {
            self.children = match Shape::from_field(&self.first_field) {
                Shape::Struct(fields) => {
                    Some(ChildUnion::Struct(StructUnion::new(fields, &self.file)))
                }
                Shape::List(element) => Some(ChildUnion::Element(Box::new(Self::new(
                    element, &self.file,
                )))),
                Shape::Leaf => None,
            };
        }
        let is_map = |data_type: &DataType| matches!(data_type, DataType::Map(..));
        let is_convertible = self.first_field.extension_type_name().is_none()
            && field.extension_type_name().is_none();
        match (&mut self.children, Shape::from_field(field)) {
            (Some(ChildUnion::Struct(union)), Shape::Struct(fields)) => {
                TypeMerge::Struct(union, fields)
            }
            (Some(ChildUnion::Element(union)), Shape::List(element))
                if is_map(first_type) == is_map(new_type) =>
            {
                TypeMerge::Element(union, element)
            }
            // These are two layouts of one type, such as `Utf8` and `Utf8View`.
            _ if format_type(first_type) == format_type(new_type) => TypeMerge::Keep,
            _ if is_convertible && can_widen(new_type, first_type) => TypeMerge::Keep,
            _ if is_convertible && can_widen(first_type, new_type) => TypeMerge::Replace,
            _ => TypeMerge::Conflict,
        }
    }

    /// Fails if `field` cannot be merged. It does not change the result of the union.
    fn check_field(&mut self, field: &Field) -> Result<(), TypeConflict> {
        match self.compare_type(field) {
            TypeMerge::Keep | TypeMerge::Replace => Ok(()),
            TypeMerge::Struct(union, fields) => union.check_fields(fields),
            TypeMerge::Element(union, element) => union.check_field(element),
            TypeMerge::Conflict => {
                let [expected, actual] =
                    format_conflicting_types([self.first_field.data_type(), field.data_type()]);
                Err(TypeConflict {
                    reversed_path: Vec::new(),
                    expected,
                    actual,
                    earlier_file: self.file.to_string(),
                })
            }
        }
    }

    /// Merges `field`, which has passed [`check_field`](Self::check_field).
    fn merge_field(&mut self, field: &Field, file: &Rc<str>) {
        self.is_nullable |= field.is_nullable();
        match self.compare_type(field) {
            TypeMerge::Keep | TypeMerge::Conflict => {}
            TypeMerge::Replace => {
                let first_field = Arc::make_mut(&mut self.first_field);
                if first_field.data_type().is_null() {
                    first_field.metadata_mut().extend(field.metadata().clone());
                }
                first_field.set_data_type(field.data_type().clone());
                self.file = file.clone();
            }
            TypeMerge::Struct(union, fields) => union.merge_fields(fields, file, |_, _| true),
            TypeMerge::Element(union, element) => union.merge_field(element, file),
        }
        if let Some(data_type) =
            find_general_layout(self.first_field.data_type(), field.data_type())
        {
            Arc::make_mut(&mut self.first_field).set_data_type(data_type);
        }
    }

    /// Returns the merged field. It is nullable if it `is_ever_missing`.
    fn build_field(&self, is_ever_missing: bool) -> FieldRef {
        let first_type = self.first_field.data_type();
        let data_type = match &self.children {
            None => first_type.clone(),
            Some(ChildUnion::Struct(union)) => with_children(first_type, union.build_fields()),
            Some(ChildUnion::Element(union)) => {
                with_children(first_type, [union.build_field(false)])
            }
        };
        let field = Field::clone(&self.first_field)
            .with_data_type(data_type)
            .with_nullable(self.is_nullable || is_ever_missing);
        Arc::new(field)
    }
}

/// Returns a layout of `first_type` that can store the values of `other_type` too, if its own
/// cannot: that of a fixed-size list or a dictionary.
fn find_general_layout(first_type: &DataType, other_type: &DataType) -> Option<DataType> {
    match (first_type, other_type) {
        _ if first_type == other_type || other_type.is_null() => None,
        (DataType::FixedSizeList(_, length), DataType::FixedSizeList(_, other_length))
            if length == other_length =>
        {
            None
        }
        (DataType::FixedSizeList(element, _), _) => Some(DataType::List(element.clone())),
        (DataType::Dictionary(_, value_type), _) => Some(DataType::clone(value_type)),
        _ => None,
    }
}

/// Two types of one field that have no union.
struct TypeConflict {
    /// The quoted names from the field up to its column.
    reversed_path: Vec<String>,
    expected: String,
    actual: String,
    earlier_file: String,
}

impl TypeConflict {
    fn with_parent_field(mut self, name: &str) -> Self {
        self.reversed_path.push(quote_name(name).to_string());
        self
    }

    fn into_reason(mut self) -> RejectionReason {
        self.reversed_path.reverse();
        RejectionReason::ConflictingTypes {
            path: self.reversed_path.join("."),
            expected: self.expected,
            actual: self.actual,
            earlier_file: self.earlier_file,
        }
    }
}

#[cfg(test)]
mod tests {
    use nestwright_schema_ops::text::parse_ddl;

    use super::*;

    fn parse_schema(ddl: &str) -> SchemaRef {
        Arc::new(parse_ddl(ddl).unwrap())
    }

    fn create_union(ddls: &[&str]) -> SchemaUnion {
        let mut union = SchemaUnion::default();
        for (index, ddl) in ddls.iter().enumerate() {
            union
                .add_schema(&parse_schema(ddl), &format!("file{index}"))
                .unwrap();
        }
        union
    }

    #[test]
    fn field_is_required_only_if_every_schema_requires_it() {
        let first = "a int not null, b int not null, s struct<x: int not null, y: int not null>";
        let second = "c int not null, s struct<y: int not null, z: int not null>, a int not null";
        let union = create_union(&[first, second, first, "a int not null, b int not null"]);
        let expected = "a int not null, b int, s struct<x: int, y: int not null, z: int>, c int";
        assert_eq!(
            union.into_schema().fields(),
            parse_schema(expected).fields()
        );
    }

    #[test]
    fn null_type_takes_the_other_type() {
        let union = create_union(&["a void", "a struct<x: int>", "a void", "a struct<y: int>"]);
        let expected = parse_schema("a struct<x: int, y: int>");
        assert_eq!(union.into_schema().fields(), expected.fields());
    }

    #[test]
    fn conflict_has_the_path_and_both_types() {
        let mut union = create_union(&["l array<struct<`x y`: int>>"]);
        assert_eq!(
            union.add_schema(&parse_schema("l array<struct<`x y`: string>>"), "new"),
            Err(RejectionReason::ConflictingTypes {
                path: "l.`x y`".into(),
                expected: "int".into(),
                actual: "string".into(),
                earlier_file: "file0".into(),
            })
        );
    }

    #[test]
    fn leaf_has_its_widest_type_in_any_order() {
        let narrow = "a int, l array<struct<x: float>>, m map<string, decimal(5,1)>, d date";
        let wide =
            "a bigint, l array<struct<x: double>>, m map<string, decimal(9,2)>, d timestamp_ntz";
        for ddls in [[narrow, wide, narrow], [wide, narrow, wide]] {
            assert_eq!(
                create_union(&ddls).into_schema().fields(),
                parse_schema(wide).fields()
            );
        }
    }

    #[test]
    fn conflict_has_spark_names_and_the_file_with_the_widest_type() {
        let mut union = create_union(&["b int", "a date", "a Timestamp(ms)", "a date"]);
        assert_eq!(
            union.add_schema(&parse_schema("a array<uint8>"), "new"),
            Err(RejectionReason::ConflictingTypes {
                path: "a".into(),
                expected: "timestamp_ntz".into(),
                actual: "array".into(),
                earlier_file: "file2".into(),
            })
        );
    }

    #[test]
    fn incompatible_column_is_skipped_as_a_whole() {
        let mut union = create_union(&["s struct<x: int>"]);
        union.add_compatible_columns(&parse_schema("s struct<w: int, x: string>, b int"), "new");
        let expected = parse_schema("s struct<x: int>, b int");
        assert_eq!(union.into_schema().fields(), expected.fields());
    }
}
