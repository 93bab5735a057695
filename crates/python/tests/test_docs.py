"""Runs the `pycon` examples of the manual and the examples in docstrings."""

import doctest
import re
import shutil

import pytest

import nestwright
from helpers import REPOSITORY_ROOT

PYTHON_PAGES = [
    path.name
    for path in sorted((REPOSITORY_ROOT / "docs").glob("*.md"))
    if "```pycon" in path.read_text(encoding="utf-8") and path.name != "spark.md"
]


@pytest.fixture
def run_examples(testdata, monkeypatch):
    """Returns a function that runs the examples of `page` in `directory`, which gets a copy of `testdata`."""

    def run_page(page, directory, **global_variables):
        shutil.copytree(testdata, directory / "testdata")
        monkeypatch.chdir(directory)
        text = (REPOSITORY_ROOT / page).read_text(encoding="utf-8")
        examples = "\n".join(re.findall(r"(?ms)^```pycon\n(.*?)^```", text))
        test = doctest.DocTestParser().get_doctest(examples, global_variables, page, page, 0)
        return doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)

    return run_page


def assert_examples_pass(results):
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("page", PYTHON_PAGES)
def test_examples_of_page(run_examples, tmp_path, page):
    assert_examples_pass(run_examples(f"docs/{page}", tmp_path))


@pytest.mark.spark
def test_examples_of_spark_page(run_examples, spark, spark_directory):
    assert_examples_pass(run_examples("docs/spark.md", spark_directory, spark=spark))


def test_example_of_package_docstring():
    assert_examples_pass(doctest.testmod(nestwright))
