//! Fuzz targets for nestwright's own parsers, and for the rewrite of a whole file.
//!
//! `fuzz/run` runs one target under libFuzzer. The tests in this crate run each target on
//! deterministic mutations of its seeds, and on the regression inputs in `findings/`.

#![forbid(unsafe_code)]

mod file;
mod seeds;
mod text;

use nestwright_parquet::fuzzing;

/// A property to check on arbitrary bytes.
pub struct FuzzTarget {
    /// The name on the command line, and of the target's directory in `findings/`.
    pub name: &'static str,
    /// Panics if the property does not hold for the input.
    pub check_input: fn(&[u8]),
    /// Returns valid inputs for the initial corpus.
    pub build_seeds: fn() -> Vec<Vec<u8>>,
}

/// All fuzz targets.
pub static TARGETS: [FuzzTarget; 6] = [
    FuzzTarget {
        name: "thrift",
        check_input: fuzzing::check_thrift,
        build_seeds: seeds::build_thrift_seeds,
    },
    FuzzTarget {
        name: "levels",
        check_input: fuzzing::check_levels,
        build_seeds: seeds::build_level_seeds,
    },
    FuzzTarget {
        name: "snappy",
        check_input: fuzzing::check_snappy,
        build_seeds: seeds::build_snappy_seeds,
    },
    FuzzTarget {
        name: "paths",
        check_input: text::check_step_flags,
        build_seeds: seeds::build_step_flag_seeds,
    },
    FuzzTarget {
        name: "ddl",
        check_input: text::check_schema_text,
        build_seeds: seeds::build_schema_text_seeds,
    },
    FuzzTarget {
        name: "file",
        check_input: file::check_rewrite,
        build_seeds: seeds::build_file_seeds,
    },
];

/// Returns the target that is called `name`.
pub fn find_target(name: &str) -> Option<&'static FuzzTarget> {
    TARGETS.iter().find(|target| target.name == name)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::panic::catch_unwind;

    use super::*;

    const MUTATIONS_PER_TARGET: usize = 1500;

    /// Replaces, inserts or removes a byte, or flips a bit, at up to three offsets of `bytes`.
    fn mutate_bytes(rng: &mut fastrand::Rng, bytes: &mut Vec<u8>) {
        for _ in 0..rng.usize(1..4).min(bytes.len()) {
            let offset = rng.usize(..bytes.len());
            match rng.u8(..6) {
                0 => bytes[offset] = rng.u8(..),
                1 => bytes[offset] = [0, 1, 0x7f, 0x80, 0xff][rng.usize(..5)],
                2 => bytes.insert(offset, bytes[rng.usize(..bytes.len())]),
                3 => _ = bytes.remove(offset),
                _ => bytes[offset] ^= 1 << rng.u8(..8),
            }
        }
    }

    #[test]
    fn targets_pass_on_regression_inputs() {
        for directory in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/findings")).unwrap() {
            let directory = directory.unwrap();
            let target = find_target(directory.file_name().to_str().unwrap()).unwrap();
            for entry in fs::read_dir(directory.path()).unwrap() {
                let path = entry.unwrap().path();
                let bytes = fs::read(&path).unwrap();
                let result = catch_unwind(|| (target.check_input)(&bytes));
                assert!(result.is_ok(), "{}", path.display());
            }
        }
    }

    #[test]
    fn targets_pass_on_mutated_seeds() {
        for target in &TARGETS {
            let seeds = (target.build_seeds)();
            assert!(!seeds.is_empty());
            for seed in &seeds {
                (target.check_input)(seed);
            }
            let mut rng = fastrand::Rng::with_seed(7);
            for _ in 0..MUTATIONS_PER_TARGET {
                let mut bytes = seeds[rng.usize(..seeds.len())].clone();
                mutate_bytes(&mut rng, &mut bytes);
                let result = catch_unwind(|| (target.check_input)(&bytes));
                assert!(result.is_ok(), "{}: {bytes:?}", target.name);
            }
        }
    }
}
