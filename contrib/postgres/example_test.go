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
func ExampleConnect() {
	ctx := context.Background()
	config, err := pgxpool.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	store, err := postgres.Connect(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	fmt.Println(store.List(ctx, "", "\xff", 10))
}

// Connect does not wait for a server that is away.
func ExampleConnect_unavailable() {
	ctx := context.Background()
	config, err := pgxpool.ParseConfig("host=/no/such/folder")
	if err != nil {
		log.Fatal(err)
	}
	_, err = postgres.Connect(ctx, config)
	fmt.Println(rpc.CodeOf(err) == rpc.Unavailable)
	// Output: true
}
