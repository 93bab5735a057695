//! The names of types in the message about a conflict between files.

use arrow_schema::DataType;
use nestwright_schema_ops::get_plain_type;
use nestwright_schema_ops::plan::Shape;
use nestwright_schema_ops::text::format_type;

/// Returns the names of the types that Spark reads `types` as, or their exact names if Spark does
/// not distinguish them.
pub(super) fn format_conflicting_types(types: [&DataType; 2]) -> [String; 2] {
    let names = types.map(format_spark_type);
    if names[0] == names[1] {
        types.map(format_type)
    } else {
        names
    }
}

/// Returns Spark's name for `data_type`, without its unit and its children.
fn format_spark_type(data_type: &DataType) -> String {
    let data_type = get_plain_type(data_type);
    let name = match data_type {
        DataType::Struct(_) => "struct",
        DataType::Map(..) => "map",
        _ if matches!(Shape::from_data_type(data_type), Shape::List(_)) => "array",
        DataType::Timestamp(_, Some(_)) => "timestamp",
        DataType::Timestamp(_, None) => "timestamp_ntz",
        DataType::Date64 => "date",
        DataType::Time32(_) | DataType::Time64(_) => "time",
        DataType::Duration(_) => "interval day to second",
        DataType::FixedSizeBinary(_) => "binary",
        DataType::UInt8 => "smallint",
        DataType::UInt16 => "int",
        DataType::UInt32 => "bigint",
        DataType::UInt64 => "decimal(20,0)",
        _ => return format_type(data_type),
    };
    name.to_owned()
}
