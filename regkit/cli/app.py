"""The arguments of `regkit app`."""

from argparse import ArgumentParser, Namespace

from regkit.cli.reading import add_reading_arguments, collect_reading_overrides
from regkit.cli.terminal import add_option
from regkit.messages import _
lazy from regkit.cli.launch import launch_dashboard


def add_arguments(parser: ArgumentParser) -> None:
    add_option(
        parser,
        "data",
        _("data files, folders of Parquet or CSV files, and saved analyses to publish"),
        nargs="*",
        metavar="DATA",
    )
    add_option(parser, "--host", _("the address to listen on (default: 127.0.0.1)"), default="127.0.0.1")
    add_option(parser, "--port", _("the port (default: the first free one from 8501)"), type=int, metavar="N")
    add_option(parser, "--no-browser", _("do not open a browser"), action="store_true")
    add_option(parser, "--public", _("apply the limits meant for strangers"), action="store_true")
    add_reading_arguments(parser)


def run_command(arguments: Namespace) -> None:
    launch_dashboard(
        arguments.data,
        arguments.host,
        arguments.port,
        not arguments.no_browser,
        arguments.public,
        collect_reading_overrides(arguments),
    )
