"""Every link within the manual leads to a file, and to a heading if it names one."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_dead():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    links = [
        (page.name, page.parent / (path or page.name), anchor)
        for page in pages
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    ]
    assert links
    assert [
        (name, target.name, anchor)
        for name, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []
