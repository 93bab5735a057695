//! Spark's renaming operations and Beam's `Unnest`, applied to a file that Spark wrote.

use bytes::Bytes;
use nestwright::{DiagnosticKind, Flatten, Recipe};
use nestwright_testkit::format_rows;

use crate::fixtures::{
    apply_in_memory, assert_contains_tokens, assert_rejected, build_flatten_recipe, read_parquet,
    rewrite_parquet,
};

const PEOPLE_FILE: Bytes =
    Bytes::from_static(include_bytes!("../../../../testdata/spark_people.parquet"));

/// For each row of [`PEOPLE_FILE`], the values of the placeholders `$0` to `$5`.
const PEOPLE: [[&str; 6]; 5] = [
    ["James", "", "Smith", "36636", "M", "3000"],
    ["Michael", "Rose", "", "40288", "M", "4000"],
    ["Robert", "", "Williams", "42114", "M", "4000"],
    ["Maria", "Anne", "Jones", "39192", "F", "4000"],
    ["Jen", "Mary", "Brown", "", "F", "-1"],
];

/// Asserts that both back ends transform each row of [`PEOPLE_FILE`] into `row_template`, with the
/// placeholders replaced by the values in [`PEOPLE`].
#[track_caller]
fn assert_people_rows(recipe: &Recipe, row_template: &str) {
    let expected_rows = PEOPLE.map(|values| {
        let mut row = format!("{{{row_template}}}");
        for (index, value) in values.iter().enumerate() {
            row = row.replace(&format!("${index}"), value);
        }
        row
    });
    let memory_output = apply_in_memory(&read_parquet(PEOPLE_FILE), recipe).unwrap();
    assert_eq!(format_rows(&memory_output), expected_rows);
    let parquet_output = rewrite_parquet(PEOPLE_FILE, recipe).unwrap();
    assert_eq!(format_rows(&parquet_output), expected_rows);
}

const NAME_TEMPLATE: &str = "{firstname: $0, middlename: $1, lastname: $2}";

#[test]
fn with_column_renamed_renames_top_level_columns() {
    let one_rename = Recipe::new().with_column_renamed("dob", "DateOfBirth");
    assert_people_rows(
        &one_rename,
        &format!("name: {NAME_TEMPLATE}, DateOfBirth: $3, gender: $4, salary: $5"),
    );
    let two_renames = one_rename.with_column_renamed("salary", "salary_amount");
    assert_people_rows(
        &two_renames,
        &format!("name: {NAME_TEMPLATE}, DateOfBirth: $3, gender: $4, salary_amount: $5"),
    );
}

#[test]
fn struct_cast_renames_fields() {
    let cast = Recipe::new().cast([(
        "name",
        "struct<fname:string,middlename:string,lname:string>",
    )]);
    assert_people_rows(
        &cast,
        "name: {fname: $0, middlename: $1, lname: $2}, dob: $3, gender: $4, salary: $5",
    );
    let flattened = cast.flatten(Flatten::new().leaf_names(true));
    assert_people_rows(
        &flattened,
        "fname: $0, middlename: $1, lname: $2, dob: $3, gender: $4, salary: $5",
    );
}

const NAME_ALIASES: [(&str, &str); 3] = [
    ("name.firstname", "fname"),
    ("name.middlename", "mname"),
    ("name.lastname", "lname"),
];

#[test]
fn select_applies_aliases() {
    let aliases = NAME_ALIASES.map(|(path, name)| (path, Some(name)));
    let select = Recipe::new().select_as(
        aliases
            .into_iter()
            .chain(["dob", "gender", "salary"].map(|path| (path, None))),
    );
    assert_people_rows(
        &select,
        "fname: $0, mname: $1, lname: $2, dob: $3, gender: $4, salary: $5",
    );
}

#[test]
fn copy_and_drop_move_fields_to_top_level() {
    let copied = Recipe::new().copy(NAME_ALIASES).drop(["name"]);
    assert_people_rows(
        &copied,
        "dob: $3, gender: $4, salary: $5, fname: $0, mname: $1, lname: $2",
    );
    let selected = copied.select_as([
        ("dob", Some("DateOfBirth")),
        ("gender", Some("Sex")),
        ("salary", None),
        ("fname", Some("firstName")),
        ("mname", Some("middleName")),
        ("lname", Some("lastName")),
    ]);
    assert_people_rows(
        &selected,
        "DateOfBirth: $3, Sex: $4, salary: $5, firstName: $0, middleName: $1, lastName: $2",
    );
}

#[test]
fn to_df_renames_columns_by_position() {
    let names = ["newCol1", "newCol2", "newCol3", "newCol4"];
    assert_people_rows(
        &Recipe::new().to_df(names),
        &format!("newCol1: {NAME_TEMPLATE}, newCol2: $3, newCol3: $4, newCol4: $5"),
    );
    let diagnostic = assert_rejected(
        &read_parquet(PEOPLE_FILE),
        &Recipe::new().to_df(names.into_iter().take(3)),
        DiagnosticKind::Mismatch,
    );
    assert_contains_tokens(&diagnostic.message, &["3", "4"]);
}

#[test]
fn flatten_supports_naming_policies_of_unnest() {
    let other_columns = "dob: $3, gender: $4, salary: $5";
    assert_people_rows(
        &build_flatten_recipe(),
        &format!("name_firstname: $0, name_middlename: $1, name_lastname: $2, {other_columns}"),
    );
    let leaf_names = Recipe::new().flatten(Flatten::new().leaf_names(true));
    assert_people_rows(
        &leaf_names,
        &format!("firstname: $0, middlename: $1, lastname: $2, {other_columns}"),
    );
    let plus_separator = Recipe::new().flatten(Flatten::new().separator("+"));
    assert_people_rows(
        &plus_separator,
        &format!("name+firstname: $0, name+middlename: $1, name+lastname: $2, {other_columns}"),
    );
}
