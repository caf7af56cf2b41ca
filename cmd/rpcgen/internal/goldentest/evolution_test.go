package goldentest

import (
	"context"
	"reflect"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	v1 "github.com/rpcgen/rpcgen/testdata/golden/ledger/v1"
	v2 "github.com/rpcgen/rpcgen/testdata/golden/ledger/v2"
	v3 "github.com/rpcgen/rpcgen/testdata/golden/ledger/v3"
)

type oldLedger struct{}

func (oldLedger) Post(_ context.Context, e v1.Entry, copies int) (v1.Entry, error) {
	e.Cents *= int64(copies)
	e.Memo = "posted"
	return e, nil
}

func (oldLedger) Forward(_ context.Context, e v1.Envelope) (v1.Envelope, error) {
	e.To += ", forwarded"
	return e, nil
}

// newLedger answers with what its function makes of the entry.
type newLedger func(*v2.Entry)

func (change newLedger) Post(_ context.Context, copies int, _ bool, e v2.Entry) (v2.Entry, error) {
	e.Cents *= int64(copies)
	change(&e)
	return e, nil
}

func (newLedger) Forward(_ context.Context, e v2.Envelope) (v2.Envelope, error) { return e, nil }

func wantValue[T any](t *testing.T, got T, err error, want T) {
	t.Helper()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

// What a newer program can say that an older one must not pass over.
var unskippable = map[string]func(*v2.Entry){
	"currency":      func(e *v2.Entry) { e.Currency = "EUR" },
	"hold":          func(e *v2.Entry) { e.Hold.Reasons[1].Text = "audit" },
	"union Payment": func(e *v2.Entry) { e.Payment = v2.Card{} },
}

func TestNewCallsOld(t *testing.T) {
	ledger := v2.NewLedgerClient(rpctest.Serve[v1.Ledger](t, v1.RegisterLedger, rpc.OnLoop, oldLedger{}))
	got, err := ledger.Post(t.Context(), 3, true, v2.Entry{Tags: []string{"x"}, Account: "a", Cents: 5, Payment: v2.Cash{}})
	wantValue(t, got, err, v2.Entry{Account: "a", Cents: 15, Payment: v2.Cash{}})

	for name, set := range unskippable {
		var entry v2.Entry
		set(&entry)
		_, err := ledger.Post(t.Context(), 1, false, entry)
		wantError(t, err, name)
	}
}

func TestOldCallsNew(t *testing.T) {
	post := func(change newLedger) (v1.Entry, error) {
		ledger := v1.NewLedgerClient(rpctest.Serve[v2.Ledger](t, v2.RegisterLedger, rpc.OnLoop, change))
		return ledger.Post(t.Context(), v1.Entry{Account: "a", Cents: 5, Memo: "gone", Payment: v1.Cash{}}, 3)
	}
	got, err := post(func(e *v2.Entry) { e.Tags = []string{"x"} })
	wantValue(t, got, err, v1.Entry{Account: "a", Cents: 15, Payment: v1.Cash{}})

	for name, set := range unskippable {
		_, err := post(set)
		wantError(t, err, name)
	}
}

func TestUnknownFieldsPassThrough(t *testing.T) {
	ledger := v2.NewLedgerClient(rpctest.Serve[v1.Ledger](t, v1.RegisterLedger, rpc.OnLoop, oldLedger{}))
	envelope := v2.Envelope{Hops: []int32{1, -2}, To: "b", Labels: map[string]float64{"x": 1, "y": 2}}
	got, err := ledger.Forward(t.Context(), envelope)
	envelope.To = "b, forwarded"
	wantValue(t, got, err, envelope)

	_, err = ledger.Forward(t.Context(), v2.Envelope{Sealed: true})
	wantError(t, err, "sealed")
}

func TestUnknownFieldsStayInTheirMessage(t *testing.T) {
	envelope := must(v1.EnvelopeCodec().Unmarshal(must(v2.EnvelopeCodec().Marshal(v2.Envelope{To: "b", Hops: []int32{1}}))))
	_, err := v1.StampedCodec().Marshal(v1.Stamped{Envelope: envelope})
	wantError(t, err, "holds fields of")
}

func TestCriticalFieldsReachPeersThatKnowThem(t *testing.T) {
	entry := v2.Entry{Currency: "EUR", Hold: v2.Hold{Days: [2]int{0, 3}}}
	got, err := v2.EntryCodec().Unmarshal(must(v2.EntryCodec().Marshal(entry)))
	wantValue(t, got, err, entry)
}

type brokenLedger struct{}

func (brokenLedger) Post(_ context.Context, e v3.Entry, _ int) (v3.Entry, error) { return e, nil }

func TestIncompatiblePeerIsRefusedByFieldName(t *testing.T) {
	// Zero values, so that only the comparison of schemas can notice.
	_, err := v3.NewLedgerClient(rpctest.Serve[v1.Ledger](t, v1.RegisterLedger, rpc.OnLoop, oldLedger{})).Post(t.Context(), v3.Entry{}, 0)
	wantError(t, err, "cents")
	_, err = v1.NewLedgerClient(rpctest.Serve[v3.Ledger](t, v3.RegisterLedger, rpc.OnLoop, brokenLedger{})).Post(t.Context(), v1.Entry{}, 0)
	wantError(t, err, "cents")
}
