"""The panels that several pages share: each takes a PageContext and returns what is shown."""
