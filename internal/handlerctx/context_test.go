package handlerctx

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

func newContext(closing context.Context, deadline time.Time) *Context {
	h := new(Context)
	h.Init(&Origin{Host: sched.System, Closing: closing, Values: context.Background(), MaxMetadata: 32}, deadline)
	return h
}

func TestItEndsWithItsLastHolder(t *testing.T) {
	h := newContext(t.Context(), time.Time{})
	child, cancel := context.WithCancel(h)
	defer cancel()
	h.Hold()
	h.MarkReturned()
	if h.Release(); h.Err() != nil || Running(child) != nil {
		t.Fatal("it has ended while it is held, or still counts as running")
	}
	if h.Release(); child.Err() == nil || h.Hold() || !strings.Contains(context.Cause(child).Error(), "handler has returned") {
		t.Errorf("after the last release, its child has the cause %v", context.Cause(child))
	}
}

func TestItEndsAtItsDeadlineWhetherOrNotItIsWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deadline := time.Now().Add(time.Second)
		watched, unwatched := newContext(t.Context(), deadline), newContext(t.Context(), deadline)
		<-watched.Done()
		if !time.Now().Equal(deadline) || !errors.Is(watched.Err(), context.DeadlineExceeded) || !errors.Is(unwatched.Err(), context.DeadlineExceeded) {
			t.Errorf("at %v they give %v and %v", time.Now(), watched.Err(), unwatched.Err())
		}
	})
}

func TestADetachedContextEndsWithItsNode(t *testing.T) {
	closing, closeNode := context.WithCancel(t.Context())
	h := newContext(closing, time.Time{})
	done := h.Done()
	h.MarkReplied()
	closeNode()
	if <-done; !errors.Is(h.Err(), context.Canceled) {
		t.Error(h.Err())
	}
}

func TestTheResponseHasOneHeaderAndALimit(t *testing.T) {
	h := newContext(t.Context(), time.Time{})
	if err := h.AddReplyMetadata("a", "1"); err != nil {
		t.Fatal(err)
	}
	header, err := h.EndHeader(32, true)
	if got := fmt.Sprint(metadata.Decode(header), err); got != "map[a:[1]] <nil>" {
		t.Errorf("the header is %s", got)
	}
	if _, err := h.EndHeader(32, true); status.CodeOf(err) != status.FailedPrecondition {
		t.Errorf("a second header gives %v", err)
	}
	if err := h.AddReplyMetadata("b", strings.Repeat("x", 32)); status.CodeOf(err) != status.ResourceExhausted {
		t.Errorf("too much gives %v", err)
	}
	if trailer := h.MarkReturned(); trailer != nil || h.AddReplyMetadata("c", "3") == nil {
		t.Errorf("the trailer is %q, or can still be added to", trailer)
	}
}
