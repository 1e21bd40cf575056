"""The Review workspace: inspects and corrects a stored recording."""
