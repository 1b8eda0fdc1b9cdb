# From the repository's root:
#   docker build -f deploy/Dockerfile --target barrier -t REGISTRY/frameworkbarrier:TAG .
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
