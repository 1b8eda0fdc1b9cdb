# From the repository's root:
#   docker build -f deploy/Dockerfile --target controller -t REGISTRY/frameworkcontroller:0.1.0 .
#   docker build -f deploy/Dockerfile --target barrier -t REGISTRY/frameworkbarrier:0.1.0 .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /src
COPY constraints.txt .
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

FROM build AS build-barrier
RUN pip install -q -c constraints.txt kubernetes msgspec structlog tenacity
COPY . .
RUN pip install -q --no-deps .

FROM ${BASE} AS barrier
COPY --from=build-barrier /opt/venv /opt/venv
RUN install -d -m 1777 /mnt/frameworkbarrier
ENV PATH=/opt/venv/bin:$PATH
USER 65532:65532
ENTRYPOINT ["frameworkbarrier", "--output-dir", "/mnt/frameworkbarrier"]

FROM build AS build-controller
RUN pip install -q -c constraints.txt \
    click google-re2 kubernetes-asyncio msgspec prometheus-client pyyaml structlog tenacity uvloop
COPY . .
RUN pip install -q --no-deps .

FROM ${BASE} AS controller
COPY --from=build-controller /opt/venv /opt/venv
# FrameworkController's working directory, writable for the sake of start.sh's users.
RUN install -d -m 1777 /opt/frameworkcontroller/frameworkcontroller
WORKDIR /opt/frameworkcontroller/frameworkcontroller
COPY deploy/start.sh .
ENV PATH=/opt/venv/bin:$PATH
USER 65532:65532
ENTRYPOINT ["./start.sh"]
