"""The `cvagg` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from .arguments import read_arguments


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments. By default, those of the process.

    Returns
    -------
    int
        The exit status: 0, or 2 after an error, which is one line on standard error.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a label's letters
    try:
        options = read_arguments(argv)
        from .commands import run  # late, so that --help need not wait for pandas

        with warnings.catch_warnings(record=True) as caught:
            print(run(options).rstrip("\n"), flush=True)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            _say("warning", message)
        return 0
    except BrokenPipeError:  # as after `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        _say("error", "Out of memory. Evaluate a sample, or save the needed columns as Parquet.")
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (ValueError, ImportError) as error:
        _say("error", str(error))
    return 2


def _say(level: str, message: str) -> None:
    line = "".join(c if c.isprintable() else " " for c in message)
    print(f"cvagg: {level}: {line}", file=sys.stderr)
