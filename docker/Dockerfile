# From the repository's root: docker build -f docker/Dockerfile -t sohmm .
ARG BASE=python:3.11-slim

FROM ${BASE} AS base
# Compiled kernels are reused only for the processor that they name. "generic" suits them all.
ARG CPU=generic
ENV PATH=/opt/sohmm/bin:$PATH \
    NUMBA_CPU_NAME=${CPU} \
    NUMBA_CPU_FEATURES="" \
    SOHMM_CACHE_DIR=/opt/sohmm/kernels

FROM base AS build
RUN apt-get update -qq && apt-get install -qq --no-install-recommends binutils
WORKDIR /source
COPY . .
RUN docker/install /opt/sohmm

FROM base
RUN useradd --uid 10001 --no-create-home --home-dir /data sohmm \
    && install -d -o sohmm -g sohmm /data
COPY --from=build /opt/sohmm /opt/sohmm
# Beyond loopback the service makes itself a token unless SOHMM_TOKEN gives one.
ENV SOHMM_HOST=0.0.0.0 \
    SOHMM_PORT=8000 \
    SOHMM_DATABASE=/data/sohmm.db \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:%s/readyz' % os.environ['SOHMM_PORT'])"]
ENTRYPOINT ["sohmm"]
CMD ["serve"]
