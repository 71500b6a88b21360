"""The built-in passes. They use only the public API of `rewriter`."""
