"""PCA and Laplacian eigenmaps."""
