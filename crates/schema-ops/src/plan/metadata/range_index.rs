//! A named pandas `RangeIndex`, whose values exist only in the pandas metadata. A plan that
//! explodes must store them as a column.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Metadata, Schema, SchemaRef};
use serde_json::{Value, json};

use super::pandas::PANDAS_KEY;
use crate::plan::node::{Expr, Literal, Node};
use crate::plan::pushdown::remap_anchors;
use crate::plan::schema_index::{FieldIndex, SchemaIndex};
use crate::plan::stage::{Explode, Plan, Reshape, Stage};
use crate::plan::transform::Transform;

struct RangeIndex {
    name: Value,
    start: i64,
    step: i64,
    row_count: u64,
}

impl RangeIndex {
    /// Returns the index that the pandas key of `metadata` declares, if it is one named range.
    fn from_metadata(metadata: &Metadata) -> Option<Self> {
        let pandas: Value = serde_json::from_str(metadata.get(PANDAS_KEY)?).ok()?;
        let [level] = &pandas["index_columns"].as_array()?[..] else {
            return None;
        };
        if level["kind"] != "range" || level["name"].is_null() {
            return None;
        }
        let start = level["start"].as_i64()?;
        let stop = level["stop"].as_i64()?;
        let step = level["step"].as_i64().filter(|&step| step != 0)?;
        let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
        let row_count = u64::try_from(distance)
            .unwrap_or(0)
            .div_ceil(step.unsigned_abs());
        Some(Self {
            name: level["name"].clone(),
            start,
            step,
            row_count,
        })
    }

    /// Returns the name of the index, or the first of pandas' default names, that no column of
    /// `schema` has.
    fn choose_column_name(&self, schema: &Schema) -> Option<String> {
        let index_name = self.name.as_str().map(str::to_owned);
        let default_names = (0..).map(|level| format!("__index_level_{level}__"));
        index_name
            .into_iter()
            .chain(default_names)
            .find(|name| schema.fields().find(name).is_none())
    }

    /// Returns `metadata` with the column `column_name` declared as this index.
    fn declare_column(&self, metadata: &Metadata, column_name: &str) -> Option<Metadata> {
        let mut pandas: Value = serde_json::from_str(metadata.get(PANDAS_KEY)?).ok()?;
        pandas.get_mut("columns")?.as_array_mut()?.push(json!({
            "name": self.name,
            "field_name": column_name,
            "pandas_type": "int64",
            "numpy_type": "int64",
            "metadata": null,
        }));
        pandas["index_columns"] = json!([column_name]);
        let mut metadata = metadata.clone();
        metadata.insert(PANDAS_KEY, pandas.to_string());
        Some(metadata)
    }

    /// Returns the expression that computes the index from the row number.
    fn to_expr(&self) -> Expr {
        Expr::Const {
            value: Some(Literal::Sequence {
                start: self.start,
                step: self.step,
            }),
            anchor: FieldIndex::ROW,
        }
    }
}

impl Plan {
    /// Returns the length of the input's named pandas range index, if the plan explodes and would
    /// lose that index.
    pub fn get_lost_range_index_length(&self) -> Option<u64> {
        Some(self.find_lost_range_index()?.row_count)
    }

    /// Returns a plan that also stores the [lost range index](Self::get_lost_range_index_length) as
    /// a column after all others, or before the index column of a final explode.
    ///
    /// The values are computed from the row number, so the plan applies to an entire table, read
    /// from its first row. Like pandas, this ignores an index whose length is not `row_count`.
    pub fn with_range_index_column(&self, row_count: u64) -> Self {
        self.find_lost_range_index()
            .filter(|range_index| range_index.row_count == row_count)
            .and_then(|range_index| self.append_range_index(&range_index))
            .unwrap_or_else(|| self.clone())
    }

    fn find_lost_range_index(&self) -> Option<RangeIndex> {
        if self.preserves_rows() {
            return None;
        }
        RangeIndex::from_metadata(self.input().metadata())
    }

    /// Returns a plan whose first stage computes `range_index` and whose later stages pass it
    /// through. Returns `None` if the output has no pandas metadata to declare it in.
    fn append_range_index(&self, range_index: &RangeIndex) -> Option<Self> {
        let column_name = range_index.choose_column_name(self.output())?;
        let output_metadata = range_index.declare_column(self.output().metadata(), &column_name)?;
        let field = Arc::new(Field::new(column_name, DataType::Int64, true));

        let mut stages = Vec::new();
        // The position of the new column in the input of the current stage.
        let mut position = 0;
        for (stage_index, stage) in self.stages().iter().enumerate() {
            let metadata = if stage_index + 1 == self.stages().len() {
                output_metadata.clone()
            } else {
                stage.output().metadata().clone()
            };
            let (inputs, expr) = if stage_index == 0 {
                (stage.inputs().clone(), range_index.to_expr())
            } else {
                let schema = stage.inputs().schema();
                let schema = insert_field(schema, position, &field, schema.metadata().clone());
                let inputs = SchemaIndex::new(schema);
                let column_index = inputs.find_descendant(&[position])?;
                (inputs, Expr::Input(column_index))
            };
            // Only the index column of the preceding explode can follow the new column, so all
            // other fields keep their indices.
            stages.push(match stage {
                Stage::Reshape(reshape) => {
                    let mut columns = reshape.columns.clone();
                    if let Expr::Input(column_index) = expr {
                        let mut new_indices: Vec<_> = inputs.iter_indices().collect();
                        new_indices.remove(column_index.index());
                        remap_anchors(&mut columns, &new_indices);
                    }
                    position = columns.len();
                    columns.push(Node {
                        field: field.clone(),
                        expr,
                    });
                    Stage::Reshape(Reshape::new(inputs, columns, metadata))
                }
                Stage::Explode(explode) => Stage::Explode(Explode {
                    inputs,
                    output: insert_field(&explode.output, position, &field, metadata),
                    ..explode.clone()
                }),
                Stage::Transform(transform) => {
                    Stage::Transform(Transform::new(inputs, transform.calls.clone(), metadata))
                }
            });
        }
        Some(self.with_stages(stages))
    }
}

/// Returns a schema with the fields of `schema`, with `field` at `position`, and with `metadata`.
fn insert_field(
    schema: &Schema,
    position: usize,
    field: &FieldRef,
    metadata: Metadata,
) -> SchemaRef {
    let mut fields = schema.fields().to_vec();
    fields.insert(position, field.clone());
    Arc::new(Schema::new_with_metadata(fields, metadata))
}
