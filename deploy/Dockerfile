# Any base with glibc and Python 3.11 to 3.14 will do. Vowpal Wabbit has no wheels for Alpine.
ARG BASE=python:3.11.16-slim-bookworm

FROM ${BASE} AS build
# What pip installs, such as ".[registry,embeddings] my-oracle-plugin".
ARG PACKAGES=.[registry,msk]
WORKDIR /source
COPY LICENSE README.md pyproject.toml requirements-dev.txt ./
COPY oracle_adapters oracle_adapters
COPY service service
RUN python3 -m venv /opt/epical \
    && set -f \
    && /opt/epical/bin/pip install --no-cache-dir --constraint requirements-dev.txt ${PACKAGES} \
    && /opt/epical/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/epical /opt/epical
COPY LICENSE deploy/licenses /licenses/
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --home-dir /data epical && install -d -o epical -g epical /data
ENV PATH=/opt/epical/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8080 9464
ENTRYPOINT ["epical"]
CMD ["--help"]
