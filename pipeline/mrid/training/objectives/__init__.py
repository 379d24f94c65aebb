"""The objectives of section 4. To add one, write its file and list it here: a stage then weights it by that name."""

from collections.abc import Callable

from mrid.training.objectives.base import Objective, Setup
from mrid.training.objectives.irc import ImageReportContrast
from mrid.training.objectives.irm import ImageReportMatching
from mrid.training.objectives.midm import MaskedImageDifferenceModeling
from mrid.training.objectives.mrm import MaskedReportModeling
from mrid.training.objectives.rg import ReportGeneration

OBJECTIVES: dict[str, Callable[[Setup], Objective]] = {
    "mrm": MaskedReportModeling,
    "midm": MaskedImageDifferenceModeling,
    "irc": ImageReportContrast,
    "irm": ImageReportMatching,
    "rg": ReportGeneration,
}
