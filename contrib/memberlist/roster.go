package memberlist

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/memberlist"
)

// A roster turns memberlist's events into lists for the watchers.
type roster struct {
	mu       sync.Mutex
	alive    map[string]bool
	watchers []*watcher
	alone    error // why no seed answers, until another node is found
}

type watcher struct{ update func([]string, error) }

func (r *roster) NotifyJoin(n *memberlist.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alive[addrOf(n.Name)], r.alone = true, nil
	r.tell(r.addrs(), nil)
}

func (r *roster) NotifyLeave(n *memberlist.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.alive, addrOf(n.Name))
	r.tell(r.addrs(), nil)
}

func (*roster) NotifyUpdate(*memberlist.Node) {}

func (r *roster) addrs() []string { return slices.Sorted(maps.Keys(r.alive)) }

func (r *roster) tell(addrs []string, err error) {
	for _, w := range r.watchers {
		w.update(addrs, err)
	}
}

func (r *roster) has(addr string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.alive[addr]
}

func (r *roster) report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tell(nil, err)
}

// reportAlone reports why no other node is known, once until one is found.
func (r *roster) reportAlone(why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.alone == nil && len(r.alive) <= 1 {
		r.alone = fmt.Errorf("gossip has found no other node yet: %w", why)
		r.tell(nil, r.alone)
	}
}

func (r *roster) watch(update func([]string, error)) (stop func()) {
	w := &watcher{update}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchers = append(r.watchers, w)
	update(r.addrs(), nil)
	if r.alone != nil {
		update(nil, r.alone)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.watchers = slices.DeleteFunc(r.watchers, func(other *watcher) bool { return other == w })
	}
}
