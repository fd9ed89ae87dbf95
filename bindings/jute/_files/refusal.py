class Refusal(ValueError):
    """A reader's own account of why it cannot load a file. Any other error while reading means damage."""
