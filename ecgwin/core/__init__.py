"""The types that every layer shares: recordings, labels, results and errors."""
