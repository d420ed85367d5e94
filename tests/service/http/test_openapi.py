import copy
import json
import subprocess
import sys
from pathlib import Path

import yaml

from support import ROOT


def test_openapi_yaml_is_what_the_server_says(server):
    assert yaml.safe_load((ROOT / "openapi.yaml").read_text()) == server.get("/openapi.json").json(), "run make openapi"


def test_schemathesis_finds_no_server_error_and_no_schema_violation(server, tmp_path):
    published = yaml.safe_load((ROOT / "openapi.yaml").read_text())
    # Random vectors are almost never 64 wide. A second pass with that width reaches the successful replies.
    fitted, row = copy.deepcopy(published), {"type": "array", "minItems": 64, "maxItems": 64}
    rows = {"type": "array", "maxItems": 2, "items": row | {"items": {"type": "number", "minimum": -99, "maximum": 99}}}
    for name, schema in fitted["components"]["schemas"].items():
        if name.endswith("Request") and name != "InferRequest":
            schema["properties"] |= dict.fromkeys(schema["required"], rows)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    for document, options in (published, []), (fitted, ["--mode", "positive", "--include-tag", "Embedding"]):
        (tmp_path / "api.json").write_text(json.dumps(document))
        command = [Path(sys.executable).with_name("schemathesis"), "run", "api.json", "--url", server.url, *options]
        command += ["--checks", checks, "--max-examples", "15", "--seed", "1", "--suppress-health-check", "all"]
        done = subprocess.run([*command, "--phases", "examples,fuzzing"], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:]
    assert server.metric('eigenserve_requests_total{route="/similarity",status="200"}') > 3
