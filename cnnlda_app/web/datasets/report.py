"""An import report, on the page and as a download."""

from itertools import groupby

from dash import html
from dash.development.base_component import Component

from cnnlda_app.data.intake.report import ImportReport

_MOST_FINDINGS = 200


def report_view(report: ImportReport) -> Component:
    """The notes, then each kind of finding, folded."""
    sections = []
    for kind, group in groupby(report.findings(), lambda finding: finding.kind):
        findings = list(group)
        lines = [
            html.Li([html.B(each.item), f": {each.detail}"]) for each in findings[:_MOST_FINDINGS]
        ]
        if len(findings) > _MOST_FINDINGS:
            lines.append(html.Li("The report's download lists the rest."))
        title = html.Summary(f"{kind} ({len(findings):,})")
        sections.append(html.Details([title, html.Ul(lines)], open=len(findings) <= 3))
    return html.Div([*(html.P(note) for note in report.notes), *sections], className="report")
