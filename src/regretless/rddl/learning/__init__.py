"""Learners on RDDL instances, told only the variables, their parents and which are alike."""

from regretless.rddl.learning.dbn_e3 import DBNE3
from regretless.rddl.learning.mbie import MBIE
from regretless.rddl.learning.psrl import PosteriorSampling

__all__ = ["DBNE3", "MBIE", "PosteriorSampling"]
