# Targets: serve (the default; mount a bundle at /model), train, and demo.
FROM python:3.11-slim-bookworm AS base
RUN useradd --uid 10001 --create-home eigenserve && install -d -o 10001 /data
COPY deploy/healthcheck.py /opt/healthcheck.py
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1 ORT_DISABLE_TELEMETRY=1 EIGENSERVE_HOST=0.0.0.0

FROM base AS build
WORKDIR /src
COPY pyproject.toml README.md requirements.lock ./
COPY service service
COPY training training
RUN python3 -m venv /opt/tools && /opt/tools/bin/pip install --no-cache-dir uv \
 && python3 -m venv --without-pip /opt/venv
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_CONSTRAINT=requirements.lock SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
RUN /opt/tools/bin/uv pip install --python /opt/venv .

FROM build AS build-train
RUN /opt/tools/bin/uv pip install --python /opt/venv '.[all]'

FROM base AS train
COPY --from=build-train /opt/venv /opt/venv
USER 10001
WORKDIR /data
ENTRYPOINT ["eigenserve"]
CMD ["train", "--help"]

FROM train AS demo
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s CMD ["python3", "/opt/healthcheck.py"]
CMD ["demo", "--allow-anonymous"]

FROM base AS serve
COPY --from=build /opt/venv /opt/venv
USER 10001
ENV EIGENSERVE_MODEL=/model
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s CMD ["python3", "/opt/healthcheck.py"]
ENTRYPOINT ["eigenserve"]
CMD ["serve"]
