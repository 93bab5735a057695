//! The runner of property tests, and random choices.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;

/// Runs `property` with `case_count` consecutive seeds. If it panics, prints the seed.
///
/// The environment variable `NESTWRIGHT_CASES` overrides `case_count`, and `NESTWRIGHT_SEED` sets
/// the first seed, which is 0 by default.
pub fn for_each_seed(case_count: u64, mut property: impl FnMut(&mut Rng)) {
    let read_variable = |name| Some(std::env::var(name).ok()?.parse::<u64>().expect(name));
    let first_seed = read_variable("NESTWRIGHT_SEED").unwrap_or(0);
    let case_count = read_variable("NESTWRIGHT_CASES").unwrap_or(case_count);
    for seed in first_seed..first_seed + case_count {
        let mut rng = Rng::with_seed(seed);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| property(&mut rng))) {
            eprintln!("to repeat this case: NESTWRIGHT_SEED={seed} NESTWRIGHT_CASES=1");
            resume_unwind(panic);
        }
    }
}

/// Returns a uniformly chosen element of `choices`, which must not be empty.
pub fn choose_one<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Returns true with the probability `1 / denominator`.
pub fn one_in(rng: &mut Rng, denominator: usize) -> bool {
    rng.usize(..denominator) == 0
}
