"""The errors that reach users as one message, without a traceback."""


class CellgrowError(Exception):
    """A problem, with its place and cause, and what to do about it."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}".strip()


class InputError(CellgrowError):
    """A config, table or result that cannot be used."""


class SetupError(CellgrowError):
    """The machine lacks something: a tool, a writable folder, memory or disk."""


class SamplingError(CellgrowError):
    """Stan stopped without finishing its chains."""
