//! Equivalents of Spark's rename idioms and of Beam's `Unnest`, on a file that Spark wrote.

use serde_json::{Value, json};

use crate::test_directory::TestDirectory;

/// Returns the input rows: first, middle and last name, date of birth, gender and salary.
fn get_input_rows() -> [[Value; 6]; 5] {
    [
        ("James", "", "Smith", "36636", "M", 3000),
        ("Michael", "Rose", "", "40288", "M", 4000),
        ("Robert", "", "Williams", "42114", "M", 4000),
        ("Maria", "Anne", "Jones", "39192", "F", 4000),
        ("Jen", "Mary", "Brown", "", "F", -1),
    ]
    .map(|(first, middle, last, dob, gender, salary)| {
        [
            json!(first),
            json!(middle),
            json!(last),
            json!(dob),
            json!(gender),
            json!(salary),
        ]
    })
}

/// Checks the output of `head` and `rewrite` for `steps`. Rows are compared as text, so the field
/// order must match at every depth.
#[track_caller]
fn assert_output(steps: &str, build_expected_row: impl Fn([Value; 6]) -> Value) {
    let directory = TestDirectory::new();
    let expected = Value::from_iter(get_input_rows().map(build_expected_row)).to_string();
    let preview = format!("people.parquet {steps}");
    assert_eq!(
        Value::from(directory.read_rows(&preview)).to_string(),
        expected
    );
    let report = directory.run_rewrite(&format!("{preview} -o out.parquet"));
    assert_eq!(
        Value::from(directory.read_rows("out.parquet")).to_string(),
        expected
    );
    assert_eq!(
        directory.read_ddl("out.parquet"),
        directory.read_ddl(&preview)
    );
    for column in report["schemas"][0]["columns"].as_array().unwrap() {
        assert!(
            column["route"] == "copy" || column["route"] == "relevel",
            "{column} was decoded"
        );
    }
}

const CAST_STEP: &str = "--cast 'name=struct<fname:string,middlename:string,lname:string>'";
const COPY_STEPS: &str =
    "--copy name.firstname=fname,name.middlename=mname,name.lastname=lname --drop name";

fn build_name(first: Value, middle: Value, last: Value) -> Value {
    json!({"firstname": first, "middlename": middle, "lastname": last})
}

#[test]
fn renames_a_column() {
    assert_output(
        "--rename-if-exists dob=DateOfBirth",
        |[first, middle, last, dob, gender, salary]| json!({"name": build_name(first, middle, last), "DateOfBirth": dob, "gender": gender, "salary": salary}),
    );
}

#[test]
fn renames_two_columns() {
    assert_output(
        "--rename-if-exists dob=DateOfBirth --rename-if-exists salary=salary_amount",
        |[first, middle, last, dob, gender, salary]| json!({"name": build_name(first, middle, last), "DateOfBirth": dob, "gender": gender, "salary_amount": salary}),
    );
}

#[test]
fn renames_by_a_cast() {
    assert_output(CAST_STEP, |[first, middle, last, dob, gender, salary]| {
        let name = json!({"fname": first, "middlename": middle, "lname": last});
        json!({"name": name, "dob": dob, "gender": gender, "salary": salary})
    });
}

#[test]
fn selects_nested_fields() {
    assert_output(
        "--select name.firstname=fname,name.middlename=mname,name.lastname=lname,dob,gender,salary",
        |[first, middle, last, dob, gender, salary]| json!({"fname": first, "mname": middle, "lname": last, "dob": dob, "gender": gender, "salary": salary}),
    );
}

#[test]
fn copies_and_drops() {
    assert_output(
        COPY_STEPS,
        |[first, middle, last, dob, gender, salary]| json!({"dob": dob, "gender": gender, "salary": salary, "fname": first, "mname": middle, "lname": last}),
    );
}

#[test]
fn copies_drops_and_selects() {
    assert_output(
        &format!(
            "{COPY_STEPS} --select dob=DateOfBirth,gender=Sex,salary,fname=firstName,mname=middleName,lname=lastName"
        ),
        |[first, middle, last, dob, gender, salary]| json!({"DateOfBirth": dob, "Sex": gender, "salary": salary, "firstName": first, "middleName": middle, "lastName": last}),
    );
}

#[test]
fn renames_all_columns_by_position() {
    assert_output(
        "--names newCol1,newCol2,newCol3,newCol4",
        |[first, middle, last, dob, gender, salary]| json!({"newCol1": build_name(first, middle, last), "newCol2": dob, "newCol3": gender, "newCol4": salary}),
    );
    TestDirectory::new().assert_fails(
        1,
        "nestwright rewrite people.parquet -o out.parquet --names a,b,c",
        &["3 names", "4 columns"],
    );
}

/// Returns a function that builds a flat row whose first three columns are named `names`.
fn flatten_row(names: [&'static str; 3]) -> impl Fn([Value; 6]) -> Value {
    move |row| {
        names
            .into_iter()
            .chain(["dob", "gender", "salary"])
            .zip(row)
            .collect()
    }
}

#[test]
fn flattens_with_default_names() {
    assert_output(
        "--flatten",
        flatten_row(["name_firstname", "name_middlename", "name_lastname"]),
    );
}

#[test]
fn flattens_with_leaf_names_or_separator() {
    assert_output(
        "--flatten --leaf-names",
        flatten_row(["firstname", "middlename", "lastname"]),
    );
    assert_output(
        "--flatten --separator +",
        flatten_row(["name+firstname", "name+middlename", "name+lastname"]),
    );
}

#[test]
fn casts_then_flattens() {
    assert_output(
        &format!("{CAST_STEP} --flatten --leaf-names"),
        flatten_row(["fname", "middlename", "lname"]),
    );
}
