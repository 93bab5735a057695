//! A schema as Spark describes it. Unlike an Arrow schema, it has comments, collations and
//! user-defined types.

mod field;
mod json_reader;
mod json_writer;
mod reconcile;

pub(crate) use field::{SparkField, SparkTypeKind};
pub(super) use json_reader::SparkSchemaError;

pub(crate) use super::type_names::get_spark_name;
