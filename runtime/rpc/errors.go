package rpc

import "github.com/rpcgen/rpcgen/internal/engine"

// A Code classifies an error. The numbers and meanings are gRPC's.
type Code uint32

// The codes.
const (
	OK                 = Code(engine.OK)
	Canceled           = Code(engine.Canceled)
	Unknown            = Code(engine.Unknown)
	InvalidArgument    = Code(engine.InvalidArgument)
	DeadlineExceeded   = Code(engine.DeadlineExceeded)
	NotFound           = Code(engine.NotFound)
	AlreadyExists      = Code(engine.AlreadyExists)
	PermissionDenied   = Code(engine.PermissionDenied)
	ResourceExhausted  = Code(engine.ResourceExhausted)
	FailedPrecondition = Code(engine.FailedPrecondition)
	Aborted            = Code(engine.Aborted)
	OutOfRange         = Code(engine.OutOfRange)
	Unimplemented      = Code(engine.Unimplemented)
	Internal           = Code(engine.Internal)
	Unavailable        = Code(engine.Unavailable)
	DataLoss           = Code(engine.DataLoss)
	Unauthenticated    = Code(engine.Unauthenticated)
)

func (c Code) String() string { return engine.Code(c).String() }

// Errorf returns an error with a code, for a handler to return. Its text is the
// code's name, a colon and the message. The format may use %w.
//
// A handler's error reaches the caller with its code and its text. [errors.Is]
// and [errors.As] find in it the context's errors and those marked //rpcgen:error.
func Errorf(code Code, format string, args ...any) error {
	return engine.Errorf(engine.Code(code), format, args...)
}

// CodeOf returns err's code: [OK] for nil, and [Unknown] for an error that has none.
func CodeOf(err error) Code { return Code(engine.CodeOf(err)) }

// NotExecuted reports that no attempt of the call which returned err can have
// started, so that it is safe to make again. False means that it may have run.
func NotExecuted(err error) bool { return engine.NotExecuted(err) }
