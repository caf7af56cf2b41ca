package grpcgo

import (
	"cmp"
	"reflect"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// callSettings are what a call's options say.
type callSettings struct {
	limits       limits
	codec        codec // nil for protobuf
	subtype      string
	compressor   string
	authority    string
	credentials  credentials.PerRPCCredentials
	waitForReady bool

	// Where the outcome goes.
	headers, trailers []*metadata.MD
	peers             []*peer.Peer
	onFinish          []func(error)
}

// read goes on after an option that it refuses, so that every OnFinish hears of that.
func (s *callSettings) read(options []grpc.CallOption) (err error) {
	s.limits = defaultLimits
	for _, option := range options {
		if refused := s.apply(option); refused != nil {
			err = refused
		}
	}
	if name := s.compressor; name != "" && name != encoding.Identity && name != "gzip" && encoding.GetCompressor(name) == nil {
		err = status.Errorf(codes.Internal, "grpc.UseCompressor(%q) names no registered compressor", name)
	}
	if err != nil || s.codec != nil {
		return err
	}
	var found bool
	if s.codec, found = registeredCodec(cmp.Or(s.subtype, protoSubtype)); !found {
		return status.Errorf(codes.Internal, "no codec registered for content-subtype %s", s.subtype)
	}
	return nil
}

func (s *callSettings) apply(option grpc.CallOption) error {
	switch o := option.(type) {
	case grpc.StaticMethodCallOption, grpc.EmptyCallOption:
	case grpc.MaxRetryRPCBufferSizeCallOption: // nothing is kept for retries
	case grpc.HeaderCallOption:
		s.headers = append(s.headers, o.HeaderAddr)
	case grpc.TrailerCallOption:
		s.trailers = append(s.trailers, o.TrailerAddr)
	case grpc.PeerCallOption:
		s.peers = append(s.peers, o.PeerAddr)
	case grpc.OnFinishCallOption:
		s.onFinish = append(s.onFinish, o.OnFinish)
	case grpc.FailFastCallOption:
		s.waitForReady = !o.FailFast
	case grpc.MaxRecvMsgSizeCallOption:
		s.limits.receive = o.MaxRecvMsgSize
	case grpc.MaxSendMsgSizeCallOption:
		s.limits.send = o.MaxSendMsgSize
	case grpc.PerRPCCredsCallOption:
		s.credentials = o.Creds
	case grpc.ContentSubtypeCallOption:
		s.subtype = o.ContentSubtype
	case grpc.ForceCodecCallOption:
		s.force(o.Codec)
	case grpc.CustomCodecCallOption:
		s.force(o.Codec)
	case grpc.ForceCodecV2CallOption:
		s.force(o.CodecV2)
	case grpc.CompressorCallOption:
		s.compressor = o.CompressorType
	default:
		return s.applyOther(reflect.Indirect(reflect.ValueOf(option)))
	}
	return nil
}

// applyOther takes the options that the oldest grpc-go lacks, and those of other packages.
func (s *callSettings) applyOther(v reflect.Value) error {
	if v.Type().PkgPath() != reflect.TypeFor[grpc.Server]().PkgPath() {
		return s.applyEmbedded(v)
	}
	switch v.Type().Name() {
	case "acceptCompressorsCallOption": // gRPC's compressors are never used
		return nil
	case "AuthorityOverrideCallOption":
		s.authority = v.FieldByName("Authority").String()
		return nil
	}
	if option, ok := v.Interface().(grpc.CallOption); ok && v.CanAddr() { // it was given by pointer
		return s.apply(option)
	}
	return status.Errorf(codes.Internal, "the call option %s cannot be honoured: remove it", v.Type())
}

// applyEmbedded finds the option of grpc-go's that another package's must embed.
func (s *callSettings) applyEmbedded(v reflect.Value) error {
	for i := range v.NumField() {
		switch field := v.Type().Field(i); {
		case field.Type == reflect.TypeFor[grpc.EmptyCallOption]():
			return nil // it is for an interceptor
		case field.Anonymous && field.Type.Implements(reflect.TypeFor[grpc.CallOption]()):
			addressable := reflect.New(v.Type()).Elem()
			addressable.Set(v)
			return s.apply(exposed(addressable.Field(i)).Interface().(grpc.CallOption))
		}
	}
	return status.Errorf(codes.Internal, "the call option %s cannot be honoured: remove it", v.Type())
}

// force takes a codec of any generation, or nil.
func (s *callSettings) force(forced any) {
	s.codec, _ = forced.(codec)
	if older, ok := forced.(olderCodec); ok {
		s.codec = adaptedCodec{older}
	}
	if named, ok := forced.(interface{ Name() string }); ok && s.subtype == "" {
		s.subtype = strings.ToLower(named.Name())
	}
}
