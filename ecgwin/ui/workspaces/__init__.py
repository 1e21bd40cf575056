"""The window's workspaces, one package each."""
