package postgres

import (
	"context"
	_ "embed"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:embed schema.sql
var migration string

const pageSize = 4 << 20

type store struct{ pool *pgxpool.Pool }

// Open returns the store in the pool's schema, after creating or migrating its tables. Many members
// may do so at once. It refuses the tables of a newer format with FailedPrecondition.
//
// The store works until the pool is closed. Leases are renewed through that pool, so other work
// must not use up its connections.
func Open(ctx context.Context, pool *pgxpool.Pool) (durable.Store, error) {
	err := run(ctx, func() error {
		_, err := pool.Exec(ctx, migration)
		return err
	})
	if err != nil {
		return nil, err
	}
	return store{pool}, nil
}

func (s store) Commit(ctx context.Context, changes []durable.Change) (durable.Outcome, error) {
	c, err := columnsOf(changes)
	if err != nil {
		return durable.Outcome{}, err
	}
	var outcome durable.Outcome
	err = run(ctx, func() error {
		row := s.pool.QueryRow(ctx, "CALL rpcgen_commit($1, $2, $3, $4)", c.keys, c.conditions, c.actions, c.values)
		return row.Scan(&outcome.Version, &outcome.Unmet)
	})
	return outcome, err
}

func (s store) List(ctx context.Context, from, to string, limit int) (records []durable.Record, err error) {
	err = run(ctx, func() error {
		// CollectRows reports the query's error.
		rows, _ := s.pool.Query(ctx, "SELECT key, value, version FROM rpcgen_list($1, $2, $3, $4)", []byte(from), []byte(to), max(limit, 0), pageSize)
		records, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (r durable.Record, err error) {
			var key []byte
			err = row.Scan(&key, &r.Value, &r.Version)
			r.Key = string(key)
			return r, err
		})
		return err
	})
	return records, err
}

// run makes a round trip off the loop, and gives its error a code.
func run(ctx context.Context, roundTrip func() error) error {
	err := loop.Blocking(roundTrip)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return rpc.Errorf(rpc.CodeOf(ctx.Err()), "postgres: %w", err)
	}
	code := rpc.Unavailable
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && needsAnOperator(refusal.Code) {
		code = rpc.FailedPrecondition
	}
	return rpc.Errorf(code, "postgres: %w", err)
}

// needsAnOperator reports whether an SQLSTATE is about a login, a database, a schema, a privilege or the stored format.
func needsAnOperator(state string) bool {
	for _, class := range []string{"28", "3D", "3F", "42", "55000"} {
		if strings.HasPrefix(state, class) {
			return true
		}
	}
	return false
}
