"""The commands and output that a page of the manual shows, and how real output is held to them."""

import difflib
import re
from dataclasses import dataclass, field

from harness.trace import READY

SKIP = "..."
# What may differ from run to run. Any other number, such as a count of agents or a line of an
# example, must be as shown.
VARYING = [
    (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?|\b\d\d:\d\d:\d\d(\.\d+)?", "TIME"),
    (r"\b17\.0\.\d[\w.+~-]*(?<!\.)", "VERSION"),
    (r"\b0x[0-9a-f]+\b|\b[0-9a-f]{12,}\b", "ID"),
    (r"\b\d+(\.\d+)? ?([KMGT]iB|B)\b", "SIZE"),
    (r"\b(\d+(\.\d+)?(ns|us|ms|s|m|h|d))+\b", "SPAN"),
    (r"<?\b\d+(\.\d+)?%", "SHARE"),
    (r" #+(?= |$)", ""),
    # A few bytes that changed while they were read, and the lesser parts that grew.
    (r" malloc, used or freed SIZE SHARE", ""),
    (r", (the Java heap|freed memory that malloc keeps) \+SIZE", ""),
    (r"\b(lib\w+\.so)(\.\d+)+", r"\1"),
    (r"\b((?:java|jdk|sun)\.[\w.$<>]+):\d+", r"\1"),
    (r"\b\d+( (?:block|burst|frame|sample))s?\b", r"N\1s"),
    (r"\b(Threads|Classes) \d+", r"\1 N"),
    (r"(?<![\w:.])\d{3,}\b", "N"),
    # These are said only if things take long, as on a busy machine.
    (r" TIME \[N\] byteman\.jar held up the JVM's start for SPAN\.", ""),
    (r" TIME \[N\] It grew further: malloc memory in use went from SIZE to SIZE in SPAN\.", ""),
]


@dataclass
class Step:
    """A command, and the lines of the page that show its output."""

    command: str
    first_line: int
    section: int
    shown: list[str] = field(default_factory=list)


def blocks(text, language):
    """Each such fenced block: the number of its first line, from 0, and its lines."""
    for found in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        yield text.count("\n", 0, found.start(1)), found[1].splitlines()


def steps_of(text):
    steps = []
    for start, lines in blocks(text, "console"):
        assert lines[0].startswith("$ "), f"line {start + 1} is no command"
        section = sum(line.startswith("## ") for line in text.splitlines()[:start])
        for number, line in enumerate(lines, start):
            if line.startswith("$ "):
                steps.append(Step(line[2:], number + 1, section))
            else:
                steps[-1].shown.append(line)
    return steps


def commands_without_output(text):
    lines = [line for _, block in blocks(text, "sh") for line in block]
    return [re.sub(r"\s+#.*", "", line) for line in lines if line]


def words(lines):
    """Without line breaks, as a longer number moves them."""
    text = "".join(f" {word}" for line in lines if line != READY for word in line.split())
    for pattern, mask in VARYING:
        text = re.sub(pattern, mask, text)
    return text


def matches(shown, real):
    """A line of only "..." stands for any output. Nothing else may be missing on either side.

    READY goes to another stream than the events, so its place among them is not fixed.
    """
    if READY in shown and READY not in real:
        return False
    parts = [[]]
    for line in shown:
        if line == SKIP:
            parts.append([])
        else:
            parts[-1].append(line)
    pattern = "(?: .*)?".join(re.escape(words(part)) for part in parts)
    return bool(re.fullmatch(pattern, words(real)))


def renewed(shown, real):
    """The real lines, less those for which the page has "..."."""
    if SKIP not in shown:
        return real
    sides = ([words([line]) for line in lines] for lines in (shown, real))
    changes = difflib.SequenceMatcher(None, *sides, autojunk=False).get_opcodes()
    lines = []
    for _, old_start, old_end, new_start, new_end in changes:
        old, new = shown[old_start:old_end], real[new_start:new_end]
        if old.count(SKIP) == 1 and len(new) >= len(old) - 1:
            before = old.index(SKIP)
            new[before : len(new) - (len(old) - before - 1)] = [SKIP]
        lines += new
    return lines


def rewrite(path, outputs):
    """outputs pairs each step with its real lines."""
    lines = path.read_text().splitlines()
    for step, real in sorted(outputs, key=lambda pair: -pair[0].first_line):
        lines[step.first_line : step.first_line + len(step.shown)] = renewed(step.shown, real)
    path.write_text("\n".join(lines) + "\n")
