package durable

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/contrib/postgres"
	"github.com/rpcgen/rpcgen/examples/bank/ledger"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	roleVariable = "RPCGEN_BANK_ROLE"
	anyPort      = "127.0.0.1:0"
	lease        = 500 * time.Millisecond
)

// A role makes a copy of the test program the embedded store in Folder, or else a member of Store.
type role struct {
	Key           []byte
	Addr          string
	Folder, Store string
	Terms         ledger.Terms
}

func TestMain(m *testing.M) {
	text := os.Getenv(roleVariable)
	if text == "" {
		m.Run()
		return
	}
	var r role
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		log.Fatal(err)
	}
	go r.play()
	_, _ = io.Copy(io.Discard, os.Stdin) // it ends with the test at the latest
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (r role) play() {
	node := must(rpc.NewNode(must(rpc.ParseKey(r.Key))))
	if r.Folder != "" {
		must(durable.ServeStore(node, must(disk.Dir(r.Folder))))
	}
	// Another program may have been given the port for a moment.
	for node.Listen(r.Addr) != nil {
		if time.Sleep(50 * time.Millisecond); r.Folder == "" {
			r.Addr = anyPort
		}
	}
	if r.Folder == "" {
		ledger.Serve(join(context.Background(), node, r.Store), r.Terms)
	}
	fmt.Println(node.Addr())
}

// join takes the address of an embedded store, or the URL of a database.
func join(ctx context.Context, node *rpc.Node, where string) *durable.Member {
	var store durable.Store
	if strings.HasPrefix(where, "postgres://") {
		store = openDatabase(ctx, where)
	} else {
		store = durable.StoreAt(node.Peer(where))
	}
	return must(durable.Join(ctx, node, store, durable.Config{Lease: lease}))
}

func openDatabase(ctx context.Context, url string) durable.Store {
	store := must(postgres.Connect(ctx, must(pgxpool.ParseConfig(url))))
	context.AfterFunc(ctx, store.Close)
	return store
}

// A process comes back at its role's address.
type process struct {
	role
	cmd *exec.Cmd
}

func start(t *testing.T, r role) *process {
	p := &process{role: r}
	t.Cleanup(p.kill)
	p.restart(t)
	return p
}

func (p *process) restart(t *testing.T) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+string(must(json.Marshal(p.role)))), t.Output()
	must(cmd.StdinPipe())
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.cmd = cmd
	addr, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("a process did not start: %v", err)
	}
	p.Addr = strings.TrimSpace(addr)
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
}
