//! Runs that one process plans and other processes execute.

use nestwright::{Recipe, RejectionReason, Report, Rewrite, Task, UsageReason};

use crate::support::*;

const FILE_NAMES: [&str; 2] = ["p=1/1.parquet", "p=2/2.parquet"];

fn create_dataset() -> TestDirectory {
    create_files(&["in/p=1/1.parquet", "in/p=2/2.parquet"])
}

#[test]
fn retried_and_speculative_tasks_have_no_further_effect() {
    for (output, patch_footer) in [("out", false), ("in", false), ("in", true)] {
        let directory = create_dataset();
        let rewrite = create_swap().patch_footer(patch_footer);
        let input = directory.resolve_path("in");
        let job = if output == "in" {
            rewrite.prepare_in_place(input).unwrap()
        } else {
            rewrite
                .prepare(input, directory.resolve_path(output))
                .unwrap()
        };
        let json = serde_json::to_string(&job.tasks()).unwrap();
        let tasks: Vec<Task> = serde_json::from_str(&json).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(rewrite.run_tasks(&tasks).unwrap().files, 2));
            }
        });
        let reports = tasks.chunks(1).map(|task| rewrite.run_tasks(task).unwrap());
        let report = job.finish(reports).unwrap();
        assert_eq!((report.files, report.already_done, report.rows), (2, 0, 2));
        directory.assert_files(output, &FILE_NAMES, SWAPPED_ROW);
    }
}

#[test]
fn job_with_a_missing_report_stays_unfinished() {
    let directory = create_dataset();
    let input = directory.resolve_path("in");
    let job = create_swap().prepare_in_place(&input).unwrap();
    let tasks = job.tasks();
    let resumed_swap = create_swap().resume(true);
    if cfg!(unix) {
        assert_rejected(
            resumed_swap.run_in_place(&input),
            RejectionReason::JournalLocked,
        );
    }
    assert_usage_error(
        Rewrite::new(&Recipe::new()).run_tasks(&tasks),
        UsageReason::TaskMismatch,
    );
    assert_rejected(
        job.finish([create_swap().run_tasks(&tasks[..1]).unwrap()]),
        RejectionReason::ReportCountMismatch {
            expected: 2,
            actual: 1,
        },
    );

    let job = resumed_swap.prepare_in_place(&input).unwrap();
    let report = create_swap().run_tasks(&job.tasks()).unwrap();
    assert_eq!(job.finish([report]).unwrap().already_done, 1);
    directory.assert_files("in", &FILE_NAMES, SWAPPED_ROW);
}

#[test]
fn merged_reports_equal_the_report_of_one_run() {
    let directory = create_dataset();
    let swap = create_swap();
    let mut expected = directory.run_rewrite(&swap, "in", "local").unwrap();
    let job = swap.prepare(
        directory.resolve_path("in"),
        directory.resolve_path("distributed"),
    );
    let mut merged = Report::default();
    for task in job.unwrap().tasks().into_iter().rev() {
        merged.merge(swap.run_tasks(&[task]).unwrap());
    }
    expected.seconds = merged.seconds;
    expected.schemas[0].example = merged.schemas[0].example.clone();
    assert_eq!(merged, expected);
}

#[test]
fn json_lines_require_a_declared_schema() {
    let directory = create_files(&["in/1.jsonl"]);
    for input in ["in", "in/1.jsonl"] {
        let result = create_swap().prepare_in_place(directory.resolve_path(input));
        assert_usage_error(result, UsageReason::JobRequiresSchema);
    }
}

#[test]
fn task_with_several_inputs_and_outputs_is_malformed() {
    let directory = create_dataset();
    let swap = create_swap();
    let job = swap
        .prepare(directory.resolve_path("in"), directory.resolve_path("out"))
        .unwrap();
    let tasks = serde_json::to_value(job.tasks()).unwrap();
    let mut combined_task = tasks[0].clone();
    for key in ["inputs", "outputs"] {
        combined_task[key]
            .as_array_mut()
            .unwrap()
            .push(tasks[1][key][0].clone());
    }
    let combined_task: Task = serde_json::from_value(combined_task).unwrap();
    assert_eq!(
        combined_task.bytes(),
        job.tasks().iter().map(Task::bytes).sum::<u64>()
    );
    assert_usage_error(swap.run_tasks(&[combined_task]), UsageReason::TaskMismatch);
    assert_eq!(directory.list_files("out"), [".nestwright-dataset.journal"]);
}

#[test]
fn escaped_cells_of_all_tasks_are_in_one_warning() {
    let directory = TestDirectory::new();
    for name in ["in/1.parquet", "in/2.parquet"] {
        directory.write_rows(name, r#"{"a":"=1+1"}"#);
    }
    let rewrite = nestwright::Rewrite::new(&nestwright::Recipe::new());
    let job = rewrite
        .prepare(
            directory.resolve_path("in"),
            directory.resolve_path("out.csv"),
        )
        .unwrap();
    let tasks = job.tasks();
    assert_usage_error(
        rewrite.clone().csv_raw(true).run_tasks(&tasks),
        UsageReason::TaskMismatch,
    );
    let reports = tasks
        .chunks(1)
        .map(|tasks| rewrite.run_tasks(tasks).unwrap());
    let report = job.finish(reports).unwrap();
    assert_eq!((report.escaped_cells, report.warnings.len()), (2, 1));
}
