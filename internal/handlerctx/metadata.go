package handlerctx

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/status"
)

// SetMetadata keeps a copy of what the request carried. It comes straight after Init.
func (h *Context) SetMetadata(encoded []byte) {
	both := new(struct {
		extras
		room [metadata.Typical]byte
	})
	both.metadata = append(both.room[:0], encoded...)
	h.rare.Store(&both.extras)
}

// EncodedMetadata returns that copy.
func (h *Context) EncodedMetadata() []byte {
	if x := h.rare.Load(); x != nil {
		return x.metadata
	}
	return nil
}

// Metadata returns what the request carried.
func (h *Context) Metadata() map[string][]string { return metadata.Decode(h.EncodedMetadata()) }

// AddReplyMetadata adds a pair to the response.
func (h *Context) AddReplyMetadata(key, value string) error {
	x := h.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	if h.Detached() {
		return status.Errorf(status.FailedPrecondition, "the call has no response left to add metadata to")
	}
	added := metadata.Append(slices.Clip(x.replyMetadata), key, value)
	if limit := h.origin.MaxMetadata; len(added) > limit {
		return status.OverLimit("the response's metadata", len(added), limit, "sender")
	}
	x.replyMetadata = added
	return nil
}

// ReplyMetadata returns what has been added to the response, and not sent ahead.
func (h *Context) ReplyMetadata() []byte {
	x := h.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.replyMetadata
}

// EndHeader makes the response's metadata so far its header, which the receiver's limit bounds.
// If the header is to be sent ahead then it is returned, and otherwise it stays for the reply.
func (h *Context) EndHeader(limit int, ahead bool) (header []byte, _ error) {
	x := h.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case h.Detached():
		return nil, status.Errorf(status.FailedPrecondition, "the call has no response left to send metadata with")
	case x.sentHeader:
		return nil, status.Errorf(status.FailedPrecondition, "the response's metadata can be sent ahead only once")
	case len(x.replyMetadata) > limit:
		return nil, status.OverLimit("the response's metadata", len(x.replyMetadata), limit, "receiver")
	case ahead:
		header, x.replyMetadata = x.replyMetadata, nil
	default:
		x.replyMetadata = metadata.EndHeader(x.replyMetadata)
	}
	x.sentHeader = true
	return header, nil
}
