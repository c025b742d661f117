"""What of the home folder a sandbox shows, and the package caches that it has in place of the user's. It blocks."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from tui_agent.workspace.files.disk import read_small, real, replace_file
from tui_agent.workspace.secrets import SETTINGS_FILES, without_logins

# Relative to the home folder. Whatever is on PATH is found as well.
TOOLCHAINS = (
    ".pyenv .nvm .rustup .cargo/bin .volta .bun/bin .deno/bin .asdf .rbenv .rvm .sdkman .ghcup .opam .dotnet .jdks "
    ".local/lib .local/share/uv/python .local/share/uv/tools .local/share/pipx/venvs .local/pipx/venvs .virtualenvs "
    ".local/share/virtualenvs .local/share/mise/installs .local/share/fnm .local/share/pnpm .local/share/gem "
    ".nix-profile .local/state/nix .conda/envs miniconda3 miniforge3 anaconda3 micromamba sdk go/bin "
    ".config/mise/config.toml .tool-versions .python-version .config/git/ignore .config/git/attributes .terminfo"
)
NAMING_VARIABLES = (
    "JAVA_HOME GOROOT PYENV_ROOT NVM_DIR RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX ANDROID_HOME UV_PYTHON_INSTALL_DIR "
    "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT"
)
CACHE_VARIABLES = (
    "XDG_CACHE_HOME PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR npm_config_cache pnpm_config_store_dir "
    "YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER BUN_INSTALL_CACHE_DIR DENO_DIR CARGO_HOME GOCACHE GOPATH GOMODCACHE "
    "GRADLE_USER_HOME NUGET_PACKAGES CCACHE_DIR"
)
NAMED_IN_SETTINGS = re.compile(
    r"""(?im)^\s*(?:path|excludesfile|attributesfile|(?:ssl)?cainfo|cafile|cert)\s*=\s*"?([^"\n]+)"""
)
UNUSED_DAYS = 30


def shown(home: Path) -> dict[Path, Path]:
    """Each as it is named, and where that leads."""
    named = [home / name for name in (*TOOLCHAINS.split(), *SETTINGS_FILES)]
    named += [Path(value) for name in NAMING_VARIABLES.split() if os.path.isabs(value := os.getenv(name, ""))]
    named += [*(path for name in SETTINGS_FILES for path in _named_in(home / name)), *_on_path(home)]
    found = {path: real(path) for path in named if os.path.exists(path)}
    return {path: target for path, target in found.items() if _is_narrow(target, home)}


def open_caches(folder: Path) -> dict[str, str]:
    """Returns the variables that point there. Each project has its own, so that none can poison another's."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.utime(folder)
    for other in folder.parent.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - other.stat().st_mtime > UNUSED_DAYS * 86_400:
                shutil.rmtree(other, ignore_errors=True)
    cargos = Path(os.getenv("CARGO_HOME") or Path.home() / ".cargo", "config.toml")
    with contextlib.suppress(OSError):
        if settings := without_logins(read_small(real(cargos))):
            replace_file(folder / "cargo_home/config.toml", settings)
    places = {name: str(folder / name.lower()) for name in CACHE_VARIABLES.split()}
    return places | {"UV_LINK_MODE": "copy", "GOFLAGS": f"{os.getenv('GOFLAGS', '')} -modcacherw".strip()}


def _on_path(home: Path) -> Iterator[Path]:
    """Its folders, the programs that they link to, and the installation around each where there is one."""
    for folder in (Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)):
        places = [folder]
        if folder.is_relative_to(home) or folder.parts[1:3] == ("usr", "local"):
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                places += [real(Path(entry)) for entry in entries if entry.is_symlink() and entry.is_file()]
        for place in places:
            programs = place if place == folder else place.parent
            is_installed = any(os.path.exists(programs.parent / sign) for sign in ("lib", "pyvenv.cfg", "package.json"))
            is_checkout = os.path.exists(programs.parent / ".git")
            yield place
            yield from [programs.parent] * (programs.name == "bin" and is_installed and not is_checkout)


def _named_in(settings: Path) -> Iterator[Path]:
    for name in NAMED_IN_SETTINGS.findall(os.fsdecode(read_small(real(settings)).replace(b"\0", b""))):
        if os.path.isfile(path := settings.parent / os.path.expanduser(name.strip())):
            yield path


def _is_narrow(path: Path, home: Path) -> bool:
    return not any(one.is_relative_to(path) for one in (home / ".local/share", home / ".config", home / ".cargo"))
