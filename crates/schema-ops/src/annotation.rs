//! Field metadata that represents the Parquet type annotations that no Arrow data type expresses.
//!
//! The Parquet reader sets it from the annotation, and the writer derives the annotation from it.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Metadata};
use serde_json::{Map, Value};

use crate::types::{Shape, get_plain_type, with_children};

/// The extension type of `UUID`.
pub const UUID_EXTENSION: &str = "arrow.uuid";
/// The extension type of `JSON`.
pub const JSON_EXTENSION: &str = "arrow.json";
/// The extension type of `VARIANT`.
pub const VARIANT_EXTENSION: &str = "arrow.parquet.variant";
/// The extension type of `GEOMETRY` and `GEOGRAPHY`.
pub const GEOMETRY_EXTENSION: &str = "geoarrow.wkb";
/// The key for annotations without an extension type. Its value is `ENUM` or `BSON`.
pub const LOGICAL_TYPE_KEY: &str = "PARQUET:logical_type";
/// The key that marks a `TIME` as adjusted to UTC, as in the `parquet` crate.
pub const ADJUSTED_TO_UTC_KEY: &str = "adjusted_to_utc";
/// The prefix of the keys that store the metadata of a dictionary's values, for which Arrow's Rust
/// types have no field.
pub const DICTIONARY_VALUES_PREFIX: &str = "nestwright.dictionary_values.";
/// The key of the object keys that inference hid in a map or in JSON text. Planning fails if a
/// wildcard in a step that removes or masks values matches one of them.
///
/// The value is a JSON object with a member for each key. For JSON text, the value of a member is
/// such an object again, for the keys inside it. Arrays are transparent.
pub const HIDDEN_KEYS_KEY: &str = "nestwright.hidden_keys";

/// The coordinate reference system (CRS) of a Parquet annotation that names none.
pub const DEFAULT_CRS: &str = "OGC:CRS84";
/// The CRS of a geometry whose coordinates have no known reference.
pub(crate) const UNKNOWN_CRS: &str = "srid:0";

/// The parameters of a `GEOMETRY` or `GEOGRAPHY` type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpatialType {
    /// The CRS as Parquet writes it: an identifier, `srid:N` or PROJJSON.
    pub crs: String,
    /// The edge interpolation algorithm of a `GEOGRAPHY`, in lower case. `None` for a `GEOMETRY`.
    pub edges: Option<String>,
}

impl SpatialType {
    /// Returns the parameters of `field`, if it has the GeoArrow WKB extension type.
    pub fn from_field(field: &Field) -> Option<Self> {
        if field.extension_type_name()? != GEOMETRY_EXTENSION {
            return None;
        }
        let metadata: Value =
            serde_json::from_str(field.extension_type_metadata().unwrap_or("")).unwrap_or_default();
        let crs = match &metadata["crs"] {
            Value::Null => UNKNOWN_CRS.to_owned(),
            Value::String(srid) if metadata["crs_type"] == "srid" => format!("srid:{srid}"),
            Value::String(identifier) => identifier.clone(),
            projjson => projjson.to_string(),
        };
        let edges = metadata["edges"]
            .as_str()
            .filter(|edges| *edges != "planar");
        Some(Self {
            crs,
            edges: edges.map(str::to_owned),
        })
    }

    /// Returns the field metadata of the GeoArrow WKB extension type with these parameters.
    pub fn to_metadata(&self) -> Metadata {
        let mut parameters = Map::new();
        match self.get_srid() {
            Some("0") => {}
            Some(srid) => parameters.extend([
                ("crs".into(), srid.into()),
                ("crs_type".into(), "srid".into()),
            ]),
            None => {
                let projjson = serde_json::from_str(&self.crs)
                    .ok()
                    .filter(Value::is_object);
                parameters.insert(
                    "crs".into(),
                    projjson.unwrap_or_else(|| self.crs.as_str().into()),
                );
            }
        }
        if let Some(edges) = &self.edges {
            parameters.insert("edges".into(), edges.as_str().into());
        }
        let mut metadata = Metadata::new();
        metadata.insert(EXTENSION_TYPE_NAME_KEY, GEOMETRY_EXTENSION);
        metadata.insert(
            EXTENSION_TYPE_METADATA_KEY,
            Value::Object(parameters).to_string(),
        );
        metadata
    }

    /// Returns `N` if the CRS has the form `srid:N`.
    fn get_srid(&self) -> Option<&str> {
        self.crs
            .split_once(':')
            .filter(|(prefix, _)| prefix.eq_ignore_ascii_case("srid"))
            .map(|(_, srid)| srid)
    }

    /// Returns the type's name in Spark's JSON, or `None` for a PROJJSON CRS, which has none.
    pub(crate) fn to_spark_name(&self) -> Option<String> {
        let crs = self
            .get_srid()
            .map_or_else(|| self.crs.clone(), |srid| format!("SRID:{srid}"));
        if crs.contains(['{', '(', ')', ',']) {
            return None;
        }
        Some(match &self.edges {
            None => format!("geometry({crs})"),
            Some(edges) => format!("geography({crs}, {})", edges.to_uppercase()),
        })
    }
}

/// Returns whether `field`, or the values of its dictionary, are annotated as JSON.
pub fn is_json(field: &Field) -> bool {
    let dictionary_key = format!("{DICTIONARY_VALUES_PREFIX}{EXTENSION_TYPE_NAME_KEY}");
    let dictionary_extension = field.metadata().get(&dictionary_key);
    field.extension_type_name() == Some(JSON_EXTENSION)
        || dictionary_extension.is_some_and(|name| name == JSON_EXTENSION)
}

/// Returns whether `field` contains the 16 bytes of UUIDs, and is annotated as such.
pub(crate) fn is_uuid(field: &Field) -> bool {
    field.extension_type_name() == Some(UUID_EXTENSION)
        && *get_plain_type(field.data_type()) == DataType::FixedSizeBinary(16)
}

/// Returns `field` without [`HIDDEN_KEYS_KEY`] in its metadata, at any depth.
pub fn remove_hidden_keys(field: &Field) -> Field {
    let children = Shape::from_data_type(field.data_type()).children().iter();
    let children = children.map(|child| remove_hidden_keys(child).into());
    let mut field = field
        .clone()
        .with_data_type(with_children(field.data_type(), children));
    field.metadata_mut().remove(HIDDEN_KEYS_KEY);
    field
}

/// Returns whether the values of `field` can be cast: it has no extension type, or one that only
/// annotates them.
pub(crate) fn is_convertible(field: &Field) -> bool {
    field
        .extension_type_name()
        .is_none_or(|name| [UUID_EXTENSION, JSON_EXTENSION, GEOMETRY_EXTENSION].contains(&name))
}

/// Removes from `field` the annotation metadata that no longer applies once its values are
/// converted to `new_type`.
pub(crate) fn remove_stale_annotation(field: &mut Field, new_type: &DataType) {
    let is_binary = |data_type| {
        matches!(
            data_type,
            &DataType::Binary | &DataType::LargeBinary | &DataType::BinaryView
        )
    };
    let is_time = |data_type| matches!(data_type, &DataType::Time32(_) | &DataType::Time64(_));
    let old_value_type = get_plain_type(field.data_type());
    let new_value_type = get_plain_type(new_type);
    let keeps_annotation = old_value_type == new_value_type
        || (old_value_type.is_string() && new_value_type.is_string())
        || (is_binary(old_value_type) && is_binary(new_value_type))
        || (is_time(old_value_type) && is_time(new_value_type));
    let is_convertible = is_convertible(field);
    field.metadata_mut().retain(|key, _| match key.as_str() {
        EXTENSION_TYPE_NAME_KEY | EXTENSION_TYPE_METADATA_KEY => {
            keeps_annotation || !is_convertible
        }
        LOGICAL_TYPE_KEY | ADJUSTED_TO_UTC_KEY => keeps_annotation,
        _ => !key.starts_with(DICTIONARY_VALUES_PREFIX),
    });
}
