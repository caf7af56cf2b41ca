package natsjs

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The server's error codes that nats.go has no names for.
const (
	clusterUnavailable    jetstream.ErrorCode = 10008
	notLeader             jetstream.ErrorCode = 10009
	accountFull           jetstream.ErrorCode = 10002
	insufficientResources jetstream.ErrorCode = 10023
	insufficientStorage   jetstream.ErrorCode = 10047
	streamOffline         jetstream.ErrorCode = 10118
	duplicateInFlight     jetstream.ErrorCode = 10158
	batchIncomplete       jetstream.ErrorCode = 10176
	batchIsDuplicate      jetstream.ErrorCode = 10201
	tooManyBatches        jetstream.ErrorCode = 10210
)

// answered reports whether err is the server's answer, with one of the codes.
func answered(err error, codes ...jetstream.ErrorCode) bool {
	answer, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode)
}

// passing reports whether the same request may succeed later.
func passing(err error) bool {
	if _, ok := errors.AsType[*jetstream.APIError](err); ok {
		return answered(err, clusterUnavailable, notLeader, streamOffline, duplicateInFlight, batchIncomplete, tooManyBatches,
			jetstream.JSErrCodeStreamNotFound, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return true
	}
	return rpc.CodeOf(err) == rpc.Unknown && !errors.Is(err, nats.ErrMaxPayload)
}

// coded gives a code to an error of NATS. It leaves nil and other errors as they are.
func coded(doing string, err error) error {
	if rpc.CodeOf(err) != rpc.Unknown || errors.Is(err, events.ErrClosed) || errors.Is(err, events.ErrReplaced) {
		return err
	}
	code := rpc.Unavailable
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return rpc.Errorf(rpc.ResourceExhausted, "%s: raise the server's max_payload: %w", doing, err)
	case errors.Is(err, nats.ErrAuthorization):
		code = rpc.Unauthenticated
	case errors.Is(err, nats.ErrNoResponders):
		doing += ", which may not be enabled"
	case answered(err, accountFull, insufficientResources, insufficientStorage,
		jetstream.JSErrCodeMaximumConsumersLimit, jetstream.JSErrCodeStreamMessageExceedsMaximum):
		code = rpc.ResourceExhausted
	case !passing(err):
		code = rpc.FailedPrecondition
	}
	return rpc.Errorf(code, "%s: %w", doing, err)
}
