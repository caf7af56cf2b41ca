package grpcgo

import (
	"context"
	"time"

	"google.golang.org/grpc/stats"
)

// statsHandlers tells each of a side's handlers in turn.
type statsHandlers struct{ all []stats.Handler }

func (s statsHandlers) any() bool { return len(s.all) > 0 }

func (s statsHandlers) tagCall(ctx context.Context, info *stats.RPCTagInfo) context.Context {
	for _, h := range s.all {
		ctx = h.TagRPC(ctx, info)
	}
	return ctx
}

func (s statsHandlers) tell(ctx context.Context, event stats.RPCStats) {
	for _, h := range s.all {
		h.HandleRPC(ctx, event)
	}
}

// prefixSize is what gRPC adds to a message, and so what handlers expect its wire length to include.
const prefixSize = 5

func (s statsHandlers) sent(ctx context.Context, client bool, message any, size int) {
	if s.any() {
		s.tell(ctx, &stats.OutPayload{Client: client, Payload: message, Length: size, CompressedLength: size, WireLength: size + prefixSize, SentTime: time.Now()})
	}
}

func (s statsHandlers) received(ctx context.Context, client bool, message any, size int) {
	if s.any() {
		s.tell(ctx, &stats.InPayload{Client: client, Payload: message, Length: size, CompressedLength: size, WireLength: size + prefixSize, RecvTime: time.Now()})
	}
}

func (s statsHandlers) beginConn(ctx context.Context, client bool, info *stats.ConnTagInfo) context.Context {
	for _, h := range s.all {
		ctx = h.TagConn(ctx, info)
	}
	for _, h := range s.all {
		h.HandleConn(ctx, &stats.ConnBegin{Client: client})
	}
	return ctx
}

func (s statsHandlers) endConn(ctx context.Context, client bool) {
	for _, h := range s.all {
		h.HandleConn(ctx, &stats.ConnEnd{Client: client})
	}
}
