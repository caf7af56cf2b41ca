package postgres

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/runtime/durable"
)

//go:embed schema.sql
var migration string

const pageSize = 4 << 20

// A Store is a [durable.Store] in one schema of a database.
type Store struct{ pool pool }

// Connect returns the store in the database that config names, after creating or migrating its tables. Many
// members may do so at once. It refuses the tables of a newer format with FailedPrecondition.
//
// The store has a pool of its own. Unless config has a connect_timeout, each host is given 3 s.
func Connect(ctx context.Context, config *pgxpool.Config) (*Store, error) {
	p, err := newPool(ctx, config)
	if err != nil {
		return nil, err
	}
	err = p.run(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, migration)
		return err
	})
	if err != nil {
		go p.Close() // this waits for a connection that is still being made
		return nil, err
	}
	return &Store{p}, nil
}

// Close waits for the calls that are under way, and closes the connections. Shut the member's node down first.
func (s *Store) Close() { s.pool.Close() }

// Commit implements [durable.Store].
func (s *Store) Commit(ctx context.Context, changes []durable.Change) (outcome durable.Outcome, err error) {
	if err := durable.Validate(changes); err != nil {
		return outcome, err
	}
	n := len(changes)
	keys, conditions, actions, values := make([][]byte, n), make([]int64, n), make([]int16, n), make([][]byte, n)
	for i, c := range changes {
		keys[i], conditions[i], actions[i], values[i] = []byte(c.Key), int64(c.If), int16(c.Action), c.Value
	}
	err = s.pool.run(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "CALL rpcgen_commit($1, $2, $3, $4)", keys, conditions, actions, values).Scan(&outcome.Version, &outcome.Unmet)
	})
	if err != nil {
		return durable.Outcome{}, err
	}
	return outcome, nil
}

// List implements [durable.Store].
func (s *Store) List(ctx context.Context, from, to string, limit int) (records []durable.Record, err error) {
	err = s.pool.run(ctx, func(conn *pgx.Conn) error {
		// CollectRows reports the query's error.
		rows, _ := conn.Query(ctx, "SELECT key, value, version FROM rpcgen_list($1, $2, $3, $4)", []byte(from), []byte(to), max(limit, 0), pageSize)
		records, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (r durable.Record, err error) {
			var key []byte
			err = row.Scan(&key, &r.Value, &r.Version)
			r.Key = string(key)
			return r, err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}
