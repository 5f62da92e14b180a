"""Running llama.cpp inside this process, for itself or for its workers."""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from threadkeep.local.convert import gguf_file
from threadkeep.local.warming import folder_for

MAX_CONTEXT = 32768
CACHE_MIB = 1024
"""For the prefixes of the prompts that are not being answered just now: about 12,000 tokens of Granite's."""


class State(BaseModel, frozen=True):
    """How far loading has got. It ends with a `url` or a `problem`."""

    step: str = "Starting the model"
    fraction: float | None = None
    url: str | None = None
    key: str | None = None
    saved: Path = Path()
    """The folder of the prefixes that the model has read."""
    problem: str | None = None


class Llama:
    """Starts loading at once. With `shared`, it keeps its state in that file for other processes to read."""

    def __init__(self, name: str, cache_dir: Path, context: int, shared: Path | None = None) -> None:
        self.state = State()
        self._shared = shared
        self._server: Any = None
        # A daemon, so that Ctrl-C does not have to wait for a download.
        threading.Thread(target=self._load, args=(name, cache_dir, context), daemon=True).start()

    def stop(self) -> None:
        self._server = None

    def _load(self, name: str, cache_dir: Path, context: int) -> None:
        try:
            path = gguf_file(name, cache_dir, lambda step, fraction: self._publish(State(step=step, fraction=fraction)))
            self._publish(State(step="Loading the model"))
            key = secrets.token_urlsafe()
            saved = folder_for(path, cache_dir)
            self._server = _serve(path, min(context, MAX_CONTEXT), key, saved)
            self._publish(State(url=self._server.listening_address, key=key, saved=saved))
        except Exception as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            self._publish(State(problem=f"local:{name} could not be loaded: {cause}"))

    def _publish(self, state: State) -> None:
        self.state = state
        if self._shared:
            self._shared.with_suffix(".part").write_text(state.model_dump_json())
            self._shared.with_suffix(".part").replace(self._shared)


def _serve(path: Path, context: int, key: str, saved: Path) -> Any:
    import xllamacpp

    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError(f"{path} is not a GGUF file")
        while file.read(2**24):  # llama.cpp stops every Python thread while it loads, so it must not wait for a disk.
            pass
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.n_ctx, params.n_parallel = context, 1
    params.n_batch = params.n_ubatch = 64  # A request can be dropped only between batches.
    params.cache_ram_mib = CACHE_MIB
    params.slot_save_path = f"{saved}{os.sep}"
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE  # Mapped, repacked weights are held twice.
    cores = usable_cores()
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores if cores <= 4 else min(cores // 2, 16)
    params.ui, params.api_keys, params.verbosity = False, [key], -1
    return xllamacpp.Server(params)


def usable_cores(root: Path = Path("/")) -> int:
    """A container sees all of its host's cores, and llama.cpp crawls when it has more threads than its quota feeds."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 2
    return max(1, int(min([visible, *_quotas(root)])))


def _quotas(root: Path) -> Iterator[float]:
    """In cores. No quota is "max" in version 2 of Linux's control groups, and -1 in version 1."""
    groups, own = root / "sys/fs/cgroup", Path()
    with suppress(OSError):
        own = Path((root / "proc/self/cgroup").read_text().partition("0::/")[2].strip())
    for group in (own, *own.parents):
        with suppress(OSError, ValueError):
            quota, period = (groups / group / "cpu.max").read_text().split()
            yield int(quota) / int(period)
    with suppress(OSError, ValueError):
        if (allowed := int((groups / "cpu/cpu.cfs_quota_us").read_text())) > 0:
            yield allowed / int((groups / "cpu/cpu.cfs_period_us").read_text())
