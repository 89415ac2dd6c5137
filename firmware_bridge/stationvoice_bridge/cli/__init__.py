"""The `diag` and `key` subcommands, and how replies are printed."""
