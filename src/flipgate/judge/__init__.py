"""The manual lane: a model scores what takes reading. The gate never imports this package."""
