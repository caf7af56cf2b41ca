package natsjs

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The server's error codes that nats.go has no names for.
const (
	accountFull           jetstream.ErrorCode = 10002
	noPeers               jetstream.ErrorCode = 10005
	clusterUnavailable    jetstream.ErrorCode = 10008
	notLeader             jetstream.ErrorCode = 10009
	insufficientResources jetstream.ErrorCode = 10023
	tooManyStreams        jetstream.ErrorCode = 10027
	insufficientStorage   jetstream.ErrorCode = 10047
	storeFailed           jetstream.ErrorCode = 10077
	maxBytesRequired      jetstream.ErrorCode = 10113
	streamOffline         jetstream.ErrorCode = 10118
	tooManyPending        jetstream.ErrorCode = 10121
	streamTooLarge        jetstream.ErrorCode = 10122
	duplicateInFlight     jetstream.ErrorCode = 10158
	subjectNotReady       jetstream.ErrorCode = 10163
	tooManyRequests       jetstream.ErrorCode = 10167
	batchIncomplete       jetstream.ErrorCode = 10176
	batchTooLarge         jetstream.ErrorCode = 10199
	batchIsDuplicate      jetstream.ErrorCode = 10201
	tooManyBatches        jetstream.ErrorCode = 10210

	tooManyConsumers = jetstream.JSErrCodeMaximumConsumersLimit
	messageTooLarge  = jetstream.JSErrCodeStreamMessageExceedsMaximum
)

// limitsBehind names the settings that the server's errors leave out.
var limitsBehind = map[jetstream.ErrorCode]string{
	accountFull:           "the account's max_file",
	insufficientResources: "the server's max_file_store",
	insufficientStorage:   "the server's max_file_store or the account's max_file, within which Config.MaxBytes must fit",
	streamTooLarge:        "the account's disk_max_stream_bytes, within which Config.MaxBytes must fit",
	tooManyStreams:        "the account's max_streams, of which a dispatcher takes two, or three with queues",
	tooManyConsumers:      "the stream's or the account's max_consumers, of which each subscription takes one",
	messageTooLarge:       "the stream's max_msg_size",
}

// limitBehind returns the limit that err is about, or "".
func limitBehind(err error) string {
	if answer, ok := errors.AsType[*jetstream.APIError](err); ok {
		if answer.ErrorCode == storeFailed && answer.Description == "maximum bytes exceeded" {
			return "the max_bytes of the stream of queues or of components"
		}
		return limitsBehind[answer.ErrorCode]
	}
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return "the server's or the account's max_payload"
	case errors.Is(err, nats.ErrMaxSubscriptionsExceeded):
		return "the server's or the account's max_subscriptions, of which a client takes up to three, and as many for each worker"
	}
	return ""
}

// refusesFeed reports whether err says that the server will not let a subscription read.
func refusesFeed(err error) bool {
	if answer, ok := errors.AsType[*jetstream.APIError](err); ok {
		return answer.Code == http.StatusBadRequest && answer.ErrorCode != noPeers
	}
	return rpc.CodeOf(err) == rpc.FailedPrecondition
}

// answered reports whether err is the server's answer, with one of the codes.
func answered(err error, codes ...jetstream.ErrorCode) bool {
	answer, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode)
}

// isTransient reports whether the same request may succeed later.
func isTransient(err error) bool {
	if _, ok := errors.AsType[*jetstream.APIError](err); ok {
		return answered(err, clusterUnavailable, notLeader, streamOffline, duplicateInFlight, subjectNotReady, tooManyRequests, batchIncomplete, tooManyBatches,
			jetstream.JSErrCodeStreamNotFound, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return true
	}
	return rpc.CodeOf(err) == rpc.Unknown && !errors.Is(err, nats.ErrMaxPayload)
}

// withCode gives a code to an error of NATS. It leaves nil and other errors as they are.
func withCode(doing string, err error) error {
	if rpc.CodeOf(err) != rpc.Unknown || errors.Is(err, events.ErrClosed) || errors.Is(err, events.ErrReplaced) {
		return err
	}
	code := rpc.Unavailable
	switch {
	case limitBehind(err) != "":
		return rpc.Errorf(rpc.ResourceExhausted, "%s: past %s: %w", doing, limitBehind(err), err)
	case errors.Is(err, nats.ErrAuthorization):
		code = rpc.Unauthenticated
	case errors.Is(err, nats.ErrNoResponders):
		doing += ", which may not be enabled"
	case !isTransient(err):
		code = rpc.FailedPrecondition
	}
	return rpc.Errorf(code, "%s: %w", doing, err)
}
