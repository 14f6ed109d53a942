"""All outside I/O: the API server, usage sources and files."""
