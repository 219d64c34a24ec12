"""The data of a result, its tables and reports, and its summary for the terminal."""
