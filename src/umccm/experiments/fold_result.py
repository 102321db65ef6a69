"""What comes out of a fit: its predictions, and what was measured on the way."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from umccm.core.arrays import Indices
from umccm.experiments.histories import Generation


@dataclass(frozen=True)
class Resampling:
    """What a sampler did to a fold's training rows."""

    n_given: int  # rows before it ran
    kept: Indices  # the positions in the data set of those that it kept
    seconds: float
    history: list[Generation]
    n_evaluations: float
    notes: list[str]


@dataclass(frozen=True)
class FoldResult:
    """What one method did on one fold. A failure has only `error`.

    Attributes
    ----------
    scores : dict
        The counts of rows and evaluations, and the seconds. All other scores are
        worked out from `arrays`.
    arrays : dict
        For each test row: `row`, its position in the data set; `true` and `predicted`,
        class numbers; and, if the method gives one, `probability` or `decision`, with
        a column for each class.
    history : list of dict
        The generations of the method's search, if it has one.
    error : str
        Why it failed.
    kept : ndarray or None
        The positions in the data set of the training rows that the method kept.
    notes : list of str
        How the method had to be changed, to run on this fold.
    """

    scores: dict[str, float] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    history: list[Generation] = field(default_factory=list)
    error: str = ""
    kept: Indices | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def class_scores(self) -> NDArray[Any] | None:
        """The test rows' probabilities, or else decision values, or else None."""
        return self.arrays.get("probability", self.arrays.get("decision"))
