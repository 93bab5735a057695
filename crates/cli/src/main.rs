//! The `nestwright` binary.

#![forbid(unsafe_code)]

use std::process::ExitCode;

/// glibc returns freed memory to the kernel so early that page faults dominate the run time.
/// Transparent huge pages are off: in a short run, zeroing them costs more than they save,
/// especially in a virtual machine.
#[cfg(all(target_os = "linux", feature = "mimalloc"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    nestwright_cli::run(std::env::args_os()).into()
}
