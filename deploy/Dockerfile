# `./dev release` builds both images. For one of them, from the repository's root:
#   docker build -f deploy/Dockerfile --target controller -t REGISTRY/frameworkcontroller:VERSION .
# Only the first stage runs anything, and on the builder's own processor, so no architecture needs an emulator.
ARG BASE=python:3.11-slim

FROM --platform=$BUILDPLATFORM ${BASE} AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN python deploy/assemble.py "$TARGETARCH"

FROM --platform=$TARGETPLATFORM ${BASE} AS common
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

FROM common AS barrier
COPY --from=build /out/barrier /
USER 65532:65532
ENTRYPOINT ["frameworkbarrier", "--output-dir", "/mnt/frameworkbarrier"]

FROM common AS controller
COPY --from=build /out/controller /
WORKDIR /opt/frameworkcontroller/frameworkcontroller
USER 65532:65532
ENTRYPOINT ["./start.sh"]
