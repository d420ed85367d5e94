"""The image's health check. It imports nothing of eigenserve, so that it starts at once."""

import os
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(os.environ.get("EIGENSERVE_PORT", "8000")), timeout=3)
connection.request("GET", "/health/ready")
raise SystemExit(connection.getresponse().status != 200)
