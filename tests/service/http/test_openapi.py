import copy
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from support import ROOT, serving


def test_openapi_yaml_is_what_the_server_says_but_for_the_examples(server):
    documents = yaml.safe_load((ROOT / "openapi.yaml").read_text()), server.get("/openapi.json").json()
    for schema in (schema for document in documents for schema in document["components"]["schemas"].values()):
        schema.pop("examples", None)
    assert documents[0] == documents[1], "run make openapi"


def test_every_option_is_described(server):
    document = server.get("/openapi.json").json()
    options = [*document["paths"]["/embed"]["post"]["parameters"]]
    for name, schema in document["components"]["schemas"].items():
        if name.endswith(("Request", "Parameters", "InputTensor", "RequestedOutput")):
            options += schema["properties"].values()
    assert len(options) > 20
    assert [option for option in options if not option.get("description")] == []


def test_every_example_is_accepted_and_is_no_training_row(server, model):
    document, sent = server.get("/openapi.json").json(), {}
    for path, operation in ((path, item["post"]) for path, item in document["paths"].items() if "post" in item):
        schema = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        sent[path] = document["components"]["schemas"][schema]["examples"][0]
        assert server.post(path.format(name="m", version=1), json=sent[path]).status_code == 200
    assert list(sent["/embed"]["inputs"][0]) == model.columns
    assert model.neighbors(sent["/similarity"]["a"] + sent["/similarity"]["b"], 1).distances.min() > 1


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_swagger_ui_asks_for_the_key_and_makes_calls_with_nothing_from_outside(bundle):
    with serving(bundle, EIGENSERVE_API_KEY="sesame") as server, sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda asked: asked.url.startswith((server.url, "data:")) or problems.append(asked.url))
        expect.set_options(timeout=30_000)
        page.goto(server.url + "/docs")
        for key, problem in ("wrong", "That key was refused."), ("sesame", ""):
            page.fill("#key", key)
            page.press("#key", "Enter")
            expect(page.locator("#problem")).to_have_text(problem)
        page.click(".opblock-summary-path[data-path='/embed']")
        body, answer = page.locator("textarea.body-param__text"), page.locator(".live-responses-table tbody")
        expect(body).to_have_value(re.compile('"p63"'))
        page.click("button.execute")
        expect(answer).to_contain_text('"embeddings"')
        body.fill('{"inputs": [{"p0": 1}]}')
        page.click("button.execute")
        expect(answer).to_contain_text("missing column 'p1'")
        expect(answer.locator(".response-col_status")).to_have_text("422")
    assert problems == []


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
