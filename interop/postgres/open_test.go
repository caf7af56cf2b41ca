package postgres

import (
	"crypto/rand"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/contrib/postgres"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestMembersStartAtOnce(t *testing.T) {
	url := newSchema(t)
	var members sync.WaitGroup
	for _, name := range strings.Fields("a b c d e f") {
		members.Go(func() { commit(t, open(t, url), put(name, "")) })
	}
	members.Wait()
	if got := all(t, open(t, url)); len(got) != 6 {
		t.Errorf("six members wrote %v", got)
	}
}

func TestSchemasAreApart(t *testing.T) {
	first, second := newSchema(t), newSchema(t)
	commit(t, open(t, first), put("key", "first"))
	// The first schema's tables are on this path too.
	_, name, _ := strings.Cut(first, "search_path=")
	store := open(t, second+","+name)
	if got := all(t, store); len(got) != 0 {
		t.Errorf("a new schema has %v", got)
	}
	commit(t, store, put("key", "second"))
	if got := all(t, open(t, first)); string(got[0].Value) != "first" {
		t.Errorf("the first schema has %v", got)
	}
}

func TestConnectRefuses(t *testing.T) {
	newer := newSchema(t)
	open(t, newer)
	must(connect(t, newer).Exec(t.Context(), "UPDATE rpcgen_format SET version = 2"))
	for url, want := range map[string]string{
		newer:                               "has format 2",
		server.URL + "&search_path=missing": "search_path",
		server.URL + "&password=wrong":      "password",
	} {
		_, err := postgres.Connect(t.Context(), must(pgxpool.ParseConfig(url)))
		if rpc.CodeOf(err) != rpc.FailedPrecondition || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want FailedPrecondition with %q", err, want)
		}
	}
}

// A pool behind a connection pooler often has no prepared statements.
func TestEveryQueryMode(t *testing.T) {
	for _, mode := range []string{"cache_describe", "describe_exec", "exec", "simple_protocol"} {
		store := open(t, newSchema(t)+"&default_query_exec_mode="+mode)
		const text = "\x00'\\\"{,}\xfe"
		made := commit(t, store, put(text, text), durable.Change{Key: "empty", Action: durable.Put})
		if got := all(t, store); len(got) != 2 || got[0].Key != text || string(got[0].Value) != text || got[1].Version != made.Version {
			t.Errorf("%s: got %v", mode, got)
		}
		if got := commit(t, store, durable.Change{Key: text, If: durable.Absent}); len(got.Unmet) != 1 {
			t.Errorf("%s: got %v", mode, got)
		}
	}
}

func TestAnOrdinaryUserNeedsOnlyASchema(t *testing.T) {
	name := "user_" + strings.ToLower(rand.Text())
	must(connect(t, server.URL).Exec(t.Context(), "CREATE USER "+name+" PASSWORD 'secret'; CREATE SCHEMA AUTHORIZATION "+name))
	url := server.URL + "&password=secret&user=" + name
	commit(t, open(t, url), put("key", "value"))
	if got := all(t, open(t, url)); len(got) != 1 {
		t.Errorf("the store has %v", got)
	}
	var owner string
	if err := connect(t, url).QueryRow(t.Context(), "SELECT tableowner FROM pg_tables WHERE schemaname = current_schema()").Scan(&owner); owner != name {
		t.Errorf("the tables belong to %q: %v", owner, err)
	}
}
