package grpcconv

import (
	"errors"
	"fmt"
	"testing"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rpcgen/rpcgen/internal/status"
)

// cross returns a handler's error as its caller gets it.
func cross(err error) error {
	e := status.Decode(status.Encode(err, false))
	e.RestoreMarks()
	return e
}

type ownError struct{ status *grpcstatus.Status }

func (ownError) Error() string                    { return "own" }
func (e ownError) GRPCStatus() *grpcstatus.Status { return e.status }

func TestAStatusKeepsItsCodeMessageAndDetails(t *testing.T) {
	details := []*anypb.Any{{TypeUrl: "type.googleapis.com/a.B", Value: []byte{8, 1}}, {TypeUrl: "example.com/c.D"}}
	sent := grpcstatus.FromProto(&spb.Status{Code: int32(codes.NotFound), Message: "NotFound: tea", Details: details})
	for name, c := range map[string]struct {
		err  error
		want *spb.Status
	}{
		"as it is":           {sent.Err(), sent.Proto()},
		"through two calls":  {cross(sent.Err()), sent.Proto()},
		"of a user's type":   {ownError{sent}, sent.Proto()},
		"wrapped":            {fmt.Errorf("get: %w", sent.Err()), &spb.Status{Code: 5, Message: "get: " + sent.Err().Error(), Details: details}},
		"given another code": {status.Errorf(status.Aborted, "no%.0w", sent.Err()), &spb.Status{Code: 10, Message: "no", Details: details}},
		"that is nil":        {ownError{}, &spb.Status{Code: 2, Message: "own"}},
		"that says OK":       {ownError{grpcstatus.New(codes.OK, "fine")}, &spb.Status{Code: 2, Message: "own"}},
	} {
		arrived := cross(c.err)
		if got := Status(arrived).Proto(); !proto.Equal(got, c.want) {
			t.Errorf("a status %s arrives as %v", name, got)
		}
		// grpc-go takes the whole text of any error that is not its own.
		read, ok := grpcstatus.FromError(fmt.Errorf("%w", arrived))
		if c.want.Message = arrived.Error(); !ok || !proto.Equal(read.Proto(), c.want) {
			t.Errorf("grpc-go reads a status %s as %v", name, read.Proto())
		}
	}
}

func TestOtherTargetsOfAsAreLeftAlone(t *testing.T) {
	var (
		timeout interface{ Timeout() bool }
		alike   interface{ GRPCStatus() int }
	)
	if err := cross(errors.New("x")); errors.As(err, &timeout) || errors.As(err, &alike) {
		t.Error("As matched")
	}
}
