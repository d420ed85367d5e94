"""`eigenserve demo`."""

import json
from pathlib import Path

from sklearn.datasets import load_digits

from eigenserve import Model
from eigenserve.cli.terminal import console, progress_bar
from eigenserve.http.process import server
from eigenserve.http.settings import ServerSettings
from eigenserve.http.transport.access import key_from_environment, require_safe_binding
from eigenserve.wording import summary
from eigenserve_train.config import Settings
from eigenserve_train.data.dataset import InMemory
from eigenserve_train.execution.progress import Progress
from eigenserve_train.pipeline import train


def run(bundle: Path, host: str, port: int, *, allow_anonymous: bool) -> None:
    settings = ServerSettings(bundle, host, port, api_key=key_from_environment(), allow_anonymous=allow_anonymous)
    require_safe_binding(settings)
    server.listen(host, port).close()  # a port that is taken should be reported before the training, not after
    images, digits = load_digits(return_X_y=True)
    console.print(f"Training on {len(images) - 1:,} handwritten digits; the last one is kept back for you to send.")
    with progress_bar() as bars:
        train(InMemory(images[:-1], [str(digit) for digit in digits[:-1]]), bundle, Settings(), Progress(bars))
    console.print(summary.describe(Model.load(bundle).info()))

    def invite(url: str) -> None:
        url = url.replace("//0.0.0.0", "//127.0.0.1")
        body = json.dumps({"inputs": images[-1].astype(int).tolist()}, separators=(",", ":"))
        key = ' -H "Authorization: Bearer $EIGENSERVE_API_KEY"' if settings.api_key else ""
        print(f"\nOpen {url} for the map, or run:\n", flush=True)
        print(f"curl -s {url}/embed{key} -H 'Content-Type: application/json' -d '{body}'\n", flush=True)

    server.serve(settings, invite)
