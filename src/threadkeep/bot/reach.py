"""Finding the objects that one of the owner's functions can get at, such as a client that it keeps between calls."""

import gc
import logging
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType

MOST_OBJECTS = 10_000


def reached_from(function: object) -> Iterator[object]:
    """What the function names, what that holds, and so on, nearest first. A library's own globals are not followed."""
    seen = {id(function)}
    waiting = deque([function])
    while waiting:
        yield waiting[0]
        for each in _held_by(waiting.popleft()) if len(seen) < MOST_OBJECTS else ():
            if id(each) not in seen and gc.is_tracked(each):
                seen.add(id(each))
                waiting.append(each)


def _held_by(thing: object) -> Iterable[object]:
    kind = type(thing)  # A lazy proxy would answer `isinstance` by running code.
    if kind is FunctionType:
        assert isinstance(thing, FunctionType)
        closed_over = [*(thing.__closure__ or ()), thing.__defaults__, thing.__kwdefaults__]
        return [*closed_over, *(_named_by(thing) if _is_the_owners(thing.__module__) else ())]
    if issubclass(kind, type):
        return list(vars(thing).values()) if _is_the_owners(thing.__module__) else ()
    if issubclass(kind, ModuleType | FrameType | logging.Logger):
        return ()
    return gc.get_referents(thing)[:MOST_OBJECTS]


def _named_by(function: FunctionType) -> list[object]:
    """The globals that its code names, also through one of the owner's modules, as in `db.pool`."""
    names = set(_names_in(function.__code__))
    named = [function.__globals__.get(name) for name in names]
    modules = [each for each in named if type(each) is ModuleType and _is_the_owners(each.__name__)]
    return [*named, *(vars(module).get(name) for module in modules for name in names)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _is_the_owners(module: str | None) -> bool:
    package = str(module).partition(".")[0]
    if package.startswith("threadkeep_bot_"):
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not (package in sys.stdlib_module_names or package == "threadkeep" or "-packages" in file)
