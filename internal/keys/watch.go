package keys

import (
	"context"
	"log/slog"
	"time"
)

const (
	pollPeriod = time.Second
	// rotationGrace is how long calls may run on under a key or a root that has been removed.
	rotationGrace = 30 * time.Second
)

// Connections are those of the node that the credentials serve.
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
	follower[string]{
		read: func() (string, error) { return read(path) },
		apply: func(text string) (bool, error) {
			changed, err := r.reload(text, connections)
			if changed {
				key := r.current.Load()
				log.Info("rpcgen: the key file has changed", "path", path, "key", key.String(), "revoked", len(key.revoked))
			}
			return changed, err
		},
		warn: func(err error) {
			log.Warn("rpcgen: cannot read the key file again, so the key in use stays", "path", path, "error", err)
		},
	}.run(ctx, connections)
}

// A follower keeps credentials in step with their files, whose content is a T.
// It compares content, so it does not matter how the files are replaced.
type follower[T comparable] struct {
	read func() (T, error)
	// apply reports whether some peers may have stopped being good, which starts their grace.
	apply func(T) (bool, error)
	warn  func(error)
}

func (f follower[T]) run(ctx context.Context, connections Connections) {
	type reading struct {
		content T
		failure string
	}
	var previous, handled reading
	var failing bool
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
		content, err := f.read()
		now := reading{content: content}
		if err != nil {
			now.failure = err.Error()
		}
		// A file that is being written may look whole without its last blocks.
		settled := now == previous
		// What failed is tried again, because a certificate may only be early.
		if previous = now; !settled || now == handled && !failing {
			continue
		}
		changed := false
		if err == nil {
			changed, err = f.apply(content)
		}
		if err != nil && now != handled {
			f.warn(err)
		}
		if changed {
			graceOver = time.After(rotationGrace)
		}
		handled, failing = now, err != nil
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
