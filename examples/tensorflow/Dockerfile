# The trainer's image, for clusters other than the sandbox. From the repository's root:
#   docker build -f examples/tensorflow/Dockerfile -t REGISTRY/tensorflow-example:TAG .
ARG BASE=python:3.11-slim
FROM ${BASE}
WORKDIR /workspace
COPY constraints.txt .
RUN python -m venv /opt/venv && /opt/venv/bin/pip install -q --no-cache-dir -c constraints.txt tensorflow-cpu scikit-learn
ENV PATH=/opt/venv/bin:$PATH
COPY examples/tensorflow/*.py examples/tensorflow/
