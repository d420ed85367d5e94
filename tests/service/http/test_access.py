import os

import pytest

from eigenserve.errors import InputError
from eigenserve.http.settings import ServerSettings
from eigenserve.http.transport.access import require_safe_binding
from support import cli, serving


def test_a_key_guards_all_but_the_probes_and_never_reaches_the_log(bundle):
    with serving(bundle, "--access-log", EIGENSERVE_API_KEY="open-sesame") as server:
        for path in "/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready":
            assert server.get(path).status_code == 200
        for given in "", "Bearer open-sesam", "Basic open-sesame":
            server.headers["authorization"] = given
            paths = "/", "/docs", "/info", "/metrics", "/openapi.json", "/explorer/map", "/v2", "/v2/models/m"
            assert {server.get(path).status_code for path in paths} == {401}
            assert server.embed([0] * 64).headers["www-authenticate"] == "Bearer"
        server.headers["authorization"] = "bearer open-sesame"
        assert {server.get(path).headers["cache-control"] for path in paths} == {"no-store"}
        assert server.embed([3.14159] * 64).status_code == 200
        assert server.embed([3.14159] * 3).status_code == 422
        assert server.logged("request")[-1]["status"] == 422
        assert "sesam" not in server.log_path.read_text()
        assert "3.14159" not in server.log_path.read_text()


def test_a_keyless_server_refuses_foreign_hosts(server):
    for host in "localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000":
        assert server.get("/info", headers={"host": host}).status_code == 200
    for host in "example.org", "localhost.example.org", "127.0.0.1.example.org:8000", "":
        assert server.get("/info", headers={"host": host}).json()["error"]["type"] == "forbidden_host"


def test_binding_beyond_loopback_needs_a_key_or_consent(bundle):
    with pytest.raises(InputError, match="EIGENSERVE_API_KEY"):
        require_safe_binding(ServerSettings(bundle, host="0.0.0.0"))
    require_safe_binding(ServerSettings(bundle, host="0.0.0.0", api_key="key"))
    require_safe_binding(ServerSettings(bundle, host="0.0.0.0", allow_anonymous=True))
    environment = os.environ | {"EIGENSERVE_HOST": "0.0.0.0", "EIGENSERVE_API_KEY": ""}
    assert "--allow-anonymous" in cli("serve", bundle / "absent", ok=False, env=environment).stderr


def test_a_port_in_use_is_named(bundle, server):
    assert "choose another --host or --port" in cli("serve", bundle, "--port", server.port, ok=False).stderr
