import re

import pytest

from docs import generate

PAGES = sorted(generate.DOCS.glob("*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_parts_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert text == generate.refreshed(text), "run: ./dev generate"


def test_the_readme_lists_every_page():
    index = (generate.DOCS.parent / "README.md").read_text(encoding="utf-8").partition("\n## Docs\n")[2]
    assert sorted(re.findall(r"\]\(docs/([^)]+)\)", index)) == [page.name for page in PAGES]


@pytest.mark.parametrize("page", [*PAGES, generate.DOCS.parent / "README.md"], ids=lambda page: page.name)
def test_links_within_the_project_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
