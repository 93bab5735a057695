//! The metadata keys that the text forms of a schema read and write.

/// The key of a field's Parquet field id in its Arrow metadata.
pub const FIELD_ID_KEY: &str = "PARQUET:field_id";

/// The key of a field's Parquet field id in its Spark metadata.
pub(super) const SPARK_FIELD_ID_KEY: &str = "parquet.field.id";

/// The key of a field's comment, in both its Arrow and its Spark metadata.
pub(crate) const COMMENT_KEY: &str = "comment";

/// The key in a field's Spark metadata that maps paths such as `name` or `name.element` to
/// collations.
pub(super) const COLLATIONS_KEY: &str = "__COLLATIONS";

/// The key of the Spark schema, as JSON, in a schema's metadata.
pub const SPARK_SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
