"""The docs' links, anchors and options all lead to something."""

import re

from tools.testbed import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Each local one, as its file and its anchor."""
    for target in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


def test_the_pages_that_the_sources_name_exist():
    folders = ("bpf", "userspace", "tools", "tests/e2e")
    files = [path for folder in folders for path in (CHECKOUT / folder).rglob("*.*")]
    texts = [path.read_text(errors="replace") for path in files if path.suffix != ".pyc"]
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named
    assert not [name for name in named if not (CHECKOUT / name).exists()]


def test_the_options_in_the_pages_exist(lab):
    commands = re.findall(r"^  (\w+) ", lab.jvmsnoop("--help").stdout, re.MULTILINE)
    for command in commands:
        known = set(re.findall(r"--[a-z-]+", lab.jvmsnoop(command, "--help").stdout))
        for page in PAGES:
            uses = re.findall(
                rf"(?:`|jvmsnoop ){command} (.*?)(?:`| -- |\||$)", page.read_text(), re.M
            )
            assert set(re.findall(r"(?<!\S)--[a-z-]+", " ".join(uses))) <= known, (page, command)
