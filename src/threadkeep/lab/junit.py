"""Results of scripted conversations as JUnit XML."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from threadkeep.lab.rehearsal import Rehearsal

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(bot: str, results: Sequence[tuple[Path, str, Rehearsal]]) -> str:
    root, failures = ElementTree.Element("testsuites"), sum(bool(run.faults) for *_, run in results)
    suite = ElementTree.SubElement(root, "testsuite", name=bot, tests=str(len(results)), failures=str(failures))
    for file, name, run in results:
        case = ElementTree.SubElement(suite, "testcase", classname=file.stem, name=name, time=f"{run.seconds:.3f}")
        if run.faults:
            ElementTree.SubElement(case, "failure", message=run.faults[0]).text = run.account
    return _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
