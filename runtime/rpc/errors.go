package rpc

import "github.com/rpcgen/rpcgen/internal/status"

// A Code classifies an error. The numbers and meanings are gRPC's.
type Code uint32

// The codes.
const (
	OK                 = Code(status.OK)
	Canceled           = Code(status.Canceled)
	Unknown            = Code(status.Unknown)
	InvalidArgument    = Code(status.InvalidArgument)
	DeadlineExceeded   = Code(status.DeadlineExceeded)
	NotFound           = Code(status.NotFound)
	AlreadyExists      = Code(status.AlreadyExists)
	PermissionDenied   = Code(status.PermissionDenied)
	ResourceExhausted  = Code(status.ResourceExhausted)
	FailedPrecondition = Code(status.FailedPrecondition)
	Aborted            = Code(status.Aborted)
	OutOfRange         = Code(status.OutOfRange)
	Unimplemented      = Code(status.Unimplemented)
	Internal           = Code(status.Internal)
	Unavailable        = Code(status.Unavailable)
	DataLoss           = Code(status.DataLoss)
	Unauthenticated    = Code(status.Unauthenticated)
)

func (c Code) String() string { return status.Code(c).String() }

// Errorf returns an error with a code, for a handler to return. Its text is the
// code's name, a colon and the message. The format may use %w.
//
// A handler's error reaches the caller with its code and its text. [errors.Is]
// and [errors.As] find in it the context's errors and those marked //rpcgen:error.
func Errorf(code Code, format string, args ...any) error {
	return status.Errorf(status.Code(code), format, args...)
}

// CodeOf returns err's code: [OK] for nil, and [Unknown] for an error that has none.
func CodeOf(err error) Code { return Code(status.CodeOf(err)) }

// NotExecuted reports that no attempt of the call which returned err can have
// started, so that it is safe to make again. False means that it may have run.
func NotExecuted(err error) bool { return status.NotExecuted(err) }
