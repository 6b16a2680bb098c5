"""A pytest plugin that writes whether each test passed, as a JSON object, to `OUTCOMES_FILE`.

A test has passed only if its setup, its body and its teardown all have. A skipped one has not.
"""

import json
import os
from pathlib import Path

import pytest

has_passed: dict[str, bool] = {}


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    has_passed[report.nodeid] = has_passed.get(report.nodeid, True) and report.passed


def pytest_sessionfinish() -> None:
    Path(os.environ["OUTCOMES_FILE"]).write_text(json.dumps(has_passed))
