"""Widgets and painters shared by several workspaces."""
