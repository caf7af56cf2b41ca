package spawn

// A latest passes on the newest list of addresses, and drops one that was not
// taken in time. It has one sender at a time, which never waits.
type latest chan []string

func newLatest() latest { return make(latest, 1) }

func (l latest) put(addrs []string) {
	select {
	case <-l:
	default:
	}
	l <- addrs
}
