//! Derives the metadata and the protocol of a table from the result of a plan.

use arrow_schema::Schema;
use nestwright_schema_ops::plan::{Expr, FieldIndex, Node, SchemaIndex};
use nestwright_schema_ops::{Plan, Recipe, quote_name};

use crate::action::Metadata;
use crate::constraints::check_constraints;
use crate::error::{Error, Result};
use crate::protocol::Protocol;
use crate::schema::{COLUMN_ID_KEY, ColumnMapping, TableSchema, visit_origins};
use crate::schema_writer::{KeptMetadata, SchemaWriter};
use crate::snapshot::Snapshot;

const MAX_COLUMN_ID_KEY: &str = "delta.columnMapping.maxColumnId";

/// The metadata and the protocol that a table has after a commit.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The new metadata.
    pub metadata: Metadata,
    /// The new protocol.
    pub protocol: Protocol,
    /// Whether the files of the previous version are valid under `metadata`, and have the new rows.
    pub keeps_files: bool,
}

impl Revision {
    /// Returns the first revision of a table with `schema` and `partition_columns`.
    pub fn for_new_table(schema: &Schema, partition_columns: Vec<String>) -> Result<Self> {
        let revision = Self {
            metadata: Metadata::new(String::new(), Vec::new()),
            protocol: Protocol::default(),
            keeps_files: false,
        };
        let writer = SchemaWriter::new(KeptMetadata::Comment, None);
        revision.with_schema(schema, partition_columns, writer)
    }

    /// Returns the revision that changes nothing, for a compaction.
    pub fn from_snapshot(snapshot: &Snapshot) -> Self {
        Self {
            metadata: snapshot.metadata().clone(),
            protocol: snapshot.protocol().clone(),
            keeps_files: true,
        }
    }

    /// Returns the revision that changes nothing, after checking that rows with `schema` and
    /// `partition_columns` can be appended to `snapshot`.
    pub fn for_append(
        snapshot: &Snapshot,
        schema: &Schema,
        partition_columns: &[String],
    ) -> Result<Self> {
        check_constraints(snapshot, None)?;
        let table_schema = snapshot.schema();
        let expected_columns = table_schema.partition_columns().iter();
        if !expected_columns
            .map(|column| &column.logical_name)
            .eq(partition_columns)
        {
            return Err(Error::SchemaMismatch("the partition columns differ".into()));
        }
        let names = partition_columns.iter().map(|name| quote_name(name));
        let recipe = if partition_columns.is_empty() {
            Recipe::new()
        } else {
            Recipe::new().drop(names)
        };
        let recipe = recipe.output_mapping(Some(table_schema.build_output_mapping()));
        match recipe.plan(schema.clone().into()) {
            Ok(_) => Ok(Self::from_snapshot(snapshot)),
            Err(error) => Err(Error::SchemaMismatch(error.to_string())),
        }
    }

    /// Returns the revision that replaces all rows of `snapshot` with unrelated ones of `schema`.
    /// The table keeps its properties.
    pub fn for_overwrite(
        snapshot: &Snapshot,
        schema: &Schema,
        partition_columns: Vec<String>,
    ) -> Result<Self> {
        check_constraints(snapshot, None)?;
        let writer = SchemaWriter::new(KeptMetadata::Comment, get_max_column_id(snapshot));
        Self::for_new_files(snapshot).with_schema(schema, partition_columns, writer)
    }

    /// Returns the revision that replaces the rows of `snapshot` with the result of `plan`, whose
    /// input is its [annotated schema](TableSchema::annotated_schema).
    ///
    /// Fails if `plan` changes a field that a constraint or a generated column depends on.
    pub fn for_plan(
        snapshot: &Snapshot,
        plan: &Plan,
        partition_columns: Vec<String>,
    ) -> Result<Self> {
        check_constraints(snapshot, Some(plan))?;
        let table_schema = snapshot.schema();
        if table_schema.column_mapping != ColumnMapping::None && is_rename(plan) {
            let writer = SchemaWriter::new(KeptMetadata::All, None);
            return Self::from_snapshot(snapshot).with_schema(
                plan.output(),
                partition_columns,
                writer,
            );
        }
        let writer = if plan.output().fields() == plan.input().fields() {
            SchemaWriter::new(KeptMetadata::All, None)
        } else {
            SchemaWriter::new(KeptMetadata::Applicable, get_max_column_id(snapshot))
        };
        Self::for_new_files(snapshot).with_schema(plan.output(), partition_columns, writer)
    }

    /// Returns the schema of this revision.
    pub fn parse_schema(&self) -> Result<TableSchema> {
        TableSchema::new(&self.metadata, &self.protocol)
    }

    fn for_new_files(snapshot: &Snapshot) -> Self {
        Self {
            keeps_files: false,
            ..Self::from_snapshot(snapshot)
        }
    }

    fn with_schema(
        mut self,
        schema: &Schema,
        partition_columns: Vec<String>,
        mut writer: SchemaWriter,
    ) -> Result<Self> {
        if schema.fields().len() <= partition_columns.len() {
            return Err(Error::NoDataColumn);
        }
        self.metadata.schema_string = writer.format_struct(schema.fields())?.to_string();
        self.metadata.partition_columns = partition_columns;
        if let Some(column_id) = writer.max_column_id {
            let properties = &mut self.metadata.configuration;
            properties.insert(MAX_COLUMN_ID_KEY.into(), column_id.to_string());
        }
        for feature in writer.features {
            if !self.protocol.has_feature(&format!("{feature}-preview")) {
                self.protocol.add_reader_feature(feature);
            }
        }
        Ok(self)
    }
}

/// Returns the greatest column id that `snapshot`'s table has used, if it has column mapping.
fn get_max_column_id(snapshot: &Snapshot) -> Option<i64> {
    if snapshot.schema().column_mapping == ColumnMapping::None {
        return None;
    }
    let property = snapshot.metadata().configuration.get(MAX_COLUMN_ID_KEY);
    let mut max_id = property.and_then(|id| id.parse().ok()).unwrap_or(0);
    visit_origins(
        snapshot.schema().annotated_schema().fields(),
        &mut |origin| {
            let id = origin
                .metadata
                .get(COLUMN_ID_KEY)
                .and_then(|id| id.as_i64());
            max_id = max_id.max(id.unwrap_or(0));
        },
    );
    Some(max_id)
}

/// Returns whether `plan` changes nothing but names.
fn is_rename(plan: &Plan) -> bool {
    fn has_same_children(inputs: &SchemaIndex, parent: FieldIndex, nodes: &[Node]) -> bool {
        let is_same_field = |(node, index): (&Node, FieldIndex)| {
            let input = inputs.field(index);
            let has_same_values = match node.expr {
                Expr::Input(_) => true,
                Expr::Struct { .. } | Expr::List { .. } => {
                    has_same_children(inputs, index, node.children())
                }
                Expr::Const { .. } | Expr::Call { .. } => false,
            };
            node.anchor() == index
                && node.field.is_nullable() == input.is_nullable()
                && node.field.metadata() == input.metadata()
                && has_same_values
        };
        inputs.children(parent).count() == nodes.len()
            && nodes.iter().zip(inputs.children(parent)).all(is_same_field)
    }
    plan.as_reshape()
        .is_some_and(|stage| has_same_children(&stage.inputs, FieldIndex::ROW, &stage.columns))
}
