"""From files to one normalised EventLog."""
