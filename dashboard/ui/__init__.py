"""Components, wording and figures: values in, something to show out."""
