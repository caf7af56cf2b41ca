// Package protos has protobuf messages inside Go types.
package protos

import (
	"context"
	"iter"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

//rpcgen:message
type Document struct {
	Saved   *timestamppb.Timestamp
	Body    *structpb.Value
	History []*timestamppb.Timestamp
	Extras  map[string]*structpb.Value
}

//rpcgen:service
type Clock interface {
	Echo(ctx context.Context, times iter.Seq2[*timestamppb.Timestamp, error]) iter.Seq2[*timestamppb.Timestamp, error]
	Add(ctx context.Context, to *timestamppb.Timestamp, seconds int64) (*timestamppb.Timestamp, error)
}
