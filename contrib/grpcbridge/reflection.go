package grpcbridge

import (
	"context"
	"io"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// The fields of the request and the response in reflection.proto.
const (
	askHost, askFile, askSymbol, askExtension, askExtensionNumbers, askServices = 1, 3, 4, 5, 6, 7

	tellHost, tellRequest, tellFiles, tellExtensionNumbers, tellServices, tellError = 1, 2, 4, 5, 6, 7
)

// serve answers one stream of reflection's requests.
func (c *catalog) serve(_ context.Context, x *exchange) ([]byte, error) {
	sent := map[string]bool{}
	for {
		request, err := x.receive()
		if err == io.EOF { //nolint:errorlint // an error that wraps it is not a clean end
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		var host, question frame.Field
		err = frame.Fields(request, func(f frame.Field) {
			if f.Number == askHost {
				host = f
			} else if f.Number >= askFile && f.Number <= askServices {
				question = f
			}
		})
		if err != nil {
			return nil, errMalformed
		}
		field, answer, err := c.answer(question, sent)
		if err != nil {
			failure := toConnect(err)
			field, answer = tellError, frame.AppendBytes(frame.AppendNumber(nil, 1, uint64(failure.Code())), 2, failure.Message())
		}
		response := frame.AppendBytes(frame.AppendBytes(nil, tellHost, host.Bytes), tellRequest, request)
		if err := x.send(frame.AppendBytes(response, field, answer), false); err != nil {
			return nil, err
		}
	}
}

func (c *catalog) answer(question frame.Field, sent map[string]bool) (field byte, answer []byte, err error) {
	name, path := string(question.Bytes), ""
	switch question.Number {
	case askServices:
		for _, service := range c.services {
			answer = frame.AppendBytes(answer, 1, frame.AppendBytes(nil, 1, service))
		}
		return tellServices, answer, nil
	case askExtensionNumbers:
		if c.symbols[protoreflect.FullName(name)] == "" {
			break
		}
		answer = frame.AppendBytes(nil, 1, name)
		for _, extension := range c.extensions[protoreflect.FullName(name)] {
			answer = frame.AppendNumber(answer, 2, uint64(extension.Number()))
		}
		return tellExtensionNumbers, answer, nil
	case askFile:
		path = name
	case askSymbol:
		path = c.symbols[protoreflect.FullName(name)]
	case askExtension:
		var number uint64
		if name, number, err = readNamed(question.Bytes); err != nil {
			return 0, nil, err
		}
		for _, extension := range c.extensions[protoreflect.FullName(name)] {
			if uint64(extension.Number()) == number {
				path = extension.ParentFile().Path()
			}
		}
	default:
		return 0, nil, status.Errorf(status.InvalidArgument, "the request asks for nothing")
	}
	if c.files[path] == nil {
		return 0, nil, status.Errorf(status.NotFound, "the server does not describe %.200q", name)
	}
	return tellFiles, c.appendFile(nil, path, sent), nil
}

// appendFile adds the file, and those of its imports that the stream has not had.
func (c *catalog) appendFile(b []byte, path string, sent map[string]bool) []byte {
	file := c.files[path]
	b, sent[path] = frame.AppendBytes(b, 1, file.encoded), true
	for imported := range each(file.Imports()) {
		if !sent[imported.Path()] && !imported.IsPlaceholder() {
			b = c.appendFile(b, imported.Path(), sent)
		}
	}
	return b
}
