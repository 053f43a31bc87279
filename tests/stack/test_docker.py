"""What the compose file promises. `docker compose config` checks its form."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docker/compose.yaml").read_text()
COMPOSE = yaml.safe_load(TEXT)
SERVICES = COMPOSE["services"]


def test_only_the_api_can_be_reached_and_by_default_only_from_this_machine():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"api": ["${PUBLISH:-127.0.0.1:8000}:8000"]}
    assert COMPOSE["networks"]["servers"]["internal"]
    assert SERVICES["milvus"]["networks"] == SERVICES["postgres"]["networks"] == ["servers"]


@pytest.mark.parametrize("service", SERVICES.values(), ids=SERVICES)
def test_each_service_is_checked_and_is_not_root(service):
    dockerfile = (ROOT / service["build"]["dockerfile"]).read_text() if "build" in service else ""
    users = re.findall(r"^USER (\S+)", dockerfile, re.MULTILINE) or [service["user"]]
    assert users[-1] not in ("0", "root")
    assert service["healthcheck"]["test"] and service["cap_drop"] == ["ALL"]


def test_no_secret_has_a_default():
    settings = [item for service in SERVICES.values() for item in service["environment"].items()]
    secrets = [value for name, value in settings if re.search("PASSWORD|TOKEN|KEY", name)]
    secrets.remove("${REELSEEK_WRITE_API_KEY:-}")  # without it, no caller can write
    assert len(secrets) == 5
    assert all(re.search(r"\$\{\w+:\?", secret) for secret in secrets)
