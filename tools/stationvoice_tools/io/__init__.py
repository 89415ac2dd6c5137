"""Text files, tables and workbooks as users save them, and checks on output paths."""
