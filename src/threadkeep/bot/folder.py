"""Finding a bot's folder, loading it, and checking that its parts agree."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from threadkeep.bot.definition import Definition
from threadkeep.bot.mistakes import did_you_mean, read_toml
from threadkeep.bot.tools import Tool, load_tools
from threadkeep.bot.wordings import Wordings, check_blanks
from threadkeep.errors import ThreadkeepError

TEMPLATES = {path.parent.name: path.parent for path in sorted(Path(__file__).parent.glob("templates/*/bot.toml"))}


@dataclass(frozen=True)
class Folder:
    path: Path
    definition: Definition
    say: Wordings
    tools: Mapping[str, Tool]


def load_folder(bot: str | Path) -> Folder:
    """Load a folder or, if there is none at that path, the template of that name."""
    path = Path(bot)
    if path.name == "bot.toml":
        path = path.parent
    if not (path / "bot.toml").exists():
        if str(bot) not in TEMPLATES:
            cause = (
                "has no bot.toml" if path.is_dir() else f"is no folder or template{did_you_mean(str(bot), TEMPLATES)}"
            )
            raise ThreadkeepError("invalid_setup", f"'{bot}' {cause}")
        path = TEMPLATES[str(bot)]
    definition = read_toml(path / "bot.toml", Definition)
    tools = load_tools(path / "tools.py") if (path / "tools.py").exists() else {}
    try:
        _check(definition, tools)
        return Folder(path, definition, Wordings(definition.wordings), tools)
    except ValueError as error:
        raise ThreadkeepError("invalid_setup", f"{path / 'bot.toml'}: {error}") from None


def _check(definition: Definition, tools: Mapping[str, Tool]) -> None:
    if definition.persona:
        _require("persona", definition.persona, definition.personas, "under [personas]")
    for name, intent in definition.intents.items():
        for fact in intent.needs:
            _require(f"intents.{name}.needs", fact, definition.facts, "under [facts]")
        if intent.reply:
            check_blanks(f"intents.{name}.reply", intent.reply, set(intent.needs))
        if intent.tool:
            _require(f"intents.{name}.tool", intent.tool, tools, "a public function in tools.py")


def _require(where: str, name: str, choices: Collection[str], place: str) -> None:
    if name not in choices:
        raise ValueError(f"{where}: '{name}' is not {place}{did_you_mean(name, choices)}")
