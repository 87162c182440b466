"""Reports that say how training will go before it is run."""

from .bowl import Curvature, curvature
from .probe import probe
from .start import InitReport, init_report

__all__ = ["Curvature", "InitReport", "curvature", "init_report", "probe"]
