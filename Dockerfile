# docs/install.md explains the targets and the arguments. None is needed.
ARG BASE=debian:13-slim

# Debian 12 is the release whose programs also run on RHEL 9 and Ubuntu 22.04.
FROM debian:12-slim AS build
WORKDIR /src
COPY packaging/*.apt packaging/debian-packages packaging/install-packages packaging/
RUN packaging/install-packages ca-certificates $(packaging/debian-packages packaging/*.apt)
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
COPY packaging/install-toolchain packaging/
RUN packaging/install-toolchain /opt/toolchain
ENV PATH=/opt/toolchain/path:$PATH
COPY . .
RUN --mount=type=cache,target=/root/.cache/ccache \
    cmake --preset portable -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
 && cmake --build --preset release --parallel "$(nproc)" \
 && cmake --install build/release --strip --component programs --prefix /programs/usr

FROM build AS pack
RUN cpack --config build/release/CPackConfig.cmake -B /packages && rm -r /packages/_CPack_Packages

FROM scratch AS packages
COPY --from=pack /packages/ /

FROM scratch AS programs
COPY --from=build /programs/ /

FROM debian:13-slim AS amd-rocm
ARG ROCM_REPOSITORY=https://stable.repo.amd.com/rocm/core/packages/debian13
ARG ROCM_KEY=https://stable.repo.amd.com/rocm/gpg/packages.gpg
# Such as 10.1; empty takes the newest that has hipFile.
ARG ROCM_VERSION=""
COPY packaging/image /tmp/image
RUN /tmp/image/fetch-amd-rocm /out && rm -r /tmp/image

# Debian's testing release has a ROCm that knows the MI300, and an rdma-core with ionic. It has no hipFile.
FROM debian:forky-slim AS debian-rocm
COPY packaging/image /tmp/image
RUN /tmp/image/prepare libamdhip64- libamd-comgr && rm -r /tmp/image
COPY --from=programs / /
ENTRYPOINT ["dmaready"]
CMD ["serve"]

FROM ${BASE} AS core
COPY packaging/image /tmp/image
RUN /tmp/image/prepare && rm -r /tmp/image
COPY --from=programs / /
ENTRYPOINT ["dmaready"]
CMD ["serve"]

FROM core
COPY --from=amd-rocm /out/ /opt/rocm/
# HIP loads libamd_comgr only as it starts, so it is named here for ldd to check.
RUN cd /opt/rocm/lib && ldd ./libamdhip64.so.? ./libamd_comgr.so.? ./libhsa-runtime64.so.1 ./libhipfile.so.0 >/tmp/ldd \
 && ! grep 'not found' /tmp/ldd && rm /tmp/ldd
