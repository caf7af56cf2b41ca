package main

import (
	"bufio"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/generate"
)

// requestWait bounds the wait for a request's first byte. protoc and buf write
// at once, but a script or a remote shell may hand over a pipe that stays silent.
var requestWait = 3 * time.Second

// servePlugin answers protoc or buf, and reports false if neither is calling.
// All that marks their call is the lack of arguments and a request on standard input.
func servePlugin() (served bool, err error) {
	for _, stream := range []*os.File{os.Stdin, os.Stdout} {
		if info, err := stream.Stat(); err != nil || info.Mode()&fs.ModeCharDevice != 0 {
			return false, nil // a terminal, or the null device
		}
	}
	input := bufio.NewReader(os.Stdin)
	if !strings.HasPrefix(filepath.Base(os.Args[0]), "protoc-gen-") && !speaksSoon(input) {
		return false, nil
	}
	request, err := io.ReadAll(input)
	if err != nil {
		return true, err
	}
	response, err := generate.Plugin(request)
	if err != nil {
		return true, err
	}
	_, err = os.Stdout.Write(response)
	return true, err
}

func speaksSoon(input *bufio.Reader) bool {
	spoke := make(chan bool, 1)
	go func() {
		_, err := input.Peek(1)
		spoke <- err == nil
	}()
	select {
	case ok := <-spoke:
		return ok
	case <-time.After(requestWait):
		return false
	}
}
