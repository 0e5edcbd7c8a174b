"""The ``shapegym`` command. Each subcommand imports what it needs when it runs."""

import io
import os
import sys
import warnings
from typing import Any

import typer

from shapegym._util.user_modules import use_working_folder
from shapegym.cli import (
    ablate,
    agent,
    audit,
    bench,
    check,
    compare,
    design,
    diagram,
    diff,
    explain,
    grade,
    judge,
    learn,
    listing,
    play,
    prior,
    record,
    schema,
    score,
    serve,
    show,
    train,
    tune,
)
from shapegym.cli.output import print_problem, show_version
from shapegym.errors import InputError, ModelError, RewardError, UselessJudge

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback(invoke_without_command=True, help="Design rewards, and see whether they help.")(
    show_version
)
app.command("list")(listing.list_environments)
for command in (
    show.show,
    check.check,
    diagram.diagram,
    audit.audit,
    diff.diff,
    play.play,
    train.train,
    explain.explain,
    compare.compare,
    ablate.ablate,
    bench.bench,
    bench.report,
    design.design,
    design.replay,
    prior.prior,
    judge.judge,
    agent.agent,
    serve.serve,
    record.record,
    score.score,
    tune.tune,
    grade.grade,
    schema.schema,
):
    app.command()(command)
app.add_typer(learn.app, name="learn")


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    print_problem("warning", message)


def main() -> None:
    """Run the command line. Exit codes: 0 fine, 1 a finding or failed run, 2 bad input."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    use_working_folder()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows takes only cp1252
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app()
        except InputError as error:
            print_problem("error", error)
            sys.exit(1 if isinstance(error, RewardError | UselessJudge) else 2)
        except (OSError, ModelError) as error:
            print_problem("error", error)
            sys.exit(1)
