package postgres

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestACrashLosesNothing(t *testing.T) {
	store := open(t, newSchema(t))
	commit(t, store, put("kept", "value"))
	// These commits take versions, and change no row.
	for range 40 {
		commit(t, store, durable.Change{Key: "kept", If: durable.Absent, Action: durable.Put})
	}
	last := commit(t, store, durable.Change{Key: "missing", If: durable.Always, Action: durable.Delete})

	server.Kill()
	if _, err := store.List(t.Context(), "a", "z", 1); rpc.CodeOf(err) != rpc.Unavailable {
		t.Errorf("without a server, List returned %v", err)
	}
	if err := server.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}

	if got := all(t, store); len(got) != 1 || string(got[0].Value) != "value" {
		t.Errorf("after the crash, the store has %v", got)
	}
	if next := commit(t, store, put("new", "")); next.Version <= last.Version {
		t.Errorf("version %d follows %d", next.Version, last.Version)
	}
}

// The client stops before the last message of its request, which ordinarily ends the transaction.
func TestAFrozenClientHoldsUpNobody(t *testing.T) {
	url := newSchema(t)
	store := open(t, url)
	frozen := must(pgconn.Connect(t.Context(), url))
	defer frozen.Close(t.Context())
	client := frozen.Frontend()
	client.Send(&pgproto3.Parse{Query: "CALL rpcgen_commit('{key}', '{0}', '{1}', '{frozen}')"})
	client.Send(&pgproto3.Bind{})
	client.Send(&pgproto3.Execute{})
	client.Send(&pgproto3.Flush{})
	if err := client.Flush(); err != nil {
		t.Fatal(err)
	}
	for executed := false; !executed; {
		switch reply := must(client.Receive()).(type) {
		case *pgproto3.ErrorResponse:
			t.Fatal(reply)
		case *pgproto3.CommandComplete:
			executed = true
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	got, err := store.Commit(ctx, []durable.Change{{Key: "key", If: durable.Present, Action: durable.Delete}})
	if err != nil || len(got.Unmet) > 0 {
		t.Errorf("got %v, %v", got, err)
	}
}
