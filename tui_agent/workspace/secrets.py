"""Where secrets usually are."""

import re
from pathlib import Path

# Relative to the home folder.
CREDENTIAL_STORES = (
    ".ssh .gnupg .aws .azure .kube .docker .password-store .netrc .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .s3cfg "
    ".git-credentials .vault-token .terraform.d .oci .cargo/credentials .cargo/credentials.toml .gem/credentials "
    ".m2/settings.xml .gradle/gradle.properties .config/gh .config/glab-cli .config/gcloud .config/op .config/rclone "
    ".config/git/credentials .config/sops .cache/huggingface/token .cache/huggingface/stored_tokens "
    ".local/share/keyrings .pki .mozilla .config/google-chrome .config/chromium .bash_history .zsh_history "
    ".claude.json .claude/.credentials.json .codex .gemini .pi .local/share/opencode Library/Keychains Library/Cookies"
)
# Tools need these, so a sandbox shows them without the logins that they may hold.
SETTINGS_FILES = (
    ".gitconfig",
    ".config/git/config",
    ".npmrc",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    "Library/Application Support/pip/pip.conf",
    ".config/uv/uv.toml",
    ".cargo/config.toml",
    ".config/go/env",
)
SYSTEM_STORES = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/etc/ssh")

_KEYS = r".+\.(pem|key|p12|pfx|ppk|jks|keystore)|id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*"
KEY_FILE = re.compile(_KEYS, re.IGNORECASE)
SECRET_FILE = re.compile(
    rf"{_KEYS}|\.env(rc|[._-](?!(.*\.)?(example|sample|template)$).+)?|.+\.(env|kdbx|tfvars|tfstate)|"
    r"\.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)|\.?(credentials|secrets?)(\.(json|ya?ml|toml))?",
    re.IGNORECASE,
)
PROCESS_FILE = re.compile(r"/proc/[^/]+/(task/[^/]+/)?(environ|mem|cmdline)|/proc/kcore")
_VARIABLE = re.compile(r"KEY|TOKEN(?!IZER|_CACHE)|SECRET|PASS|CREDENTIAL|AUTH(?!OR_)|COOKIE|_DSN|_PAT$|._PWD$", re.I)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s]*:[^/\s]*@")
# A login in a web address, or a line of git's, npm's or pip's settings that holds one.
_LOGIN = re.compile(
    rb"(?<=http://)[^/\s]+@|(?<=https://)[^/\s]+@|^.*(extraheader|_auth|pass(word)?|token|secret)\w*\s*=.*", re.I | re.M
)
_SETTINGS_ENDINGS = tuple(f"/{name}" for name in SETTINGS_FILES if name != ".npmrc")


def credential_stores() -> list[Path]:
    return [*(Path.home() / name for name in CREDENTIAL_STORES.split()), *map(Path, SYSTEM_STORES)]


def is_settings_file(path: Path) -> bool:
    is_gits = (path.name == "config" and ".git" in map(str.casefold, path.parts)) or "gitconfig" in path.name
    return is_gits or str(path).endswith(_SETTINGS_ENDINGS)


def is_secret_variable(name: str, value: str) -> bool:
    return bool(_VARIABLE.search(name) or _URL_WITH_PASSWORD.search(value))


def is_certificate(data: bytes) -> bool:
    return set(re.findall(rb"-----BEGIN ([A-Z0-9 ]+)-----", data)) in ({b"CERTIFICATE"}, {b"PUBLIC KEY"})


def without_logins(settings: bytes) -> bytes:
    return _LOGIN.sub(b"", settings)
