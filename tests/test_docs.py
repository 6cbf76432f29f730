import re
import runpy
from pathlib import Path

import pytest

from tkcast.config.writing import USUAL_KEYS
from tkcast_pipelines.cli.arguments import build_parser

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", TOP / "CHANGELOG.md", *sorted(TOP.glob("docs/*.md"))]


def test_the_configuration_reference_is_what_make_docs_writes():
    assert runpy.run_path(str(TOP / "docs/configuration.py"))["page"]() == (TOP / "docs/configuration.md").read_text()


def test_every_key_that_a_page_gives_to_dvc_is_in_a_new_params_yaml():
    keys = {key for page in PAGES for key in re.findall(r"(?:-S|--set-param) ([\w.]+)=", page.read_text())}
    assert keys
    assert keys <= set(USUAL_KEYS)


def test_every_command_and_option_is_in_the_reference():
    commands, text = build_parser()._subparsers._group_actions[0].choices, (TOP / "docs/commands.md").read_text()
    words = {f"`{name}" for name in commands if name != "stage"}
    words |= {option for own in commands.values() for option in re.findall(r"--[\w-]+", own.format_usage())}
    assert [word for word in words if word not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
