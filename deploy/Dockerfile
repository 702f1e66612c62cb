# From the top of the repository: docker build -f deploy/Dockerfile -t placement-hub:0.1.0 .
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /out

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/bin/placement-hub /usr/local/bin/placement-hub
# By number, since that is all that runAsNonRoot can check.
USER 65532:65532
EXPOSE 8443 8080
# OCM's operator passes `/placement controller` as arguments, which is how this image parks its controller.
ENTRYPOINT ["/usr/local/bin/placement-hub"]
CMD ["--help"]
