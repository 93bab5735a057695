//! Runs the `console` blocks of the README and the manual.
//!
//! - A line `$ COMMAND`, which a trailing `\` continues, runs in `sh`. The blocks of one page share
//!   a temporary directory that contains `testdata/`.
//! - The lines below it are the expected standard output and error. `[..]` matches any text within
//!   a line, and a line `...` matches any number of lines.
//! - A command must succeed, unless it is `nestwright diff` or an expected line starts with `error`.
//! - A block whose opening line has `file=NAME` is written to that file.
//!
//! With `UPDATE_DOCS=steps.md` in the environment, mismatching outputs in that page are replaced by
//! the actual ones.

use std::path::Path;
use std::{env, fs};

use crate::test_directory::{TestDirectory, get_repository_root};

#[test]
fn examples_produce_documented_output() {
    let root = get_repository_root();
    let mut page_paths = vec![root.join("README.md")];
    for entry in fs::read_dir(root.join("docs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            page_paths.push(path);
        }
    }
    let mut command_count = 0;
    let mut failures = Vec::new();
    for path in page_paths {
        let runner = PageRunner::run_page(&path);
        command_count += runner.command_count;
        if env::var_os("UPDATE_DOCS").is_some_and(|name| path.ends_with(name)) {
            fs::write(&path, runner.updated_text).unwrap();
        } else {
            failures.extend(runner.failures);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(command_count > 0);
}

/// Runs the examples of one page.
struct PageRunner {
    page_name: String,
    directory: TestDirectory,
    command_count: usize,
    failures: Vec<String>,
    /// The page, with the actual output of each command whose output did not match.
    updated_text: String,
}

impl PageRunner {
    fn run_page(path: &Path) -> Self {
        let mut runner = Self {
            page_name: path.file_name().unwrap().display().to_string(),
            directory: TestDirectory::new(),
            command_count: 0,
            failures: Vec::new(),
            updated_text: String::new(),
        };
        let text = fs::read_to_string(path).unwrap();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            runner.append_lines(&[line]);
            let Some((indent, info)) = line.split_once("```") else {
                continue;
            };
            if !indent.trim().is_empty() {
                continue;
            }
            let block: Vec<&str> = lines
                .by_ref()
                .take_while(|line| line.trim() != "```")
                .collect();
            if info.trim() == "console" {
                runner.run_console_block(indent, &block);
            } else {
                if let Some(file_name) = info
                    .split_whitespace()
                    .find_map(|word| word.strip_prefix("file="))
                {
                    runner.directory.write(file_name, block.join("\n") + "\n");
                }
                runner.append_lines(&block);
            }
            runner.append_lines(&[&format!("{indent}```")]);
        }
        runner
    }

    /// Runs each command of `block`, whose lines all start with `indent`, and compares its output.
    fn run_console_block(&mut self, indent: &str, block: &[&str]) {
        let prompt = format!("{indent}$ ");
        for example in block.chunk_by(|_, next_line| !next_line.starts_with(&prompt)) {
            let continuation_count = example
                .iter()
                .take_while(|line| line.ends_with('\\'))
                .count();
            let (command_lines, expected) = example.split_at(1 + continuation_count);
            let command = command_lines.join("\n");
            let Some(command) = command.strip_prefix(&prompt) else {
                panic!("{}: expected `$ ` before {command}", self.page_name)
            };
            let output = self.directory.run(&format!("exec 2>&1\n{command}"));
            let actual: Vec<String> = output
                .stdout
                .lines()
                .map(|line| format!("{indent}{line}"))
                .collect();
            let actual: Vec<&str> = actual.iter().map(|line| line.trim_end()).collect();
            let may_fail = command.contains("nestwright diff")
                || expected
                    .iter()
                    .any(|line| line.trim_start().starts_with("error"));
            let is_match = lines_match(
                trim_trailing_blank_lines(expected),
                trim_trailing_blank_lines(&actual),
            );
            if !is_match || output.status != Some(0) && !may_fail {
                self.failures.push(format!(
                    "{}: $ {command}\nexpected:\n{}\nactual, with status {:?}:\n{}",
                    self.page_name,
                    expected.join("\n"),
                    output.status,
                    output.stdout
                ));
            }
            self.command_count += 1;
            self.append_lines(command_lines);
            self.append_lines(if is_match { expected } else { &actual });
        }
    }

    fn append_lines(&mut self, lines: &[&str]) {
        for line in lines {
            self.updated_text += line;
            self.updated_text.push('\n');
        }
    }
}

/// Removes the blank lines that may separate one example from the next.
fn trim_trailing_blank_lines<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    let last_index = lines.iter().rposition(|line| !line.trim().is_empty());
    &lines[..last_index.map_or(0, |index| index + 1)]
}

fn lines_match(patterns: &[&str], lines: &[&str]) -> bool {
    let Some((pattern, remaining_patterns)) = patterns.split_first() else {
        return lines.is_empty();
    };
    if pattern.trim() == "..." {
        return (0..=lines.len()).any(|start| lines_match(remaining_patterns, &lines[start..]));
    }
    lines.split_first().is_some_and(|(line, remaining_lines)| {
        line_matches(pattern.trim_end(), line) && lines_match(remaining_patterns, remaining_lines)
    })
}

fn line_matches(pattern: &str, line: &str) -> bool {
    let Some((prefix, remaining_pattern)) = pattern.split_once("[..]") else {
        return pattern == line;
    };
    let Some(line) = line.strip_prefix(prefix) else {
        return false;
    };
    (0..=line.len()).any(|start| {
        line.get(start..)
            .is_some_and(|suffix| line_matches(remaining_pattern, suffix))
    })
}

#[test]
fn wildcards_match_expected_lines_only() {
    assert!(lines_match(
        &["a [..] c", "...", "z"],
        &["a bé c", "x", "y", "z"]
    ));
    assert!(!lines_match(&["a [..] c"], &["a b d"]));
    assert!(!lines_match(&["...", "z"], &["z", "more"]));
    assert!(!lines_match(&["a", "b"], &["a"]));
}
