package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/durable"
)

//go:generate go tool rpcgen .

// Notebook has an instance for each key.
//
//rpcgen:service
type Notebook interface {
	// Write stores a note, and returns how many there have been.
	Write(ctx context.Context, note []byte) (int64, error)
	// Owner returns the address of the member that answers.
	Owner(ctx context.Context) (string, error)
}

// A Page is the state of a notebook.
//
//rpcgen:message
type Page struct {
	Total int64
	Note  []byte
}

type notebook struct {
	page  *Page
	owner string
}

func (n notebook) Write(_ context.Context, note []byte) (int64, error) {
	n.page.Total, n.page.Note = n.page.Total+1, note
	return n.page.Total, nil
}

func (n notebook) Owner(context.Context) (string, error) { return n.owner, nil }

func serveNotebooks(m *durable.Member, addr string) {
	durable.Serve(m, RegisterNotebook, PageCodec(), func(_ string, page *Page) Notebook { return notebook{page, addr} })
}

func notebookOf(m *durable.Member, key int) Notebook {
	return NewNotebookClient(m.Key(strconv.Itoa(key)))
}

func writeExpecting(ctx context.Context, book Notebook, want int64) error {
	total, err := book.Write(ctx, make([]byte, 64))
	if err == nil && total != want {
		err = fmt.Errorf("a key's total is %d, want %d", total, want)
	}
	return err
}

func serveKeyed(j rig.Job) string {
	node := listen(j)
	serveNotebooks(join(node, newStore(j, node), durable.Config{}), node.Addr())
	return node.Addr()
}

// dialKeyed joins as a member that serves nothing, so that every call crosses to the server.
func dialKeyed(j rig.Job) writeFunc {
	node := echo.NewNode(j)
	m := join(node, openStore(j, node), durable.Config{})
	return func(ctx context.Context, key int, note []byte) (int64, error) {
		return notebookOf(m, key).Write(ctx, note)
	}
}
