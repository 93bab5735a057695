//! The Hugging Face metadata, whose features declare that a column contains class labels, images or
//! audio.
//!
//! The reader infers the feature of a column that the metadata omits. It uses a declared feature
//! only if that matches the entire column.

use arrow_schema::DataType;
use serde_json::{Map, Value, json};

use super::lineage::{FieldLineage, StageLineage};
use super::numpy::get_numpy_name;
use crate::plan::schema_index::{FieldIndex, SchemaIndex};
use crate::types::Shape;

/// Rewrites `json` for the output of the stage with `lineage`. Returns `None` if it is malformed,
/// or if it has no features and the stage changes the data.
pub(super) fn rewrite_metadata(json: &mut Value, lineage: &StageLineage) -> Option<()> {
    let features = match json.pointer("/info/features") {
        None | Some(Value::Null) => return lineage.row.is_unchanged.then_some(()),
        Some(features) => features,
    };
    let feature_names = features.as_object()?.keys();
    let input_fields = lineage.inputs.schema().fields();
    if lineage.row.is_unchanged && feature_names.eq(input_fields.iter().map(|field| field.name())) {
        return Some(());
    }

    let mut features = features.clone();
    transpose_sequences(&mut features);
    let mut input_features = vec![None; lineage.inputs.field_count()];
    index_features(
        &features,
        FieldIndex::ROW,
        lineage.inputs,
        &mut input_features,
    );
    let mut output_features = Map::new();
    for column in &lineage.row.children {
        if let Some(feature) = build_feature(column, &input_features) {
            output_features.insert(column.field.name().clone(), feature);
        }
    }
    // The other members, such as the fingerprint for caches, describe the input data.
    *json = json!({"info": {"features": output_features}});
    Some(())
}

/// Returns the features of a struct's fields, if `feature` is a plain struct.
fn get_struct_features(feature: &Value) -> Option<&Map<String, Value>> {
    if feature["_type"].is_string() {
        return None;
    }
    feature.as_object()
}

/// Replaces each `Sequence` of a struct in `feature` by its stored form: a struct of lists.
fn transpose_sequences(feature: &mut Value) {
    match feature {
        Value::Array(items) => items.iter_mut().for_each(transpose_sequences),
        Value::Object(members) => members.values_mut().for_each(transpose_sequences),
        _ => {}
    }
    if feature["_type"] == "Sequence"
        && let Some(children) = get_struct_features(&feature["feature"])
    {
        let length = feature.get("length").cloned().unwrap_or(json!(-1));
        let build_list = |child: &Value| match get_struct_features(child) {
            Some(_) => json!([child]),
            None => json!({"feature": child, "length": length, "_type": "Sequence"}),
        };
        *feature = children
            .iter()
            .map(|(name, child)| (name.clone(), build_list(child)))
            .collect();
    }
}

/// Records `feature` for the field `index` of `inputs`, and its descendants for the field's
/// descendants, in `input_features` by [`FieldIndex::index`].
fn index_features<'a>(
    feature: &'a Value,
    index: FieldIndex,
    inputs: &SchemaIndex,
    input_features: &mut [Option<&'a Value>],
) {
    input_features[index.index()] = Some(feature);
    for child in inputs.children(index) {
        let child_feature = match inputs.shape(index) {
            Shape::List(_) => feature.get(0).or(feature.get("feature")),
            _ => get_struct_features(feature)
                .and_then(|children| children.get(inputs.field(child).name())),
        };
        if let Some(child_feature) = child_feature {
            index_features(child_feature, child, inputs, input_features);
        }
    }
}

/// Returns the feature of the field `output`, or `None` if the reader must infer it.
fn build_feature(output: &FieldLineage, input_features: &[Option<&Value>]) -> Option<Value> {
    let input_feature = output
        .origin
        .and_then(|origin| input_features[origin.index()]);
    // Plain structs and lists are rebuilt, so that they include no field that the schema lacks.
    if output.is_unchanged
        && let Some(feature) = input_feature
        && !is_container(feature)
    {
        return Some(feature.clone());
    }
    match output.field.data_type() {
        DataType::Struct(fields) if fields.len() == output.children.len() => {
            let mut children = Map::new();
            for child in &output.children {
                let feature = build_feature(child, input_features)?;
                children.insert(child.field.name().clone(), feature);
            }
            Some(children.into())
        }
        list_type @ (DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..)) => {
            let item = build_feature(output.children.first()?, input_features)?;
            build_list_feature(list_type, item, input_feature)
        }
        DataType::Utf8 => Some(json!({"dtype": "string", "_type": "Value"})),
        DataType::Binary => Some(json!({"dtype": "binary", "_type": "Value"})),
        leaf_type => Some(json!({"dtype": get_numpy_name(leaf_type)?, "_type": "Value"})),
    }
}

/// Returns the feature of a list of `item`, in the notation of `input_feature` where possible.
///
/// Each version of the library reads the notation that it wrote. In all versions, `Sequence` is the
/// only notation that transposes a struct.
fn build_list_feature(
    list_type: &DataType,
    item: Value,
    input_feature: Option<&Value>,
) -> Option<Value> {
    if let Some(list) = input_feature
        && list.get("feature").is_some()
        && list["_type"].is_string()
        && (list["_type"] != "Sequence" || get_struct_features(&item).is_none())
    {
        let mut list = list.clone();
        list["feature"] = item;
        return Some(list);
    }
    matches!(list_type, DataType::List(_)).then(|| json!([item]))
}

/// Returns whether `feature` is a plain struct or a list.
fn is_container(feature: &Value) -> bool {
    get_struct_features(feature).is_some() || feature.is_array() || feature.get("feature").is_some()
}
