# From the repository's root:
#   docker build -f deploy/docker/Dockerfile --target cuda -t tensord:0.2.0-cuda .
# The tests run `assemble`, and start its result as the targets below say.

FROM mambaorg/micromamba:2-debian12-slim AS build
USER root
COPY . /src
RUN --mount=type=cache,target=/root/.cache/tensord --mount=type=cache,target=/opt/conda/pkgs \
    TENSORD_CACHE=/root/.cache/tensord /src/deploy/docker/assemble /rootfs

FROM nvidia/cuda:13.0.0-runtime-ubuntu24.04 AS cuda
COPY --from=build /rootfs /
USER 7460:7460
VOLUME ["/var/lib/tensord", "/var/cache/tensord"]
EXPOSE 7460
HEALTHCHECK --start-period=5m CMD ["/opt/tensord/bin/tensord", "--probe=127.0.0.1:7461"]
ENTRYPOINT ["/opt/tensord/bin/tensord", "--flagfile=/opt/tensord/share/tensord.flags", "--health=127.0.0.1:7461"]

FROM debian:12-slim AS cpu
COPY --from=build /rootfs /
USER 7460:7460
VOLUME ["/var/lib/tensord", "/var/cache/tensord"]
EXPOSE 7460
HEALTHCHECK --start-period=5m CMD ["/opt/tensord/bin/tensord", "--probe=127.0.0.1:7461"]
ENTRYPOINT ["/opt/tensord/bin/tensord", "--flagfile=/opt/tensord/share/tensord.flags", "--health=127.0.0.1:7461"]
