package postgres

import (
	"context"
	"crypto/rand"
	"log"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/contrib/postgres"
	"github.com/rpcgen/rpcgen/internal/check/pgserver"
	"github.com/rpcgen/rpcgen/runtime/durable"
)

var server *pgserver.Server

// The server's defaults are the worst for the store: it would acknowledge commits ten seconds
// before it wrote them, and a transaction would not see what was committed while it waited.
func TestMain(m *testing.M) {
	var err error
	server, err = pgserver.Start(context.Background(), "synchronous_commit=off", "wal_writer_delay=10s", "default_transaction_isolation=serializable", "autovacuum=off")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func connect(t *testing.T, url string) *pgx.Conn {
	conn := must(pgx.Connect(t.Context(), url))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// newSchema returns the URL of an empty schema.
func newSchema(t *testing.T) string {
	name := "app_" + strings.ToLower(rand.Text())
	must(connect(t, server.URL).Exec(t.Context(), "CREATE SCHEMA "+name))
	return server.URL + "&search_path=" + name
}

func open(t *testing.T, url string) durable.Store {
	store := must(postgres.Connect(t.Context(), must(pgxpool.ParseConfig(url))))
	t.Cleanup(store.Close)
	return store
}

func put(key, value string) durable.Change {
	return durable.Change{Key: key, If: durable.Always, Action: durable.Put, Value: []byte(value)}
}

func commit(t *testing.T, store durable.Store, changes ...durable.Change) durable.Outcome {
	return must(store.Commit(t.Context(), changes))
}

func all(t *testing.T, store durable.Store) []durable.Record {
	return must(store.List(t.Context(), "", "\xff", 1<<20))
}
