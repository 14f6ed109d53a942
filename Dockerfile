# Any base will do that has python3 (3.11 or later) with its venv module.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/slackwater
WORKDIR /src
# Dependencies first, so that a change to the code does not fetch them again. --no-deps admits only what is locked.
COPY requirements/runtime.txt .
RUN /opt/slackwater/bin/pip install --no-deps --only-binary :all: --requirement runtime.txt
COPY pyproject.toml README.md ./
COPY extender extender
RUN /opt/slackwater/bin/pip install --no-deps . \
    && /opt/slackwater/bin/pip check \
    && /opt/slackwater/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/slackwater /opt/slackwater
ENV PATH=/opt/slackwater/bin:/usr/local/bin:/usr/bin:/bin
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["slackwater"]
CMD ["serve"]
