"""The forms that set a project up. What has been chosen so far is a Draft, which lives in the address."""
