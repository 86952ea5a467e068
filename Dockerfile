FROM python:3.11-slim-bookworm AS build
# `heic` is left out because its wheel holds GPL code. To add it: --build-arg EXTRAS=postgres,parquet,heic
ARG EXTRAS=postgres,parquet
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY core core
COPY migrations migrations
COPY src/likelens/__init__.py src/likelens/py.typed src/likelens/
RUN python -m venv /opt/likelens && /opt/likelens/bin/pip install --quiet --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/likelens /opt/likelens
RUN useradd --uid 10001 --create-home likelens && install -d -o likelens -m 700 /data /models
ENV PATH=/opt/likelens/bin:$PATH \
    LIKELENS_DATA_DIR=/data \
    LIKELENS_CACHE_DIR=/models \
    NUMBA_CACHE_DIR=/models/numba
USER 10001
VOLUME ["/data", "/models"]
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
CMD ["likelens", "serve", "--host", "0.0.0.0", "--port", "8000"]
