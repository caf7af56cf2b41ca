package page

import "google.golang.org/grpc"

var _ grpc.DialOption
