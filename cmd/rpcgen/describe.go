package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func listCommand() *cobra.Command {
	var r remote
	return r.command(&cobra.Command{
		Use:   "list ADDRESS [SERVICE]",
		Short: "List the methods of a live node",
		Long:  "List prints the methods that a node lets you call, and the shape of each.",
		Example: examples(
			"go tool rpcgen list --key cluster.key localhost:7000",
			"go tool rpcgen list --json localhost:7000 kv.Store",
		),
		Args:              rangeArgs(1, 2, "an address, and perhaps a service"),
		ValidArgsFunction: r.complete(true, false),
	}, func(ctx context.Context, peers []*rpc.Peer, args []string) error {
		return r.show(ctx, peers, args, false, listing)
	})
}

func describeCommand() *cobra.Command {
	var r remote
	return r.command(&cobra.Command{
		Use:   "describe ADDRESS [SERVICE[/METHOD]]",
		Short: "Show a live node's methods with their types and comments",
		Long: `Describe prints methods, a request to start from, and the types that they reach.
Fields have the names that call takes and prints.`,
		Example: examples(
			"go tool rpcgen describe --key cluster.key localhost:7000",
			"go tool rpcgen describe localhost:7000 kv.Store/Put",
		),
		Args:              rangeArgs(1, 2, "an address, and perhaps a service or a method"),
		ValidArgsFunction: r.complete(true, true),
	}, func(ctx context.Context, peers []*rpc.Peer, args []string) error {
		return r.show(ctx, peers, args, true, description)
	})
}

func (r *remote) show(ctx context.Context, peers []*rpc.Peer, names []string, full bool, write func(*page, reflection.Outline)) error {
	if len(peers) > 1 {
		return inputErrorf("only call and ping take several addresses")
	}
	ctx, cancel := r.lookup(ctx)
	defer cancel()
	outlines, err := outlines(ctx, peers[0], names, full)
	if err != nil {
		return err
	}
	if r.json {
		return printValue(outlines, true)
	}
	var text strings.Builder
	p := &page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	for i, o := range outlines {
		if i > 0 && full {
			p.line()
		}
		write(p, o)
	}
	if err := p.Flush(); err != nil {
		return err
	}
	if len(outlines) == 0 {
		fmt.Fprintln(os.Stderr, "rpcgen: the node has no service that you may call")
	}
	return printText(text.String())
}

// outlines describes what is named, or else every service.
func outlines(ctx context.Context, peer *rpc.Peer, names []string, full bool) (_ []reflection.Outline, err error) {
	var method *reflection.Method
	services := make([]*reflection.Service, 1)
	if len(names) > 0 {
		services[0], method, err = reflection.Find(ctx, peer, names[0])
	} else {
		services, err = reflection.List(ctx, peer)
	}
	if err != nil {
		return nil, err
	}
	all := make([]reflection.Outline, len(services))
	for i, s := range services {
		if !full {
			all[i] = s.Summary(method)
			continue
		}
		if len(names) == 0 {
			if s, err = reflection.Fetch(ctx, peer, s.Name); err != nil {
				return nil, err
			}
		}
		if all[i], err = s.Outline(ctx, method); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// A page lines up cells, whose text comes from a node.
type page struct{ *tabwriter.Writer }

func (p *page) line(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(p, strings.TrimRight(strings.Join(cells, "\t"), "\t "))
}

func (p *page) comment(indent, doc string) {
	for line := range strings.Lines(doc) {
		p.line(indent + "// " + strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
}

func traits(m reflection.MethodOutline) string {
	text := m.Shape
	if m.Idempotent {
		text += ", idempotent"
	}
	if m.Withdrawn {
		text += ", withdrawn"
	}
	return text
}

func listing(p *page, o reflection.Outline) {
	if len(o.Methods) == 0 {
		p.line(o.Name, "no methods")
	}
	for _, m := range o.Methods {
		p.line(o.Name+"/"+m.Name, traits(m))
	}
}

func description(p *page, o reflection.Outline) {
	p.comment("", o.Doc)
	p.line("service " + o.Name)
	for _, m := range o.Methods {
		p.line()
		p.comment("", m.Doc)
		p.line(o.Name + "/" + m.Name + " (" + traits(m) + ")")
		for _, row := range [][2]string{{"request", m.Request}, {"stream in", m.In}, {"response", m.Response}, {"stream out", m.Out}, {"template", string(m.Template)}} {
			if row[1] != "" {
				p.line("  "+row[0], row[1])
			}
		}
	}
	for _, t := range o.Types {
		p.line()
		p.comment("", t.Doc)
		p.line(t.Name + " " + t.Kind)
		for _, f := range t.Fields {
			p.comment("  ", f.Doc)
			p.line("  "+f.Name, f.Type)
		}
	}
}
