//! Runs the fuzz target that the environment variable `TARGET` names under libFuzzer, after writing
//! its seeds to the directory `CORPUS`. `fuzz/run` sets both.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use nestwright_fuzz::{FuzzTarget, TARGETS, find_target};

static TARGET: LazyLock<&FuzzTarget> = LazyLock::new(|| {
    let name = std::env::var("TARGET").unwrap_or_default();
    find_target(&name).unwrap_or_else(|| {
        let names: Vec<_> = TARGETS.iter().map(|target| target.name).collect();
        panic!("TARGET is {name:?}, expected one of {names:?}")
    })
});

/// Installs the panic hook and writes the seeds of the target to the corpus directory.
fn initialize_fuzzer() {
    // The hook of libFuzzer aborts on every panic, but the decoder catches those of the `parquet`
    // crate. A panic that propagates out of a target still aborts.
    std::panic::set_hook(Box::new(|panic| eprintln!("{panic}")));
    let corpus_directory = PathBuf::from(std::env::var_os("CORPUS").expect("CORPUS must be set"));
    for (index, seed) in (TARGET.build_seeds)().iter().enumerate() {
        let path = corpus_directory.join(format!("seed-{index}"));
        if let Err(error) = std::fs::write(&path, seed) {
            panic!("cannot write {}: {error}", path.display());
        }
    }
}

libfuzzer_sys::fuzz_target!(init: initialize_fuzzer(), |bytes: &[u8]| (TARGET.check_input)(bytes));
