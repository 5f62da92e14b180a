"""The `threadkeep` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import io
import sys

import typer

from threadkeep.cli import chat, compare, cost, guidance, learn, new, openapi, serve, test, transfer
from threadkeep.core.errors import ThreadkeepError

app = typer.Typer(
    help="A chatbot that remembers.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
app.command()(serve.serve)
app.command()(chat.chat)
app.command()(new.new)
app.command()(learn.learn)
app.command()(openapi.openapi)
app.command()(test.test)
app.add_typer(guidance.app, name="guidance")
app.command()(cost.cost)
app.command()(compare.compare)
app.command()(transfer.export)
app.command("import")(transfer.import_)


def main() -> None:
    gc.set_threshold(max(gc.get_threshold()[0], 10_000))  # At the usual pace, collecting takes a seventh of a start.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may lack a reply's or a chart's characters.
    try:
        app(prog_name="threadkeep")
    except ThreadkeepError as error:
        cause = f"THREADKEEP_STORE cannot be opened: {error.hint}" if error.code == "store_unavailable" else error
        sys.exit(f"threadkeep: {cause}")
    except OSError as error:
        sys.exit(f"threadkeep: {error.filename}: {error.strerror}" if error.filename else f"threadkeep: {error}")
