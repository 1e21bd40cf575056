"""The Explore workspace, and the figures that `ecgwin pca` and `ecgwin manifold` save."""
