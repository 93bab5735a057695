//! A plan and its stages.

use std::sync::Arc;

use arrow_schema::{Fields, Metadata, Schema, SchemaRef};

use super::node::{Expr, Literal, Node};
use super::schema_index::{FieldIndex, SchemaIndex};
use super::transform::Transform;

/// A recipe that was resolved against one schema. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Plan {
    stages: Arc<[Stage]>,
    notes: Arc<[Note]>,
}

impl Plan {
    /// Creates a plan that runs `first_stage`, and then each of `later_stages` on the output of the
    /// stage before it.
    pub fn new(first_stage: Reshape, later_stages: Vec<Stage>, notes: Vec<Note>) -> Self {
        let first_stage = std::iter::once(Stage::Reshape(first_stage));
        Self {
            stages: first_stage.chain(later_stages).collect(),
            notes: notes.into(),
        }
    }

    /// Returns a plan with the same notes and `stages`.
    ///
    /// # Panics
    ///
    /// If `stages` does not start with a [`Stage::Reshape`].
    pub fn with_stages(&self, stages: Vec<Stage>) -> Self {
        assert!(
            matches!(stages.first(), Some(Stage::Reshape(_))),
            "the first stage must be a reshape"
        );
        Self {
            stages: stages.into(),
            notes: self.notes.clone(),
        }
    }

    /// Returns the schema that the plan was made for.
    pub fn input(&self) -> &SchemaRef {
        self.stages[0].inputs().schema()
    }

    /// Returns the schema of the result.
    pub fn output(&self) -> &SchemaRef {
        self.stages[self.stages.len() - 1].output()
    }

    /// Returns the stages in order. The first is always a [`Stage::Reshape`], and is the only one
    /// unless the recipe explodes, parses, formats or pivots a field.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// Returns whether the plan maps each input row to one output row.
    pub fn preserves_rows(&self) -> bool {
        self.stages.iter().all(Stage::preserves_rows)
    }

    /// Returns the first stage, if it is the only one.
    pub fn as_reshape(&self) -> Option<&Reshape> {
        match &*self.stages {
            [Stage::Reshape(reshape)] => Some(reshape),
            _ => None,
        }
    }

    /// Returns the name of the top-level input column that the output column at `output_index` is
    /// derived from. Returns `None` for a column that a step added, built, or moved out of a
    /// struct.
    pub fn find_source_column(&self, output_index: usize) -> Option<&str> {
        let mut column_index = output_index;
        for stage in self.stages.iter().rev() {
            if let Stage::Reshape(reshape) = stage {
                let anchor = reshape.columns.get(column_index)?.anchor();
                if anchor == FieldIndex::ROW || reshape.inputs.parent(anchor) != FieldIndex::ROW {
                    return None;
                }
                column_index = reshape.inputs.position(anchor);
            } else if column_index >= stage.inputs().schema().fields().len() {
                return None;
            }
        }
        Some(self.input().field(column_index).name())
    }

    /// Returns the name of the [`Literal::Parameter`] whose value the output column at
    /// `output_index` has. Returns `None` if it has other values, or if a step converted it.
    pub fn find_source_parameter(&self, output_index: usize) -> Option<&str> {
        let mut column_index = output_index;
        for stage in self.stages.iter().rev() {
            let inputs = stage.inputs();
            match stage {
                Stage::Reshape(reshape) => match &reshape.columns.get(column_index)?.expr {
                    Expr::Const {
                        value: Some(Literal::Parameter(name)),
                        ..
                    } => return Some(name),
                    Expr::Input(index) if inputs.parent(*index) == FieldIndex::ROW => {
                        column_index = inputs.position(*index);
                    }
                    _ => return None,
                },
                Stage::Explode(_) => {}
                Stage::Transform(transform) => {
                    let column = inputs.find_descendant(&[column_index])?;
                    if !transform.get_calls_within(column).is_empty() {
                        return None;
                    }
                }
            }
        }
        None
    }

    /// Returns the decisions of the planner that are reported to the user.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }
}

/// A decision of the planner that is reported to the user.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Note {
    /// The `conform` step dropped a field that the target schema lacks.
    Dropped {
        /// The field's path before the step.
        path: String,
    },
    /// The `conform` step filled a field of the target schema with nulls.
    Filled {
        /// The field's path after the step.
        path: String,
    },
    /// A metadata key described the input schema and could not be rewritten for the output.
    KeyRemoved {
        /// The metadata key.
        key: String,
    },
    /// A wildcard in a step that removes or masks values did not search the contents of a JSON or
    /// Variant field.
    NotSearched {
        /// The field's path before the step.
        path: String,
    },
}

/// One pass over the rows.
#[derive(Clone, Debug)]
pub enum Stage {
    /// Each input row becomes one output row.
    Reshape(Reshape),
    /// Each element of a list becomes one output row.
    Explode(Explode),
    /// Some fields of each row are replaced with values of another structure.
    Transform(Transform),
}

impl Stage {
    /// Returns the indexed schema of the stage's input.
    pub fn inputs(&self) -> &SchemaIndex {
        match self {
            Self::Reshape(stage) => &stage.inputs,
            Self::Explode(stage) => &stage.inputs,
            Self::Transform(stage) => &stage.inputs,
        }
    }

    /// Returns the schema of the stage's output.
    pub fn output(&self) -> &SchemaRef {
        match self {
            Self::Reshape(stage) => &stage.output,
            Self::Explode(stage) => &stage.output,
            Self::Transform(stage) => &stage.output,
        }
    }

    /// Returns whether each input row becomes exactly one output row.
    pub fn preserves_rows(&self) -> bool {
        !matches!(self, Self::Explode(_))
    }
}

/// A sequence of steps that preserve the rows, combined into one tree.
#[derive(Clone, Debug)]
pub struct Reshape {
    /// The input schema, which the anchors of `columns` refer to.
    pub inputs: SchemaIndex,
    /// The top-level output columns. Their parent's anchor is [`FieldIndex::ROW`].
    pub columns: Vec<Node>,
    /// The output schema: the fields of `columns`, and the schema metadata.
    pub output: SchemaRef,
}

impl Reshape {
    /// Creates a stage that builds `columns` from `inputs`, with `metadata` on its output schema.
    pub fn new(inputs: SchemaIndex, columns: Vec<Node>, metadata: Metadata) -> Self {
        let fields: Fields = columns.iter().map(|column| column.field.clone()).collect();
        Self {
            inputs,
            columns,
            output: Arc::new(Schema::new_with_metadata(fields, metadata)),
        }
    }
}

/// A stage that outputs one row for each element of a list, or each entry of a map.
#[derive(Clone, Debug)]
pub struct Explode {
    /// The input schema, which `lists` refer to.
    pub inputs: SchemaIndex,
    /// One or more distinct lists or maps, whose ancestors are all structs. In each row they must
    /// have equal lengths, where a null list counts as empty. Projection pushdown removes none.
    pub lists: Vec<FieldIndex>,
    /// Whether a null or empty list outputs no row. Otherwise it outputs one, with a null element.
    pub drop_empty: bool,
    /// Whether the output has an additional last column: the zero-based position of the element, as
    /// an `Int64`. It is null for a null or empty list, and is nullable unless `drop_empty` is set.
    pub has_index: bool,
    /// The output schema: the input schema with each list replaced by its element, and the index.
    pub output: SchemaRef,
}
