"""Finding a bot's folder, loading it, and checking that its parts agree."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from threadkeep.bot.code import Code
from threadkeep.bot.definition import Definition, language_of
from threadkeep.bot.hooks import Hook, load_hooks
from threadkeep.bot.languages import BUILT_IN, FactWords, Language, Meaning, Translation, read_translation
from threadkeep.bot.remote import named_functions, with_placeholders
from threadkeep.bot.rules import Procedure, read_procedures, read_rules
from threadkeep.bot.tools import Tool, load_tools
from threadkeep.bot.validation import did_you_mean, read_toml
from threadkeep.bot.wordings import Wordings, blanks, check_blanks, is_for_a_model
from threadkeep.core.conversation import ToolRun
from threadkeep.core.errors import ThreadkeepError

TEMPLATES = {path.parent.name: path.parent for path in sorted(Path(__file__).parent.glob("templates/*/bot.toml"))}


@dataclass(frozen=True)
class BotConfig:
    """A bot in one of its languages. The one that is loaded is in the first."""

    path: Path
    definition: Definition
    say: Wordings
    tools: Mapping[str, Tool]
    hooks: Mapping[str, Hook]
    procedures: Mapping[str, Procedure]
    functions: Mapping[str, Callable[..., Any]]
    """Those of its folder that its remote tools name."""
    language: Language
    by_language: Mapping[str, "BotConfig"] = field(repr=False, compare=False)
    guidance_version: int = 0
    """That of the published guidance which has been added to it."""

    @property
    def value_languages(self) -> tuple[str, ...]:
        """Those in which to read a date or a number, the likeliest first, each with any region that the bot gives."""
        return tuple(sorted(self.definition.languages, key=lambda tag: language_of(tag) != self.language.code))

    @property
    def has_articles(self) -> bool:
        return (self.path / "knowledge").is_dir()

    @property
    def is_business(self) -> bool:
        """Whether it speaks for a business, so that what it states has to rest on its tools, articles and rules."""
        return bool(self.tools or self.has_articles or self.definition.guard.prices_and_dates)

    def procedures_with(self, tool: str) -> list[str]:
        """The procedures that a tool is kept for. With none, it may be called at any time."""
        return [name for name, procedure in self.procedures.items() if tool in procedure.tools]

    def name_of(self, run: ToolRun) -> str:
        """A change in a few words, for its customer: what its tool does, and to what if they have been shown that."""
        title = self.tools[run.tool].title if run.tool in self.tools else run.tool.replace("_", " ")
        subject = str(next(iter(run.arguments.values()), ""))
        return f"{title}: {subject}" if run.terms and subject and subject in run.terms.text else title

    def speaking(self, language: str | None) -> "BotConfig":
        """The same bot in this language or, if it does not serve that one, in its first."""
        return self.by_language.get(language or "") or self.by_language[self.definition.language_codes[0]]

    def changed(self, change: Callable[["BotConfig"], "BotConfig"]) -> "BotConfig":
        """The same bot, with the change made in each of its languages."""
        configs: dict[str, BotConfig] = {}
        for code, each in self.by_language.items():
            configs[code] = replace(change(each), by_language=configs)
        return configs[self.language.code]

    def with_tools(self, replacements: Callable[["BotConfig"], Mapping[str, Tool]]) -> "BotConfig":
        """The same bot with some tools replaced. `replacements` is called for the bot in each of its languages."""
        return self.changed(lambda it: replace(it, tools={**it.tools, **replacements(it)}))

    def without_tools(self, names: Collection[str]) -> "BotConfig":
        """The same bot for a user to whom these tools are not offered. Their intents go with them."""

        def without(it: BotConfig) -> BotConfig:
            tools = {name: tool for name, tool in it.tools.items() if name not in names}
            intents = {name: intent for name, intent in it.definition.intents.items() if intent.tool not in names}
            return replace(it, definition=it.definition.model_copy(update={"intents": intents}), tools=tools)

        return self.changed(without)

    def served(self, tags: str | None) -> str | None:
        """The first language that it serves in a list such as "pt-BR,en"."""
        return next((code for code in map(language_of, (tags or "").split(",")) if code in self.by_language), None)

    def meaning(self, text: str) -> Meaning | None:
        """What the text means as a plain phrase of this language or, failing that, of another that the bot serves."""
        return next(filter(None, (each.language.meaning(text) for each in (self, *self.by_language.values()))), None)


def find_folder(bot: str | Path) -> Path:
    """The bot's folder at this path or, if there is none, the template of that name."""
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
    return path


def load_config(bot: str | Path) -> BotConfig:
    path = find_folder(bot)
    definition = read_toml(path / "bot.toml", Definition)
    definition = definition.model_copy(update={"rules": (*definition.rules, *read_rules(path))})
    code = Code(path)
    tools = load_tools(code) if (path / "tools.py").exists() else {}
    with _blaming(path / "bot.toml"):
        tools = with_placeholders(tools, definition.services)
        _check(definition, tools)
        Wordings(definition.wordings)
    functions = named_functions(code, definition.services)
    return _in_each_language(path, definition, tools, load_hooks(code), read_procedures(path, tools), functions)


def _in_each_language(
    path: Path,
    definition: Definition,
    tools: Mapping[str, Tool],
    hooks: Mapping[str, Hook],
    procedures: Mapping[str, Procedure],
    functions: Mapping[str, Callable[..., Any]],
) -> BotConfig:
    """A bot's own words stand over ours, and a language falls back on the bot's first, and then on English."""
    configs: dict[str, BotConfig] = {}
    wordings: dict[str | None, Wordings] = {}
    first = Translation()
    for code in definition.language_codes:
        file = path / "languages" / f"{code}.toml"
        with _blaming(file):
            own = read_translation(file)
            _check_translation(own, definition, tools)
            words = read_translation(BUILT_IN / file.name)
            if not configs:
                words = first = own.over(Translation(wordings=definition.wordings).over(words))
            elif code == "en":
                prompts = {name: text for name, text in first.wordings.items() if is_for_a_model(name)}
                words = own.over(words.over(Translation(wordings=prompts)))
            else:
                words = own.over(words.over(Translation(wordings=first.wordings, page=first.page)))
            say = wordings[code] = Wordings(words.wordings, wordings)
        wordings.setdefault(None, say)
        language = Language(code, words.page, words.phrases, words.tools)
        configs[code] = BotConfig(
            path,
            _definition_in(words, definition, say),
            say,
            language.translated(tools),
            hooks,
            procedures,
            functions,
            language,
            configs,
        )
    return configs[definition.language_codes[0]]


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ThreadkeepError("invalid_setup", f"{file}: {error}") from None


def _definition_in(words: Translation, definition: Definition, say: Wordings) -> Definition:
    facts = {}
    for name, rule in definition.facts.items():
        given = words.facts.get(name, FactWords()).model_dump(exclude_none=True)
        if rule.kind and not rule.description and (label := say(f"label_{rule.kind}")) != rule.label(name):
            given.setdefault("description", label)
        facts[name] = rule.model_copy(update=given)
    replies = {name: definition.intents[name].model_copy(update=dict(each)) for name, each in words.intents.items()}
    opening = {name: value for name in ("greeting", "suggestions") if (value := getattr(words, name))}
    return definition.model_copy(update={**opening, "facts": facts, "intents": definition.intents | replies})


def _check_translation(words: Translation, definition: Definition, tools: Mapping[str, Tool]) -> None:
    for name in words.facts:
        _require("facts", name, definition.facts, "under [facts] in bot.toml")
    for name, intent in words.intents.items():
        _require(
            "intents", name, [key for key, each in definition.intents.items() if each.reply], "an intent with a reply"
        )
        check_blanks(f"intents.{name}.reply", intent.reply, set(definition.intents[name].needs))
    remote_changes = {name for it in definition.services.values() for name in it.tools if not it.tools[name].read_only}
    for name, tool in words.tools.items():
        _require("tools", name, tools, "a public function in tools.py")
        if name in remote_changes:
            continue  # Its blanks are checked once its service has described it.
        if tool.confirm and (callable(tools[name].confirm) or not tools[name].confirm):
            raise ValueError(
                f"tools.{name}.confirm: only a tool whose confirm is True or a text can have it translated"
            )
        check_blanks(f"tools.{name}.confirm", tool.confirm or "", set(tools[name].fields))
    sentences = read_translation(BUILT_IN / "es.toml").page if words.page else {}
    for name, text in words.page.items():
        _require("page", name, sentences, "a sentence of the page")
        check_blanks(f"page.{name}", text, blanks(sentences[name]))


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
