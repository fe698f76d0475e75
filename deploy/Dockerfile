# From the repository's root: docker build -f deploy/Dockerfile -t gibbs-updater .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=${VERSION}" -o /updater ./cmd/updater \
 && mkdir -p /writable/data /writable/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /updater /updater
COPY --from=build --chown=65532:65532 /writable/ /
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 4222 9747
ENTRYPOINT ["/updater"]
CMD ["--help"]
