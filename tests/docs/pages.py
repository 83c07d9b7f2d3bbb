"""The pages of the manual, and what they hold."""

import dataclasses
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclasses.dataclass
class Block:
    page: Path
    line: int
    language: str
    code: str

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    @property
    def file(self):
        """The one that a comment on the first line names, if any."""
        named = re.match(r"(?:#|//) ([\w/]+\.\w+)\n", self.code)
        return named and named[1]

    @property
    def promises(self):
        """The comments on the lines that print."""
        return re.findall(r"^ *(?:std::cout|print\().*?  +(?://|#) (.*)", self.code, re.MULTILINE)


def every():
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "tests/README.md"])


def blocks(page):
    text = page.read_text()
    return [Block(page, text.count("\n", 0, found.start(2)) + 1, *found.groups()) for found in FENCED.finditer(text)]


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The file and the anchor of each link within the repository."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        yield page.parent / (path or page.name), anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
