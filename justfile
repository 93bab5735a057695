# Development tasks. CONTRIBUTING.md describes them.

python_bin := justfile_directory() / ".venv/bin"

# A macro declares these modules, so `cargo fmt` does not find them.
step_files := "crates/schema-ops/src/step/*.rs"

# List the tasks
default:
    @just --list

# Run every test, Rust and Python
test:
    scripts/test

# Run the Rust tests of one crate, such as `just test-crate parquet`
test-crate name *arguments:
    cargo test --package nestwright-{{ name }} {{ arguments }}

# Format the Rust and Python sources
format: create-venv
    cargo fmt --all
    rustfmt --edition 2024 {{ step_files }}
    {{ python_bin }}/ruff format .

# Run every static check
lint: lint-rust lint-python check-dependencies

# Check the Rust sources with rustfmt, clippy and rustdoc, and for module cycles
lint-rust:
    cargo fmt --all --check
    rustfmt --edition 2024 --check {{ step_files }}
    cargo clippy --workspace --all-targets --all-features --locked -- -D warnings
    for features in "" hash json stream files; do \
        cargo clippy -p nestwright --all-targets --features "$features" --locked -- -D warnings || exit; \
    done
    cargo clippy -p nestwright-cli --no-default-features --locked -- -D warnings
    RUSTDOCFLAGS="-D warnings" cargo doc --workspace --no-deps --all-features --locked
    scripts/check_module_cycles.py

# Check the Python sources with ruff and mypy
lint-python: create-venv
    {{ python_bin }}/ruff format --check .
    {{ python_bin }}/ruff check .
    cd crates/python && {{ python_bin }}/mypy
    cd benches/python && {{ python_bin }}/mypy .
    {{ python_bin }}/mypy --strict scripts

# Check the licenses, sources and bans of the dependencies
check-dependencies:
    cargo deny --locked check licenses bans sources

# Check the dependencies against the RustSec advisories, which it downloads
check-advisories:
    cargo deny --locked check advisories

# Replace the outdated outputs of the console examples in one page, such as `cli.md`
update-docs page:
    UPDATE_DOCS={{ page }} cargo test -p nestwright-cli --test cli docs

# Run the property tests with more cases
test-properties cases="100000":
    NESTWRIGHT_CASES={{ cases }} cargo test --release -p nestwright --features files --test properties

# Fuzz one target for ten minutes
fuzz target:
    fuzz/run {{ target }}

# Run benchmark suites, by default all of them
bench *suites:
    benches/run {{ suites }}

[private]
create-venv:
    scripts/create-venv
