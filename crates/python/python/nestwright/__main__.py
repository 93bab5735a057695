"""The `nestwright` command."""

import signal
import sys

from nestwright import _native


def main() -> int:
    """Runs the command with the arguments of this process, and returns its exit status."""
    # On SIGINT the command removes its temporary files and then terminates by that signal. Python's own handler
    # would prevent the termination.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["nestwright", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
