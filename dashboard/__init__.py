"""The doors onto the pipeline: pages, HTTP API and command line."""
