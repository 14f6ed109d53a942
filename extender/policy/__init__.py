"""Every decision. No I/O and no clock: state and time come in as arguments."""
