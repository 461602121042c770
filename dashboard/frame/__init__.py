"""What every page stands in: the shell, the address, the context of a request, and forms."""
