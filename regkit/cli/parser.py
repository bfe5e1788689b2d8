"""An argument parser whose help and errors are in the current language."""

import argparse
import re
import sys
from typing import Any, NoReturn

from regkit.messages import Message, _


def _translate_error(text: str) -> Message | str:
    """Translate argparse's English error `text`, for which Python ships no catalogue."""
    if match := re.fullmatch(r"argument (\S+): (.*)", text, re.DOTALL):
        return _("{command}: {problem}", command=match[1], problem=_translate_error(match[2]))
    if match := re.fullmatch(r"unrecognized arguments: (.*)", text, re.DOTALL):
        return _("unrecognized arguments: {words}", words=match[1])
    if match := re.fullmatch(r"the following arguments are required: (.*)", text):
        return _("the following arguments are required: {words}", words=match[1])
    if match := re.fullmatch(r"invalid choice: (.*) \(choose from (.*)\)", text):
        return _("{value} is not one of the choices: {choices}", value=match[1], choices=match[2])
    if match := re.fullmatch(r"invalid \S+ value: (.*)", text):
        return _("invalid value: {value}", value=match[1])
    return _("a value must follow") if re.fullmatch("expected (at least )?one argument", text) else text


def _translate_headings(text: str) -> str:
    return text.replace("usage: ", str(_("usage: {usage}", usage="")), 1).replace(
        "positional arguments:", f"{_('arguments')}:", 1
    )


class CommandParser(argparse.ArgumentParser):
    def __init__(self, add_help: bool = True, **options: Any) -> None:
        super().__init__(
            add_help=False,
            allow_abbrev=False,
            suggest_on_error=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **options,
        )
        if add_help:
            self.add_argument("-h", "--help", action="help", help=str(_("show this help")))

    def format_usage(self, *arguments: Any, **options: Any) -> str:
        return _translate_headings(super().format_usage(*arguments, **options))

    def format_help(self, *arguments: Any, **options: Any) -> str:
        return _translate_headings(super().format_help(*arguments, **options))

    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        self.exit(2, f"{_('{command}: {problem}', command=self.prog, problem=_translate_error(message))}\n")
