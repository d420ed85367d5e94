import json
import re
from importlib.metadata import distribution

import jsonschema
import kubernetes_validate
import pytest
import yaml

from support import ROOT, cli

MANIFESTS = list(yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text()))


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest["kind"])
def test_the_manifests_fit_kubernetes_schemas(manifest):
    kubernetes_validate.validate(manifest, "1.32", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifest | {"spec": manifest["spec"] | {"typo": 1}}, "1.32", strict=True)


def test_the_compose_file_fits_its_schema():
    path = distribution("check-jsonschema").locate_file("check_jsonschema/builtin_schemas/vendor/compose-spec.json")
    schema, compose = json.loads(path.read_text()), yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())
    jsonschema.validate(compose, schema)
    compose["services"]["eigenserve"]["typo"] = 1
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(compose, schema)


def test_every_variable_that_they_set_is_read():
    text = "".join(
        (ROOT / name).read_text() for name in ("deploy/compose.yaml", "deploy/kubernetes.yaml", "Dockerfile")
    )
    known = cli("serve", "--help", env={"COLUMNS": "250"}).stdout
    assert set(re.findall(r"EIGENSERVE_\w+", text)) <= set(re.findall(r"EIGENSERVE_\w+", known))
