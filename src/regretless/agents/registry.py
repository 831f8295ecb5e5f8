"""The kinds of agent."""

from regretless.registry import Registry

PATHS = {
    "auto": "regretless.agents.ensemble:Auto",
    "ensemble": "regretless.agents.ensemble:Ensemble",
    "mbie": "regretless.agents.tabular.mbie:MBIE",
    "mbie-eb": "regretless.agents.tabular.mbie_eb:MBIEEB",
    "e3": "regretless.agents.tabular.e3:E3",
    "rmax": "regretless.agents.tabular.rmax:RMax",
    "ucrl2": "regretless.agents.tabular.ucrl2:UCRL2",
    "ucbvi": "regretless.agents.tabular.ucbvi:UCBVI",
    "psrl": "regretless.agents.tabular.psrl:PSRL",
    "q-learning": "regretless.agents.tabular.q_learning:QLearning",
    "dbn-e3": "regretless.agents.factored.dbn_e3:DBNE3",
    "factored-mbie": "regretless.agents.factored.mbie:FactoredMBIE",
    "factored-psrl": "regretless.agents.factored.psrl:FactoredPSRL",
    "adaptive-mbie-eb": "regretless.agents.adaptive.mbie_eb:AdaptiveMBIEEB",
    "adaptive-ucrl2": "regretless.agents.adaptive.ucrl2:AdaptiveUCRL2",
    "adaptive-ucbvi": "regretless.agents.adaptive.ucbvi:AdaptiveUCBVI",
    "adaptive-psrl": "regretless.agents.adaptive.psrl:AdaptivePSRL",
    "adaptive-factored-psrl": "regretless.agents.adaptive.factored_psrl:AdaptiveFactoredPSRL",
    "uniform": "regretless.agents.uniform:Uniform",
}
RULE_PATHS = {
    "do-nothing": "regretless.envs.river.rules:DoNothing",
    "eradicate": "regretless.envs.river.rules:Eradicate",
    "both": "regretless.envs.river.rules:Both",
    "both-else-restore": "regretless.envs.river.rules:BothElseRestore",
    "upstream-first": "regretless.envs.river.rules:UpstreamFirst",
    "worst-first": "regretless.envs.river.rules:WorstFirst",
    "least-first": "regretless.envs.river.rules:LeastFirst",
}
RDDL_PATHS = {
    "rddl-planner": "regretless.rddl.agents:PlannerAgent",
    "rddl-psrl": "regretless.rddl.learning.psrl:PosteriorSampling",
    "rddl-dbn-e3": "regretless.rddl.learning.dbn_e3:DBNE3",
    "rddl-mbie": "regretless.rddl.learning.mbie:MBIE",
}
TASK_PARTS = Registry(
    "part of a task",
    {
        "skeleton": "regretless.rddl.skeleton:skeleton_of",
        "model": "regretless.rddl.description:network_of",
    },
)
"""What reads each part that `Agent.saved_task` may give."""
AGENTS = Registry(
    "MDP learner",
    PATHS | RULE_PATHS | RDDL_PATHS | {"glue": "regretless.glue.remote:RemoteAgent"},
)
