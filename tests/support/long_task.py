"""A model that keeps running commands with large output, on a server that enforces its window."""

from tests.support.server import Raw, Say


class LongTask:
    def __init__(self, server, rounds, window, summary=None):
        self.rounds_left, self.window, self.summary = rounds, window, summary or Say("Some progress was made.")
        self.overflows = self.summaries = 0
        server.pages["/v1/models"] = {"data": [{"id": "mock", "max_model_len": window}]}
        server.answer = self.answer

    def answer(self, request):
        if len(request.raw) // 4 > self.window:
            self.overflows += 1
            return Raw({"error": {"message": f"This model's maximum context length is {self.window} tokens"}}, 400)
        if b"Summarise the work above" in request.raw:
            self.summaries += 1
            return self.summary
        self.rounds_left -= 1
        command = f"yes 'round {self.rounds_left} of the work prints this line of output' | head -2000"
        return Say("Next.", [command]) if self.rounds_left >= 0 else Say("finished")
