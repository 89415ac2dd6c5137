"""The other recognisers. Each module imports only what its recogniser needs to run; `preparing` makes their files."""
