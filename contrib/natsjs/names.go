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
func (l layout) queueStream() string     { return "rpcgen-queues-" + string(l) }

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

func (l layout) queueSubject(name string) string { return l.subject("queue", escape(name, "")) }

// All else of a queue is named by its ID. No consumer's name has a "-", which marks those of a client.

func workConsumer(queue string) string { return "queue_" + queue }
func deadConsumer(queue string) string { return "dead_" + queue }

func (l layout) crewSubject(queue string) string { return l.subject("crew", queue) }

func (l layout) pageSubject(queue string, page uint64) string {
	return l.subject("queue", fmt.Sprintf("%s.page.%d", queue, page))
}

func (l layout) deadSubjects(queue string) string { return l.subject("queue", queue+".dead.>") }

// deadSubject says all that a dead letter adds to its event, so that one which fitted the server's limits still does.
func (l layout) deadSubject(queue string, id uint64, tries int, topic string) string {
	return l.subject("queue", fmt.Sprintf("%s.dead.%d.%d.%s", queue, id, tries, escape(topic, ".")))
}

func parseDeadSubject(subject string) (id uint64, tries int32, topic string, err error) {
	words := strings.SplitN(subject, ".", 6)
	if _, err := fmt.Sscanf(words[len(words)-1], "%d.%d.%s", &id, &tries, &topic); err != nil {
		return 0, 0, "", err
	}
	topic, err = url.PathUnescape(topic)
	return id, tries, topic, err
}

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
