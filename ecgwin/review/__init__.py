"""Review and correction of a stored analysis result."""
