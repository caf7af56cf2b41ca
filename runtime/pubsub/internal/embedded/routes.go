package embedded

import (
	"strings"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// Routes is a tree of the subscriptions' patterns, with a word on each branch.
type routes struct {
	here ring.List[subscription]
	next map[string]*routes
}

func (r *routes) add(s *subscription) {
	for word := range strings.SplitSeq(s.spec.Pattern, ".") {
		if r.next == nil {
			r.next = map[string]*routes{}
		}
		if r.next[word] == nil {
			r.next[word] = new(routes)
		}
		r = r.next[word]
	}
	r.here.Push(&s.inRoute, s)
}

func (r *routes) remove(s *subscription) {
	s.inRoute.Remove()
	r.prune(s.spec.Pattern)
}

// prune cuts the branches along pattern that lead to no subscription.
func (r *routes) prune(pattern string) {
	word, rest, more := strings.Cut(pattern, ".")
	branch := r.next[word]
	if more {
		branch.prune(rest)
	}
	if branch.here.Front() == nil && len(branch.next) == 0 {
		delete(r.next, word)
	}
}

// appendMatches appends the subscriptions whose pattern stands for topic.
func (r *routes) appendMatches(to []*subscription, topic string) []*subscription {
	word, rest, more := strings.Cut(topic, ".")
	for _, key := range [...]string{word, "*", ">"} {
		switch branch := r.next[key]; {
		case branch == nil:
		case more && key != ">":
			to = branch.appendMatches(to, rest)
		default:
			for s := range branch.here.All() {
				to = append(to, s)
			}
		}
	}
	return to
}
