"""The classic chain: R peaks, beat windows and the 200:15:10 network."""
