package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/internal/frame"
)

func TestAnErrorKeepsItsCodeTextAndMarks(t *testing.T) {
	sent := Errorf(NotFound, "gave up: %w", context.Canceled)
	got := Decode(Encode(sent, true))
	if got.Code != NotFound || got.Text != sent.Text || !got.Unstarted {
		t.Errorf("got %+v", got)
	}
	if !got.HasRawMarks() || errors.Is(got, context.Canceled) {
		t.Error("Decode restored a mark, which may run a user's code")
	}
	if got.RestoreMarks(); got.HasRawMarks() || !errors.Is(got, context.Canceled) {
		t.Error("the mark was not restored")
	}
}

func TestAHandlersErrorCannotClaimThatTheCallDidNotStart(t *testing.T) {
	if NotExecuted(Decode(Encode(Refusal(Unavailable, "a nested call was refused"), false))) {
		t.Error("the nested call's refusal stands for the outer call")
	}
}

func TestAnUnknownMarkIsPassedOn(t *testing.T) {
	foreign := frame.AppendBytes(frame.AppendBytes(nil, markName, "shop.SoldOut"), markValue, "size 9")
	arrived := Decode(frame.AppendBytes(EncodePlain(Aborted, "sold out", false), statusMark, foreign))
	arrived.RestoreMarks()
	marks := maps.Collect(Marks(Decode(Encode(fmt.Errorf("ordering: %w", arrived), false))))
	if len(marks) != 1 || string(marks["shop.SoldOut"]) != "size 9" {
		t.Errorf("got %q", marks)
	}
}

func TestAnOddStatusIsStillAnError(t *testing.T) {
	if got := Decode(EncodePlain(OK, "fine", false)); got.Code != Unknown {
		t.Errorf("with the code OK: got %v", got.Code)
	}
	whole := EncodePlain(NotFound, "no such key", true)
	if got := Decode(whole[:5]); got.Code != Internal || got.Unstarted {
		t.Errorf("cut short: got %+v", got)
	}
	if got := Decode(EncodePlain(Internal, strings.Repeat("x", 2*maxErrorText), false)); got.Text != strings.Repeat("x", maxErrorText)+"... (cut)" {
		t.Errorf("too long: got %d bytes", len(got.Text))
	}
}

func TestNotExecutedNeedsEveryOutermostErrorToSaySo(t *testing.T) {
	refused, failed := Refusal(Unavailable, "refused"), Errorf(Internal, "failed")
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"no error":                {nil, false},
		"a wrapped refusal":       {fmt.Errorf("calling: %w", refused), true},
		"two refusals":            {errors.Join(refused, refused), true},
		"a refusal and a failure": {errors.Join(refused, failed), false},
		"a failure's cause":       {Errorf(Internal, "because of %w", refused), false},
	} {
		if got := NotExecuted(c.err); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
