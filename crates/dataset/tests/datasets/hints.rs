//! Each front end renders the settings in hints with its own spelling.

use nestwright::{ErrorKind, Recipe, Report, Rewrite, Setting};

use crate::support::*;

fn format_setting(setting: Setting) -> String {
    format!("<{setting:?}>")
}

#[test]
fn error_renders_the_hints_of_all_schemas() {
    let directory = TestDirectory::new();
    directory.write_rows("in/1.parquet", r#"{"Name":1,"city":2}"#);
    directory.write_rows("in/2.parquet", r#"{"name":1,"City":2}"#);
    let rewrite = Rewrite::new(&Recipe::new().select(["name", "city"]));
    let error = assert_error_kind!(
        directory.run_rewrite(&rewrite, "in", "out"),
        ErrorKind::Plans(_)
    );

    let text = error.render(&format_setting);
    assert_eq!(text.matches("<IgnoreCase>").count(), 2, "{text}");
    assert!(!text.contains("--"), "{text}");
    assert_eq!(
        error.render(&|setting| setting.to_string()),
        error.to_string()
    );
}

#[test]
fn failure_keeps_its_settings_through_json() {
    let directory = TestDirectory::new();
    directory.write_rows("in/1.parquet", r#"{"n":3.0}"#);
    directory.write_rows("in/2.parquet", r#"{"n":3.25}"#);
    let rewrite = Rewrite::new(&Recipe::new().cast([("n", "int")]));
    let job = rewrite
        .prepare_in_place(directory.resolve_path("in"))
        .unwrap();
    let task_error = assert_one_failure(rewrite.run_tasks(&job.tasks()), "2.parquet");
    let json = serde_json::to_string(task_error.report().unwrap()).unwrap();

    let report: Report = serde_json::from_str(&json).unwrap();
    let error = assert_one_failure(job.finish([report]), "2.parquet");
    assert!(error.hint().unwrap().contains_setting(Setting::Lossy));

    let rendered_report = error.report().unwrap().render(&format_setting);
    let failure = serde_json::to_value(&rendered_report.failures[0]).unwrap();
    let keys: Vec<_> = failure.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["file", "message", "hint"]);
    assert!(
        failure["hint"].as_str().unwrap().contains("<Lossy>"),
        "{failure}"
    );
}

#[test]
fn failure_message_omits_the_hints_of_a_plan_error() {
    let directory = TestDirectory::new();
    directory.write("in/1.jsonl", ROW);
    directory.write("in/2.jsonl", ROW);
    // The second file changes after the run was planned.
    let path = directory.resolve_path("in/2.jsonl");
    let rewrite = create_swap().jobs(1).progress(move |progress| {
        if progress.files_done == 1 {
            std::fs::write(&path, r#"{"A":1,"b":2}"#).unwrap();
        }
    });
    let error = assert_one_failure(directory.run_in_place(&rewrite, "in"), "2.jsonl");
    let failure = &error.report().unwrap().failures[0];
    assert!(
        failure
            .hint
            .as_ref()
            .unwrap()
            .contains_setting(Setting::IgnoreCase)
    );
    assert!(!failure.message.contains("--"), "{failure}");
}
