"""The ``sparsecert`` command."""
