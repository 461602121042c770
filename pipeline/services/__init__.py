"""What the pages, the HTTP API and the command line all call."""
