package grpcbridge

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"connectrpc.com/connect"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Go method may have parameters beside its request stream, and gRPC has no
// place for them but a header: their message in binary, or in JSON.
const (
	parametersKey     = "rpcgen-request-bin"
	parametersJSONKey = "rpcgen-request"
)

const binarySuffix = "-bin"

// usualHeaders are reserved, and on so many calls that changing their case would show.
var usualHeaders = map[string]bool{
	"Content-Type": true, "Host": true, "Te": true, "Grpc-Timeout": true, acceptedEncodings: true,
}

// reserved reports whether a key, in lower case, belongs to HTTP or to one of the protocols on it.
func reserved(key string) bool {
	switch key {
	case "accept-encoding", "connection", "content-encoding", "content-length", "content-type", "date", "expect", "host",
		"keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", "x-grpc-web",
		parametersKey, parametersJSONKey:
		return true
	}
	return strings.HasPrefix(key, "grpc-") || strings.HasPrefix(key, "connect-")
}

// fromHeader passes add the metadata in h, with keys in lower case and in order.
func fromHeader(h http.Header, add func(key, value string)) error {
	names := make([]string, 0, 8)
	for name := range h {
		if !usualHeaders[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		key := strings.ToLower(name)
		if reserved(key) {
			continue
		}
		for _, value := range h[name] {
			if !strings.HasSuffix(key, binarySuffix) {
				add(key, value)
				continue
			}
			// A proxy may have joined several values.
			for part := range strings.SplitSeq(value, ",") {
				decoded, err := connect.DecodeBinaryHeader(strings.TrimSpace(part))
				if err != nil {
					return status.Errorf(status.InvalidArgument, "the metadata %.100q is not base64: %w", key, err)
				}
				add(key, string(decoded))
			}
		}
	}
	return nil
}

// toHeader adds to h what eachSendable lets pass.
func toHeader(h http.Header, metadata map[string][]string) error {
	return eachSendable(metadata, func(key, value string) {
		if strings.HasSuffix(key, binarySuffix) {
			value = connect.EncodeBinaryHeader([]byte(value))
		}
		h.Add(key, value)
	})
}

// eachSendable passes add the pairs of metadata. It leaves out, and reports, what gRPC cannot carry unchanged.
func eachSendable(metadata map[string][]string, add func(key, value string)) (err error) {
	if len(metadata) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		for _, value := range metadata[key] {
			if why := grpcconv.Unfit(key, value, reserved); why == "" {
				add(key, value)
			} else if err == nil {
				err = status.Errorf(status.Internal, "gRPC cannot carry the metadata %.100q: %s", key, why)
			}
		}
	}
	return err
}

// Most of gRPC's libraries lose the code too when the trailers pass 8 KiB. Text is
// counted after percent-encoding. Details travel in base64, with the text once more.
const (
	maxMessageText     = 6 << 10
	maxTextWithDetails = 1 << 10
	maxDetails         = 3 << 10
	detailOverhead     = 8
)

// toConnect returns a call's error as gRPC has it: the code is no part of the text.
func toConnect(err error) *connect.Error {
	var (
		code           = status.CodeOf(err)
		details        []*connect.ErrorDetail
		note           string
		room, textRoom = maxDetails, maxMessageText
	)
	for _, detail := range Details(err) {
		size := len(detail.TypeUrl) + len(detail.Value) + detailOverhead
		if size > room {
			note = " (details over the size limit are left out)"
			continue
		}
		packed, _ := connect.NewErrorDetail(detail) // an Any needs no encoding, so this cannot fail
		details, room, textRoom = append(details, packed), room-size, maxTextWithDetails
	}
	text := cutText(status.Detail(err), textRoom)
	status := connect.NewError(connect.Code(code), errors.New(text+note))
	for _, detail := range details {
		status.AddDetail(detail)
	}
	return status
}

// toStatus is toConnect for grpc-go. It keeps all the details, as that library's own services do.
func toStatus(err error) error {
	s := grpcconv.Status(err).Proto()
	s.Message = cutText(s.Message, maxMessageText)
	return grpcstatus.ErrorProto(s)
}

func cutText(text string, room int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	for at, r := range text {
		if room--; grpcconv.Unprintable(r) || r == '%' {
			room -= 3*utf8.RuneLen(r) - 1
		}
		if room < 0 {
			return text[:at] + "... (cut)"
		}
	}
	return text
}

// fromConnect is the reverse of toConnect.
func fromConnect(err error) *status.Error {
	if e, ok := errors.AsType[*connect.Error](err); ok {
		return status.Errorf(status.Code(e.Code()), "%s", e.Message())
	}
	return status.Errorf(status.CodeOf(err), "%w", err)
}
