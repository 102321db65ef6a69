"""The list of steps. To add one, write its module and name it here."""

from umccm.encoding.class_rates import ClassRates
from umccm.encoding.constant import Constant
from umccm.encoding.crosses import Crosses
from umccm.encoding.dates import DateParts
from umccm.encoding.formulas import Formulas
from umccm.encoding.history import History
from umccm.encoding.indicators import Indicators
from umccm.encoding.numbers import MissingFlags, Numbers
from umccm.encoding.sparse import Scaling
from umccm.encoding.step import Step
from umccm.encoding.trend import Trend
from umccm.encoding.words import Words

# The kinds of step, in the order in which they are learnt. Each sees those before it.
STEPS: list[type[Step]] = [
    Numbers,
    DateParts,
    MissingFlags,
    Indicators,
    ClassRates,
    History,
    Trend,
    Words,
    Constant,
]
STEPS_FOR_SPARSE_INPUT: list[type[Step]] = [Scaling]
# The classifier's search adds these, after all the others.
INVENTED_STEPS: list[type[Step]] = [Formulas, Crosses]
