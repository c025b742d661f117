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
SYSTEM_STORES = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/etc/ssh")

_FILE = re.compile(
    r"\.env(rc|[._-](?!example$|sample$|template$).+)?|.+\.(env|pem|key|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate)|"
    r"id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*|\.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)|"
    r"\.?(credentials|secrets?)(\.(json|ya?ml|toml))?",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"KEY|TOKEN(?!IZER|_CACHE)|SECRET|PASS|CREDENTIAL|AUTH(?!OR_)|COOKIE|_DSN|_PAT$|._PWD$", re.I)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s]*:[^/\s]*@")


def credential_stores() -> list[Path]:
    return [*(Path.home() / name for name in CREDENTIAL_STORES.split()), *map(Path, SYSTEM_STORES)]


def is_secret_file(path: Path) -> bool:
    return bool(_FILE.fullmatch(path.name)) or any(path.is_relative_to(store) for store in credential_stores())


def is_secret_variable(name: str, value: str) -> bool:
    return bool(_VARIABLE.search(name) or _URL_WITH_PASSWORD.search(value))
