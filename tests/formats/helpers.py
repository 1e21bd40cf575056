"""Builders of the containers that no installed library writes, and an assertion on a recording's primary lead."""

import io
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"


def assert_lead(recording, expected_samples, rate_hz=360, calibrated=True, warning=None):
    lead = recording.lead()
    assert (lead.rate_hz, lead.calibrated) == (rate_hz, calibrated)
    np.testing.assert_allclose(lead.samples[:], expected_samples, atol=3e-4)
    assert [warning in text for text in recording.warnings] == [True] if warning else recording.warnings == ()


def insert_gap(samples, index, count):
    return np.insert(np.asarray(samples, float), index, np.full(count, np.nan))


def make_zip(contents_by_name):
    with ZipFile(buffer := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in contents_by_name.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_xlsx(sheets):
    """`sheets` maps each name to rows, or to the XML of its rows."""

    def format_cell(value, reference):
        if isinstance(value, str):
            return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f'<c r="{reference}"><v>{value}</v></c>'

    def format_rows(rows):
        return "".join(
            f'<row r="{row}">{"".join(format_cell(cell, f"{chr(65 + i)}{row}") for i, cell in enumerate(cells))}</row>'
            for row, cells in enumerate(rows, 1)
        )

    entries = relationships = ""
    members = {}
    for number, (name, rows) in enumerate(sheets.items(), 1):
        entries += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
        target = f"worksheets/sheet{number}.xml"
        relationships += f'<Relationship Id="r{number}" Type="{_RELATIONSHIPS}/worksheet" Target="{target}"/>'
        data = rows if isinstance(rows, str) else format_rows(rows)
        members[f"xl/{target}"] = f'<worksheet xmlns="{_MAIN}"><sheetData>{data}</sheetData></worksheet>'
    root = f'<Relationship Id="r1" Type="{_RELATIONSHIPS}/officeDocument" Target="xl/workbook.xml"/>'
    members["_rels/.rels"] = f'<Relationships xmlns="{_PACKAGE}">{root}</Relationships>'
    members["xl/_rels/workbook.xml.rels"] = f'<Relationships xmlns="{_PACKAGE}">{relationships}</Relationships>'
    members["xl/workbook.xml"] = (
        f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONSHIPS}"><sheets>{entries}</sheets></workbook>'
    )
    return make_zip(members)


def make_ods(rows_xml):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    content = (
        f'<office:document-content {namespaces}><office:body><office:spreadsheet><table:table table:name="ECG">'
        f"{rows_xml}</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return make_zip({"mimetype": mimetype, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def make_apple_export(ecg_mv, recorded="2024-03-05 10:15:00 +0100"):
    header = (
        f'Name,Example Person\nDate of Birth,"Jan 31, 1950"\nRecorded Date,{recorded}\nClassification,Sinus Rhythm\n'
        'Symptoms,\nSoftware Version,1.90\nDevice,"Watch6,7"\nSample Rate,360 hertz\n\n\nLead,Lead I\nUnit,µV\n\n'
    )
    return header + "".join(f"{value * 1000:.3f}\n" for value in ecg_mv)
