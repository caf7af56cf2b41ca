package grpcbridge

import (
	"fmt"
	"regexp"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// lockedError matches a lock's line for a marked error: the star of a pointer, the name, and a type's message.
var lockedError = regexp.MustCompile(`(?m)^// rpcgen: error=(\*?)(\S+)(?: body=(\S+))?`)

// The fields of google.rpc.ErrorInfo.
const infoReason, infoDomain = 1, 2

// A contract has the marked errors in a service's own lock, by their names on the
// wire. Those of other packages stay inside: no client was told of them.
type contract map[string]func(value []byte) status.Any

func contractOf(service *desc.Service) contract {
	c, pkg := contract{}, string(protoreflect.FullName(service.Name).Parent())
	for _, line := range lockedError.FindAllStringSubmatch(service.Source, -1) {
		star, name, body := line[1], line[2], line[3]
		c[star+pkg+"."+name] = func(value []byte) status.Any {
			if body != "" {
				return status.Any{TypeURL: status.TypeHost + pkg + "." + body, Value: value}
			}
			info := frame.AppendBytes(frame.AppendBytes(nil, infoReason, name), infoDomain, pkg)
			return status.Any{TypeURL: status.TypeHost + "google.rpc.ErrorInfo", Value: info}
		}
	}
	return c
}

// explain adds the marked errors that err holds to its details.
func (c contract) explain(err error) error {
	var details []status.Any
	for name, value := range status.Marks(err) {
		if pack := c[name]; pack != nil {
			details = append(details, pack(value))
		}
	}
	if details == nil {
		return err
	}
	return fmt.Errorf("%w%w", status.Detailed(append(details, status.Details(err)...)), err)
}
