//! Deterministic fault injection for the crash tests.
//!
//! Each operation that modifies storage is preceded by a *fault point*. With the `fault-injection`
//! feature, the environment variable `NESTWRIGHT_FAULT` selects one point by its zero-based index
//! in the process, and the action to take there:
//!
//! | Value | Action |
//! |---|---|
//! | `INDEX:error` | The operation is skipped and returns an I/O error |
//! | `INDEX:SIGNAL` | The thread raises that signal, such as 9, before the operation |
//!
//! Either action first prints `injected fault before OPERATION` to standard error. A test
//! increments `INDEX` until a run no longer prints that. Without the feature a point is a no-op.

use std::io;

/// An operation that modifies storage.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Operation {
    Create,
    Write,
    Truncate,
    Sync,
    /// The rename of a temporary file, or the request that makes an object visible.
    Commit,
    Remove,
}

/// The fault point before an `operation`.
#[cfg(not(feature = "fault-injection"))]
#[inline(always)]
pub(super) fn inject_fault(_operation: Operation) -> io::Result<()> {
    Ok(())
}

/// The fault point before `operation`. Panics if `NESTWRIGHT_FAULT` is malformed.
#[cfg(feature = "fault-injection")]
pub(super) fn inject_fault(operation: Operation) -> io::Result<()> {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicUsize, Ordering};

    static FAULT: LazyLock<Option<(usize, String)>> = LazyLock::new(|| {
        let value = std::env::var("NESTWRIGHT_FAULT").ok()?;
        let (index, action) = value.split_once(':').expect("expected INDEX:ACTION");
        let index = index.parse().expect("expected an integer INDEX");
        Some((index, action.to_owned()))
    });
    static NEXT_INDEX: AtomicUsize = AtomicUsize::new(0);

    let Some((fault_index, action)) = &*FAULT else {
        return Ok(());
    };
    if NEXT_INDEX.fetch_add(1, Ordering::SeqCst) != *fault_index {
        return Ok(());
    }
    eprintln!("injected fault before {operation}");
    if action == "error" {
        return Err(io::Error::other(format!("simulated {operation} error")));
    }
    let signal = action.parse().expect("expected `error` or a signal number");
    // The handler, if any, has run by the time that `raise` returns.
    signal_hook::low_level::raise(signal)
}
