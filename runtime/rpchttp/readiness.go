package rpchttp

import (
	"io"
	"net/http"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Readiness answers 200 while the node listens, and 503 before that, while one of its
// loops is stuck, and from the moment that it begins to shut down. It suits a Kubernetes readiness probe.
func Readiness(node *rpc.Node) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !node.Ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	})
}
