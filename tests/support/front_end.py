from collections import deque

from tui_agent.base.events import Decision, FrontEnd

YES, NO = Decision(True), Decision(False)


class Recorder(FrontEnd):
    """A front end that keeps what it is told, and answers from a script. An answer may be a function."""

    def __init__(self, decisions=()):
        self.decisions = deque(decisions)
        self.events = []
        self.asked = []

    def emit(self, event):
        self.events.append(event)

    async def ask(self, request):
        self.asked.append(request)
        decision = self.decisions.popleft()
        return decision() if callable(decision) else decision

    def saw(self, kind):
        return [event for event in self.events if isinstance(event, kind)]
