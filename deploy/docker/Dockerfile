# From the repository's root:
#   docker build -f deploy/docker/Dockerfile --target cuda -t tensord:0.2.0-cuda .
# The tests run `assemble`, and start its result as the targets below say.

FROM --platform=linux/amd64 mambaorg/micromamba:2-debian12-slim AS build
USER root
COPY . /src
RUN --mount=type=cache,target=/root/.cache/tensord --mount=type=cache,target=/opt/conda/pkgs \
    TENSORD_CACHE=/root/.cache/tensord /src/deploy/docker/assemble /rootfs

FROM --platform=linux/amd64 nvidia/cuda:13.0.0-cudnn-runtime-ubuntu24.04 AS cuda
# Some clusters, such as GKE's, mount the driver under /usr/local/nvidia.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib:/usr/local/cuda/lib64
COPY --from=build /rootfs /
USER 7460:7460
VOLUME ["/var/lib/tensord", "/var/cache/tensord"]
EXPOSE 7460
HEALTHCHECK --start-period=5m CMD ["/opt/tensord/bin/tensord", "--probe=127.0.0.1:7461"]
ENTRYPOINT ["/opt/tensord/bin/tensord", "--flagfile=/opt/tensord/share/tensord.flags", "--health=127.0.0.1:7461"]

FROM --platform=linux/amd64 debian:12-slim AS cpu
COPY --from=build /rootfs /
USER 7460:7460
VOLUME ["/var/lib/tensord", "/var/cache/tensord"]
EXPOSE 7460
HEALTHCHECK --start-period=5m CMD ["/opt/tensord/bin/tensord", "--probe=127.0.0.1:7461"]
ENTRYPOINT ["/opt/tensord/bin/tensord", "--flagfile=/opt/tensord/share/tensord.flags", "--health=127.0.0.1:7461"]
