#!/bin/sh
# Go's build cache must be writable, but installed archives may be on a read-only root.
echo "I: compiling Go's library and testify"
cat >/opt/mayfly/go.env <<'END'
CGO_ENABLED=0
GO111MODULE=auto
GOFLAGS=-buildvcs=false
GOPATH=/tmp/go:/usr/share/gocode
GOPROXY=off
END
export GOENV=/opt/mayfly/go.env
go list -deps github.com/stretchr/testify/require | xargs go install std
