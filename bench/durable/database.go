package main

import (
	"context"
	"os"
	"strconv"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/internal/check/pgserver"
)

// urlVariable tells the children where the server is.
const urlVariable = "RPCBENCH_POSTGRES"

// startPostgres starts the server that all contenders share. It syncs, as it does by default.
func startPostgres(ctx context.Context) (stop func()) {
	server := rig.Must(pgserver.Start(ctx, "shared_buffers=512MB", "max_wal_size=4GB"))
	rig.Check(os.Setenv(urlVariable, server.URL))
	return server.Close
}

const schema = "bench"

// poolSizes are the options that size a peer's pool.
var poolSizes = []string{"16", "32", "64"}

// connect returns a pool of the entry's size, or else of pgx's default size.
func connect(e rig.Entry) *pgxpool.Pool {
	return rig.Must(pgxpool.NewWithConfig(context.Background(), configOf(e)))
}

func configOf(e rig.Entry) *pgxpool.Config {
	config := rig.Must(pgxpool.ParseConfig(os.Getenv(urlVariable) + "&search_path=" + schema))
	for _, option := range e.Options {
		if size, err := strconv.Atoi(option); err == nil {
			config.MinConns, config.MaxConns = int32(size), int32(size)
		}
	}
	return config
}

// emptyDatabase removes the last sample's tables, so that nobody pays for their vacuum.
func emptyDatabase() {
	pool := connect(rig.Entry{})
	defer pool.Close()
	rig.Must(pool.Exec(context.Background(), "DROP SCHEMA IF EXISTS "+schema+" CASCADE; CREATE SCHEMA "+schema))
}
