"""The `meta-harness` command: it parses arguments, calls `api`, and prints the results.

The commands are in `starting.py`, `running.py`, `workspace.py`, `reading.py` and `exporting.py`. Each imports
what it needs when it runs, so that `--help` is quick.
"""

import gc
import os
import signal
import sys

import typer

from meta_harness.cli import exporting, reading, running, starting, workspace
from meta_harness.cli.terminal import Terminal
from meta_harness.records.errors import MetaHarnessError, Stuck

__all__ = ["main"]

INTERRUPTED = 130

app = typer.Typer(
    help="Search for a better harness around a fixed language model, and prove that it is better.",
    epilog="Settings are key=value overrides, such as model=local iterations=5 budget.usd=15.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110, "help_option_names": ["-h", "--help"]},
)
for commands in (starting.app, running.app, workspace.app, reading.app, exporting.app):
    app.add_typer(commands)


def main() -> None:
    gc.set_threshold(50_000)  # The default spends much of an SDK's import, and of each call, collecting.
    for name in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(name) is not signal.SIG_IGN:
            signal.signal(name, signal.default_int_handler)
    terminal, status = Terminal(), 0
    try:
        app(obj=terminal, prog_name="meta-harness")
    except SystemExit as leaving:
        status = int(leaving.code or 0)
        if status == INTERRUPTED:
            terminal.failed("Interrupted.", resumable=True)
    except MetaHarnessError as error:
        status = error.exit_status
        terminal.failed(f"Error: {error}", resumable=status == 1 and not isinstance(error, Stuck))
    except OSError as error:
        status = 1
        terminal.failed(f"Error: {error}", resumable=True)
    finally:
        terminal.close()
    sys.stdout.flush()
    sys.stderr.flush()
    # A model's forward pass may still be running in a thread, and nothing is left to save.
    os._exit(status)
