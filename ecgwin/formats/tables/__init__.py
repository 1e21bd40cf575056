"""Containers without a standard (text, workbooks, JSON, arrays) yield tables, which `assembly` turns into channels."""
