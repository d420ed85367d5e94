PYTHON ?= python3
PYTHONS := 3.11 3.12 3.13 3.14
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock
unexport PYTHONDONTWRITEBYTECODE  # the tests start Python hundreds of times

.PHONY: demo test lint install-check wheels-check newest-check lowest-check lock openapi bundle-docs image bench bench-headline bench-http

demo: .venv/train
	$(BIN)/eigenserve demo

test: .venv/dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: .venv/dev
	scripts/check-install

wheels-check: $(BIN)/uv
	scripts/check-wheels $(PYTHONS)

# The readers and writers, whose libraries differ most from one Python to the next.
newest-check: $(BIN)/uv
	scripts/check-python $(lastword $(PYTHONS)) tests/service/tables tests/service/inputs \
		tests/service/bulk/test_h5ad.py

lowest-check: .venv/dev
	scripts/check-lowest -n auto --maxprocesses 4 --dist loadfile

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --universal --python-version 3.11 --all-extras \
		--group dev --group bench --no-annotate --custom-compile-command 'make lock' -o requirements.lock

openapi: .venv/dev
	$(BIN)/python scripts/openapi.py

bundle-docs: .venv/dev
	$(BIN)/python scripts/bundle_docs.py

image:
	scripts/check-image

bench: .venv/bench
	for name in serving fidelity error_bars refits shift verdicts survey predictions fitting headline paper peers methods maps \
			graphs explaining raw_data job cluster gallery pages; do \
		$(BIN)/python benchmarks/$$name.py || exit 1; done
	$(BIN)/python benchmarks/survey.py --supervised

bench-headline: .venv/bench
	$(BIN)/python benchmarks/headline.py

bench-http: .venv/bench
	$(BIN)/python benchmarks/serving.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/train: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable '.[train]' && touch $@

.venv/dev .venv/bench: .venv/%: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable '.[all]' --group $* && touch $@
