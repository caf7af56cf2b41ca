package durable

import (
	"context"
	"flag"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var failovers = flag.Bool("failovers", false, "also run the slow tests of PostgreSQL's failovers")

func slowPair(t *testing.T) *pair {
	if !*failovers {
		t.Skip("it needs -failovers")
	}
	return startPair(t)
}

func TestFailoversLoseAndDoubleNothing(t *testing.T) {
	for name, fail := range map[string]func(*database){"killed": (*database).kill, "frozen": (*database).freeze} {
		t.Run(name, func(t *testing.T) {
			p, replicated := slowPair(t), true
			runBank(t, rpc.NewKey(), p.url, func() {
				if !replicated {
					p.replicate(t)
				}
				// For some leases the standby has nothing, so the members give up commits and ask what became of them.
				p.standby.kill()
				time.Sleep(5 * lease)
				fail(p.primary)
				p.standby.restart(t)
				p.promote(t)
				replicated = false
			})
		})
	}
}

func put(ctx context.Context, store durable.Store, value string) (durable.Outcome, error) {
	return store.Commit(ctx, []durable.Change{{Key: "key", If: durable.Always, Action: durable.Put, Value: []byte(value)}})
}

// eventually gives each attempt the time that a member does.
func eventually(t *testing.T, attempt func(context.Context) error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*lease)
		err := attempt(ctx)
		if cancel(); err == nil {
			return
		} else if time.Since(began) > 30*time.Second {
			t.Fatal(err)
		}
	}
}

func TestWhatTheStandbyLacksIsNeitherAcknowledgedNorSeen(t *testing.T) {
	p := startPair(t)
	store := openDatabase(t.Context(), p.url+"&client_min_messages=error")
	// These connect while they can.
	reader, checker, loser := openDatabase(t.Context(), p.url), openDatabase(t.Context(), p.url), openDatabase(t.Context(), p.url)
	kept := must(put(t.Context(), store, "kept"))
	p.standby.kill()

	// PostgreSQL ends a commit's wait when it is cancelled, and reports success.
	failed := make(chan error, 1)
	go func() {
		_, err := put(t.Context(), store, "lost")
		failed <- err
	}()
	p.primary.until(t, "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')")
	query[bool](p.primary, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	if err := <-failed; rpc.CodeOf(err) != rpc.Unavailable {
		t.Errorf("a commit whose wait was cancelled returned %v", err)
	}
	lost := query[uint64](p.primary, "SELECT version FROM rpcgen_records")[0]

	briefly := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	if found, err := reader.List(briefly(), "a", "z", 1); err == nil {
		t.Errorf("a list shows %v", found)
	}
	if outcome, err := checker.Commit(briefly(), []durable.Change{{Key: "key", If: lost}}); err == nil {
		t.Errorf("a check has the outcome %+v", outcome)
	}
	if outcome, err := loser.Commit(briefly(), []durable.Change{{Key: "key", If: kept.Version, Action: durable.Delete}}); err == nil {
		t.Errorf("a conflict has the outcome %+v", outcome)
	}
}

func TestAnAsynchronousStandbyUsesNoVersionAgain(t *testing.T) {
	p := slowPair(t)
	store := openDatabase(t.Context(), p.url)
	must(put(t.Context(), store, "kept"))
	p.standby.kill()
	p.primary.waitFor(t, "")
	lost := must(put(t.Context(), store, "lost"))
	p.primary.kill()
	p.standby.restart(t)
	p.promote(t)
	eventually(t, func(ctx context.Context) error {
		next, err := put(ctx, store, "new")
		if err == nil && next.Version <= lost.Version {
			t.Errorf("version %d follows %d", next.Version, lost.Version)
		}
		return err
	})
}

// It still takes itself for the primary, is the first host, and has the store's connections.
func TestAReplacedPrimaryThatWakesIsPassedOver(t *testing.T) {
	p := slowPair(t)
	store := openDatabase(t.Context(), p.url)
	must(put(t.Context(), store, "old"))
	p.primary.freeze()
	p.promote(t)
	must(put(t.Context(), openDatabase(t.Context(), p.primary.URL), "new"))
	p.standby.thaw()
	eventually(t, func(ctx context.Context) error {
		found, err := store.List(ctx, "a", "z", 1)
		if err == nil && string(found[0].Value) != "new" {
			t.Errorf("a list shows %q", found[0].Value)
		}
		return err
	})
}

// A planned switchover begins by making the old primary read-only, which leaves its connections open.
func TestAServerThatTurnsReadOnlyIsLeft(t *testing.T) {
	p := slowPair(t)
	store := openDatabase(t.Context(), p.url)
	must(put(t.Context(), store, "old"))
	query[string](p.primary, "ALTER SYSTEM SET default_transaction_read_only = on")
	query[bool](p.primary, "SELECT pg_reload_conf()")
	p.promote(t)
	eventually(t, func(ctx context.Context) error {
		_, err := put(ctx, store, "new")
		return err
	})
}
