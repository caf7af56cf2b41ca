package grpcgo

import (
	"bytes"

	"google.golang.org/grpc/metadata"

	rpcmetadata "github.com/rpcgen/rpcgen/internal/metadata"
)

// These can be shared, because package metadata hands out only copies.
var impliedContentType, impliedUserAgent = []string{contentType}, []string{"rpcgen"}

// incoming returns the request's metadata, which must not be changed.
func (c *serverCall) incoming() metadata.MD {
	if c.mayBeBridged() {
		if bridged, ok := c.parent.Value(incomingKey).(metadata.MD); ok {
			return bridged
		}
	}
	d := c.metadata.Load()
	if d == nil {
		d = c.registrar.connections.of(c.link).decode(c.handler.EncodedMetadata())
		c.metadata.Store(d)
	}
	return d.md
}

type decodedMetadata struct {
	encoded []byte
	md      metadata.MD
}

// decode adds the keys that grpc-go always has, so that callers need not send them.
// A caller often sends the same metadata again and again, and then it is decoded once.
func (c *connection) decode(encoded []byte) *decodedMetadata {
	if last := c.lastMetadata.Load(); last != nil && bytes.Equal(last.encoded, encoded) {
		return last
	}
	d := &decodedMetadata{encoded, rpcmetadata.Decode(encoded)}
	if d.md == nil {
		d.md = metadata.MD{}
	}
	imply := func(key string, values []string) {
		if d.md[key] == nil {
			d.md[key] = values
		}
	}
	imply(authorityKey, c.authority)
	imply(contentTypeKey, impliedContentType)
	imply(userAgentKey, impliedUserAgent)
	c.lastMetadata.Store(d)
	return d
}
