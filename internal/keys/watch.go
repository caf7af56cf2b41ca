package keys

import (
	"context"
	"log/slog"
	"time"
)

const (
	pollPeriod = time.Second
	// rotationGrace is how long calls may run on under a key that has been removed.
	rotationGrace = 30 * time.Second
)

// Connections are those of the node that a ring serves.
type Connections interface {
	// Renew replaces, without failing a call, those whose peer Identify now refuses.
	Renew()
	// Reverify ends them.
	Reverify()
}

// Watch follows the key's file, if it has one, until ctx ends.
func (r *Ring) Watch(ctx context.Context, log *slog.Logger, connections Connections) {
	path := r.current.Load().path
	if path == "" {
		return
	}
	type reading struct{ text, failure string }
	var previous, handled reading
	var graceOver <-chan time.Time
	for poll := time.Tick(pollPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-graceOver:
			connections.Reverify()
			continue
		case <-poll:
		}
		text, err := read(path)
		now := reading{text: text}
		if err != nil {
			now.failure = err.Error()
		}
		// A file that is being written may look whole without its last blocks.
		settled := now == previous
		if previous = now; !settled || now == handled {
			continue
		}
		handled = now
		changed := false
		if err == nil {
			changed, err = r.reload(text, connections)
		}
		if err != nil {
			log.Warn("rpcgen: cannot read the key file again, so the key in use stays", "path", path, "error", err)
		} else if changed {
			key := r.current.Load()
			log.Info("rpcgen: the key file has changed", "path", path, "key", key.String(), "revoked", len(key.revoked))
			graceOver = time.After(rotationGrace)
		}
	}
}

func (r *Ring) reload(text string, connections Connections) (changed bool, err error) {
	old := r.current.Load()
	key, err := decode(text)
	if err != nil || string(key.encode()) == string(old.encode()) {
		return false, err
	}
	if err := r.use(key); err != nil {
		return false, err
	}
	for name := range key.revoked {
		if !old.revoked[name] {
			connections.Reverify()
			return true, nil
		}
	}
	connections.Renew()
	return true, nil
}
