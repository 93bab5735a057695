//! Compact notations for schemas and recipes, and assertions on the results of planning.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use nestwright_schema_ops::plan::{Node, Shape, with_children};
use nestwright_schema_ops::text::parse_ddl;
use nestwright_schema_ops::{
    Error, ErrorKind, Plan, Recipe, Setting, Step, StepOptions, list_steps,
};

const FIELD_ID_KEY: &str = "PARQUET:field_id";

/// Parses `ddl`, in which `comment '#7'` is the field id 7.
pub(crate) fn parse_schema(ddl: &str) -> SchemaRef {
    let schema = parse_ddl(ddl).unwrap();
    let fields: Fields = schema.fields().iter().map(convert_id_comments).collect();
    Arc::new(Schema::new(fields))
}

fn convert_id_comments(field: &FieldRef) -> FieldRef {
    let children = Shape::from_field(field)
        .children()
        .iter()
        .map(convert_id_comments);
    let data_type = with_children(field.data_type(), children);
    let mut result = Field::clone(field).with_data_type(data_type);
    if let Some(comment) = field.metadata().get("comment")
        && let Some(field_id) = comment.strip_prefix('#')
    {
        result.set_metadata([(FIELD_ID_KEY, field_id)]);
    }
    result.into()
}

pub(crate) fn build_schema(fields: impl IntoIterator<Item = Field>) -> SchemaRef {
    Arc::new(Schema::new(fields.into_iter().collect::<Fields>()))
}

/// Returns `schema` in a compact notation: `s{a}` is a struct, `[..]` a list, `<k, v>` a map, `!`
/// non-nullable and `#n` a field id. The type of a leaf is shown unless it is `int`.
pub(crate) fn format_schema(schema: &Schema) -> String {
    format_fields(schema.fields())
}

fn format_fields(fields: &[FieldRef]) -> String {
    let texts: Vec<_> = fields
        .iter()
        .map(|field| format!("{}{}", field.name(), format_field_type(field)))
        .collect();
    texts.join(", ")
}

fn format_field_type(field: &Field) -> String {
    let mut text = match (Shape::from_field(field), field.data_type()) {
        (Shape::Struct(children), _) => format!("{{{}}}", format_fields(children)),
        (Shape::List(entries), DataType::Map(..)) => {
            format!("<{}>", format_fields(Shape::from_field(entries).children()))
        }
        (Shape::List(element), _) => format!("[{}]", format_field_type(element)),
        (Shape::Leaf, DataType::Int32) => String::new(),
        (Shape::Leaf, other) => format!(":{other}"),
    };
    if !field.is_nullable() {
        text.push('!');
    }
    if let Some(field_id) = field.metadata().get(FIELD_ID_KEY) {
        text += &format!("#{field_id}");
    }
    text
}

/// A recipe, or flags such as `rename a=b; drop c` in which a schema file is replaced by its DDL.
pub(crate) trait IntoRecipe: Sized {
    fn try_into_recipe(self) -> Result<Recipe, Error>;

    #[track_caller]
    fn into_recipe(self) -> Recipe {
        self.try_into_recipe().unwrap()
    }
}

impl IntoRecipe for Recipe {
    fn try_into_recipe(self) -> Result<Recipe, Error> {
        Ok(self)
    }
}

impl IntoRecipe for &str {
    fn try_into_recipe(self) -> Result<Recipe, Error> {
        let mut recipe = Recipe::new();
        for flag in self.split("; ") {
            let name = flag.split(' ').next().unwrap();
            let syntax = list_steps().find(|syntax| syntax.name == name).unwrap();
            let words = flag.splitn(1 + syntax.value_names.len(), ' ');
            let values: Vec<_> = words.skip(1).collect();
            let load_schema = |ddl: &str| Ok::<_, String>(parse_schema(ddl));
            let step = Step::parse_flag(name, &values, &StepOptions::new(), load_schema)?;
            recipe = recipe.with_step(step);
        }
        Ok(recipe)
    }
}

#[track_caller]
pub(crate) fn build_plan(ddl: &str, steps: impl IntoRecipe) -> Plan {
    match steps.into_recipe().plan(parse_schema(ddl)) {
        Ok(plan) => plan,
        Err(error) => panic!("planning failed: {error}"),
    }
}

/// Returns the output columns of `plan`, which must have one stage.
#[track_caller]
pub(crate) fn get_columns(plan: &Plan) -> &[Node] {
    &plan.as_reshape().unwrap().columns
}

/// Asserts that `steps` convert the schema `ddl` to `expected`, in [`format_schema`]'s notation.
#[track_caller]
pub(crate) fn assert_output(ddl: &str, steps: impl IntoRecipe, expected: &str) {
    assert_eq!(format_schema(build_plan(ddl, steps).output()), expected);
}

/// Asserts that parsing `steps`, or planning them for the schema `ddl`, fails with `kind`.
#[track_caller]
pub(crate) fn assert_rejected(ddl: &str, steps: impl IntoRecipe, kind: ErrorKind) -> Error {
    let recipe = steps.try_into_recipe();
    let error = match recipe.and_then(|recipe| recipe.plan(parse_schema(ddl))) {
        Ok(plan) => panic!("expected an error, got {}", format_schema(plan.output())),
        Err(error) => error,
    };
    assert_eq!(error.kind(), kind, "{error}");
    error
}

/// Chainable assertions on the first diagnostic of an error.
pub(crate) trait ErrorAssertions {
    fn assert_path(&self, expected: &str) -> &Self;
    fn assert_message_contains(&self, expected: &str) -> &Self;
    fn assert_hint_contains(&self, expected: &str) -> &Self;
    fn assert_hint_setting(&self, expected: Setting) -> &Self;
}

impl ErrorAssertions for Error {
    #[track_caller]
    fn assert_path(&self, expected: &str) -> &Self {
        assert_eq!(self.path(), Some(expected), "{self}");
        self
    }

    #[track_caller]
    fn assert_message_contains(&self, expected: &str) -> &Self {
        assert!(self.mistakes()[0].message.contains(expected), "{self}");
        self
    }

    #[track_caller]
    fn assert_hint_contains(&self, expected: &str) -> &Self {
        let hint = self.hint();
        assert!(hint.is_some_and(|hint| hint.contains(expected)), "{self}");
        self
    }

    #[track_caller]
    fn assert_hint_setting(&self, expected: Setting) -> &Self {
        let hint = self.hint().expect("the error has a hint");
        assert!(hint.contains_setting(expected), "{self}");
        let text_without_settings = hint.render(|_| String::new());
        assert!(!text_without_settings.contains("--"), "{self}");
        self
    }
}

/// Returns the message of the DDL parser for the malformed type `ddl`.
pub(crate) fn get_type_error_message(ddl: &str) -> String {
    parse_ddl(&format!("x: {ddl}")).unwrap_err().message
}
