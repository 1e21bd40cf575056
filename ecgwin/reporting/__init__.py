"""The report's data and statements, without Qt."""
