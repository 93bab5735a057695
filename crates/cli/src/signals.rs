//! Converts SIGINT, SIGTERM and SIGHUP into cancellation.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// The number of the last signal received, or 0.
static RECEIVED_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Installs the signal handlers, and returns the flag that the first signal sets. A second SIGINT or
/// SIGTERM terminates the process immediately.
pub(crate) fn install_cancel_handlers() -> io::Result<Arc<AtomicBool>> {
    let cancel_flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // Handlers run in registration order, so the first reads the flag before the last sets it.
        flag::register_conditional_default(signal, cancel_flag.clone())?;
        flag::register_usize(signal, RECEIVED_SIGNAL.clone(), signal as usize)?;
        flag::register(signal, cancel_flag.clone())?;
    }
    // Closing a terminal can send SIGHUP twice, so a second SIGHUP does not terminate the process.
    #[cfg(unix)]
    if !is_signal_ignored(libc::SIGHUP) {
        flag::register_usize(libc::SIGHUP, RECEIVED_SIGNAL.clone(), libc::SIGHUP as usize)?;
        flag::register(libc::SIGHUP, cancel_flag.clone())?;
    }
    Ok(cancel_flag)
}

/// Returns whether the process ignores `signal`, as it ignores SIGHUP under `nohup`.
#[cfg(unix)]
#[expect(
    unsafe_code,
    reason = "signal-hook and rustix cannot query a signal's disposition"
)]
fn is_signal_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all-zero bytes are a valid `sigaction`, and with a null new action the call only
    // writes to `action`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Terminates the process with the signal that it received, and returns if there was none.
///
/// A shell aborts a loop or a script only if the signal killed the command, and not if the command
/// handled it and exited.
pub(crate) fn reraise_received_signal() {
    let signal = RECEIVED_SIGNAL.load(Ordering::SeqCst);
    if signal != 0 {
        // This call returns only for an unknown signal number.
        let _ = low_level::emulate_default_handler(signal as i32);
    }
}
