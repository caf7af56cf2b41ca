package embedded

import (
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/events"
)

// Routes finds the subscriptions to a topic. It files each under its pattern's
// text up to the first wildcard.
type routes map[string][]*subscription

func stem(pattern string) string {
	if i := strings.IndexAny(pattern, "*>"); i >= 0 {
		return pattern[:i]
	}
	return pattern
}

func (r routes) add(s *subscription) {
	key := stem(s.spec.Pattern)
	r[key] = append(r[key], s)
}

func (r routes) remove(s *subscription) {
	key := stem(s.spec.Pattern)
	if r[key] = without(r[key], s); len(r[key]) == 0 {
		delete(r, key)
	}
}

func without[E comparable](s []E, e E) []E {
	if i := slices.Index(s, e); i >= 0 {
		return slices.Delete(s, i, i+1)
	}
	return s
}

// appendMatches appends the subscriptions whose pattern stands for topic.
func (r routes) appendMatches(to []*subscription, topic string) []*subscription {
	to = append(to, r[topic]...)
	for end := range len(topic) {
		if end > 0 && topic[end-1] != '.' {
			continue
		}
		for _, s := range r[topic[:end]] {
			if events.Match(s.spec.Pattern, topic) {
				to = append(to, s)
			}
		}
	}
	return to
}
