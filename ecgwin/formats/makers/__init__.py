"""What each maker's software writes, and what it leaves out.

A `read_table` function returns None for another maker's text. An `add_metadata` function returns another maker's
variables unchanged.
"""
