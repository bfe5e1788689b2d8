"""Write tests/export/version2/, until that version is published: `python -m tests.export.write_fixtures`."""

from dataclasses import replace
from pathlib import Path

import regkit
from regkit.analysis import NamedModelSpec
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.files import write_file
from regkit.storage.links import encode_link
from regkit.storage.saved import serialize_analysis
from tests.export import test_version1
from tests.export.analyses import SPECS, STEPS

FIXTURE_DIRECTORY = Path(__file__).with_name("version2")
DATA_PATH = test_version1.FIXTURE_DIRECTORY / "houses.csv"
LINKED_ANALYSIS = replace(
    test_version1.LINKED_ANALYSIS,
    steps=STEPS,
    kept=tuple(NamedModelSpec(name, spec) for name, spec in SPECS.items()),
)


def write_fixtures(directory):
    directory.mkdir(exist_ok=True)
    for name, spec in test_version1.SAVED_SPECS.items():
        analysis = test_version1.make_houses_analysis(spec)
        fitted_analysis = FittedAnalysis.from_analysis(
            analysis, regkit.read_table(DATA_PATH, **vars(analysis.reading))
        )
        write_file(directory / f"{name}.json", serialize_analysis(fitted_analysis))
    write_file(directory / "link.txt", f"{encode_link(AnalysisDescription(LINKED_ANALYSIS))}\n".encode())


if __name__ == "__main__":
    write_fixtures(FIXTURE_DIRECTORY)
