# One image for Ray's head and its workers. From the repository's root:
#   docker build --file cluster/Dockerfile --tag exploration-sweeps:0.1.0 .
FROM python:3.14-slim-bookworm

# KubeRay's health probes need wget, and `ray up` rsync and ssh.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /source/
COPY exploration_modules /source/exploration_modules
COPY sweeps /source/sweeps
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[cluster]'

ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true
RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
