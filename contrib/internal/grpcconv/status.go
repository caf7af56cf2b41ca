// Package grpcconv converts between rpcgen's values and grpc-go's, for the packages that join the two.
package grpcconv

import (
	"strings"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rpcgen/rpcgen/internal/status"
)

// Status returns a call's error as gRPC has it: the code is no part of the message.
func Status(err error) *grpcstatus.Status {
	if err == nil {
		return nil
	}
	message := strings.ToValidUTF8(status.Detail(err), "\uFFFD") // or grpc-go would drop the details
	return grpcstatus.FromProto(&spb.Status{Code: int32(status.CodeOf(err)), Message: message, Details: Details(err)})
}

// Details returns the details of that status.
func Details(err error) (details []*anypb.Any) {
	for _, d := range status.Details(err) {
		details = append(details, &anypb.Any{TypeUrl: d.TypeURL, Value: d.Value})
	}
	return details
}
