package upstream

import (
	"fmt"
	"slices"

	"github.com/rpcgen/rpcgen/internal/buffer"
)

// passThrough is the codec of messages that are encoded already. It copies, because
// grpc-go may still hold a request when its call has ended, and may reuse a response.
type passThrough struct{}

// Name is empty so that the content type is plain application/grpc, which every server takes.
func (passThrough) Name() string { return "" }

func (passThrough) Marshal(v any) ([]byte, error) {
	request, ok := v.([]byte)
	if !ok {
		return nil, fmt.Errorf("an interceptor has replaced the encoded request with a %T", v)
	}
	return slices.Clone(request), nil
}

func (passThrough) Unmarshal(data []byte, v any) error {
	response, ok := v.(**buffer.Buffer)
	if !ok {
		return fmt.Errorf("an interceptor has replaced the encoded response with a %T", v)
	}
	*response = buffer.Of(data)
	return nil
}
