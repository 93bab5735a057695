//! The `add` step: appends null or constant fields to structs at any depth.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use arrow_schema::Field;
use serde_json::Value;

use crate::context::StepContext;
use crate::definition::items::{build_value_error, parse_items, split_assignment};
use crate::definition::typed_items::{
    TypedItem, deserialize_typed_item, iter_top_level_characters, serialize_typed_item,
    split_typed_items,
};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step,
    StepDefinition, StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath, Origin};
use crate::hint::hint;
use crate::limits::LimitChecker;
use crate::literal;
use crate::path::{Path, Segment};
use crate::plan::Literal;
use crate::recipe::Recipe;
use crate::target_type::Type;
use crate::text::format_type;

/// The arguments of [`Recipe::add`].
#[derive(Debug)]
pub(super) struct AddFields {
    /// Each path ends with the new name. A field without a default is null.
    fields: Vec<TypedItem>,
}

impl Recipe {
    /// Appends a null field of `data_type` at `path`, at the top level or in a struct at any depth.
    pub fn add(self, path: impl Into<String>, data_type: impl Into<Type>) -> Self {
        self.append_step(AddFields::from_field(path.into(), data_type.into(), None))
    }

    /// Like [`add`](Self::add), with a constant `value`, such as `5` or `"2024-01-31"`. The field
    /// is null where its parent is null.
    pub fn add_default(
        self,
        path: impl Into<String>,
        data_type: impl Into<Type>,
        value: impl Display,
    ) -> Self {
        let default = Some(value.to_string());
        self.append_step(AddFields::from_field(
            path.into(),
            data_type.into(),
            default,
        ))
    }
}

impl StepDefinition for AddFields {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "add",
        help: "Add a null or constant field at any depth",
        value_names: &["PATH=TYPE [default VALUE]"],
        value_kind: ValueKind::Text,
        example: r#"["version=int default 1"]"#,
        options: &[],
    };

    fn parse_flag(values: &[&str], _context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let fields = parse_items(split_typed_items(values[0]), parse_field)?;
        Ok(Self { fields })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        let Value::Array(items) = value else {
            return Err(build_value_error("a string or an array", value));
        };
        let fields = parse_items(items, |item| match item {
            Value::String(text) => parse_field(text),
            table => deserialize_typed_item(table),
        })?;
        Ok(Self { fields })
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let path = arguments.take_next().into_text()?;
        let data_type = arguments.take_next().into_type()?;
        let default = arguments
            .take_keyword("default")
            .into_optional(Argument::into_scalar_text)?;
        Ok(Self::from_field(path, data_type, default))
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let items = self
            .fields
            .iter()
            .map(|item| serialize_typed_item(&item.path, &item.data_type, item.default.as_deref()))
            .collect::<Result<Value, _>>()?;
        Ok(SerializedStep::new(items))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: self.fields.iter().map(|item| &item.path).collect(),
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
        // The caller reports malformed paths.
        self.fields
            .iter()
            .filter(|item| Path::parse(&item.path).is_ok())
            .filter_map(|item| NewField::from_item(item).err())
            .collect()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let mut new_fields = Vec::new();
        for item in &self.fields {
            new_fields.extend(context.ok_or_report(NewField::from_item(item)));
        }
        let parent_paths = new_fields
            .iter()
            .filter_map(|new_field| new_field.parent_path.as_ref());
        let mut parent_matches = context.resolve_paths(root, parent_paths).into_iter();
        let mut limit_checker = LimitChecker::default();
        let mut fields_by_parent = BTreeMap::<IndexPath, Vec<FieldBuilder>>::new();
        for new_field in new_fields {
            let parent = match new_field.parent_path {
                Some(_) => parent_matches.next().and_then(|mut fields| fields.pop()),
                None => Some(IndexPath::new()),
            };
            let Some(parent) = parent else { continue };
            if let Err(diagnostic) = limit_checker.add_type(new_field.field.data_type(), 0) {
                context.report_error(diagnostic);
                return;
            }
            let Some(parent) = context.ok_or_report(find_struct(root, parent)) else {
                continue;
            };
            let mut builder = FieldBuilder::new_null(Arc::new(new_field.field));
            if let Some(value) = new_field.value
                && let Some(anchor) = root.get_descendant(&parent).get_anchor()
            {
                builder.origin = Origin::Const { value, anchor };
            }
            fields_by_parent.entry(parent).or_default().push(builder);
        }
        for (parent, fields) in fields_by_parent {
            append_fields(root, &parent, fields, context);
        }
    }
}

impl AddFields {
    fn from_field(path: String, data_type: Type, default: Option<String>) -> Self {
        let fields = vec![TypedItem {
            path,
            data_type,
            default,
        }];
        Self { fields }
    }
}

/// A field to add, after its path, type and default are parsed.
struct NewField {
    /// `None` for a top-level column.
    parent_path: Option<String>,
    field: Field,
    /// `None` for null.
    value: Option<Literal>,
}

impl NewField {
    fn from_item(item: &TypedItem) -> Result<Self, Diagnostic> {
        let build_error =
            |reason: &str| Diagnostic::for_operation(ErrorKind::Syntax, "add", &item.path, reason);
        let mut path = Path::parse(&item.path)?.without_patterns();
        let name = match path.segments.pop() {
            Some(Segment::Name(name)) if !path.has_wildcard() => name,
            _ => return Err(build_error("the path contains a wildcard")),
        };
        let field = item.data_type.to_field(&item.path)?.with_name(name);
        let value = match &item.default {
            Some(text) => Some(literal::parse_literal(text, field.data_type()).map_err(
                |hint| {
                    let expected_type = format_type(field.data_type());
                    build_error(&format!("'{text}' is not a valid {expected_type}")).with_hint(hint)
                },
            )?),
            None if field.is_nullable() => None,
            None => return Err(build_error("a NOT NULL field needs a default")),
        };
        Ok(Self {
            parent_path: (!path.segments.is_empty()).then(|| path.to_string()),
            field,
            value,
        })
    }
}

/// Returns the struct at `index_path`, or inside the lists there. Any other type is an error.
fn find_struct(root: &FieldBuilder, mut index_path: IndexPath) -> Result<IndexPath, Diagnostic> {
    let field = root.get_descendant(&index_path);
    let kind = field.descend_through_lists(&mut index_path).kind;
    if kind == FieldKind::Struct {
        return Ok(index_path);
    }
    let path = root.format_path(&index_path);
    let reason = format!("expected a struct, found {}", field.describe_type());
    let diagnostic = Diagnostic::for_operation(ErrorKind::Type, "add a field to", &path, reason);
    if kind == FieldKind::MapEntries {
        Err(diagnostic.with_hint(format!("the path of the map's values is {path}.value")))
    } else {
        Err(diagnostic)
    }
}

/// Appends `fields` to the struct at `parent`, and reports name collisions.
fn append_fields(
    root: &mut FieldBuilder,
    parent: &[usize],
    fields: Vec<FieldBuilder>,
    context: &mut StepContext,
) {
    let first_new_index = root.get_descendant(parent).children.len();
    root.get_descendant_mut(parent).children.extend(fields);
    let describe_source = |index| {
        let path = root.format_path(&[parent, &[index]].concat());
        if index < first_new_index {
            path
        } else {
            format!("the new {path}")
        }
    };
    context.check_unique_names(
        &root.get_descendant(parent).children,
        |index| index >= first_new_index,
        describe_source,
        || hint!("drop the existing field first"),
    );
}

/// Parses the item `PATH=TYPE [default VALUE]`.
fn parse_field(item: &str) -> Result<TypedItem, Diagnostic> {
    const KEYWORD: &str = "default";
    let (path, mut ddl) = split_assignment(item, "PATH=TYPE [default VALUE]")?;
    let is_keyword_at = |offset: usize| {
        ddl.get(offset..offset + KEYWORD.len())
            .is_some_and(|word| word.eq_ignore_ascii_case(KEYWORD))
    };
    let space_before_keyword = iter_top_level_characters(ddl)
        .find(|&(offset, character)| character.is_ascii_whitespace() && is_keyword_at(offset + 1));
    let mut default = None;
    if let Some((offset, _)) = space_before_keyword {
        default = parse_default(ddl[offset + 1 + KEYWORD.len()..].trim())?;
        ddl = &ddl[..offset];
    }
    Ok(TypedItem {
        path: path.trim().into(),
        data_type: ddl.trim().into(),
        default,
    })
}

/// Parses the `VALUE` of an item: one word, a date and time, or quoted text in which each quote is
/// doubled. Returns `None` for an unquoted `null`.
fn parse_default(text: &str) -> Result<Option<String>, Diagnostic> {
    for delimiter in ["'", "\""] {
        let escaped_delimiter = delimiter.repeat(2);
        if let Some(unprefixed) = text.strip_prefix(delimiter)
            && let Some(contents) = unprefixed.strip_suffix(delimiter)
            && !contents.replace(&escaped_delimiter, "").contains(delimiter)
        {
            return Ok(Some(contents.replace(&escaped_delimiter, delimiter)));
        }
    }
    let has_several_words =
        text.contains(char::is_whitespace) && text.contains(char::is_alphabetic);
    if text.is_empty() || has_several_words || text.contains(['\'', '"', '`', ',', '=']) {
        let message = format!("expected one value after default, found '{text}'");
        return Err(Diagnostic::syntax_error(message).with_hint(
            "put text in single quotes and double each quote inside it; NOT NULL precedes default",
        ));
    }
    Ok((!text.eq_ignore_ascii_case("null")).then(|| text.into()))
}
