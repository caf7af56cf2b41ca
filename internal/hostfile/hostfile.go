// Package hostfile reads lists of addresses.
package hostfile

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxSize   = 16 << 20
	maxErrors = 10
)

// Load returns the addresses in the file at path.
func Load(path string) ([]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s: a host file can have at most %d bytes", path, maxSize)
	}
	return parse(path, string(text))
}

// parse names every bad line. Host names are lowered, so that two spellings of
// one are one member.
func parse(path, text string) ([]string, error) {
	var (
		addrs    []string
		problems []error
	)
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if addr, err := clean(line); err == nil {
			addrs = append(addrs, addr)
		} else if len(problems) < maxErrors {
			problems = append(problems, fmt.Errorf("%s:%d: %.80q: %w", path, i+1, line, err))
		}
	}
	if problems != nil {
		return nil, errors.Join(problems...)
	}
	if addrs == nil {
		return nil, fmt.Errorf("%s lists no addresses", path)
	}
	return addrs, nil
}

func clean(line string) (string, error) {
	if strings.ContainsRune(line, 0) {
		return "", errors.New("the file is not UTF-8 text")
	}
	prefix, place, query := CutPlace(line)
	if strings.HasSuffix(prefix, "://") && strings.HasPrefix(place, "unix:/") {
		return line, nil
	}
	host, port, err := net.SplitHostPort(place)
	if err != nil || host == "" || strings.ContainsFunc(line, unicode.IsSpace) || strings.ContainsFunc(host, foreignToHosts) {
		return "", errors.New("want one host:port on each line, such as 10.0.0.2:7000 or [::1]:7000")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("the port must be a number from 1 to 65535")
	}
	if !strings.Contains(host, "%") { // an IPv6 zone keeps its case
		host = strings.ToLower(host)
	}
	return prefix + net.JoinHostPort(host, strconv.FormatUint(number, 10)) + query, nil
}

// CutPlace divides an address so that the three parts join up to it again. The prefix has any
// identity and any scheme of a gRPC server. Only an address with such a scheme has a query.
func CutPlace(addr string) (prefix, place, query string) {
	start := strings.LastIndexByte(addr, '@') + 1
	scheme, rest, ok := strings.Cut(addr[start:], "://")
	if !ok || !IsGRPC(scheme) {
		return addr[:start], addr[start:], ""
	}
	place, _, _ = strings.Cut(rest, "?")
	return addr[:len(addr)-len(rest)], place, rest[len(place):]
}

// IsGRPC reports whether a scheme is that of a gRPC server.
func IsGRPC(scheme string) bool {
	return strings.EqualFold(scheme, "grpc") || strings.EqualFold(scheme, "grpc+plaintext")
}

func foreignToHosts(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_:%", r)
}
