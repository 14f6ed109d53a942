class InputError(ValueError):
    """Input that cannot be used. The message names the place and the cause, and is fit to show."""
