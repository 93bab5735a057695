//! The planned tables.

use std::iter::successors;
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::columns::{PARENT_ID_COLUMN, ROW_ID_COLUMN};
use super::fusion::fuse_stages;
use crate::plan::{Expr, Literal, Note, Plan, Stage, push_down_projection};

/// The tables for the output of one plan. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct RelationalPlan {
    rows_plan: Plan,
    tables: Arc<[Table]>,
}

/// One table of a [`RelationalPlan`].
///
/// Its *nested rows* are its rows before they are flattened, with their lists. Those of the root
/// are the output of [`RelationalPlan::rows_plan`].
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) name: String,
    /// The index of the parent table, and the [`explode_plan`](Self::explode_plan).
    pub(super) parent: Option<(usize, Plan)>,
    pub(super) has_children: bool,
    pub(super) output_plan: Plan,
}

impl Table {
    /// Returns the root name, or `PARENT__COLUMN` for a child.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the index of the parent among [`RelationalPlan::tables`], or `None` for the root.
    pub fn parent_index(&self) -> Option<usize> {
        self.parent.as_ref().map(|(index, _)| *index)
    }

    /// Returns whether the table is a parent, and therefore has row ids.
    pub fn has_children(&self) -> bool {
        self.has_children
    }

    /// Returns the schema of the table.
    pub fn schema(&self) -> &SchemaRef {
        self.output_plan.output()
    }

    /// Returns the names of the columns, in order.
    pub fn list_column_names(&self) -> Vec<String> {
        let fields = self.schema().fields().iter();
        fields.map(|field| field.name().clone()).collect()
    }

    /// Returns the plan that computes the nested rows of a child table from those of its parent.
    /// The parent ids count the rows of its input.
    pub fn explode_plan(&self) -> Option<&Plan> {
        self.parent.as_ref().map(|(_, plan)| plan)
    }

    /// Returns the plan that computes the table from its nested rows. The row ids count those rows.
    pub fn output_plan(&self) -> &Plan {
        &self.output_plan
    }
}

impl RelationalPlan {
    pub(super) fn new(rows_plan: Plan, tables: Vec<Table>) -> Self {
        Self {
            rows_plan,
            tables: tables.into(),
        }
    }

    /// Returns the plan whose output the tables store.
    pub fn rows_plan(&self) -> &Plan {
        &self.rows_plan
    }

    /// Returns the tables in depth-first order. The first is the root.
    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    /// Returns the plan that computes the table at `table_index` from the input of
    /// [`rows_plan`](Self::rows_plan). It reads only the leaves that this table needs.
    ///
    /// Its row ids start at 0, unless [`offset_row_ids`] changes that.
    ///
    /// # Panics
    ///
    /// If `table_index` is out of range.
    pub fn plan_table(&self, table_index: usize) -> Plan {
        let table = &self.tables[table_index];
        let ancestors = successors(table.parent.as_ref(), |(parent_index, _)| {
            self.tables[*parent_index].parent.as_ref()
        });
        let mut plans = vec![&table.output_plan];
        plans.extend(ancestors.map(|(_, explode_plan)| explode_plan));
        let mut stages = self.rows_plan.stages().to_vec();
        for stage in plans.into_iter().rev().flat_map(Plan::stages) {
            append_stage(&mut stages, stage);
        }
        push_down_projection(&mut stages);

        let mut notes = self.rows_plan.notes().to_vec();
        if table.parent.is_none() {
            notes.extend_from_slice(table.output_plan.notes());
        }
        build_plan(stages, notes)
    }
}

/// Returns `table_plan`, a result of [`RelationalPlan::plan_table`], for an input that follows
/// `first_row_id` rows of the table and `first_parent_id` rows of its parent.
pub fn offset_row_ids(table_plan: &Plan, first_row_id: u64, first_parent_id: u64) -> Plan {
    let mut stages = table_plan.stages().to_vec();
    for stage in &mut stages {
        let Stage::Reshape(reshape) = stage else {
            continue;
        };
        for column in &mut reshape.columns {
            if let Expr::Const { value, .. } = &mut column.expr
                && let Some(Literal::Sequence { start, .. }) = value
            {
                match column.field.name().as_str() {
                    ROW_ID_COLUMN => *start = first_row_id.cast_signed(),
                    PARENT_ID_COLUMN => *start = first_parent_id.cast_signed(),
                    _ => {}
                }
            }
        }
    }
    build_plan(stages, table_plan.notes().to_vec())
}

fn build_plan(mut stages: Vec<Stage>, notes: Vec<Note>) -> Plan {
    let Stage::Reshape(first_stage) = stages.remove(0) else {
        unreachable!("the first stage of a plan is a reshape")
    };
    Plan::new(first_stage, stages, notes)
}

/// Appends `stage` to `stages`, or fuses it with the last of them.
fn append_stage(stages: &mut Vec<Stage>, stage: &Stage) {
    if let Stage::Reshape(reshape) = stage
        && let Some(Stage::Reshape(last_stage)) = stages.last_mut()
        && let Some(fused_stage) = fuse_stages(last_stage, reshape)
    {
        *last_stage = fused_stage;
    } else {
        stages.push(stage.clone());
    }
}
