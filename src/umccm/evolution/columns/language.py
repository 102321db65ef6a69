"""What the search needs to know of a kind of invented column."""

from abc import ABC, abstractmethod
from typing import ClassVar

from umccm.core.arrays import Floats, Points
from umccm.core.formulas import Formula
from umccm.evolution.columns.residuals import Residuals

# Each operand after the second costs this much evidence, since it multiplies the number
# of formulas that could fit by chance.
OPERAND_CHARGE = 6.0


class Language(ABC):
    """The formulas that may be written, and the effect of each on a sample of rows."""

    operators: ClassVar[tuple[str, ...]]
    max_operands: ClassVar[int]
    n_selectors: ClassVar[int]  # The subpopulations hold about this many in all.
    # Nothing is returned unless one formula has this much evidence beyond its charges.
    # Chance seldom gives that, even over all the formulas that a search tries.
    convincing_evidence: ClassVar[float]
    # Once one formula is convincing, each further one needs only this much.
    further_evidence: float

    residuals: Residuals
    importances: dict[int, float]  # Mutation draws operands in proportion to these.

    def rivals(self) -> list[Formula]:
        """Return the single columns beyond which a formula must explain something."""
        return []

    @abstractmethod
    def pairs(self) -> list[Formula]:
        """Return the formulas of two operands that the search starts from."""

    @abstractmethod
    def allows(self, formula: Formula) -> bool:
        """Whether a formula is valid in this language."""

    @abstractmethod
    def effects(self, formulas: list[Formula]) -> tuple[Points, Floats]:
        """Fit each formula to the errors; return the effects, (formulas, rows).

        Also return the *charges*: each one's complexity penalty, in units of evidence.
        """
