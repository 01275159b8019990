"""The one training loop, cached features, and the deferred update."""
