# An image that holds the static binary and CA certificates, and no shell. See docs/deploy.md.

FROM docker.io/library/rust:1.95-bookworm AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends musl-tools \
    && rustup target add "$(uname -m)-unknown-linux-musl"
WORKDIR /src
COPY . .
RUN TARGET_CC=musl-gcc cargo install --locked --path git-remote --root /out --target "$(uname -m)-unknown-linux-musl" \
    && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/vaubaan /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/data /data
COPY LICENSE /
# There is no /tmp, so that the root file system can be read-only.
ENV PATH=/usr/local/bin \
    TMPDIR=/data \
    VAUBAAN_DATA_DIR=/data \
    VAUBAAN_LISTEN=0.0.0.0:8417
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 8417
# One API call that reads the database. The command finds the port, any certificate and the admin token by itself.
HEALTHCHECK --interval=30s --timeout=15s --start-period=10m CMD ["vaubaan", "policy", "list"]
ENTRYPOINT ["vaubaan"]
CMD ["serve"]
