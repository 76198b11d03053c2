"""What a report says of a results folder, without writing its pages."""

from reports.analysis.blame import blame_commits
from reports.analysis.entries import group_changes
from reports.analysis.findings import analyse
from reports.analysis.history import open_history
from reports.analysis.standing import standing_of
from reports.settings import find_settings
from reports.summary import summary_markdown


class Report:
    def __init__(self, path):
        self.history = open_history(path, find_settings(path))
        self.findings = analyse(self.history)
        self.entries = group_changes(self.history, self.findings)
        self.standing = standing_of(self.history, self.findings, self.entries)
        self.summary = summary_markdown(self.history, self.findings, self.entries)
        self.fates = [
            (c.commit, c.status, c.fixed_by)
            for c in self.findings.confirmed
            if c.kind == "regression"
        ]

    def names(self, state):
        """The benchmark that heads each entry."""
        return [self.history.cases[e.lead.series.case].benchmark for e in self.entries[state]]

    def said_of(self, commit):
        return blame_commits(self.history, self.entries)[commit].sentence(self.history)


def held(*levels, commits=5):
    return [level for level in levels for _ in range(commits)]
