package goldentest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	"github.com/rpcgen/rpcgen/testdata/golden/foreign"
)

type failingRunner struct{ err error }

func (r failingRunner) Run(context.Context, ...any) error { return r.err }

// across returns err as a caller gets it.
func across(t *testing.T, err error) error {
	t.Helper()
	group := rpctest.Serve[foreign.Runner](t, foreign.RegisterRunner, rpc.Parallel, failingRunner{err})
	return foreign.NewRunnerClient(group).Run(t.Context())
}

func found[E error](t *testing.T, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("no %T in %v", e, err)
	}
	return e
}

func TestACauseKeepsItsTextCodeAndMarks(t *testing.T) {
	cause := rpc.Errorf(rpc.NotFound, "no disk: %w", &fs.PathError{Op: "open", Path: "/a", Err: foreign.ErrFull})
	var err error = &foreign.StepError{Step: "mount", Err: cause}
	for range 2 { // a node passes on what it was given
		err = across(t, err)
		got := found[*foreign.StepError](t, err).Err
		if got.Error() != cause.Error() || rpc.CodeOf(got) != rpc.NotFound {
			t.Errorf("got %q with the code %v", got, rpc.CodeOf(got))
		}
		if path := found[*fs.PathError](t, got); path.Error() != "open /a: full" || !errors.Is(path.Err, foreign.ErrFull) {
			t.Errorf("got %#v", path)
		}
	}
	if got := found[*foreign.StepError](t, across(t, &foreign.StepError{})).Err; got != nil {
		t.Errorf("a nil cause came back as %#v", got)
	}
}

func TestSeveralCauses(t *testing.T) {
	list := found[foreign.Errors](t, across(t, foreign.Errors{errors.New(""), nil, context.Canceled}))
	if len(list) != 3 || list[0] == nil || list[1] != nil || !errors.Is(list[2], context.Canceled) {
		t.Errorf("got %#v", list)
	}
	rows := []foreign.RowFailure{{Row: 1, Err: &foreign.StepError{Step: "a"}}, {Row: 2, Err: &foreign.StepError{Step: "b"}}}
	for i, row := range found[*foreign.BatchError](t, across(t, &foreign.BatchError{Rows: rows})).Rows {
		if got := found[*foreign.StepError](t, row.Err).Step; got != "ab"[i:i+1] {
			t.Errorf("row %d has step %q", i, got)
		}
	}
}

func TestAsFindsTheSameErrorOnBothSides(t *testing.T) {
	err := errors.Join(&fs.PathError{Op: "first", Err: foreign.ErrFull},
		&foreign.StepError{Err: &fs.PathError{Op: "second", Err: foreign.ErrFull}})
	if got := found[*fs.PathError](t, across(t, err)).Op; got != "first" {
		t.Errorf("got %s", got)
	}
}

func TestLongChainsOfCauses(t *testing.T) {
	chain := func(length int) error {
		err := foreign.ErrFull
		for i := range length / 2 {
			err = &foreign.StepError{Step: strconv.Itoa(i), Err: fmt.Errorf("then %w", foreign.Errors{err})}
		}
		return err
	}
	err := across(t, chain(30))
	for i := 14; i >= 0; i-- {
		step := found[*foreign.StepError](t, err)
		if step.Step != strconv.Itoa(i) {
			t.Fatalf("got step %s, want %d", step.Step, i)
		}
		err = found[foreign.Errors](t, step.Err)[0]
	}
	if err.Error() != "full" || !errors.Is(across(t, chain(1000)), foreign.ErrFull) {
		t.Errorf("the end of a chain is lost: %v", err)
	}

	loop := &foreign.BatchError{Rows: make([]foreign.RowFailure, 2)}
	loop.Rows[0].Err, loop.Rows[1].Err = loop, loop
	for err = across(t, loop); !strings.Contains(err.Error(), "causes nest more than 32 deep"); {
		err = found[*foreign.BatchError](t, err).Rows[0].Err
	}
}

func TestCausesAreBoundedWhenRead(t *testing.T) {
	var step []byte
	for range 100 {
		step = delimited(2, varint(1, 2), delimited(4, delimited(1, []byte("*foreign.StepError")), delimited(2, step)))
	}
	err := must(foreign.StepErrorCodec().Unmarshal(step)).Err
	for range 32 {
		err = found[*foreign.StepError](t, err).Err
	}
	wantError(t, err, "causes nest more than 32 deep")
	wantError(t, decodeError(foreign.StepErrorCodec(), delimited(2, []byte{0x12, 9})), "field err")
}

func TestTheLockDescribesACause(t *testing.T) {
	message := dynamicpb.NewMessage(compileLock(t, "foreign", "foreign.rpc.proto").Messages().ByName("StepError"))
	if err := proto.Unmarshal(must(foreign.StepErrorCodec().Marshal(foreign.StepError{Err: foreign.ErrFull})), message); err != nil {
		t.Fatal(err)
	}
	const want = `err:{code:2text:"full"marks:{name:"foreign.ErrFull"`
	if got := strings.Join(strings.Fields(prototext.Format(message)), ""); !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
