"""Messages in two pieces: the cause, and *advice* on how to put it right.

They are kept apart so that the command line can rewrite Python keywords in the advice
as its own flags: ``keep=`` becomes ``--keep``.
"""


class Advised(str):
    """A message that also keeps its cause and its advice as separate strings."""

    cause: str
    advice: str


def advised(cause: str, advice: str) -> Advised:
    """Join what is wrong and how to put it right, for an error or a warning.

    In `advice`, write an option as ``keep=``, ``header=0`` or ``dates="day-first"``.
    Put the user's own text in `cause`, which is never rewritten.
    """
    message = Advised(joined(cause, advice))
    message.cause, message.advice = cause, advice
    return message


def joined(cause: str, advice: str) -> str:
    """Return the two as one text. After a question, the advice is a new sentence."""
    if cause.endswith("?"):
        return f"{cause} {advice[:1].upper()}{advice[1:]}"
    return f"{cause}; {advice}"


def about(subject: object, message: str) -> str:
    """Put a file's name, or another subject, before a message."""
    if isinstance(message, Advised):  # Plain joining would forget which part is advice.
        return advised(f"{subject}: {message.cause}", message.advice)
    return f"{subject}: {message}"
