//! Faults during a rewrite leave every object intact, and `--resume` completes the run.

use crate::fixture::S3Fixture;
use crate::proxy::Response;
use crate::server::S3Server;
use crate::support::{
    Fault, Files, SWAP_STEPS, assert_files_equal, assert_files_intact, assert_success,
    generate_dataset, run_with_fault,
};

/// A command line, with the objects before and after a run without a fault.
struct Scenario {
    arguments: String,
    /// The objects with their stamps.
    initial_files: Files,
    before: Files,
    after: Files,
    data_request_count: usize,
}

fn create_fixture(files: &Files) -> S3Fixture {
    let fixture = S3Fixture::new().unwrap();
    fixture.put_files(files);
    fixture
}

fn is_data_request(head: &str) -> bool {
    head.contains(".parquet")
}

impl Scenario {
    fn new(output_arguments: &str) -> Self {
        let arguments = format!("rewrite @in {output_arguments} {SWAP_STEPS}");
        let initial_files = generate_dataset("parquet");
        let fixture = create_fixture(&initial_files);
        let before = fixture.read_files();
        assert_success(&mut fixture.create_command(&arguments));
        let after = fixture.read_files();
        assert!(before != after);
        let request_heads = fixture.proxy.take_request_heads();
        let data_requests = request_heads.iter().filter(|head| is_data_request(head));
        Self {
            arguments,
            initial_files,
            before,
            after,
            data_request_count: data_requests.count(),
        }
    }

    /// Kills the process before each request that modifies the store.
    fn assert_recovery_from_every_kill(&self) {
        let mut intermediate_state_count = 0;
        for point_index in 0.. {
            let fixture = create_fixture(&self.initial_files);
            let mut command = fixture.create_command(&self.arguments);
            let fault = Fault::Signal(libc::SIGKILL);
            let Some(run) = run_with_fault(&mut command, point_index, fault) else {
                break;
            };
            assert!(!run.status.success(), "{}", run.operation);
            fixture.proxy.wait_until_idle();
            intermediate_state_count += usize::from(self.assert_recovery(&fixture));
        }
        assert!(intermediate_state_count >= 2);
    }

    /// Denies four consecutive requests for data files, starting at each request in turn. The
    /// second request is first answered with a 503, which the client retries.
    fn assert_recovery_from_every_denial(&self) {
        let mut intermediate_state_count = 0;
        for first_denied_index in 0..self.data_request_count {
            let fixture = create_fixture(&self.initial_files);
            let denied_indices = first_denied_index..first_denied_index + 4;
            let mut request_indices = 0..;
            fixture.proxy.set_interceptor(move |head| {
                if !is_data_request(head) {
                    return None;
                }
                match request_indices.next()? {
                    1 => Some(Response::service_unavailable()),
                    index if denied_indices.contains(&index) => Some(Response::access_denied()),
                    _ => None,
                }
            });
            let output = fixture.create_command(&self.arguments).output().unwrap();
            assert_eq!(output.status.success(), fixture.read_files() == self.after);
            fixture.proxy.set_interceptor(|_| None);
            intermediate_state_count += usize::from(self.assert_recovery(&fixture));
        }
        assert!(intermediate_state_count >= 2);
    }

    /// Asserts that the objects are intact, and that `--resume` completes the run. Returns whether
    /// the run had started and not finished.
    fn assert_recovery(&self, fixture: &S3Fixture) -> bool {
        let files = fixture.read_files();
        assert_files_intact(&files, &self.before, &self.after, |_| false);
        assert_success(&mut fixture.create_command(&format!("{} --resume", self.arguments)));
        assert_files_equal(&fixture.read_files(), &self.after);
        files != self.before && files != self.after
    }
}

fn assert_recoverable(output_arguments: &str) {
    // This keeps the server running between the fixtures.
    let Some(_server) = S3Server::get_or_start() else {
        return;
    };
    let scenario = Scenario::new(output_arguments);
    scenario.assert_recovery_from_every_kill();
    scenario.assert_recovery_from_every_denial();
}

#[test]
fn new_prefix_is_recoverable() {
    assert_recoverable("-o @out");
}

#[test]
fn parts_are_recoverable() {
    assert_recoverable("-o @out --target-file-size 9KiB --verify");
}

#[test]
fn in_place_prefix_is_recoverable() {
    assert_recoverable("--in-place");
}
