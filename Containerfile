# Run tools/build-static first, or tools/build-image, which does both.
FROM scratch
ARG STATIC=build/static
COPY $STATIC/whyconn $STATIC/NOTICES LICENSE /
COPY $STATIC/ca-certificates.crt /etc/ssl/certs/
LABEL org.opencontainers.image.title="whyconn" \
      org.opencontainers.image.description="Says why a path in a Kubernetes cluster fails" \
      org.opencontainers.image.licenses="Apache-2.0"
USER 65532:65532
ENTRYPOINT ["/whyconn"]
