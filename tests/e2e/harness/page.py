"""The page of jvmsnoop report as a tree, and what every such page promises."""

import re
from html.parser import HTMLParser

UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
# The page leaves out the end tags that HTML allows it to. Each of these ends those that are open.
ENDS = {"tr": {"td", "th", "tr"}, "td": {"td", "th"}, "th": {"td", "th"}, "dd": {"dt"}}
NEVER_BLANK = {"td", "th", "dt", "dd", "h1", "h2", "h3", "summary", "table", "dl", "code", "svg"}


class Element:
    def __init__(self, tag, attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    @property
    def text(self):
        return "".join(c if isinstance(c, str) else c.text for c in self.children)

    def walk(self):
        for child in self.children:
            if not isinstance(child, str):
                yield child
                yield from child.walk()

    def all(self, name):
        """By tag, or by .class."""
        if name[0] != ".":
            return [e for e in self.walk() if e.tag == name]
        return [e for e in self.walk() if name[1:] in e.attributes.get("class", "").split()]

    def one(self, name):
        (found,) = self.all(name)
        return found


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("")]

    def handle_starttag(self, tag, attributes):
        while self.open[-1].tag in ENDS.get(tag, ()):
            self.open.pop()
        element = Element(tag, attributes)
        self.open[-1].children.append(element)
        if tag != "meta":
            self.open.append(element)

    def handle_endtag(self, tag):
        while (closed := self.open.pop().tag) != tag:
            assert closed in ("td", "th", "tr", "dd"), f"</{tag}> ends <{closed}>"

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(html):
    parser = Parser()
    parser.feed(html)
    (root,) = parser.open
    return root


def size_in(text):
    """The first size in it, in bytes."""
    number, unit = re.search(r"([\d.]+)(B|[KMG]iB)", text).groups()
    return float(number) * UNITS[unit]


def figures(part):
    """The value under each label."""
    return {e.children[0].text: e.one("b").text for e in part.one(".figures").all("div")}


def assert_promises(body):
    assert next(body.walk()).tag == "h1"
    for element in body.walk():
        if element.tag in NEVER_BLANK and element.attributes.get("class") != "bar":
            assert element.text.strip() not in ("", "-", "?"), f"a blank <{element.tag}>"
    anchors = {f"#{e.attributes['id']}" for e in body.walk() if "id" in e.attributes}
    assert {link.attributes["href"] for link in body.all("a")} <= anchors
    jvms = body.all(".jvm")
    for part in jvms if len(jvms) > 1 else [body]:
        ticks = [[(t.text, t.attributes["style"]) for t in a.walk()] for a in part.all(".axis")]
        assert all(axis and axis == ticks[0] for axis in ticks), ticks


def page_of(lab, *recordings):
    """The body of their page, which has been held to the promises."""
    path = lab.folder / "report.html"
    lab.jvmsnoop("report", "-o", path, *recordings)
    body = parse(path.read_text()).one("body")
    assert_promises(body)
    return body
