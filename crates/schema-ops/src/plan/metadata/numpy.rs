//! NumPy's type names, which the pandas and Hugging Face metadata share.

use arrow_schema::DataType;

/// Returns NumPy's name for `data_type`, if it is a boolean, integer or floating-point type.
pub(super) fn get_numpy_name(data_type: &DataType) -> Option<String> {
    if *data_type == DataType::Boolean {
        Some("bool".into())
    } else if data_type.is_integer() || data_type.is_floating() {
        Some(data_type.to_string().to_lowercase())
    } else {
        None
    }
}
