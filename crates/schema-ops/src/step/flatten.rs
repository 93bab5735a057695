//! The `flatten` step: replaces structs with their leaf fields.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::fmt::Display;

use serde_json::Value;

use crate::context::StepContext;
use crate::definition::items::{
    build_value_error, deserialize_named_paths, iter_names, iter_paths, iter_quoted_paths,
    serialize_named_paths,
};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, FUNCTION_PLACEHOLDER, NameFn,
    OptionDefinition, OptionKind, OptionScope, ParseContext, SerializedStep, Step, StepDefinition,
    StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::edit::collision::{ON_COLLISION, OnCollision, add_suffixes};
use crate::edit::extraction::clear_duplicate_field_ids;
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath, MAP_VALUE_INDEX};
use crate::hint::{Setting, hint};
use crate::path::append_name;
use crate::recipe::Recipe;

const DEFAULT_SEPARATOR: &str = "_";

pub(super) const SEPARATOR: OptionDefinition = OptionDefinition {
    name: "separator",
    help: "the text between the parts of a name (flatten's default is _)",
    kind: OptionKind::Text,
    scope: OptionScope::AllSteps,
    only_suppresses_errors: false,
};

const LEAF_NAMES: OptionDefinition = OptionDefinition {
    name: "leaf-names",
    help: "keep the name of each leaf, without the names of its ancestors",
    kind: OptionKind::Switch,
    scope: OptionScope::AllSteps,
    only_suppresses_errors: false,
};

const MAX_DEPTH: OptionDefinition = OptionDefinition {
    name: "max-depth",
    help: "flatten at most this many levels",
    kind: OptionKind::Integer,
    scope: OptionScope::AllSteps,
    only_suppresses_errors: false,
};

const THROUGH_LISTS: OptionDefinition = OptionDefinition {
    name: "through-lists",
    help: "convert a list of structs to a list for each leaf",
    kind: OptionKind::Switch,
    scope: OptionScope::AllSteps,
    only_suppresses_errors: false,
};

const LEAVES: OptionDefinition = OptionDefinition {
    name: "leaves",
    help: "PATH=NAME items that name single leaves",
    kind: OptionKind::Structured,
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

/// The options of [`Recipe::flatten`].
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::{Flatten, Recipe, text::parse_ddl};
///
/// let schema = Arc::new(parse_ddl("user struct<id: int, geo: struct<city: string>>")?);
/// let options = Flatten::new().separator("+").name("user.id", "id");
/// let plan = Recipe::new().flatten(options).plan(schema)?;
/// assert_eq!(plan.output().field(0).name(), "id");
/// assert_eq!(plan.output().field(1).name(), "user+geo+city");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Flatten {
    path: Option<String>,
    separator: Option<String>,
    leaf_names: bool,
    max_depth: Option<usize>,
    on_collision: OnCollision,
    through_lists: bool,
    /// Pairs of a leaf's path and its name.
    explicit_names: Vec<(String, String)>,
    naming_function: Option<NameFn>,
}

impl Flatten {
    /// Flattens every struct outside lists and maps, and joins names with `_`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Flattens only the struct at `path`, within its parent. If `path` is a list or a map,
    /// flattens the structs inside its elements or values.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// Sets the text between the parts of a name.
    pub fn separator(mut self, separator: impl Into<String>) -> Self {
        self.separator = Some(separator.into());
        self
    }

    /// Sets whether leaves keep their own names, as with Beam's `KEEP_NESTED_NAME`.
    pub fn leaf_names(mut self, leaf_names: bool) -> Self {
        self.leaf_names = leaf_names;
        self
    }

    /// Flattens at most `levels` levels of structs.
    pub fn max_depth(mut self, levels: usize) -> Self {
        self.max_depth = Some(levels);
        self
    }

    /// Sets what happens when two leaves would have the same name.
    pub fn on_collision(mut self, on_collision: OnCollision) -> Self {
        self.on_collision = on_collision;
        self
    }

    /// Sets whether a list of structs becomes a list for each leaf.
    pub fn through_lists(mut self, through_lists: bool) -> Self {
        self.through_lists = through_lists;
        self
    }

    /// Sets the `name` of the leaf at `path`. This takes precedence over the other options.
    pub fn name(mut self, path: impl Into<String>, name: impl Into<String>) -> Self {
        self.explicit_names.push((path.into(), name.into()));
        self
    }

    /// Names leaves with `function`, as with Beam's `withFieldNameFunction`. It is called during
    /// planning for every leaf, including top-level ones, with the segments of the leaf's path.
    pub fn name_with(self, function: impl Fn(&[&str]) -> String + Send + Sync + 'static) -> Self {
        self.try_name_with(move |segments| Ok::<_, Infallible>(function(segments)))
    }

    /// Like [`name_with`](Self::name_with), for a `function` that can fail. The step stops at the
    /// first error.
    pub fn try_name_with<E: Display>(
        mut self,
        function: impl Fn(&[&str]) -> Result<String, E> + Send + Sync + 'static,
    ) -> Self {
        self.naming_function = Some(NameFn::new(function));
        self
    }

    fn from_options(path: Option<String>, options: &StepOptions) -> Result<Self, Error> {
        Ok(Self {
            path,
            separator: options.get_value(&SEPARATOR)?,
            leaf_names: options.is_enabled(&LEAF_NAMES)?,
            max_depth: options.get_value(&MAX_DEPTH)?,
            on_collision: options.get_choice(&ON_COLLISION)?,
            through_lists: options.is_enabled(&THROUGH_LISTS)?,
            explicit_names: options
                .convert_value(&LEAVES, deserialize_named_paths)?
                .unwrap_or_default(),
            naming_function: None,
        })
    }
}

impl Recipe {
    /// Replaces each struct with its leaf fields, in depth-first order. A leaf is nullable if any
    /// enclosing struct was.
    pub fn flatten(self, options: Flatten) -> Self {
        self.append_step(options)
    }
}

impl StepDefinition for Flatten {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "flatten",
        help: "Replace structs with their leaf fields: all structs, or those at PATH",
        value_names: &["PATH"],
        value_kind: ValueKind::OptionalText,
        example: "true",
        options: &[
            SEPARATOR,
            LEAF_NAMES,
            MAX_DEPTH,
            ON_COLLISION,
            THROUGH_LISTS,
            LEAVES,
        ],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let path = values.first().map(|&path| path.to_owned());
        Self::from_options(path, context.options)
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        Err(build_value_error("true or a path", value))
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let path = arguments.take_next().into_optional(Argument::into_text)?;
        let names = arguments.take_keyword("names");
        let function = arguments.take_keyword("name-with");
        Ok(Self {
            explicit_names: names
                .into_optional(Argument::into_text_entries)?
                .unwrap_or_default(),
            naming_function: function.into_optional(Argument::into_function)?,
            ..Self::from_options(path, options)?
        })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let value = self.path.as_deref().map_or(Value::Bool(true), Value::from);
        let function = self.naming_function.as_ref().map(|_| FUNCTION_PLACEHOLDER);
        let mut step = SerializedStep::new(value)
            .with_option(SEPARATOR.name, self.separator.as_deref())
            .with_option(LEAF_NAMES.name, self.leaf_names)
            .with_option(MAX_DEPTH.name, self.max_depth)
            .with_choice(ON_COLLISION.name, self.on_collision)
            .with_option(THROUGH_LISTS.name, self.through_lists)
            .with_option("name-with", function);
        if !self.explicit_names.is_empty() {
            step = step.with_option(LEAVES.name, serialize_named_paths(&self.explicit_names)?);
        }
        Ok(step)
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: self
                .path
                .iter()
                .chain(iter_paths(&self.explicit_names))
                .collect(),
            scope: ColumnScope::All,
            can_restructure: true,
            selects_columns: false,
            specifies_types: false,
            dropped_paths: &[],
            has_naming_function: self.naming_function.is_some(),
        }
    }

    fn to_optional_rename(&self) -> Option<Step> {
        None
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        if self.max_depth == Some(0) {
            let diagnostic =
                Diagnostic::syntax_error("the maximum depth must be at least 1, found 0");
            return vec![diagnostic.with_hint("omit the maximum depth to flatten all levels")];
        }
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let matches = context.resolve_paths(root, iter_quoted_paths(&self.explicit_names));
        let mut unused_names = context
            .zip_unique_matches(root, matches, iter_names(&self.explicit_names))
            .into_iter()
            .collect();
        // Descendants are flattened before their ancestors, so that index paths remain valid.
        for (parent, selection) in self.find_parents(root, context).into_iter().rev() {
            let result =
                self.flatten_children(root, &parent, &selection, &mut unused_names, context);
            let Some(fields) = context.ok_or_report(result) else {
                return;
            };
            root.get_descendant_mut(&parent).children = fields;
        }
        let unused_names: HashSet<_> = unused_names.into_values().collect();
        for (path, name) in &self.explicit_names {
            if unused_names.contains(name) {
                let problem = "has an explicit name, but is not a leaf of a flattened struct";
                context.report_error(Diagnostic::for_field(ErrorKind::Type, path, problem));
            }
        }
    }
}

/// The children of one struct that are flattened into it.
enum ChildSelection {
    All,
    Indices(HashSet<usize>),
}

impl Flatten {
    /// Returns the structs that receive the leaves, each with the children to flatten.
    fn find_parents(
        &self,
        root: &FieldBuilder,
        context: &mut StepContext,
    ) -> BTreeMap<IndexPath, ChildSelection> {
        let Some(path) = &self.path else {
            return [(IndexPath::new(), ChildSelection::All)].into();
        };
        let matches = context.resolve_paths(root, [path]).concat();
        let mut parents = BTreeMap::new();
        for mut index_path in matches.iter().cloned() {
            if self.can_flatten(root.get_descendant(&index_path))
                && !root.is_map_key_or_value(&index_path)
            {
                let index = index_path.pop();
                let selection = parents
                    .entry(index_path)
                    .or_insert(ChildSelection::Indices(HashSet::new()));
                if let ChildSelection::Indices(indices) = selection {
                    indices.extend(index);
                }
                continue;
            }
            // The field itself remains. Flatten into the struct of its elements or values.
            let mut field = root
                .get_descendant(&index_path)
                .descend_through_lists(&mut index_path);
            while field.kind == FieldKind::MapEntries {
                index_path.push(MAP_VALUE_INDEX);
                field = field.children[MAP_VALUE_INDEX].descend_through_lists(&mut index_path);
            }
            if field.kind == FieldKind::Struct {
                parents.insert(index_path, ChildSelection::All);
            }
        }
        if parents.is_empty()
            && let Some(first_match) = matches.first()
        {
            let found = root.get_descendant(first_match).describe_type();
            let reason = format!("expected a struct, or a list or map of structs, found {found}");
            let path = root.format_path(first_match);
            context.report_error(Diagnostic::for_operation(
                ErrorKind::Type,
                "flatten",
                path,
                reason,
            ));
        }
        parents
    }

    /// Returns whether `field` is replaced with its leaves when it is flattened.
    fn can_flatten(&self, field: &FieldBuilder) -> bool {
        match field.kind {
            FieldKind::Struct => true,
            FieldKind::List => self.through_lists && self.can_flatten(&field.children[0]),
            FieldKind::Leaf | FieldKind::Map | FieldKind::MapEntries => false,
        }
    }

    /// Returns the new fields of the struct at `parent`, after flattening the `selection` of its
    /// children. Each explicit name that is applied is removed from `unused_names`.
    fn flatten_children(
        &self,
        root: &FieldBuilder,
        parent: &[usize],
        selection: &ChildSelection,
        unused_names: &mut HashMap<IndexPath, &String>,
        context: &mut StepContext,
    ) -> Result<Vec<FieldBuilder>, Diagnostic> {
        if root.is_in_map_key(parent) {
            let reason = "it is part of a map key, and merging nulls could make two keys equal";
            let path = root.format_path(parent);
            return Err(
                Diagnostic::for_operation(ErrorKind::Type, "flatten", path, reason)
                    .with_hint("explode the map first"),
            );
        }
        let parent_segment_count = root.collect_segments(parent).len();
        let separator = self.separator.as_deref().unwrap_or(DEFAULT_SEPARATOR);
        let mut fields = Vec::new();
        let mut sources = Vec::new();
        let mut has_new_name = Vec::new();
        for (index, child) in root.get_descendant(parent).children.iter().enumerate() {
            let is_selected = match selection {
                ChildSelection::All => true,
                ChildSelection::Indices(indices) => indices.contains(&index),
            };
            let levels = if is_selected {
                self.max_depth.unwrap_or(usize::MAX)
            } else {
                0
            };
            let mut leaves = Vec::new();
            self.collect_leaves(child, &mut [parent, &[index]].concat(), levels, &mut leaves);
            let first_leaf_index = fields.len();
            for (source, mut leaf) in leaves {
                let segments = root.collect_segments(&source);
                let name = match (unused_names.remove(&source), &self.naming_function) {
                    (Some(name), _) => name.clone(),
                    (None, Some(function)) if is_selected => function.compute_name(&segments)?,
                    _ if self.leaf_names => segments[segments.len() - 1].into(),
                    _ => segments[parent_segment_count..].join(separator),
                };
                let is_renamed = leaf.set_name(&name);
                has_new_name.push(is_renamed || source.len() > parent.len() + 1);
                fields.push(leaf);
                sources.push(source);
            }
            if self.through_lists {
                clear_duplicate_field_ids(&mut fields[first_leaf_index..]);
            }
        }

        if self.on_collision == OnCollision::Suffix {
            let mut names: Vec<_> = fields.iter().map(|field| field.name().to_owned()).collect();
            add_suffixes(&mut names, &has_new_name, std::convert::identity);
            let parent_path = root.format_path(parent);
            for ((field, name), source) in fields.iter_mut().zip(&names).zip(&sources) {
                field.set_name(name);
                let new_path = append_name(&parent_path, field.name());
                context.record_positional_result(root.format_path(source), new_path);
            }
        }
        context.check_unique_names(
            &fields,
            |index| has_new_name[index],
            |index| root.format_path(&sources[index]),
            || {
                hint!(
                    "rename one of them first, choose another ",
                    Setting::Separator,
                    ", or use ",
                    Setting::OnCollisionSuffix
                )
            },
        );
        Ok(fields)
    }

    /// Appends to `leaves` the fields that replace `field` when `levels` levels of structs are
    /// flattened, each with its old index path. `index_path` is that of `field`.
    fn collect_leaves(
        &self,
        field: &FieldBuilder,
        index_path: &mut IndexPath,
        levels: usize,
        leaves: &mut Vec<(IndexPath, FieldBuilder)>,
    ) {
        if levels == 0 || !self.can_flatten(field) {
            leaves.push((index_path.clone(), field.clone()));
            return;
        }
        let first_leaf_index = leaves.len();
        let remaining_levels = levels - usize::from(field.kind == FieldKind::Struct);
        for (index, child) in field.children.iter().enumerate() {
            index_path.push(index);
            self.collect_leaves(child, index_path, remaining_levels, leaves);
            index_path.pop();
        }
        for (_, leaf) in &mut leaves[first_leaf_index..] {
            if field.kind == FieldKind::List {
                leaf.set_name(field.children[0].name());
                let element = std::mem::replace(leaf, field.with_children(Vec::new()));
                leaf.children.push(element);
            } else if field.field.is_nullable() {
                leaf.set_nullable(true);
            }
        }
    }
}
