import threading
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn
from starlette.responses import StreamingResponse

from eigenserve.http.api.routes import create_app
from eigenserve.http.api.service import Service
from eigenserve.http.metrics import Metrics
from eigenserve.http.process.server import listen
from eigenserve.http.process.worker import server_config
from eigenserve.http.settings import ServerSettings
from eigenserve.http.transport.gateway import Gateway
from support import eventually


@pytest.fixture(scope="module")
def inside(bundle, model):
    """A server in this process, without uvloop. Its model can be swapped, and `routed` lists what reached FastAPI."""
    settings, routed = ServerSettings(bundle), []
    app = create_app(service := Service(settings.limits, Metrics(), model.threads, bundle.name))
    service.swap(model)
    app.add_route("/pieces", lambda _: StreamingResponse(iter([b"one ", b"two ", b"three"]), media_type="text/x"))

    async def watched(scope, receive, send):
        routed.append(scope["path"])
        await app(scope, receive, send)

    with listen("127.0.0.1", 0) as sock:
        config, port = server_config(Gateway(watched, service, settings), sock, settings), sock.getsockname()[1]
        config.loop, config.lifespan = "asyncio", "off"
        server = uvicorn.Server(config)
        (thread := threading.Thread(target=server.run, args=[[sock]], daemon=True)).start()
        eventually(lambda: server.started)
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            inner = {"service": service, "config": config, "connections": server.server_state.connections}
            yield SimpleNamespace(port=port, client=client, routed=routed, **inner)
        server.should_exit = True
        thread.join()
