package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/contrib/postgres"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// This needs a server, with a URL such as postgres://bank@db/bank?search_path=accounts.
func ExampleOpen() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	store, err := postgres.Open(ctx, pool)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.List(ctx, "", "\xff", 10))
}

// Open does not wait for a server that is away.
func ExampleOpen_unavailable() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, "host=/no/such/folder")
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	_, err = postgres.Open(ctx, pool)
	fmt.Println(rpc.CodeOf(err) == rpc.Unavailable)
	// Output: true
}
