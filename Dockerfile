# Any Debian or Ubuntu with Python 3.11 and git 2.39, or newer, will do as the base.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS system
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bubblewrap ca-certificates git openssh-client python3 tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/patchhub patchhub \
 && install -d -m 700 -o patchhub -g patchhub /var/lib/patchhub /var/cache/patchhub

FROM system AS build
WORKDIR /src
ENV UV_PROJECT_ENVIRONMENT=/opt/patchhub UV_PYTHON=/usr/bin/python3 UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
COPY pyproject.toml uv.lock ./
COPY tools/get_uv.py tools/
RUN python3 tools/get_uv.py /usr/local/bin/uv \
 && uv sync --frozen --system-certs --no-dev --extra postgres --no-install-project
COPY LICENSE README.md ./
COPY migrations migrations
COPY patchhub patchhub
RUN uv sync --frozen --system-certs --no-dev --extra postgres --no-editable

FROM system
COPY --from=build /opt/patchhub /opt/patchhub
RUN ln -s /opt/patchhub/bin/patchhub /usr/local/bin/
ENV PATCHHUB_HOME=/var/lib/patchhub PATCHHUB_CACHE=/var/cache/patchhub
USER 10001:10001
WORKDIR /var/lib/patchhub
EXPOSE 8000
ENTRYPOINT ["tini", "--", "patchhub"]
CMD ["serve", "--host", "0.0.0.0"]
