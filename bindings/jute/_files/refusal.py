"""Why a file cannot be loaded."""


class Refusal(ValueError):
    """The file may be sound, but holds what jute cannot or may not build."""


class Damage(ValueError):
    """The file is not whole, or is not what it should be. Another copy of it may be sound."""
