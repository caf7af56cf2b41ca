package postgres

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/contrib/postgres"
	"github.com/rpcgen/rpcgen/runtime/durable"
)

func count(t *testing.T, conn *pgx.Conn, query string) (n int) {
	must(conn.Exec(t.Context(), "SELECT pg_stat_force_next_flush()"))
	if err := conn.QueryRow(t.Context(), query).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestPlansForAnEmptyTableSuitALargeOne(t *testing.T) {
	// The statistics that count are those of the store's own connection.
	var conn *pgx.Conn
	config := must(pgxpool.ParseConfig(newSchema(t)))
	config.AfterConnect = func(_ context.Context, made *pgx.Conn) error { conn = made; return nil }
	store := must(postgres.Connect(t.Context(), config))
	defer store.Close()
	use := func() {
		commit(t, store, put("a", ""), put("b", ""))
		commit(t, store, put("a", ""), durable.Change{Key: "b", If: durable.Present, Action: durable.Delete})
		must(store.List(t.Context(), "", "\xff", 1))
	}
	must(conn.Exec(t.Context(), "VACUUM ANALYZE rpcgen_records"))
	for range 10 {
		use()
	}
	must(conn.Exec(t.Context(), "INSERT INTO rpcgen_records SELECT 1, int4send(n), '' FROM generate_series(1, 50000) n"))

	const pagesRead = "SELECT heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read FROM pg_statio_user_tables WHERE relid = 'rpcgen_records'::regclass"
	before := count(t, conn, pagesRead)
	use()
	if pages := count(t, conn, pagesRead) - before; pages == 0 || pages > 100 {
		t.Errorf("three small calls read %d pages", pages)
	}
}

func TestRewrittenRowsNeedNoVacuum(t *testing.T) {
	url := newSchema(t)
	store, conn := open(t, url), connect(t, url)
	size := func(commits int) int {
		for i := range commits {
			var changes []durable.Change
			for j := range 50 {
				changes = append(changes, put(fmt.Sprint((i*50+j)*37%1000), fmt.Sprintf("%100d", i)))
			}
			commit(t, store, changes...)
		}
		return count(t, conn, "SELECT pg_total_relation_size('rpcgen_records')")
	}
	if early, late := size(100), size(200); late > early*5/4 {
		t.Errorf("the table grew from %d to %d bytes", early, late)
	}
}
