"""Beat classification, causal and offline."""
