"""The PDF report of a recording, and printed strips."""
