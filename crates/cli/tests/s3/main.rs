//! Runs the binary against an S3 server on loopback, always with a static key and that endpoint.

#![cfg(all(unix, feature = "stores"))]
#![forbid(unsafe_code)]

mod fixture;
mod http;
mod proxy;
mod recovery;
mod server;
#[path = "../crash/support.rs"]
#[expect(dead_code, reason = "only the crash tests inject I/O errors")]
mod support;
#[cfg(feature = "delta")]
mod tables;

use std::fs;
use std::sync::{Arc, LazyLock};

use fixture::S3Fixture;
use http::get_header;
use nestwright_io::storage::FileChanged;
use object_store::{Attribute, Attributes, PutOptions, TagSet};
use proxy::Response;
use server::{ACCESS_KEY_ID, SECRET_ACCESS_KEY};
use support::{
    SWAP_STEPS, assert_failure, assert_files_equal, assert_success, generate_dataset,
    generate_file, mask_stamp,
};

/// A file whose multipart upload has three parts.
static LARGE_FILE: LazyLock<Vec<u8>> = LazyLock::new(|| generate_file("parquet", 2500, 8192));

/// Returns a fixture with [`LARGE_FILE`] as `in.parquet`.
fn create_large_file_fixture() -> Option<S3Fixture> {
    let fixture = S3Fixture::new()?;
    fixture.put_file("in.parquet", &LARGE_FILE);
    Some(fixture)
}

fn list_paths(fixture: &S3Fixture) -> Vec<String> {
    fixture.read_files().into_keys().collect()
}

fn is_multipart_completion(head: &str) -> bool {
    head.starts_with("post") && head.contains("uploadid=")
}

/// Returns the length of each byte range that `request_heads` ask for.
fn get_range_lengths(request_heads: &[String]) -> Vec<usize> {
    let get_range_length = |head: &String| {
        let range = get_header(head, "range")?.strip_prefix("bytes=")?;
        let (first, last) = range.split_once('-')?;
        Some(last.parse::<usize>().unwrap() + 1 - first.parse::<usize>().unwrap())
    };
    request_heads.iter().filter_map(get_range_length).collect()
}

#[test]
fn dataset_is_merged_into_one_object() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    fixture.put_files(&generate_dataset("parquet"));
    let run_command = |arguments: &str| assert_success(&mut fixture.create_command(arguments));
    let expected = run_command("head @in -n 1000 --format jsonl --partition-columns");
    assert_eq!(expected.lines().count(), 241);
    for output in ["@all.parquet", "@all.arrow"] {
        run_command(&format!("rewrite @in -o {output} --single-file --verify"));
        let actual = run_command(&format!("head {output} -n 1000 --format jsonl"));
        assert!(actual == expected, "{output} has other rows");
    }
}

#[test]
fn dataset_is_uploaded_rewritten_and_downloaded() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    let run_command = |arguments: &str| assert_success(&mut fixture.create_command(arguments));
    fixture.put_file("in/_SUCCESS", b"");
    let path = "at=10%3A30/a b.parquet";
    let contents = generate_file("parquet", 3, 8);
    let local_path = fixture.directory.path().join("up").join(path);
    fs::create_dir_all(local_path.parent().unwrap()).unwrap();
    fs::write(local_path, &contents).unwrap();

    run_command("rewrite up -o @in");
    run_command(&format!("rewrite @in/ -o @out {SWAP_STEPS} --verify"));
    let output_path = format!("out/{path}");
    assert_eq!(
        list_paths(&fixture),
        ["in/_SUCCESS", &format!("in/{path}"), &output_path]
    );
    assert_eq!(
        fixture.read_files()[&output_path],
        fixture.swap_locally(&contents)
    );

    run_command("rewrite @out/at=*/*.parquet -o down --to jsonl");
    let downloaded_path = fixture.directory.path().join("down/at=10%3A30/a b.jsonl");
    assert_eq!(
        run_command(&format!("head @in {SWAP_STEPS} --format jsonl")),
        fs::read_to_string(downloaded_path).unwrap()
    );
    assert_eq!(
        run_command("schema @out --format ddl"),
        "b STRING,a BIGINT\n"
    );
    run_command("diff @in up");
}

#[test]
fn unsafe_rewrites_are_rejected_before_any_write() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    let contents = generate_file("parquet", 1, 8);
    for path in [
        "in/x.parquet",
        "other/y.parquet",
        "table/p=1/z.parquet",
        "table/_delta_log/0.json",
    ] {
        fixture.put_file(path, &contents);
    }
    let before = fixture.read_files();
    for (arguments, expected_values) in [
        ("@in -o @in/out", ["@in/out", "input"]),
        ("@in -o @other", ["@other", "y.parquet"]),
        (
            "@in/x.parquet -o @other/y.parquet",
            ["@other/y.parquet", "--overwrite"],
        ),
        ("@table/p=1 -o @out", ["@table", "Delta"]),
        ("@table/p=1/z.parquet --in-place", ["@table", "Delta"]),
        ("@missing -o @out", ["@missing", "data files"]),
    ] {
        let stderr = assert_failure(&mut fixture.create_command(&format!("rewrite {arguments}")));
        for value in expected_values {
            let value = fixture.expand_urls(value);
            assert!(stderr.contains(&value), "{arguments}: {stderr}");
        }
    }
    for head in fixture.proxy.take_request_heads() {
        assert!(
            head.starts_with("get") || head.starts_with("head"),
            "{head}"
        );
    }
    assert_files_equal(&fixture.read_files(), &before);
}

#[test]
fn large_object_needs_few_requests_and_dropped_column_is_not_downloaded() {
    let Some(fixture) = create_large_file_fixture() else {
        return;
    };
    let mut command =
        fixture.create_command(&format!("rewrite @in.parquet -o @out.parquet {SWAP_STEPS}"));
    // Without a temporary directory, the rewrite cannot make a local copy.
    assert_success(command.env("TMPDIR", "missing"));
    let request_heads = fixture.proxy.take_request_heads();
    let lengths = get_range_lengths(&request_heads);
    let downloaded_bytes: usize = lengths.iter().sum();
    assert!(lengths.len() <= 6, "{lengths:?}");
    assert!(
        downloaded_bytes < LARGE_FILE.len() * 101 / 100,
        "{lengths:?}"
    );
    let part_requests = request_heads
        .iter()
        .filter(|head| head.contains("partnumber="));
    assert_eq!(part_requests.count(), 3);
    assert!(fixture.read_files()["out.parquet"] == fixture.swap_locally(&LARGE_FILE));

    assert_success(&mut fixture.create_command("rewrite @in.parquet -o @small.parquet --drop a"));
    let lengths = get_range_lengths(&fixture.proxy.take_request_heads());
    let downloaded_bytes: usize = lengths.iter().sum();
    assert!(downloaded_bytes < LARGE_FILE.len() / 100, "{lengths:?}");
}

#[test]
fn failed_multipart_upload_is_aborted() {
    let Some(fixture) = create_large_file_fixture() else {
        return;
    };
    let is_second_part = |head: &str| head.contains("partnumber=2");
    let is_abort = |head: &String| head.starts_with("delete") && head.contains("uploadid=");
    for is_denied in [is_multipart_completion, is_second_part] {
        fixture
            .proxy
            .set_interceptor(move |head| is_denied(head).then(Response::access_denied));
        let stderr =
            assert_failure(&mut fixture.create_command("rewrite @in.parquet -o @out.parquet"));
        assert!(stderr.contains("AccessDenied"), "{stderr}");
        assert!(fixture.proxy.take_request_heads().iter().any(is_abort));
        assert_eq!(list_paths(&fixture), ["in.parquet"]);
    }
}

#[test]
fn input_that_changes_during_the_read_is_an_error() {
    let Some(fixture) = create_large_file_fixture() else {
        return;
    };
    let server = Arc::downgrade(&fixture.server);
    let key = fixture.get_key("in.parquet");
    let mut read_count = 0;
    fixture.proxy.set_interceptor(move |head| {
        read_count += usize::from(get_header(head, "range").is_some());
        if read_count == 2 {
            let mut modified_file = LARGE_FILE.clone();
            modified_file[100] = b'X';
            server.upgrade()?.put_object(&key, &modified_file);
        }
        None
    });
    let stderr = assert_failure(&mut fixture.create_command("rewrite @in.parquet -o @out.parquet"));
    assert!(stderr.contains(&FileChanged.to_string()), "{stderr}");
    assert_eq!(list_paths(&fixture), ["in.parquet"]);
}

#[test]
fn credentials_appear_in_no_message_report_or_journal() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    fixture.put_files(&generate_dataset("parquet"));
    fixture.proxy.set_interceptor(|head| {
        let is_denied = head.starts_with("put") && head.contains("/1.parquet");
        // S3 quotes the key id and the request when it rejects a signature.
        is_denied.then(|| Response {
            status_code: 403,
            body: format!(
                "{ACCESS_KEY_ID} <Error><Code>SignatureDoesNotMatch</Code>{head}</Error>"
            ),
        })
    });
    let mut command = fixture.create_command("rewrite @in -o @out --json");
    let output = command.output().unwrap();
    let (_, journal) = fixture
        .read_files()
        .into_iter()
        .find(|(path, _)| path.ends_with(".journal"))
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr, journal].concat()).unwrap();
    assert!(text.contains("SignatureDoesNotMatch"), "{text}");
    for secret in [ACCESS_KEY_ID, SECRET_ACCESS_KEY, "signature="] {
        assert!(!text.contains(secret), "{text}");
    }
}

#[test]
fn in_place_rewrite_keeps_a_concurrent_write() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    let concurrent_contents = generate_file("parquet", 2, 8);
    let expected = mask_stamp(concurrent_contents.clone());
    let server = Arc::downgrade(&fixture.server);
    let key = fixture.get_key("in.parquet");
    fixture.proxy.set_interceptor(move |head| {
        let is_single_put = head.starts_with("put") && !head.contains("uploadid=");
        if is_single_put || is_multipart_completion(head) {
            assert!(get_header(head, "if-match").is_some(), "{head}");
            let server = server.upgrade()?;
            server.put_with_options(&key, &concurrent_contents, PutOptions::default());
        }
        None
    });
    for contents in [&generate_file("parquet", 1, 8), &*LARGE_FILE] {
        fixture.put_file("in.parquet", contents);
        let arguments = format!("rewrite @in.parquet --in-place {SWAP_STEPS}");
        let stderr = assert_failure(&mut fixture.create_command(&arguments));
        assert!(stderr.contains(&FileChanged.to_string()), "{stderr}");
        assert!(fixture.read_files()["in.parquet"] == expected);
    }
}

#[test]
fn in_place_rewrite_keeps_object_properties() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    let mut tags = TagSet::default();
    tags.push("class", "personal");
    let options = PutOptions {
        attributes: Attributes::from_iter([
            (Attribute::ContentType, "application/vnd.apache.parquet"),
            (Attribute::StorageClass, "STANDARD_IA"),
            (Attribute::Metadata("owner".into()), "analytics"),
        ]),
        tags,
        ..PutOptions::default()
    };
    for (path, contents) in [
        ("small.parquet", &generate_file("parquet", 1, 8)),
        ("large.parquet", &*LARGE_FILE),
    ] {
        let key = fixture.get_key(path);
        let server = &fixture.server;
        server.put_with_options(&key, contents, options.clone());
        let expected = server.get_properties(&key);
        assert_eq!(expected.len(), 4, "{expected:?}");

        let arguments = format!("rewrite @{path} --in-place {SWAP_STEPS}");
        assert_success(&mut fixture.create_command(&arguments));
        assert!(fixture.read_files()[path] == fixture.swap_locally(contents));
        assert_eq!(server.get_properties(&key), expected);
    }
}

#[test]
fn compressed_json_is_written_edited_and_read_in_a_store() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    let run_command = |arguments: &str| assert_success(&mut fixture.create_command(arguments));
    fixture.put_file("in/x.json", br#"[{"a":1},{"a":2}]"#);
    run_command("rewrite @in -o @out.jsonl.gz --verify");
    run_command("rewrite @out.jsonl.gz --in-place --rename a=b");
    assert!(fixture.read_files()["out.jsonl.gz/x.jsonl.gz"].starts_with(b"\x1f\x8b"));
    run_command("rewrite @out.jsonl.gz -o local.jsonl");
    let local_path = fixture.directory.path().join("local.jsonl/x.jsonl");
    assert_eq!(fs::read(local_path).unwrap(), b"{\"b\":1}\n{\"b\":2}\n");
}

#[test]
fn credentials_may_be_limited_to_prefixes() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    fixture.put_files(&generate_dataset("parquet"));
    let prefixes = ["in/", "out/"].map(|prefix| fixture.get_key(prefix).to_lowercase());
    fixture.proxy.set_interceptor(move |head| {
        let head = head.replace("%2f", "/");
        let is_allowed =
            head.contains("?delete") || prefixes.iter().any(|prefix| head.contains(prefix));
        (!is_allowed).then(Response::access_denied)
    });
    assert_success(&mut fixture.create_command("rewrite @in -o @out --drop a"));
    assert_eq!(list_paths(&fixture).len(), 6);
}

#[test]
fn create_recognizes_its_own_object_after_a_lost_response() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    fixture.put_file("in.jsonl", b"{\"a\":1}\n");
    for (name, stored_contents, is_success) in [
        ("same", "{\"b\":1}\n", true),
        ("other", "{\"b\":2}\n", false),
    ] {
        let path = format!("{name}.jsonl");
        let (server, mut key) = (fixture.server.clone(), Some(fixture.get_key(&path)));
        fixture.proxy.set_interceptor(move |head| {
            let key = key.take_if(|_| head.starts_with("put"))?;
            server.put_object(&key, stored_contents.as_bytes());
            Some(Response::service_unavailable())
        });
        let arguments = format!("rewrite @in.jsonl -o @{path} --rename a=b");
        let output = fixture.create_command(&arguments).output().unwrap();
        // The proxy outlives the test, and its reference would keep the server running.
        fixture.proxy.set_interceptor(|_| None);
        assert_eq!(output.status.success(), is_success, "{output:?}");
        assert_eq!(fixture.read_files()[&path], stored_contents.as_bytes());
    }
}

#[test]
fn glob_lists_only_the_directories_that_it_matches() {
    let Some(fixture) = S3Fixture::new() else {
        return;
    };
    fixture.put_files(&generate_dataset("parquet"));
    let rows = assert_success(&mut fixture.create_command("head @in/p=1* -n 9 --format jsonl"));
    assert_eq!(rows.lines().count(), 1);
    let input_prefix = format!("prefix={}", fixture.get_key("in/").to_lowercase());
    for head in fixture.proxy.take_request_heads() {
        let head = head.replace("%2f", "/").replace('&', " ");
        let lists_input = head.contains(&format!("{input_prefix} "));
        assert!(!lists_input || head.contains("delimiter="), "{head}");
    }
}
