package grpcbridge

import (
	"errors"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Details returns the details of the gRPC status behind err, such as a
// google.rpc.RetryInfo. They stay with an error that handlers pass on.
func Details(err error) []*anypb.Any {
	d, ok := errors.AsType[*detailed](err)
	if !ok {
		return nil
	}
	var (
		details []*anypb.Any
		name    string
	)
	// What precedes a malformed field is still good.
	_ = frame.Fields([]byte(d.encoded), func(f frame.Field) {
		switch f.Number {
		case detailName:
			name = string(f.Bytes)
		case detailValue:
			details = append(details, &anypb.Any{TypeUrl: "type.googleapis.com/" + name, Value: f.Bytes})
		}
	})
	return details
}

// Details are a list of fields in which each value follows its type's name.
const (
	detailName  = 1
	detailValue = 2
)

// A detailed adds details to an error's tree, and nothing to its text.
type detailed struct{ encoded string }

func (*detailed) Error() string { return "" }

func init() {
	status.AddMarker(status.Marker{
		Name: "google.rpc.Status.details",
		Find: func(err error) ([]byte, bool, error) {
			if d, ok := errors.AsType[*detailed](err); ok {
				return []byte(d.encoded), true, nil
			}
			return nil, false, nil
		},
		Restore: func(value []byte) (error, error) { return &detailed{string(value)}, nil },
	})
}

// fromStatus is fromConnect with the details.
func fromStatus(err error) error {
	e, ok := errors.AsType[*connect.Error](err)
	if !ok || len(e.Details()) == 0 {
		return fromConnect(err)
	}
	var encoded []byte
	for _, d := range e.Details() {
		encoded = frame.AppendBytes(frame.AppendBytes(encoded, detailName, d.Type()), detailValue, d.Bytes())
	}
	return status.Errorf(status.Code(e.Code()), "%s%w", e.Message(), &detailed{string(encoded)})
}
