"""Running a bot's tests, each as often as it asks, and deciding whether they let a release through."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.evals.recordings import Player, Recorded, Recorder, Recording, Role, Run, file_for, read_recording
from threadkeep.evals.rehearsal import Rehearsal, rehearse
from threadkeep.evals.sandbox import SETUP_FAILURES, with_models
from threadkeep.evals.scripts import Customer, Test
from threadkeep.models.choose import Models
from threadkeep.models.protocol import Model

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Result:
    file: Path
    test: Test
    runs: Sequence[Rehearsal]
    needed: float
    """The share of its runs that must pass, for the test to be shown as passing."""

    @property
    def failed(self) -> list[Rehearsal]:
        """The failed runs, with those that could not be judged first."""
        return sorted((run for run in self.runs if run.faults), key=lambda run: not run.error)

    @property
    def passes(self) -> int:
        return len(self.runs) - len(self.failed)

    @property
    def error(self) -> ThreadkeepError | None:
        return next((run.error for run in reversed(self.runs) if run.error), None)

    @property
    def unplayable(self) -> bool:
        """Whether a run failed for what no pass rate excuses, such as a wrong key or a stale recording."""
        return any(run.error and run.error.code in ("invalid_setup", "too_large", *SETUP_FAILURES) for run in self.runs)

    @property
    def passed(self) -> bool:
        return not self.unplayable and self.passes / len(self.runs) >= self.needed

    @property
    def rate(self) -> str:
        return f"{self.passes} of {len(self.runs)}" + (f", and {self.needed:.0%} must pass" * (self.needed < 1))


@dataclass(frozen=True)
class Suite:
    config: BotConfig
    settings: Settings
    models: Models
    customer_model: Model
    repeat: int = 1
    pass_rate: float = 1

    async def play(self, file: Path, test: Test) -> Result:
        runs: list[Rehearsal] = []
        while self._wants_more(test, runs):
            runs.append(await self._run(test, self.models.main, self.models.fast, self.customer_model))
        return self._result(file, test, runs)

    async def record(self, file: Path, test: Test) -> Result:
        """Play it and save its runs, failing ones too, for a true pass rate. After a model's error, none is saved."""
        models: dict[Role, Model] = {"main": self.models.main, "fast": self.models.fast}
        models |= {"customer": self.customer_model} if isinstance(test, Customer) else {}
        names = {role: Recorded(name=model.name, capable=model.capable) for role, model in models.items()}
        recording = Recording.model_construct(threadkeep_recording=1, models=names, runs=[], parts={})
        recorders = [Recorder(model, role, recording) for role, model in models.items()]
        runs: list[Rehearsal] = []
        while self._wants_more(test, runs):
            run = Run(now=now())
            recording.runs.append(run)
            runs.append(await self._run(test, recorders[0], recorders[1], recorders[-1], run.now))
        result = self._result(file, test, runs)
        if not result.error:
            recording.save(self.recording_of(file, test))
        return result

    async def replay(self, file: Path, test: Test) -> Result:
        try:
            recording = read_recording(self.recording_of(file, test))
            wanted = self._repeats(test)
            if len(recording.runs) < wanted:
                cause = f"it should be played {wanted} times, but its recording has only {len(recording.runs)}"
                raise ThreadkeepError("invalid_setup", f"{cause}; record it again with --record")
        except ThreadkeepError as error:
            return self._result(file, test, [Rehearsal(faults=[error.message], error=error)])
        runs = []
        for run in recording.runs:
            players = Player(recording, run, "main"), Player(recording, run, "fast"), Player(recording, run, "customer")
            runs.append(await self._run(test, *players, run.now))
        return self._result(file, test, runs)

    def recording_of(self, file: Path, test: Test) -> Path:
        return file_for(self.config.path / "tests", file, test.name)

    def passed(self, results: Sequence[Result]) -> bool:
        """Whether the suite passes. The scripts' runs count together, and each customer counts alone."""
        customers = [each for each in results if isinstance(each.test, Customer)]
        scripted = [not run.faults for each in results if not isinstance(each.test, Customer) for run in each.runs]
        enough = not scripted or sum(scripted) / len(scripted) >= self.pass_rate
        return enough and all(each.passed for each in customers) and not any(each.unplayable for each in results)

    async def _run(
        self, test: Test, main: Model, fast: Model, customer: Model, at: datetime | None = None
    ) -> Rehearsal:
        models = with_models(self.models, main, fast)
        return await rehearse(self.config, self.settings, models, test, customer_model=customer, now=at)

    def _repeats(self, test: Test) -> int:
        return max(self.repeat, test.repeat) if isinstance(test, Customer) else self.repeat

    def _wants_more(self, test: Test, runs: Sequence[Rehearsal]) -> bool:
        error = runs[-1].error if runs else None
        hopeless = error and error.code in SETUP_FAILURES
        return len(runs) < self._repeats(test) and not hopeless

    def _result(self, file: Path, test: Test, runs: Sequence[Rehearsal]) -> Result:
        if not isinstance(test, Customer):
            return Result(file, test, runs, 1)
        return Result(file, test, runs, self.pass_rate if test.pass_rate is None else test.pass_rate)


def junit(bot: str, results: Sequence[Result]) -> str:
    """Each run of a script is a case. A customer is one case, which fails only if too few of its runs pass."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=bot)

    def add(result: Result, name: str, runs: Sequence[Rehearsal], failed: Rehearsal | None, opening: str = "") -> None:
        seconds = f"{sum(run.seconds for run in runs):.3f}"
        case = ElementTree.SubElement(suite, "testcase", classname=result.file.stem, name=name, time=seconds)
        if failed:
            message = opening + failed.faults[0].partition("\n")[0]
            ElementTree.SubElement(case, "error" if failed.error else "failure", message=message).text = failed.account
        if opening:
            ElementTree.SubElement(case, "system-out").text = "\n\n".join((opening, *(run.account for run in runs)))

    for each in results:
        if isinstance(each.test, Customer):
            add(each, each.test.name, each.runs, None if each.passed else each.failed[0], f"Passed {each.rate}. ")
        else:
            for number, run in enumerate(each.runs, 1):
                add(each, each.test.name + f" ({number})" * (len(each.runs) > 1), [run], run if run.faults else None)
    for name, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(name, str(len(suite.findall(path))))
    return _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
