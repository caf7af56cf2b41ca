package grpcbridge

import (
	"net/http"
	"strings"
)

// A responseWriter corrects what connect-go writes. It flushes after each item, and for
// gRPC it sends headers even ahead of a lone error, after which no client retries.
type responseWriter struct {
	http.ResponseWriter
	grpc  bool // and not gRPC-Web
	more  bool // another item follows at once, and can leave with this one
	begun bool // the response has a message, or a header of the handler's
}

func newResponseWriter(w http.ResponseWriter, r *http.Request) *responseWriter {
	kind := contentType(r)
	out := &responseWriter{ResponseWriter: w, grpc: strings.HasPrefix(kind, grpcType) && !strings.HasPrefix(kind, webType)}
	if out.grpc {
		w.Header()["Date"] = nil
	}
	return out
}

func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *responseWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.ResponseWriter.Write(p)
}

func (w *responseWriter) WriteHeader(code int) {
	if !w.grpc || code != http.StatusOK {
		w.begun = true
		w.ResponseWriter.WriteHeader(code)
	}
}

func (w *responseWriter) Flush() {
	if w.more || w.grpc && !w.begun {
		return
	}
	w.dropEmptyEncoding()
	if flusher, ok := w.ResponseWriter.(http.Flusher); ok {
		flusher.Flush()
	}
}

// dropEmptyEncoding removes what connect-go answers an unknown compression with. gRPC's C core cannot parse that.
func (w *responseWriter) dropEmptyEncoding() {
	for _, key := range [...]string{"Grpc-Encoding", "Connect-Content-Encoding"} {
		if values := w.Header()[key]; len(values) == 1 && values[0] == "" {
			delete(w.Header(), key)
		}
	}
}

// finish makes a gRPC response that has not begun Trailers-Only: net/http then ends the stream with the headers.
func (w *responseWriter) finish() {
	if !w.grpc || w.begun {
		return
	}
	w.dropEmptyEncoding()
	header := w.Header()
	for key, values := range header {
		if name, isTrailer := strings.CutPrefix(key, http.TrailerPrefix); isTrailer {
			header[http.CanonicalHeaderKey(name)] = values
			delete(header, key)
		}
	}
	delete(header, "Trailer")
	header["Content-Length"] = nil
}

// unflushable hides Flush where middleware has, so that connect-go refuses the streams that would stall.
type unflushable struct{ http.ResponseWriter }
