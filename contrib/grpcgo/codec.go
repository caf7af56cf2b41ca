package grpcgo

import (
	"reflect"
	"strings"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"

	rpcmetadata "github.com/rpcgen/rpcgen/internal/metadata"
)

// A codec is one that a program has chosen in place of protobuf's. It is an encoding.CodecV2 without the name.
type codec interface {
	Marshal(v any) (mem.BufferSlice, error)
	Unmarshal(data mem.BufferSlice, v any) error
}

// An olderCodec is an encoding.Codec or a grpc.Codec.
type olderCodec interface {
	Marshal(v any) ([]byte, error)
	Unmarshal(data []byte, v any) error
}

// An adaptedCodec makes a codec of an older one.
type adaptedCodec struct{ older olderCodec }

func (c adaptedCodec) Marshal(v any) (mem.BufferSlice, error) {
	data, err := c.older.Marshal(v)
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

func (c adaptedCodec) Unmarshal(data mem.BufferSlice, v any) error {
	return c.older.Unmarshal(data.Materialize(), v)
}

const protoSubtype = "proto"

// registeredCodec looks up a content subtype as grpc-go does. Its own codec for protobuf is returned as nil, because ours is faster.
func registeredCodec(subtype string) (_ codec, found bool) {
	if older := encoding.GetCodec(subtype); older != nil {
		return adaptedCodec{older}, true
	}
	c := encoding.GetCodecV2(subtype)
	if t := reflect.TypeOf(c); t != nil && t.Kind() == reflect.Pointer && t.Elem().PkgPath() == "google.golang.org/grpc/encoding/proto" {
		return nil, true
	}
	return c, c != nil
}

// requestedCodec returns the codec that a request's metadata names. As grpc-go does, it takes an unknown name to mean protobuf.
func requestedCodec(encodedMetadata []byte) codec {
	subtype := protoSubtype
	rpcmetadata.Each(encodedMetadata, func(key, value []byte) {
		if string(key) == contentTypeKey {
			subtype = strings.TrimPrefix(string(value), contentType+"+")
		}
	})
	c, found := registeredCodec(subtype)
	if !found {
		c, _ = registeredCodec(protoSubtype)
	}
	return c
}
