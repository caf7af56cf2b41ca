package natsjs

import (
	"fmt"
	"net/url"
	"strings"
)

// A layout is the names of one dispatcher's streams and subjects. Stored data depends on them.
type layout string

func (l layout) eventStream() string     { return "rpcgen-events-" + string(l) }
func (l layout) componentStream() string { return "rpcgen-components-" + string(l) }

func (l layout) subject(kind, rest string) string {
	return "rpcgen." + string(l) + "." + kind + "." + rest
}

// topicSubject takes a topic or a pattern. Those have NATS's own wildcards.
func (l layout) topicSubject(topic string) string { return l.subject("event", escape(topic, ".*>")) }

func (l layout) topicOf(subject string) (string, error) {
	return url.PathUnescape(strings.TrimPrefix(subject, l.subject("event", "")))
}

func (l layout) componentSubject(name string) string { return l.subject("component", escape(name, "")) }

// resignSubject is where a client hears that another wants its name.
func (l layout) resignSubject(client string) string { return l.subject("resign", escape(client, "")) }

// escape writes each byte as %XX, but for ASCII letters and digits, "-", "_" and those of keep.
func escape(text, keep string) string {
	escaped := make([]byte, 0, len(text))
	for _, b := range []byte(text) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || b == '_' || strings.IndexByte(keep, b) >= 0 {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		}
	}
	return string(escaped)
}
