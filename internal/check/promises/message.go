package promises

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A behaviour is what a handler is asked to do.
type behaviour uint8

const (
	answer behaviour = iota
	dawdle           // wait first, or between a stream's items
	stall            // hold up the loop
	refuse           // fail with Unavailable, which invites a retry
	passOn           // fail with the error of a further call that was not executed
	callBack
	cutOff // have a stream stop, without an error, because the handler's own context has ended
	behaviours
)

// An order is the head of a request.
type order struct {
	id        uint32
	size      uint32 // of the reply's filling, or each item's
	behaviour behaviour
	items     uint8
	// broadcast says that the call's number is id plus the server's index.
	broadcast bool
}

const (
	orderSize  = 11
	maxFilling = 200 << 10
)

var noise = func() []byte {
	b := make([]byte, maxFilling+256)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // cannot fail
	return b
}()

// filling differs from one call, and one item, to the next.
func filling(id uint32, item, size int) []byte { return noise[(int(id)+7*item)%256:][:size] }

func (o order) request(size int) []byte {
	b := binary.LittleEndian.AppendUint32(make([]byte, 0, orderSize+size), o.id)
	b = append(binary.LittleEndian.AppendUint32(b, o.size), byte(o.behaviour), o.items, 0)
	if o.broadcast {
		b[orderSize-1] = 1
	}
	return append(b, filling(o.id, 0, size)...)
}

func parseRequest(b []byte) (o order, intact bool) {
	o = order{binary.LittleEndian.Uint32(b), binary.LittleEndian.Uint32(b[4:]), behaviour(b[8]), b[9], b[10] == 1}
	return o, bytes.Equal(b[orderSize:], filling(o.id, 0, len(b)-orderSize))
}

// item returns the nth item of the call's streams. Its reply is item 0.
func (o order) item(n int) []byte {
	b := binary.LittleEndian.AppendUint32(make([]byte, 0, 4+o.size), o.id)
	return append(b, filling(o.id, n, int(o.size))...)
}

func (o order) isItem(b []byte, n int) bool {
	return len(b) >= 4 && binary.LittleEndian.Uint32(b) == o.id && bytes.Equal(b[4:], filling(o.id, n, int(o.size)))
}

// attach sends the order as metadata, for use before any message is decoded.
func (o order) attach(ctx context.Context) context.Context {
	return rpc.WithMetadata(ctx, "order", hex.EncodeToString(o.request(0)))
}

func attachedRequest(ctx context.Context) []byte {
	b, _ := hex.DecodeString(rpc.RequestMetadata(ctx).Get("order")) // a bad one panics in parseRequest
	return b
}
