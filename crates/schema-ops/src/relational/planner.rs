//! Builds the tables for the output of a plan.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema};

use super::columns::{
    Column, FlatRow, INDEX_COLUMN, PARENT_ID_COLUMN, ROW_ID_COLUMN, build_collision_error,
    build_sequence_node,
};
use super::keys::{choose_key_names, resolve_keys};
use super::options::Relationalize;
use super::table::{RelationalPlan, Table};
use crate::error::{Diagnostic, Error};
use crate::name::quote_name;
use crate::plan::{Explode, Expr, FieldIndex, Node, Note, Plan, Reshape, SchemaIndex, Stage};

const DEFAULT_ROOT_NAME: &str = "root";

/// The metadata key in which pandas describes the index of the root's rows.
const PANDAS_KEY: &str = "pandas";

impl Relationalize {
    /// Returns the tables for the output of `plan`.
    ///
    /// # Errors
    ///
    /// If a key is not a root column, if a field has the name of a generated column, or if two
    /// tables or two columns of a table would have the same name.
    pub fn plan(&self, plan: &Plan) -> Result<RelationalPlan, Error> {
        let root_name = self.get_root_name().unwrap_or(DEFAULT_ROOT_NAME);
        if matches!(root_name, "" | "." | "..") {
            let message = format!("expected a table name as the root name, found {root_name:?}");
            return Err(Diagnostic::syntax_error(message).into());
        }
        let inputs = SchemaIndex::new(plan.output().clone());
        let row = FlatRow::new(&inputs, FieldIndex::ROW, "", false);
        let keys = resolve_keys(self.get_keys(), &inputs, &row)?;
        let mut planner = TablePlanner {
            root_name,
            tables: Vec::new(),
            list_paths_by_table: HashMap::new(),
            diagnostics: Vec::new(),
        };
        planner.add_table(TableRows {
            name: root_name.to_owned(),
            parent: None,
            inputs,
            row,
            keys,
        })?;
        Error::check_empty(planner.diagnostics)?;
        Ok(RelationalPlan::new(plan.clone(), planner.tables))
    }
}

/// The rows of one table before they are flattened.
struct TableRows {
    name: String,
    /// The index of the parent table, and the plan that computes these rows from its rows.
    parent: Option<(usize, Plan)>,
    /// For the root, the output of the recipe. For a child: the parent's id, the keys, the element
    /// and its position.
    inputs: SchemaIndex,
    row: FlatRow,
    /// The key columns among `inputs`, with their names in the root table.
    keys: Vec<Column>,
}

struct TablePlanner<'a> {
    root_name: &'a str,
    tables: Vec<Table>,
    list_paths_by_table: HashMap<String, String>,
    /// The name conflicts so far.
    diagnostics: Vec<Diagnostic>,
}

impl TablePlanner<'_> {
    /// Appends the table of `rows`, and then its descendants.
    fn add_table(&mut self, mut rows: TableRows) -> Result<(), Diagnostic> {
        self.diagnostics.extend(rows.row.check_names(&rows.name));
        let columns = self.build_columns(&rows)?;
        let (reshape, notes) = build_reshape(&rows.inputs, columns)?;
        let table_index = self.tables.len();
        self.tables.push(Table {
            name: rows.name.clone(),
            parent: rows.parent.take(),
            has_children: !rows.row.lists.is_empty(),
            output_plan: Plan::new(reshape, Vec::new(), notes),
        });
        for list in &rows.row.lists {
            let child_rows = explode_list(&rows, table_index, list)?;
            let paths = &mut self.list_paths_by_table;
            if let Some(first_path) = paths.insert(child_rows.name.clone(), list.path.clone()) {
                let message = format!(
                    "{first_path} and {} would both be the table {}",
                    list.path,
                    quote_name(&child_rows.name)
                );
                self.diagnostics
                    .push(build_collision_error(message, &list.path));
            }
            self.add_table(child_rows)?;
        }
        Ok(())
    }

    /// Returns the output columns of the table of `rows`.
    fn build_columns(&self, rows: &TableRows) -> Result<Vec<Node>, Diagnostic> {
        let TableRows { inputs, row, .. } = rows;
        let mut columns = Vec::new();
        if !row.lists.is_empty() {
            columns.push(build_sequence_node(ROW_ID_COLUMN));
        }
        if rows.parent.is_some() {
            let mut input_columns = inputs.children(FieldIndex::ROW);
            let parent_id = input_columns.next();
            for index in parent_id.into_iter().chain(input_columns.last()) {
                columns.push(Node {
                    field: inputs.field(index).clone(),
                    expr: Expr::Input(index),
                });
            }
            let key_names = choose_key_names(&rows.keys, row, self.root_name, &rows.name)?;
            for (key, name) in rows.keys.iter().zip(key_names) {
                columns.push(key.build_node(inputs, &name));
            }
        }
        for value in &row.values {
            columns.push(value.build_node(inputs, &value.name));
        }
        Ok(columns)
    }
}

/// Returns the rows of the child table for `list`, a field of `parent`, which has `parent_index`.
fn explode_list(
    parent: &TableRows,
    parent_index: usize,
    list: &Column,
) -> Result<TableRows, Diagnostic> {
    let mut columns = vec![build_sequence_node(PARENT_ID_COLUMN)];
    for column in parent.keys.iter().chain([list]) {
        columns.push(column.build_node(&parent.inputs, &column.name));
    }
    let list_position = columns.len() - 1;
    let (mut reshape, _) = build_reshape(&parent.inputs, columns)?;
    let mut metadata = reshape.output.metadata().clone();
    if metadata.remove(PANDAS_KEY).is_some() {
        reshape = Reshape::new(reshape.inputs, reshape.columns, metadata);
    }

    let mut explode = Stage::Explode(build_explode(&reshape, list_position));
    explode.update_output_metadata()?;
    let inputs = SchemaIndex::new(explode.output().clone());
    let input_columns: Vec<_> = inputs.children(FieldIndex::ROW).collect();
    let keys = (parent.keys.iter().zip(&input_columns[1..]))
        .map(|(key, &index)| Column {
            index,
            ..key.clone()
        })
        .collect();
    let list_type = parent.inputs.field(list.index).data_type();
    let is_map = matches!(list_type, DataType::Map(..));
    Ok(TableRows {
        name: format!("{}__{}", parent.name, list.name),
        parent: Some((parent_index, Plan::new(reshape, vec![explode], Vec::new()))),
        row: FlatRow::new(&inputs, input_columns[list_position], &list.path, is_map),
        inputs,
        keys,
    })
}

/// Returns the stage that builds `columns` from `inputs`, and its notes about schema metadata.
fn build_reshape(
    inputs: &SchemaIndex,
    columns: Vec<Node>,
) -> Result<(Reshape, Vec<Note>), Diagnostic> {
    let metadata = inputs.schema().metadata().clone();
    let mut stage = Stage::Reshape(Reshape::new(inputs.clone(), columns, metadata));
    let notes = stage.update_output_metadata()?;
    let Stage::Reshape(reshape) = stage else {
        unreachable!("updating the metadata does not change the kind of a stage")
    };
    Ok((reshape, notes))
}

/// Returns the stage that explodes the output column of `reshape` at `list_position`.
fn build_explode(reshape: &Reshape, list_position: usize) -> Explode {
    let inputs = SchemaIndex::new(reshape.output.clone());
    let lists = Vec::from_iter(inputs.children(FieldIndex::ROW).nth(list_position));
    let mut fields = reshape.output.fields().to_vec();
    for element in lists.iter().flat_map(|&list| inputs.children(list)) {
        let list_name = fields[list_position].name();
        fields[list_position] = Arc::new(Field::clone(inputs.field(element)).with_name(list_name));
    }
    fields.push(Arc::new(Field::new(INDEX_COLUMN, DataType::Int64, false)));
    let metadata = reshape.output.metadata().clone();
    Explode {
        inputs,
        lists,
        drop_empty: true,
        has_index: true,
        output: Arc::new(Schema::new_with_metadata(Fields::from(fields), metadata)),
    }
}
