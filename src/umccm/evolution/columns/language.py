"""What the search needs to know of a kind of invented column."""

from abc import ABC, abstractmethod
from typing import ClassVar

from umccm.core.arrays import Floats, Points
from umccm.core.formulas import Formula
from umccm.evolution.columns.residuals import Residuals


class Language(ABC):
    """The formulas that may be written, and the effect of each on a sample of rows."""

    operators: ClassVar[tuple[str, ...]]
    most_operands: ClassVar[int]
    n_selectors: ClassVar[int]  # about so many, in all of the subpopulations
    # Evidence beyond a formula's charges, which chance seldom gives in so many tries.
    convincing_evidence: ClassVar[float]
    # If one formula has that, the table has such things to find. Others need only this.
    further_evidence: float

    residuals: Residuals
    importances: dict[int, float]  # of each operand; mutation draws them by it

    def rivals(self) -> list[Formula]:
        """Return single operands, which explain for less what a formula would."""
        return []

    @abstractmethod
    def pairs(self) -> list[Formula]:
        """Return the formulas of two operands that the search starts from."""

    @abstractmethod
    def allows(self, formula: Formula) -> bool:
        """Whether a child may live."""

    @abstractmethod
    def effects(self, formulas: list[Formula]) -> tuple[Points, Floats]:
        """Fit each formula to the errors; return the effects, (formulas, rows).

        With them come the *charges*: the evidence that each owes for its complexity.
        """
