"""The `stationvoice` command, and the subcommands of the base install."""
