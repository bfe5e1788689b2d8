"""The `regkit` command."""

import os
import sys
from collections.abc import Sequence

from regkit.cli.parser import CommandParser
from regkit.cli.startup import import_command
from regkit.cli.terminal import add_option, print_message
from regkit.messages import LANGUAGES, RegkitError, _, use_language
from regkit.version import __version__
lazy from regkit.solvers.interpreter import kernel_interpreter

COMMANDS = {
    "app": _("start the dashboard (the default)"),
    "fit": _("fit a model, print it and export it"),
    "table": _("write models side by side, for a paper"),
    "predict": _("score a file with a saved analysis"),
    "optimize": _("find the inputs that give the best prediction"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status, which is 2 for a user error."""
    owns_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    common_options, remaining_arguments = _build_common_parser().parse_known_args(arguments)
    with use_language(common_options.lang):
        try:
            _dispatch_command(remaining_arguments, owns_process)
        except RegkitError as error:
            print_message(error, file=sys.stderr)
            return 2
        except MemoryError:
            print_message(_("There is not enough memory for this."), file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:
            # The consumer (e.g. `head`) closed the pipe. Redirect stdout, or the flush at exit fails again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except OSError as error:
            print_message(
                _(
                    "The system refused {name}: {cause}.",
                    name=str(error.filename)[:200],
                    cause=error.strerror,
                ),
                file=sys.stderr,
            )
            return 2
    return 0


def _build_common_parser() -> CommandParser:
    common = CommandParser(prog="regkit", add_help=False)
    common.add_argument("--lang", choices=LANGUAGES, default="en", help=" | ".join(LANGUAGES.values()))
    add_option(common, "--version", _("show the version"), action="version", version=f"regkit {__version__}")
    return common


def _dispatch_command(arguments: list[str], owns_process: bool) -> None:
    """Parse `arguments` and run the subcommand that they name, by default `app`."""
    has_subcommand = bool(arguments) and arguments[0] in COMMANDS
    command_name = arguments.pop(0) if has_subcommand else "app"
    command_list = "\n".join(f"  regkit {command:9}{summary}" for command, summary in COMMANDS.items())
    parser = CommandParser(
        prog=f"regkit {command_name}" if has_subcommand else "regkit [app]",
        description=f"regkit {command_name}: {COMMANDS[command_name]}" if has_subcommand else command_list,
        parents=[_build_common_parser()],
    )
    # Import only the requested subcommand and its dependencies.
    command = import_command(command_name)
    command.add_arguments(parser)
    options = parser.parse_intermixed_args(arguments)
    if owns_process:
        kernel_interpreter.enable()
    command.run_command(options)
