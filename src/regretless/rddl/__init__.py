"""MDPs written in RDDL, the language of the planning competitions: read, simulate and plan."""

from regretless.rddl.coupled.components import decompose
from regretless.rddl.coupled.factored import from_factored, to_factored
from regretless.rddl.env import RDDLEnv
from regretless.rddl.network import Network
from regretless.rddl.planner import Planner
from regretless.rddl.reading.files import competitions
from regretless.rddl.reading.grounding import read
from regretless.rddl.simulator import Simulator

__all__ = [
    "Network",
    "Planner",
    "RDDLEnv",
    "Simulator",
    "competitions",
    "decompose",
    "from_factored",
    "read",
    "to_factored",
]
