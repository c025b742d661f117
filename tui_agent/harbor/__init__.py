"""For `harbor run -a tui_agent.harbor:Agent`. Only that name needs Harbor, which a task's container does not have."""


def __getattr__(name: str) -> type:
    if name != "Agent":
        raise AttributeError(name)
    from tui_agent.harbor.adapter import Agent

    return Agent
