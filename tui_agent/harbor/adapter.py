"""What Harbor calls: it installs us in a task's container, runs one turn there, and reads what that left."""

import asyncio
import contextlib
import json
import shlex
import tempfile
from pathlib import Path

from harbor.agents.agent_auth_resolution import (
    ModelConnectionSpec,
    ResolvedModelConnection,
    require_api_key_for_default_endpoint,
)
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.model_api_format import ModelApiFormat
from pydantic import Field

from tui_agent.base.errors import AgentError
from tui_agent.base.settings import HOSTED
from tui_agent.base.version import VERSION
from tui_agent.harbor import trial, wheel
from tui_agent.harbor.trajectory import write_trajectory

HOME = "/installed-agent"  # Harbor makes it.
PYTHON = f"{HOME}/venv/bin/python"
GET_UV = f"curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL={HOME}/bin sh"
APIS = {
    ModelApiFormat.OPENAI_CHAT_COMPLETIONS: "chat",
    ModelApiFormat.OPENAI_RESPONSES: "responses",
    ModelApiFormat.ANTHROPIC_MESSAGES: "anthropic",
}
STOPPING_PATIENCE = 20


class Options(InstalledAgentOptions):
    max_iter: int = Field(1000, gt=0, description="Tool rounds. The task's time limit usually comes first.")
    context_window: int | None = Field(None, gt=0, description="Overrides what the server says.")
    tools: str | None = Field(None, description="As --tools: names with commas between them.")
    bare: bool = Field(False, description="One shell tool, and no system prompt.")


class Agent(BaseInstalledAgent):
    capabilities = AgentCapabilities(atif=True, base_url=True, reasoning_effort=True, skills=True)
    options_model = Options
    MODEL_CONNECTION = ModelConnectionSpec(
        supported_api_formats=list(APIS),
        api_key_destination_names={"default": "AGENT_API_KEY"},
        base_url_destination_names={"default": "AGENT_API_URL"},
        inject_default_base_url=True,
        base_url_overrides={("gemini", None): HOSTED["GEMINI_API_KEY"].url},
    )

    @staticmethod
    def name() -> str:
        return "tui-agent"

    def version(self) -> str:
        return VERSION

    @classmethod
    def check_model_credentials(cls, connection: ResolvedModelConnection, **_: object) -> None:
        """Harbor calls this before it builds any container."""
        if not connection.model_id or not connection.candidate_base_url:
            raise ValueError("tui-agent needs -m PROVIDER/MODEL, and --base-url if Harbor has no address for it.")
        require_api_key_for_default_endpoint(connection, cls.name())

    async def install(self, environment: BaseEnvironment) -> None:
        """uv finds a Python that is new enough, or fetches one. The task's own is left as it is."""
        if (await environment.exec("command -v uv", user="root")).return_code:
            await self.ensure_system_dependencies(environment, ("curl", "ca_certificates"))
            await self.exec_as_root(environment, GET_UV)
        with tempfile.TemporaryDirectory() as folder:
            packed = await asyncio.to_thread(wheel.pack, Path(folder))
            await environment.upload_file(packed, f"{HOME}/{packed.name}")
        await self.exec_as_root(
            environment,
            f'export PATH="$PATH:{HOME}/bin" UV_PYTHON_INSTALL_DIR={HOME}/python && uv venv --python ">=3.11" venv && '
            f"uv pip install --no-cache --compile-bytecode --python {PYTHON} {packed.name}",
            cwd=HOME,
        )

    async def configure(self, environment: BaseEnvironment) -> None:
        if self.skills_dir:
            source = shlex.quote(f"{self.skills_dir}/.")
            await self.exec_as_agent(environment, f"mkdir -p ~/.agents/skills && cp -R {source} ~/.agents/skills")

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        """The instruction is a file, as it may be too long for an argument."""
        connection, logs = self.model_connection, self.environment_logs_dir
        self.check_model_credentials(connection)
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "instruction.md")).write_text(self.render_instruction(instruction), encoding="utf-8")
            file.chmod(0o644)
            await environment.upload_file(file, f"{HOME}/{file.name}")
        options = self.options.model_dump(include={"max_iter", "context_window", "tools", "bare"}) | {
            "model": connection.model_id,
            "api": APIS.get(connection.model_api_format, "anthropic" if connection.provider == "anthropic" else None),
            "effort": self.options.reasoning_effort,
        }
        command = shlex.join([PYTHON, "-I", "-X", "utf8", "-m", trial.__name__, str(logs), json.dumps(options)])
        variables = {name: value for name, value in connection.env.items() if name.startswith("AGENT_")}
        try:
            await self.exec_as_agent(environment, f"{command} < {HOME}/{file.name}", env=variables)
        except asyncio.CancelledError:  # Time is up. Left alone, it would go on working beside the verifier.
            pid = shlex.quote(str(logs / trial.PID))
            stop = f"kill -INT $(cat {pid}) && while [ -e {pid} ]; do sleep 0.1; done"
            with contextlib.suppress(RuntimeError):  # Harbor must still hear of the first timeout.
                await environment.exec(stop, timeout_sec=STOPPING_PATIENCE)
            raise

    def populate_context_post_run(self, context: AgentContext) -> None:
        session = max((self.logs_dir / trial.SESSIONS).glob("*.jsonl"), default=None)
        try:
            totals = write_trajectory(session, self.logs_dir) if session else None
        except (
            AgentError,
            OSError,
            ValueError,
        ) as error:  # The model can write to that file. The trial still has its reward.
            self.logger.warning("There is no trajectory: %s", error)
            return
        if totals:
            context.n_input_tokens = totals["total_prompt_tokens"]
            context.n_output_tokens = totals["total_completion_tokens"]
            context.n_cache_tokens = totals["total_cached_tokens"]
            context.cost_usd = totals["total_cost_usd"]
