"""What the commands do between reading their arguments and printing a result."""
