"""`threadkeep guidance`: copying the team's guidance between the store and the bot's folder."""

import asyncio
from dataclasses import replace
from typing import Annotated

import typer

from threadkeep.cli.arguments import refuse_a_template
from threadkeep.cli.stores import open_store
from threadkeep.core.errors import ThreadkeepError

Folder = Annotated[str, typer.Argument(metavar="BOT", help="The bot's folder.")]

app = typer.Typer(help="Copy the team's guidance between the store and the bot's folder.", no_args_is_help=True)


@app.command()
def save(bot: Folder, draft: Annotated[bool, typer.Option("--draft", help="Write the draft instead.")] = False) -> None:
    """Write the published guidance to guidance.toml in the folder, where threadkeep test and git see it."""
    import tomli_w

    from threadkeep.bot.config import find_folder
    from threadkeep.bot.guidance import FILE
    from threadkeep.console.draft import read_draft
    from threadkeep.console.versions import as_guidance

    file = find_folder(bot) / FILE
    refuse_a_template(file.parent)

    async def run() -> None:
        async with open_store(bot) as store:
            stored = await read_draft(store)
        guidance = stored.guidance if draft else as_guidance(stored.published)
        file.write_text(tomli_w.dumps(guidance.model_dump(exclude_defaults=True), multiline_strings=True), "utf-8")
        print(f"Wrote {'the draft' if draft else f'version {stored.history.number}'} to {file}.")

    asyncio.run(run())


@app.command()
def load(bot: Folder) -> None:
    """Make the folder's guidance.toml the draft. Customers notice nothing until someone publishes it."""
    from threadkeep.bot.config import find_folder
    from threadkeep.bot.guidance import FILE, Guidance
    from threadkeep.bot.validation import read_toml
    from threadkeep.console.draft import edit_draft, read_draft
    from threadkeep.console.versions import as_pieces, text_of

    wanted = {piece.key: piece for piece in as_pieces(read_toml(find_folder(bot) / FILE, Guidance), FILE)}

    async def run() -> None:
        async with open_store(bot, create=True) as store:
            draft = await read_draft(store)
            for piece in (edit.piece for edit in draft.edits):
                if piece.by != FILE and piece.text != text_of(wanted, piece.key):
                    cause = f"{piece.by} has an edit of {piece.label} in the draft, which would be lost"
                    raise ThreadkeepError("conflict", f"{cause}; have it published or undone, and save the file again")
            removed = {key: replace(piece, text="", by=FILE) for key, piece in draft.pieces.items()}
            draft = await edit_draft(store, list((removed | wanted).values()), draft.revision)
        print(f"Changes in the draft: {len(draft.edits)}. Publish them in the console, under Guidance.")

    asyncio.run(run())
