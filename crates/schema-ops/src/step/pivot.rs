//! The `pivot` step: converts a map, or a list of keys and values, to a struct with a field for each
//! key.

use std::collections::{BTreeMap, HashSet};

use arrow_schema::{DataType, Field, FieldRef};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::annotation::is_uuid;
use crate::context::StepContext;
use crate::definition::items::{
    collect_strings, deserialize_from, iter_paths, parse_items, parse_list,
};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, EXTRA, Extra, OptionDefinition, OptionKind,
    OptionScope, ParseContext, SerializedStep, Step, StepDefinition, StepOptions, StepProperties,
    StepSyntax, ValueKind,
};
use crate::edit::conversion::{replace_leaf_values, replace_null_type};
use crate::edit::transformation::{
    IF_EXISTS, annotate_variants, inherit_identity, remove_unresolved_items,
};
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{
    FieldBuilder, FieldKind, MAP_ENTRY_NAMES, MAP_KEY_INDEX, MAP_VALUE_INDEX,
};
use crate::hint::{Setting, hint};
use crate::name::{parse_quoted_prefix, quote_name};
use crate::path::{append_name, split_once_unquoted, split_unquoted};
use crate::plan::{Function, MAX_PIVOT_KEYS, Resolution, ScanKind, TransformFunction};
use crate::recipe::Recipe;
use crate::resolver::NameIndex;
use crate::types::{can_cast, get_plain_type};

const KEY_FIELD: OptionDefinition = OptionDefinition {
    name: "key-field",
    help: "field of a list's entries that contains the key (default: key)",
    kind: OptionKind::Text,
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

const VALUE_FIELD: OptionDefinition = OptionDefinition {
    name: "value-field",
    help: "field of a list's entries that contains the value (default: value)",
    kind: OptionKind::Text,
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

/// A path, and its keys unless they are taken from the data.
type PivotItem = (String, Option<Vec<String>>);

/// The field and the options of [`Recipe::pivot`].
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::{Pivot, Recipe, text::parse_ddl};
///
/// let recipe = Recipe::new().pivot(Pivot::new("tags").keys(["env", "team"]));
/// let plan = recipe.plan(Arc::new(parse_ddl("tags map<string, int>")?))?;
/// assert_eq!(**plan.output(), parse_ddl("tags struct<env: int, team: int>")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pivot {
    /// Resolving a path with a wildcard gives one item for each field that it matches.
    items: Vec<PivotItem>,
    key_field: Option<String>,
    value_field: Option<String>,
    extra: Extra,
    if_exists: bool,
}

impl Pivot {
    /// Pivots the fields at `path` on all keys in the data, which are collected when the recipe is
    /// [resolved](Recipe::plan_next_scan).
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            items: vec![(path.into(), None)],
            key_field: None,
            value_field: None,
            extra: Extra::default(),
            if_exists: false,
        }
    }

    /// Sets the keys, in the order of the struct's fields. A key that is not a string is given as
    /// its text.
    pub fn keys(mut self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.items[0].1 = Some(collect_strings(keys));
        self
    }

    /// Sets the field of a list's entries that contains the key. The default is `key`.
    pub fn key_field(mut self, name: impl Into<String>) -> Self {
        self.key_field = Some(name.into());
        self
    }

    /// Sets the field of a list's entries that contains the value. The default is `value`.
    pub fn value_field(mut self, name: impl Into<String>) -> Self {
        self.value_field = Some(name.into());
        self
    }

    /// Sets what happens to unlisted keys, and to other fields of the entries. [`Extra::Keep`] is an
    /// error.
    pub fn extra(mut self, extra: Extra) -> Self {
        self.extra = extra;
        self
    }

    fn from_items(items: Vec<PivotItem>, options: &StepOptions) -> Result<Self, Error> {
        Ok(Self {
            items,
            key_field: options.get_value(&KEY_FIELD)?,
            value_field: options.get_value(&VALUE_FIELD)?,
            extra: options.get_choice(&EXTRA)?,
            if_exists: options.is_enabled(&IF_EXISTS)?,
        })
    }
}

impl Recipe {
    /// Converts a map, or a list of structs with a key and a value, to a struct with one field for
    /// each key. A missing key is null. A null key, and a key that one list repeats, are errors when
    /// the plan is executed.
    pub fn pivot(self, pivot: Pivot) -> Self {
        self.append_step(pivot)
    }
}

/// The table form of a [`PivotItem`], in which keys need no quoting.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a string, or a table with path and keys"
)]
struct PivotTable {
    path: String,
    keys: Option<Vec<String>>,
}

impl StepDefinition for Pivot {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "pivot",
        help: "Convert a map or a key/value list to a struct with a field for each key",
        value_names: &["PATH[=KEY:...],..."],
        value_kind: ValueKind::Text,
        example: r#""params=page:source""#,
        options: &[KEY_FIELD, VALUE_FIELD, EXTRA, IF_EXISTS],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        Self::from_items(parse_list(values[0], parse_item)?, context.options)
    }

    fn deserialize_value(value: &Value, options: &StepOptions) -> Result<Self, Error> {
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let items = parse_items(items, |item| match item {
            Value::String(text) => parse_item(text),
            table => deserialize_from(table).map(|PivotTable { path, keys }| (path, keys)),
        })?;
        Self::from_items(items, options)
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let path = arguments.take_next().into_text()?;
        let keys = arguments.take_remaining(Argument::into_scalar_text)?;
        let items = vec![(path, Some(keys).filter(|keys| !keys.is_empty()))];
        Ok(Self::from_items(items, options)?)
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let items = self.items.iter().map(|(path, keys)| match keys {
            Some(keys) => json!({ "path": path, "keys": keys }),
            None => json!({ "path": path }),
        });
        Ok(SerializedStep::new(items.collect::<Value>())
            .with_option(KEY_FIELD.name, omit_default(&self.key_field, MAP_KEY_INDEX))
            .with_option(
                VALUE_FIELD.name,
                omit_default(&self.value_field, MAP_VALUE_INDEX),
            )
            .with_choice(EXTRA.name, self.extra)
            .with_option(IF_EXISTS.name, self.if_exists))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: iter_paths(&self.items).collect(),
            scope: ColumnScope::Paths,
            can_restructure: true,
            selects_columns: false,
            specifies_types: false,
            dropped_paths: &[],
            has_naming_function: false,
        }
    }

    fn to_optional_rename(&self) -> Option<Step> {
        None
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::from_iter(self.extra.reject_keep());
        for (path, keys) in &self.items {
            let mut seen = HashSet::new();
            if let Some(key) = keys.iter().flatten().find(|key| !seen.insert(*key)) {
                let message = format!("the key {} of {path} is listed twice", quote_name(key));
                diagnostics.push(Diagnostic::syntax_error(message).with_path(path));
            }
        }
        diagnostics
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let is_container = |list: &FieldBuilder| {
            let element = &list.children[0];
            element.kind != FieldKind::Struct && !element.field.data_type().is_null()
        };
        let mut calls = Vec::new();
        let mut scanned_fields = Vec::new();
        for (index_path, keys) in
            context.resolve_arguments(root, &self.items, self.if_exists, "pivot", is_container)
        {
            let path = root.format_path(&index_path);
            let argument = root.get_descendant_mut(&index_path);
            let result = self.normalize_entries(argument, &path, context.ignore_case);
            match (context.ok_or_report(result), keys) {
                (None, _) => {}
                (Some(()), None) => scanned_fields.push(index_path),
                (Some(()), Some(keys)) => {
                    calls.push((index_path, build_result(argument, keys, context)));
                }
            }
        }
        if self.is_resolved() {
            let drop_extra = self.extra == Extra::Drop;
            context.request_transform(TransformFunction::Pivot { drop_extra }, calls);
        } else {
            context.request_scan(ScanKind::PivotKeys, scanned_fields);
        }
    }

    fn is_resolved(&self) -> bool {
        self.items.iter().all(|(_, keys)| keys.is_some())
    }

    fn resolve_step(&self, results: BTreeMap<String, Resolution>) -> Result<Step, Diagnostic> {
        let mut pivot = self.clone();
        pivot.if_exists |= remove_unresolved_items(&mut pivot.items);
        for (path, resolution) in results {
            let Resolution::Keys(mut keys) = resolution else {
                let problem = "was resolved with a type, expected keys";
                return Err(Diagnostic::for_field(ErrorKind::Mismatch, path, problem));
            };
            keys.sort_unstable();
            keys.dedup();
            if keys.len() > MAX_PIVOT_KEYS {
                let problem = format!("has more than {MAX_PIVOT_KEYS} distinct keys");
                return Err(Diagnostic::for_field(ErrorKind::Limit, path, problem)
                    .with_hint(hint!("list the keys, and use ", Setting::ExtraDrop)));
            }
            pivot.items.push((path, Some(keys)));
        }
        Ok(Step::new(pivot))
    }
}

impl Pivot {
    /// Edits the map or list `argument`, whose path is `path`, so that its entries are exactly a
    /// string key and a value.
    fn normalize_entries(
        &self,
        argument: &mut FieldBuilder,
        path: &str,
        ignore_case: bool,
    ) -> Result<(), Diagnostic> {
        if replace_untyped_entries(argument) {
            return Ok(());
        }
        if !matches!(argument.kind, FieldKind::List | FieldKind::Map) {
            let found = argument.describe_type();
            let reason = format!("expected a map or an array of structs, found {found}");
            return Err(Diagnostic::for_operation(
                ErrorKind::Type,
                "pivot",
                path,
                reason,
            ));
        }
        let entries = &mut argument.children[0];
        if entries.kind == FieldKind::Struct {
            self.select_key_and_value(entries, path, ignore_case)?;
        }
        let key_path = entries.format_child_path(path, MAP_KEY_INDEX);
        convert_key_to_text(&mut entries.children[MAP_KEY_INDEX], &key_path)
    }

    /// Replaces the children of the struct `entries` with its key field and its value field.
    fn select_key_and_value(
        &self,
        entries: &mut FieldBuilder,
        path: &str,
        ignore_case: bool,
    ) -> Result<(), Diagnostic> {
        let names = NameIndex::new(entries);
        let find_field = |name: &Option<String>, index: usize, setting: Setting| {
            let role = MAP_ENTRY_NAMES[index];
            let name = name.as_deref().unwrap_or(role);
            let (kind, problem) = match names.find_matches(name, ignore_case)[..] {
                [position] => return Ok(position),
                [] => (ErrorKind::NotFound, "does not exist"),
                _ => (ErrorKind::Ambiguous, "matches several fields"),
            };
            let choices: Vec<_> = entries
                .children
                .iter()
                .map(|child| quote_name(child.name()))
                .collect();
            let effect = format!(" names the field with the {role}: {}", choices.join(", "));
            Err(
                Diagnostic::for_field(kind, append_name(path, name), problem)
                    .with_hint(hint!(setting, effect)),
            )
        };
        let key = find_field(&self.key_field, MAP_KEY_INDEX, Setting::KeyField)?;
        let value = find_field(&self.value_field, MAP_VALUE_INDEX, Setting::ValueField)?;
        if key == value {
            let key_path = entries.format_child_path(path, key);
            let problem = "is both the key and the value";
            return Err(Diagnostic::for_field(
                ErrorKind::Ambiguous,
                key_path,
                problem,
            ));
        }
        if self.extra != Extra::Drop
            && let Some(other) =
                (0..entries.children.len()).find(|&index| index != key && index != value)
        {
            let other_path = entries.format_child_path(path, other);
            let problem = "is neither the key nor the value";
            return Err(
                Diagnostic::for_field(ErrorKind::Mismatch, other_path, problem)
                    .with_hint(hint!(Setting::ExtraDrop, " drops it")),
            );
        }
        entries.children = vec![
            entries.children[key].clone(),
            entries.children[value].clone(),
        ];
        Ok(())
    }
}

/// If `argument` or its element has the null type, as where JSON input has no entry at all, gives it
/// entries with a string key and a null value, and returns true.
fn replace_untyped_entries(argument: &mut FieldBuilder) -> bool {
    let key = Field::new(MAP_ENTRY_NAMES[MAP_KEY_INDEX], DataType::Utf8, true);
    let value = Field::new(MAP_ENTRY_NAMES[MAP_VALUE_INDEX], DataType::Null, true);
    let entries = Field::new_struct("element", vec![key, value], true);
    let (field, target) = match argument.kind {
        FieldKind::List => (&mut argument.children[0], entries),
        _ => (argument, Field::new_list("", entries, true)),
    };
    let is_untyped = field.field.data_type().is_null();
    replace_null_type(field, &FieldBuilder::new_null(target.into()));
    is_untyped
}

/// Returns the `name` of the entry field at `index`, unless it is the default.
fn omit_default(name: &Option<String>, index: usize) -> Option<&str> {
    name.as_deref()
        .filter(|&name| name != MAP_ENTRY_NAMES[index])
}

/// Converts the values of `key`, whose path is `path`, to strings.
fn convert_key_to_text(key: &mut FieldBuilder, path: &str) -> Result<(), Diagnostic> {
    let key_type = get_plain_type(key.field.data_type());
    let function = match key.kind {
        FieldKind::Leaf if key_type.is_string() => return Ok(()),
        FieldKind::Leaf if is_uuid(&key.field) => Function::UuidCast,
        FieldKind::Leaf if can_cast(key_type, &DataType::Utf8) => Function::Cast { lossy: false },
        _ => {
            let reason = format!(
                "its type is {}, which has no text form",
                key.describe_type()
            );
            return Err(Diagnostic::for_operation(
                ErrorKind::Type,
                "pivot on",
                path,
                reason,
            ));
        }
    };
    replace_leaf_values(key, function, DataType::Utf8, path)
}

/// Returns the struct that replaces the normalized `argument`, with one field for each of `keys`.
fn build_result(argument: &mut FieldBuilder, keys: &[String], context: &StepContext) -> Field {
    let value = argument.get_descendant_mut(&[0, MAP_VALUE_INDEX]);
    // Each key gets a copy of the value's type, and field ids must be unique.
    value.visit_mut(&mut FieldBuilder::clear_field_id);
    annotate_variants(value);
    let value_field = value
        .to_field(&context.inputs)
        .as_ref()
        .clone()
        .with_nullable(true);
    let fields: Vec<FieldRef> = keys
        .iter()
        .map(|key| value_field.clone().with_name(key).into())
        .collect();
    let result = Field::new_struct("", fields, argument.field.is_nullable());
    inherit_identity(result, &argument.field)
}

/// Parses the item `PATH` or `PATH=KEY:KEY...`.
fn parse_item(item: &str) -> Result<PivotItem, Diagnostic> {
    let Some((path, keys)) = split_once_unquoted(item, '=') else {
        return Ok((item.trim().into(), None));
    };
    let keys: Result<_, _> = split_unquoted(keys, ':')
        .into_iter()
        .map(parse_key)
        .collect();
    Ok((path.trim().into(), Some(keys?)))
}

/// Parses one key, with or without backticks. Surrounding whitespace is ignored.
fn parse_key(text: &str) -> Result<String, Diagnostic> {
    let text = text.trim();
    match parse_quoted_prefix(text) {
        Some((key, "")) => Ok(key),
        _ if !text.is_empty() && !text.contains('`') => Ok(text.into()),
        _ => Err(
            Diagnostic::syntax_error(format!("expected a key, found '{text}'")).with_hint(
                "colons separate keys; use backticks for a key that is empty, or has a colon or a comma",
            ),
        ),
    }
}
