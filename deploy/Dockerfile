# Any base with glibc and Python 3.11 to 3.14 will do. Vowpal Wabbit has no wheels for Alpine.
ARG BASE=python:3.11.16-slim-bookworm
# What pip installs, such as ".[images,msk,registry] my-oracle-plugin".
ARG PACKAGES=.[images,msk,registry]
# The Hugging Face model that is built in for `embeddings = "auto"`, if not the default; or "none".
ARG ENCODER=""

FROM ${BASE} AS stub
ARG PACKAGES
COPY pyproject.toml deploy/stub.py /source/
RUN set -f && cd /source && python3 stub.py /stub ${PACKAGES}

# Nothing here depends on Epical's source, so an upgrade repeats it only if a library has changed.
FROM ${BASE} AS libraries
RUN python3 -m venv /opt/tools && /opt/tools/bin/pip install --no-cache-dir hatchling \
    && python3 -m venv --without-pip /opt/epical
WORKDIR /stub
COPY --from=stub /stub/pyproject.toml ./
COPY requirements-dev.txt ./
COPY deploy/plugins deploy/plugins
ARG PACKAGES
RUN set -f && pip="/opt/tools/bin/pip --python /opt/epical/bin/python" \
    && $pip install --no-cache-dir --constraint requirements-dev.txt . ${PACKAGES} \
    && $pip uninstall --yes epical

FROM libraries AS release
WORKDIR /source
COPY LICENSE README.md pyproject.toml ./
COPY oracle_adapters oracle_adapters
COPY service service
ARG ENCODER
RUN /opt/tools/bin/hatchling build --target wheel \
    && /opt/tools/bin/pip --python /opt/epical/bin/python install --no-cache-dir --no-deps --root /release dist/*.whl \
    && PYTHONPATH=.:service HF_HUB_CACHE=/release/opt/epical/share/epical/models EPICAL_AUTO_EMBEDDINGS=${ENCODER} \
        /opt/epical/bin/python -c \
        "from epical.features import build, embeddings; (model := build.auto_model()) and embeddings.SentenceEncoder(model)" \
    && chmod -R a+rX /release

FROM ${BASE}
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data epical && install -d -o epical -g epical /data
WORKDIR /data
COPY --from=libraries /opt/epical /opt/epical
COPY --from=release /release/opt/epical /opt/epical
COPY LICENSE deploy/licenses /licenses/
ARG ENCODER
# HOME is for a user whom `docker run --user` names.
ENV PATH=/opt/epical/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/data \
    EPICAL_IN_IMAGE=1 \
    EPICAL_AUTO_EMBEDDINGS=${ENCODER} \
    PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8080 9464
ENTRYPOINT ["epical"]
CMD ["--help"]
