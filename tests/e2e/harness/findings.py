"""What the rules make of a finished trace."""

from harness.events import parse_json_lines


def finding(lab, trace, rule):
    report = lab.jvmsnoop("report", "--json", trace.jfr, status=None)
    return parse_json_lines(report.stdout).one("Finding", rule=rule)
