package ledger

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/status"
)

func open(l *Ledger, peer *Account) *Entry {
	e := l.NewEntry(peer, nil)
	e.Open()
	return &e
}

var errLost = status.Errorf(status.Unavailable, "lost")

func TestEachAccountReportsAFailureOnce(t *testing.T) {
	var (
		l           Ledger
		peer, other Account
	)
	open(&l, &peer).Fail(errLost, true)
	open(&l, &peer).Void()
	open(&l, &other).Acknowledge()
	if err := l.Flush(t.Context(), &peer); !errors.Is(err, errLost) || !status.NotExecuted(err) {
		t.Errorf("the peer's account reports %v", err)
	}
	if err := l.Flush(t.Context(), &l.All); !errors.Is(err, errLost) || status.NotExecuted(err) {
		t.Errorf("the node's account, in which a call has started, reports %v", err)
	}
	if err := errors.Join(l.Flush(t.Context(), &peer), l.Flush(t.Context(), &other), l.Flush(t.Context(), &l.All)); err != nil {
		t.Error(err)
	}
}

func TestFlushWaitsOnlyForEarlierCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		earlier, flushed := open(&l, nil), make(chan error, 1)
		go func() { flushed <- l.Flush(t.Context(), &l.All) }()
		synctest.Wait()
		open(&l, nil).Fail(errLost, false)
		open(&l, nil)
		if synctest.Wait(); len(flushed) > 0 {
			t.Fatal("Flush did not wait")
		}
		if earlier.Acknowledge(); <-flushed != nil {
			t.Error("Flush reports a later call")
		}
	})
}

func TestAFlushThatGivesUpLosesNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		slow := open(&l, nil)
		open(&l, nil).Fail(errLost, false)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := l.Flush(ctx, &l.All); status.CodeOf(err) != status.DeadlineExceeded {
			t.Errorf("the first Flush gives %v", err)
		}
		if slow.Acknowledge(); !errors.Is(l.Flush(t.Context(), &l.All), errLost) {
			t.Error("the second does not report the failure")
		}
	})
}
